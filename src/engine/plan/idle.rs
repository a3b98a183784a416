//! The workloads that KEDA may scale to zero.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::{
    cluster::{Cluster, Discovery, Listing},
    model::{Json, ObjectId, split_api_version},
};

/// By the lock's own ScaledObjects, and by those in the cluster that may be listed. `placed` is each locked object with
/// its namespace.
pub fn may_idle(
    cluster: &Cluster,
    discovery: &Discovery,
    placed: &[(&str, &Value)],
) -> HashSet<ObjectId> {
    let target = |(namespace, object): &(&str, &Value)| idle_target(object, namespace);
    let mut targets: HashSet<ObjectId> = placed.iter().filter_map(target).collect();
    let Some(resource) = discovery.versions("keda.sh", "ScaledObject").first() else {
        return targets;
    };
    let scalable = (placed.iter()).filter(|(_, object)| object["spec"]["replicas"].is_number());
    let namespaces: BTreeSet<&str> = scalable.map(|(namespace, _)| *namespace).collect();
    for namespace in namespaces {
        let live = cluster.list(resource, namespace, Listing::default());
        let live = live.iter().flatten();
        targets.extend(live.filter_map(|object| idle_target(object, namespace)));
    }
    targets
}

fn idle_target(object: &Value, namespace: &str) -> Option<ObjectId> {
    if object["kind"] != "ScaledObject" || !object.text("/apiVersion").starts_with("keda.sh/") {
        return None;
    }
    let (spec, target) = (&object["spec"], &object["spec"]["scaleTargetRef"]);
    let reaches_zero = spec.int("/minReplicaCount") == 0
        || spec["idleReplicaCount"] == 0
        || object.annotation("autoscaling.keda.sh/paused-replicas") == Some("0");
    let group = split_api_version(target["apiVersion"].as_str().unwrap_or("apps/v1")).0;
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    reaches_zero.then(|| ObjectId::new(group, kind, namespace, target.text("/name")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_scaled_object_that_can_reach_zero_lets_its_target_idle() {
        let target = |mut spec: Value, annotations: Value| {
            spec["scaleTargetRef"] = json!({"name": "web"});
            let object = json!({
                "apiVersion": "keda.sh/v1alpha1",
                "kind": "ScaledObject",
                "metadata": {"annotations": annotations},
                "spec": spec,
            });
            idle_target(&object, "shop")
        };
        let web = Some(ObjectId::new("apps", "Deployment", "shop", "web"));
        let at_least_one = || json!({"minReplicaCount": 1});
        let paused_at = |count| json!({"autoscaling.keda.sh/paused-replicas": count});
        let idles = json!({"minReplicaCount": 1, "idleReplicaCount": 0});

        assert_eq!(target(json!({}), json!({})), web);
        assert_eq!(target(idles, json!({})), web);
        assert_eq!(target(at_least_one(), paused_at("0")), web);
        assert_eq!(target(at_least_one(), paused_at("2")), None);
        assert_eq!(target(at_least_one(), json!({})), None);
    }
}
