//! What the cluster does by itself while time passes.

use serde_json::{Value, json};

use super::{
    kinds::Kind,
    store::{Object, Store},
};
use crate::model::{Digest, Json};

/// Runs every controller until none has anything left to do.
pub fn reconcile(store: &mut Store) {
    loop {
        let before = store.version;
        collect_garbage(store);
        let running: Vec<_> = store
            .all()
            .filter(|object| !object.terminating)
            .cloned()
            .collect();
        for object in running {
            match object.id.kind.as_str() {
                "Deployment" => roll_out(store, &object),
                "ReplicaSet" => keep_a_pod(store, &object),
                "CustomResourceDefinition" => report(store, &object, "Established"),
                "Widget" if is_ready(&object.body) => report(store, &object, "Ready"),
                "Widget" => store.update(&object.id, |body| body["status"] = json!({})),
                _ => {}
            }
        }
        if store.version == before {
            return;
        }
    }
}

/// Whether an object with this content ever becomes ready. A `broken` Deployment's pod does not, and no controller
/// reports on a `silent` Widget.
pub fn is_ready(object: &Value) -> bool {
    let spec = &object["spec"];
    spec["value"] != "silent" && spec["template"]["spec"]["containers"][0]["image"] != "app:broken"
}

fn collect_garbage(store: &mut Store) {
    let terminating: Vec<_> = store.all().filter(|object| object.terminating).collect();
    let is_doomed = |object: &Object| {
        object.terminating
            || terminating
                .iter()
                .any(|container| container.contains(object))
            || !object.owners.is_empty() && !object.owners.iter().any(|owner| store.has_uid(owner))
    };
    let doomed: Vec<_> = store
        .all()
        .filter(|object| is_doomed(object))
        .cloned()
        .collect();
    for object in doomed {
        store.delete(&object.id);
    }
}

fn report(store: &mut Store, object: &Object, condition: &str) {
    let generation = &object.body["metadata"]["generation"];
    if object.body["status"]["observedGeneration"] != *generation {
        let status = json!({"observedGeneration": generation, "conditions": [{"type": condition, "status": "True"}]});
        store.update(&object.id, |body| body["status"] = status);
    }
}

/// A Deployment has one replica. Its old ReplicaSets go once the new pod is ready.
fn roll_out(store: &mut Store, deployment: &Object) {
    let template = &deployment.body["spec"]["template"];
    let revision = template
        .text("/spec/containers/0/image")
        .trim_start_matches("app:");
    let id = Kind::REPLICA_SET.id(
        &deployment.id.namespace,
        &format!("{}-{revision}", deployment.id.name),
    );
    match store.get(&id) {
        None => {
            let mut set = child_of(deployment, &Kind::REPLICA_SET, &id.name);
            set["spec"] = json!({"template": template});
            store.put(set);
        }
        Some(set) if set.owners.is_empty() => {
            store.update(&id, |set| {
                set["metadata"]["ownerReferences"] = owner_references(deployment)
            });
        }
        Some(_) => {}
    }
    let ready = i64::from(is_ready(&deployment.body));
    for old in store.of_kind(&Kind::REPLICA_SET) {
        if ready == 1 && old.id != id && old.owners.contains(&deployment.uid) {
            store.delete(&old.id);
        }
    }
    let generation = &deployment.body["metadata"]["generation"];
    if deployment.body["status"]["observedGeneration"] != *generation {
        let status = json!({
            "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1,
            "readyReplicas": ready, "availableReplicas": ready,
        });
        store.update(&deployment.id, |body| body["status"] = status);
    }
}

fn keep_a_pod(store: &mut Store, set: &Object) {
    let has_a_pod = store
        .all()
        .any(|pod| !pod.terminating && pod.owners.contains(&set.uid));
    if has_a_pod || !store.has_uid(&set.uid) {
        return;
    }
    let mut pod = child_of(
        set,
        &Kind::POD,
        &format!("{}-{}", set.id.name, store.version),
    );
    pod["spec"] = set.body["spec"]["template"]["spec"].clone();
    if is_ready(&set.body) {
        pod["status"] = json!({
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "main", "ready": true, "imageID": Digest::default(), "state": {"running": {}}}],
        });
    }
    store.put(pod);
}

fn child_of(owner: &Object, kind: &Kind, name: &str) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": {
        "name": name,
        "namespace": owner.id.namespace,
        "labels": owner.body["spec"]["template"]["metadata"]["labels"],
        "ownerReferences": owner_references(owner),
    }})
}

pub(super) fn owner_references(owner: &Object) -> Value {
    json!([{"kind": owner.id.kind, "name": owner.id.name, "uid": owner.uid, "controller": true}])
}
