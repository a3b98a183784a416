//! Explaining a failed rollout with events and log lines. They go to the terminal and never into a receipt.

use super::{Diagnosis, Session};
use crate::{
    cluster::{Address, Cluster, Listing, Resource, side_by_side},
    document::rollout::{Blocker, Evidence},
    model::{Json, ObjectId},
};

const WORKLOADS_EXPLAINED: usize = 5;
const EVENTS_SHOWN: usize = 6;

pub fn explain(session: &Session<'_>, failed: &[&Evidence]) {
    let failed = &failed[..failed.len().min(WORKLOADS_EXPLAINED)];
    for diagnosis in side_by_side(failed, session.cluster.concurrency, |_, evidence| {
        diagnose(session, evidence)
    }) {
        session.observer.diagnosis(&diagnosis);
    }
}

fn diagnose(session: &Session<'_>, evidence: &Evidence) -> Diagnosis {
    let (cluster, id) = (&session.cluster, &evidence.object);
    let blocker = evidence
        .blockers
        .iter()
        .find(|blocker| blocker.pod.is_some())
        .or(evidence.blockers.first());
    let (pod, container) = blocker
        .map(|blocker| (blocker.pod.clone(), blocker.container.clone()))
        .unwrap_or_default();

    let reason = reasons(evidence, blocker).join("\n");
    let mut events: Vec<_> = warnings(cluster, id, pod.as_deref())
        .iter()
        .map(|event| cluster.secrets.redact(event))
        .collect();
    events.retain(|event| {
        event
            .split_once(": ")
            .is_none_or(|(_, message)| !reason.contains(message))
    });

    // A crashed container's words are in its previous run, unless it has not been restarted yet.
    let tail = |previous| {
        let text = cluster
            .log_tail(
                &id.namespace,
                pod.as_deref()?,
                container.as_deref().unwrap_or_default(),
                previous,
            )
            .ok()?;
        (!text.trim().is_empty() && !text.starts_with("unable to retrieve container logs"))
            .then_some(text)
    };
    let logs = tail(false).or_else(|| tail(true)).map(|text| {
        cluster
            .secrets
            .redact(&text)
            .lines()
            .map(Into::into)
            .collect()
    });
    Diagnosis {
        object: id.clone(),
        pod,
        container,
        reason,
        events,
        logs: logs.unwrap_or_default(),
    }
}

/// What blocks the object itself, and then the one pod that stands for the others.
fn reasons<'a>(evidence: &'a Evidence, blamed: Option<&'a Blocker>) -> Vec<&'a str> {
    let shown = evidence
        .blockers
        .iter()
        .filter(|blocker| blocker.pod.is_none() || Some(*blocker) == blamed);
    let all: Vec<&str> = shown.map(|blocker| blocker.message.as_str()).collect();
    // The error that follows gives the summary.
    let beyond: Vec<&str> = all
        .iter()
        .copied()
        .filter(|message| *message != evidence.summary)
        .collect();
    if beyond.is_empty() { all } else { beyond }
}

/// The last warning events of the pod or, with no pod to blame, of the object and its ReplicaSets.
fn warnings(cluster: &Cluster, id: &ObjectId, pod: Option<&str>) -> Vec<String> {
    let fields = pod.map_or("type=Warning".into(), |pod| {
        format!("type=Warning,involvedObject.name={pod}")
    });
    let listing = Listing {
        fields: Some(&fields),
        once: true,
        ..Listing::default()
    };
    let namespace = if id.namespace.is_empty() {
        "default"
    } else {
        &id.namespace
    };
    let mut events = cluster
        .list(&Resource::core("Event", "events", true), namespace, listing)
        .unwrap_or_default();
    // A StatefulSet's pod has the name of the one that it replaced.
    let live = pod.and_then(|pod| {
        let (id, resource) = (
            ObjectId::new("", "Pod", namespace, pod),
            Resource::core("Pod", "pods", true),
        );
        cluster.read_once(&Address { id, resource }).ok()?
    });
    events.retain(|event| {
        let about = &event["involvedObject"];
        let (kind, name) = (about.text("/kind"), about.text("/name"));
        match pod {
            Some(_) => live
                .as_ref()
                .is_none_or(|live| about.text("/uid") == live.uid()),
            None if kind == "ReplicaSet" && id.is("apps", "Deployment") => name
                .rsplit_once('-')
                .is_some_and(|(owner, _)| owner == id.name),
            None => kind == id.kind && name == id.name,
        }
    });
    events.sort_by(|a, b| a.text("/lastTimestamp").cmp(b.text("/lastTimestamp")));
    let shown = events
        .iter()
        .skip(events.len().saturating_sub(EVENTS_SHOWN));
    shown
        .map(|event| {
            format!(
                "{}: {}",
                event.text("/reason"),
                event.text("/message").trim()
            )
        })
        .collect()
}
