//! The part of a live object that belongs to a release, and whether it has drifted.

use serde_json::{Map, Value, json};

use super::{
    delegate::{REPLICAS, scaled_fields},
    fields::{FieldSet, managers},
    mask::masked,
    path::FieldPath,
    sharing,
};
use crate::{
    document::{Entry, Footprint, Locked, SharedField, State},
    model::{Digest, Json, ObjectId, Release},
};

/// The release whose field manager is on the object, as `NAMESPACE/NAME`, preferring one other than `ours`.
pub fn owning_release<'a>(live: &'a Value, ours: &str) -> Option<&'a str> {
    let names = managers(live)
        .map(|entry| entry.text("/manager"))
        .filter(|name| name.starts_with(Release::MANAGER_PREFIX));
    names
        .min_by_key(|name| *name == ours)?
        .strip_prefix(Release::MANAGER_PREFIX)
}

/// The server records no manager for an object that sets no field, such as a bare Namespace. An empty
/// `annotations` adds nothing to the object but is a field, so a create that lost its reply can be recognised.
pub fn with_a_field(mut object: Value) -> Value {
    let sets = |map: &Value, identity: &[&str]| {
        let is_set = |value: &Value| {
            !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty())
        };
        map.as_object()
            .into_iter()
            .flatten()
            .any(|(name, value)| !identity.contains(&name.as_str()) && is_set(value))
    };
    if !sets(&object, &["apiVersion", "kind", "metadata"])
        && !sets(&object["metadata"], &["name", "namespace"])
    {
        object["metadata"]["annotations"] = json!({});
    }
    object
}

/// Each field that `manager` owns, by path, with its value. Another's edit takes the field out of this map.
pub fn owned_content(live: &Value, manager: &str) -> Map<String, Value> {
    let others = FieldSet::of(managers(live).filter(|entry| entry["manager"] != manager));
    let value = |path: &FieldPath| match path.find(live) {
        // We set it empty, and what it holds now is somebody else's.
        Some(Value::Object(_)) if others.reaches_below(path) => json!({}),
        value => value.cloned().unwrap_or_default(),
    };
    FieldSet::managed_by(live, manager)
        .claims()
        .iter()
        .map(|path| (path.to_string(), value(path)))
        .collect()
}

fn public_content(live: &Value, manager: &str) -> Map<String, Value> {
    if live["kind"] == "Secret" {
        owned_content(&masked(live), manager)
    } else {
        owned_content(live, manager)
    }
}

/// The digest of the release's fields, less those that a controller may take over.
fn steady_digest(live: &Value, manager: &str, locked: &Locked, shared: &[SharedField]) -> Digest {
    let mut content = public_content(live, manager);
    content.remove(".spec.replicas");
    locked
        .delegable
        .iter()
        .for_each(|path| drop(content.remove(path)));
    for field in shared {
        content.remove(&field.path);
    }
    if !shared.is_empty() {
        // A map becomes a field of its own when another manager takes the last of its keys.
        let holds_shared = |path: &str| shared.iter().any(|field| field.path.starts_with(path));
        content.retain(|path, value| !(value.is_object() && holds_shared(path)));
    }
    Digest::of_json(&content.into())
}

pub fn footprint(live: &Value, manager: &str) -> Footprint {
    let (ours, others): (Vec<&Value>, Vec<&Value>) = live
        .list("/metadata/managedFields")
        .iter()
        .partition(|entry| entry["manager"] == manager);
    Footprint {
        uid: live.uid().into(),
        resource_version: live.resource_version().into(),
        managed: !ours.is_empty(),
        owned: Digest::of_json(&public_content(live, manager).into()),
        others: Digest::of(
            serde_json::to_string(&others)
                .unwrap_or_default()
                .as_bytes(),
        ),
        terminating: live.is_terminating(),
    }
}

pub fn entry(id: &ObjectId, live: &Value, manager: &str, locked: Locked) -> Entry {
    entry_with_shared(id, live, manager, locked, Vec::new())
}

pub fn entry_with_shared(
    id: &ObjectId,
    live: &Value,
    manager: &str,
    locked: Locked,
    mut shared: Vec<SharedField>,
) -> Entry {
    // Anyone may fill a placeholder.
    shared.retain(|field| !locked.delegable.contains(&field.path));
    Entry {
        object: id.clone(),
        api_version: live.text("/apiVersion").into(),
        uid: live.uid().into(),
        resource_version: live.resource_version().into(),
        owned: steady_digest(live, manager, &locked, &shared),
        locked,
        shared,
        state: State::Active,
        proof: None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Drift {
    Missing,
    Recreated,
    Terminating,
    Changed,
    /// Only for `verify --strict`: the release's own fields are intact, and someone has added more with kubectl.
    Added,
}

pub fn drift(entry: &Entry, live: Option<&Value>, manager: &str) -> Option<Drift> {
    let Some(live) = live else {
        return Some(Drift::Missing);
    };
    if live.uid() != entry.uid {
        return Some(Drift::Recreated);
    }
    if live.is_terminating() {
        return Some(Drift::Terminating);
    }
    if live.resource_version() == entry.resource_version {
        return None;
    }
    let rescaled = entry
        .locked
        .replicas
        .is_some_and(|replicas| replicas != live.int("/spec/replicas"))
        && !scaled_fields(live).reaches(&FieldPath::of(&REPLICAS))
        && !entry
            .shared
            .iter()
            .any(|field| field.path == ".spec.replicas");
    let is_edited = steady_digest(live, manager, &entry.locked, &entry.shared) != entry.owned
        || !sharing::are_in_order(&entry.shared, live, manager);
    (rescaled || is_edited).then_some(Drift::Changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: &str = "ceremony:shop/web";

    fn live(version: &str, spec: Value, ours: Value, theirs: Value, subresource: &str) -> Value {
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec, "metadata": {
        "name": "web", "uid": "u", "resourceVersion": version, "managedFields": [
            {"manager": US, "fieldsV1": {"f:spec": ours}},
            {"manager": "other", "subresource": subresource, "fieldsV1": {"f:spec": theirs}},
        ]}})
    }

    fn drifted(now: &Value) -> Option<Drift> {
        let first = live(
            "1",
            json!({"replicas": 1}),
            json!({"f:replicas": {}, "f:paused": {}}),
            json!({}),
            "",
        );
        let locked = Locked {
            replicas: Some(1),
            ..Locked::default()
        };
        drift(
            &entry(&ObjectId::of(&first), &first, US, locked),
            Some(now),
            US,
        )
    }

    #[test]
    fn replicas_may_go_to_an_autoscaler_but_not_to_an_editor() {
        let taken = |by| {
            live(
                "2",
                json!({"replicas": 3}),
                json!({"f:paused": {}}),
                json!({"f:replicas": {}}),
                by,
            )
        };
        assert_eq!(drifted(&taken("scale")), None);
        assert_eq!(drifted(&taken("")), Some(Drift::Changed));
    }

    #[test]
    fn a_zero_value_that_someone_overrides_is_drift_and_a_new_field_is_not() {
        let paused = live(
            "2",
            json!({"replicas": 1, "paused": true}),
            json!({"f:replicas": {}}),
            json!({"f:paused": {}}),
            "",
        );
        assert_eq!(drifted(&paused), Some(Drift::Changed));
        let ours = json!({"f:replicas": {}, "f:paused": {}});
        assert_eq!(
            drifted(&live(
                "2",
                json!({"replicas": 1, "extra": 1}),
                ours,
                json!({"f:extra": {}}),
                ""
            )),
            None
        );
    }
}
