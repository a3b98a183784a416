//! Pods read their variables once, when they start. A new value in a ConfigMap or Secret reaches no running pod.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::place::Item;
use crate::{
    diff::{self, FieldPath, RESTARTS_PODS},
    document::{Action, Change},
    model::{Json, ObjectId},
};

/// A warning for each workload of the release that would keep running with old values.
pub fn left_stale(changes: &[Change], items: &[Item<'_>]) -> Vec<String> {
    let configuration: HashMap<&ObjectId, &Change> = (changes.iter())
        .filter(|change| change.object.is_secret() || change.object.is("", "ConfigMap"))
        .map(|change| (&change.object, change))
        .collect();
    let starts_anew: HashSet<&ObjectId> = (changes.iter())
        .filter(|change| {
            change.action.creates() || change.notes.iter().any(|note| note == RESTARTS_PODS)
        })
        .map(|change| &change.object)
        .collect();
    let mut warnings = Vec::new();
    for item in items {
        let id = item.id();
        let keeps_running = (id.group == "apps" || id.is("", "Pod")) && item.hook.is_none();
        if !keeps_running || starts_anew.contains(id) {
            continue;
        }
        let changed: BTreeSet<String> = reads(id, diff::pod_spec(id, item.source()))
            .into_iter()
            .filter(|read| {
                configuration
                    .get(&read.source)
                    .is_some_and(|change| read.is_changed_by(change))
            })
            .map(|read| read.source.to_string())
            .collect();
        if !changed.is_empty() {
            warnings.push(format!(
                "{id} reads {} as variables and will not restart, so its pods keep the old values: \
                 change its pod template too, or restart it afterwards",
                Vec::from_iter(changed).join(" and ")
            ));
        }
    }
    warnings
}

struct Read<'a> {
    source: ObjectId,
    /// `None` for `envFrom`, which reads every key.
    key: Option<&'a str>,
    optional: bool,
}

impl Read<'_> {
    fn is_changed_by(&self, change: &Change) -> bool {
        match (change.action, self.key) {
            // No pod has started without a source that it requires.
            (Action::Create, _) => self.optional,
            (Action::Replace, _) => true,
            (_, None) => change
                .diff
                .iter()
                .any(|field| field.path == ".data" || field.path.starts_with(".data.")),
            (_, Some(key)) => {
                let path = FieldPath::of(&["data", key]).to_string();
                change.diff.iter().any(|field| field.path == path)
            }
        }
    }
}

fn reads<'a>(workload: &ObjectId, pod: &'a Value) -> Vec<Read<'a>> {
    let mut reads = Vec::new();
    let mut note = |kind: &str, reference: &'a Value| {
        if let Some(name) = reference["name"].as_str() {
            reads.push(Read {
                source: ObjectId::new("", kind, &workload.namespace, name),
                key: reference["key"].as_str(),
                optional: reference["optional"] == true,
            });
        }
    };
    for container in pod
        .list("/containers")
        .iter()
        .chain(pod.list("/initContainers"))
    {
        for all in container.list("/envFrom") {
            note("ConfigMap", &all["configMapRef"]);
            note("Secret", &all["secretRef"]);
        }
        for one in container.list("/env") {
            note("ConfigMap", one.at("/valueFrom/configMapKeyRef"));
            note("Secret", one.at("/valueFrom/secretKeyRef"));
        }
    }
    reads
}
