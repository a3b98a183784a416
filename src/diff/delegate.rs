//! Fields that a manifest sets and a controller rightly takes over.

use serde_json::{Map, Value};

use super::{
    fields::{FieldSet, managers},
    hook::is_hook_run,
    path::{FieldPath, Segment},
};
use crate::{
    document::Locked,
    manifest,
    model::{Digest, Json, ObjectId},
};

pub(super) const REPLICAS: [&str; 2] = ["spec", "replicas"];

pub fn describe_locked(object: &Value, masked: &[FieldPath], lock: Digest) -> Locked {
    let mut images: Vec<String> = manifest::images(object)
        .into_iter()
        .map(|used| used.image)
        .collect();
    images.sort();
    images.dedup();
    Locked {
        // The digest of one Secret could be used to guess it, and a hook runs once for each lock.
        digest: Some(if ObjectId::of(object).is_secret() || is_hook_run(object) {
            lock
        } else {
            Digest::of_json(object)
        }),
        replicas: object.at("/spec/replicas").as_i64(),
        delegable: placeholders(object)
            .iter()
            .map(ToString::to_string)
            .collect(),
        images,
        masked: masked.iter().map(FieldPath::keys).collect(),
        from_helm: false,
    }
}

/// Aggregated rules and CA bundles that the manifest leaves for a controller to fill.
fn placeholders(object: &Value) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    match object.text("/kind") {
        "ClusterRole" if object["aggregationRule"].is_object() => {
            paths.push(FieldPath::of(&["rules"]))
        }
        "APIService" => paths.push(FieldPath::of(&["spec", "caBundle"])),
        "CustomResourceDefinition" => paths.push(FieldPath::of(&[
            "spec",
            "conversion",
            "webhook",
            "clientConfig",
            "caBundle",
        ])),
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
            paths.extend(object.list("/webhooks").iter().map(|webhook| {
                let mut path = FieldPath::of(&["webhooks", "clientConfig", "caBundle"]);
                path.0.insert(
                    1,
                    Segment::Key(Map::from_iter([("name".into(), webhook["name"].clone())])),
                );
                path
            }));
        }
        _ => {}
    }
    let mut annotations = object
        .at("/metadata/annotations")
        .as_object()
        .into_iter()
        .flat_map(Map::keys);
    let injected = annotations.any(|key| key.contains("/inject-") && key.contains("ca"));
    // No certificate fits in so few characters.
    let is_placeholder =
        |value: &Value| injected || value.as_str().is_none_or(|bundle| bundle.len() < 100);
    paths.retain(|path| path.find(object).is_some_and(is_placeholder));
    paths
}

pub(super) fn scaled_fields(live: &Value) -> FieldSet {
    FieldSet::of(managers(live).filter(|entry| entry["subresource"] == "scale"))
}

/// The locked fields to leave out of a write, because a controller has them now and the lock has not changed them.
pub fn yielded_paths(
    object: &Value,
    now: &Locked,
    last: Option<&Locked>,
    live: &Value,
    manager: &str,
) -> Vec<FieldPath> {
    let others = FieldSet::of(managers(live).filter(|entry| entry["manager"] != manager));
    let mut paths = placeholders(object);
    paths.retain(|path| others.reaches(path));
    let unchanged = |path: &FieldPath| {
        last.is_some_and(|last| {
            last.digest == now.digest
                || *path == FieldPath::of(&REPLICAS) && last.replicas == now.replicas
        })
    };
    paths.extend(
        scaled_fields(live)
            .leaves()
            .into_iter()
            .filter(|path| path.find(object).is_some() && unchanged(path)),
    );
    paths
}

pub fn without_paths(object: &Value, paths: &[FieldPath]) -> Value {
    let mut copy = object.clone();
    paths.iter().for_each(|path| path.remove(&mut copy));
    copy
}
