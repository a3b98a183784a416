//! What points at an object by its exact name, and will dangle when it goes.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::{
    cluster::{Cluster, Listing},
    model::{Json, ObjectId, Result, split_api_version},
};

const KINDS: [(&str, &str); 4] = [
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("keda.sh", "ScaledObject"),
    ("networking.k8s.io", "Ingress"),
    ("gateway.networking.k8s.io", "HTTPRoute"),
];

/// Pairs of a referrer that stays and the one of `going` that it names. Kinds that are not served, or that may
/// not be listed, are passed over: a sweep reports the latter.
pub fn find(
    cluster: &Cluster,
    going: &HashSet<&ObjectId>,
) -> Result<BTreeSet<(ObjectId, ObjectId)>> {
    let discovery = cluster.discovery()?;
    let namespaces: BTreeSet<&str> = going
        .iter()
        .map(|id| id.namespace.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    let mut pairs = BTreeSet::new();
    for resource in KINDS
        .iter()
        .filter_map(|(group, kind)| discovery.versions(group, kind).first())
    {
        for namespace in &namespaces {
            for object in cluster
                .list(
                    resource,
                    namespace,
                    Listing {
                        once: true,
                        ..Listing::default()
                    },
                )
                .unwrap_or_default()
            {
                let referrer = ObjectId::of(&object);
                let named = targets(&object)
                    .into_iter()
                    .filter(|target| going.contains(target) && !going.contains(&referrer));
                pairs.extend(named.map(|target| (referrer.clone(), target)));
            }
        }
    }
    Ok(pairs)
}

fn targets(object: &Value) -> Vec<ObjectId> {
    let namespace = object.text("/metadata/namespace");
    let service =
        |backend: &Value| ObjectId::new("", "Service", namespace, backend.text("/service/name"));
    let rules = object.list("/spec/rules").iter();
    match object.text("/kind") {
        "Ingress" => {
            let backends = rules
                .flat_map(|rule| rule.list("/http/paths"))
                .map(|path| &path["backend"]);
            let secrets = object
                .list("/spec/tls")
                .iter()
                .map(|tls| ObjectId::new("", "Secret", namespace, tls.text("/secretName")));
            backends
                .chain([object.at("/spec/defaultBackend")])
                .map(service)
                .chain(secrets)
                .collect()
        }
        "HTTPRoute" => {
            let backend = |to: &Value| {
                let (kind, place) = (
                    to["kind"].as_str().unwrap_or("Service"),
                    to["namespace"].as_str().unwrap_or(namespace),
                );
                ObjectId::new(to.text("/group"), kind, place, to.text("/name"))
            };
            rules
                .flat_map(|rule| rule.list("/backendRefs"))
                .map(backend)
                .collect()
        }
        _ => {
            // KEDA lets both default.
            let to = object.at("/spec/scaleTargetRef");
            let (group, _) = split_api_version(to["apiVersion"].as_str().unwrap_or("apps/v1"));
            vec![ObjectId::new(
                group,
                to["kind"].as_str().unwrap_or("Deployment"),
                namespace,
                to.text("/name"),
            )]
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn optional_kinds_name_their_targets_with_defaults() {
        let named = |kind: &str, spec: Value| {
            targets(&json!({"kind": kind, "metadata": {"namespace": "shop"}, "spec": spec}))[0]
                .to_string()
        };
        assert_eq!(
            named("ScaledObject", json!({"scaleTargetRef": {"name": "web"}})),
            "shop/Deployment.apps/web"
        );
        assert_eq!(
            named(
                "HTTPRoute",
                json!({"rules": [{"backendRefs": [{"name": "web"}]}]})
            ),
            "shop/Service/web"
        );
    }
}
