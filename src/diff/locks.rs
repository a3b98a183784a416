//! The difference between the objects of two locks.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    callout::callouts,
    mask::{masked, masked_diff},
    path::FieldPath,
};
use crate::{
    document::{Action, Change},
    model::{Json, ObjectId},
};

pub struct LockDiff {
    /// Secret values are masked.
    pub changes: Vec<Change>,
    pub removed: Vec<ObjectId>,
}

pub fn between_locks(before: &[Value], after: &[Value], home: &str) -> LockDiff {
    let (mut before, mut changes) = (by_id(before, home), Vec::new());
    for (id, new) in by_id(after, home) {
        let old = before.remove(&id);
        let action = if old.is_some() {
            Action::Update
        } else {
            Action::Create
        };
        let mut change = Change::new(id, new.text("/apiVersion"), action, None);
        change.notes = callouts(&change.object, old.as_ref().unwrap_or(&Value::Null), &new);
        match old {
            Some(old) if old == new => continue,
            Some(old) => change.diff = masked_diff(&old, &new),
            None => change.content = Some(masked(&new).into()),
        }
        changes.push(change);
    }
    LockDiff {
        changes,
        removed: before.into_keys().collect(),
    }
}

/// Naming the home namespace and leaving it out mean the same.
fn by_id(objects: &[Value], home: &str) -> BTreeMap<ObjectId, Value> {
    let entry = |object: &Value| {
        let mut object = object.clone();
        if object.text("/metadata/namespace") == home {
            FieldPath::of(&["metadata", "namespace"]).remove(&mut object);
        }
        (ObjectId::of(&object), object)
    };
    objects.iter().map(entry).collect()
}
