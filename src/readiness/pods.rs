//! The few fields of a pod that are kept: a namespace may hold thousands that are not ours.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use jiff::Timestamp;
use serde_json::Value;

use super::conditions::{condition, explanation, time};
use crate::{
    document::rollout::RunningImage,
    model::{Digest, Json},
};

#[derive(Debug)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub ready: bool,
    /// It succeeded, failed or was evicted, and will not run again.
    pub ended: bool,
    pub terminating: bool,
    /// The label that StatefulSets and DaemonSets mark their revisions with.
    pub revision: String,
    pub template_generation: String,
    pub unschedulable: Option<String>,
    /// The kind and name of each ConfigMap and Secret that must exist for its volumes. Empty once they are mounted.
    pub mounts: Vec<(&'static str, String)>,
    /// Init containers first.
    pub containers: Vec<Container>,
    /// See [`settings`]. Empty for a Deployment's pod.
    pub settings: BTreeSet<u64>,
}

#[derive(Debug)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub digest: Option<Digest>,
    pub ready: bool,
    /// It is restarted even after exiting with 0.
    pub long_lived: bool,
    pub restarts: i64,
    pub activity: Activity,
    pub last_exit: Option<Exit>,
}

#[derive(Debug)]
pub enum Activity {
    Waiting { reason: String, message: String },
    Running { since: Option<Timestamp> },
    Exited(Exit),
}

#[derive(Debug)]
pub struct Exit {
    pub code: i64,
    pub reason: String,
    pub ran_seconds: i64,
}

impl Pod {
    pub fn of(pod: &Value) -> Self {
        let restarted = matches!(pod.text("/spec/restartPolicy"), "" | "Always");
        let mut containers = Vec::new();
        for (specs, statuses, long_lived) in [
            (
                "/spec/initContainers",
                "/status/initContainerStatuses",
                false,
            ),
            ("/spec/containers", "/status/containerStatuses", restarted),
        ] {
            containers.extend(pod.list(specs).iter().map(|spec| {
                let status = pod
                    .list(statuses)
                    .iter()
                    .find(|status| status["name"] == spec["name"]);
                Container::of(spec, status.unwrap_or(&Value::Null), long_lived)
            }));
        }
        let creating = containers.iter().all(Container::is_being_created);
        Self {
            name: pod.name().into(),
            uid: pod.uid().into(),
            ready: condition(pod, "Ready", "True").is_some(),
            ended: matches!(pod.text("/status/phase"), "Succeeded" | "Failed"),
            terminating: pod.is_terminating(),
            revision: pod
                .label("controller-revision-hash")
                .unwrap_or_default()
                .into(),
            template_generation: pod
                .label("pod-template-generation")
                .unwrap_or_default()
                .into(),
            unschedulable: condition(pod, "PodScheduled", "False").map(explanation),
            mounts: if creating {
                required_mounts(&pod["spec"])
            } else {
                Vec::new()
            },
            containers,
            settings: if pod.label("pod-template-hash").is_some() {
                BTreeSet::new()
            } else {
                settings(&pod["spec"])
            },
        }
    }

    /// An evicted or terminating pod is no failure: its controller replaces it.
    pub fn is_live(&self) -> bool {
        !self.ended && !self.terminating
    }

    pub fn restarts(&self) -> i64 {
        self.containers
            .iter()
            .fold(0, |sum, container| sum.saturating_add(container.restarts))
    }
}

impl Container {
    fn of(spec: &Value, status: &Value, long_lived: bool) -> Self {
        let state = &status["state"];
        let activity = match Exit::of(&state["terminated"]) {
            Some(exit) => Activity::Exited(exit),
            None if state["running"].is_object() => Activity::Running {
                since: time(&state["running"]["startedAt"]),
            },
            None => Activity::Waiting {
                reason: state.text("/waiting/reason").into(),
                message: state.text("/waiting/message").into(),
            },
        };
        let id = status.text("/imageID");
        Self {
            name: spec.text("/name").into(),
            image: spec.text("/image").into(),
            digest: id
                .rfind("sha256:")
                .and_then(|start| id.get(start..)?.parse().ok()),
            ready: status["ready"] == true,
            long_lived: long_lived || spec["restartPolicy"] == "Always",
            restarts: status.int("/restartCount"),
            activity,
            last_exit: Exit::of(&status["lastState"]["terminated"]),
        }
    }

    fn is_being_created(&self) -> bool {
        matches!(&self.activity, Activity::Waiting { reason, .. } if reason == "ContainerCreating" || reason == "PodInitializing")
    }
}

impl Exit {
    fn of(terminated: &Value) -> Option<Self> {
        let span = time(&terminated["startedAt"]).zip(time(&terminated["finishedAt"]));
        terminated.is_object().then(|| Self {
            code: terminated.int("/exitCode"),
            reason: terminated.text("/reason").into(),
            ran_seconds: span.map_or(0, |(start, end)| end.as_second() - start.as_second()),
        })
    }
}

fn required_mounts(spec: &Value) -> Vec<(&'static str, String)> {
    let volumes = spec.list("/volumes");
    let sources = volumes.iter().chain(
        volumes
            .iter()
            .flat_map(|volume| volume.list("/projected/sources")),
    );
    sources
        .flat_map(|source| {
            [
                ("ConfigMap", &source["configMap"]),
                ("Secret", &source["secret"]),
            ]
        })
        .filter(|(_, reference)| reference["optional"] != true)
        .filter_map(|(kind, reference)| {
            Some((
                kind,
                reference["name"]
                    .as_str()
                    .or(reference["secretName"].as_str())?
                    .to_owned(),
            ))
        })
        .collect()
}

/// A hash of each container's image, command, arguments and variables. A bare ReplicaSet does not label its
/// revisions, so a pod is taken as made from a template if it has all the template's settings.
pub fn settings(spec: &Value) -> BTreeSet<u64> {
    let mut settings = BTreeSet::new();
    for container in spec
        .list("/initContainers")
        .iter()
        .chain(spec.list("/containers"))
    {
        let fixed = ["image", "command", "args"].map(|field| &container[field]);
        for setting in fixed
            .into_iter()
            .chain(container.list("/env"))
            .filter(|setting| !setting.is_null())
        {
            let mut hasher = DefaultHasher::new();
            (container.text("/name"), setting.to_string()).hash(&mut hasher);
            settings.insert(hasher.finish());
        }
    }
    settings
}

pub fn images(pods: &[&Pod]) -> Vec<RunningImage> {
    let mut digests: BTreeMap<(&str, &str), BTreeSet<Digest>> = BTreeMap::new();
    for container in pods.iter().flat_map(|pod| &pod.containers) {
        if let Some(digest) = container.digest {
            digests
                .entry((&container.name, &container.image))
                .or_default()
                .insert(digest);
        }
    }
    let running = |((container, image), digests): ((&str, &str), BTreeSet<Digest>)| RunningImage {
        container: container.into(),
        image: image.into(),
        digests: digests.into_iter().collect(),
    };
    digests.into_iter().map(running).collect()
}
