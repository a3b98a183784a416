//! The difference between the objects of two locks.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    callout::callouts,
    decrypted::masked_fields,
    mask::{masked_diff_with, masked_with},
    path::FieldPath,
};
use crate::{
    document::{Action, Change, Lock},
    manifest::HOOK_EVENTS,
    model::{Json, ObjectId},
};

pub struct LockDiff {
    /// Secret values are masked.
    pub changes: Vec<Change>,
    pub removed: Vec<ObjectId>,
}

pub fn between_locks(before: &Lock, after: &Lock, home: &str) -> LockDiff {
    let (mut before, mut changes) = (by_id(before, home), Vec::new());
    for (id, (new, mut masked)) in by_id(after, home) {
        let old = before.remove(&id).map(|(old, its_masked)| {
            masked.extend(its_masked);
            old
        });
        let action = if old.is_some() {
            Action::Update
        } else {
            Action::Create
        };
        let mut change = Change::new(id, new.text("/apiVersion"), action, None);
        change.notes = callouts(&change.object, old.as_ref().unwrap_or(&Value::Null), &new);
        match old {
            Some(old) if old == new => continue,
            Some(old) => change.diff = masked_diff_with(&old, &new, &masked),
            None => change.content = Some(masked_with(&new, &masked).into()),
        }
        changes.push(change);
    }
    LockDiff {
        changes,
        removed: before.into_keys().collect(),
    }
}

/// Each object with its masked fields. Naming the home namespace and leaving it out mean the same.
fn by_id(lock: &Lock, home: &str) -> BTreeMap<ObjectId, (Value, Vec<FieldPath>)> {
    let mut objects = BTreeMap::new();
    for (index, object) in lock.objects.iter().enumerate() {
        let mut object = object.clone();
        if object.text("/metadata/namespace") == home {
            FieldPath::of(&["metadata", "namespace"]).remove(&mut object);
        }
        // Of an ordinary object and a hook with its name, the ordinary one is written.
        let id = ObjectId::of(&object);
        if object.annotation(HOOK_EVENTS).is_none() || !objects.contains_key(&id) {
            objects.insert(id, (object, masked_fields(lock, index)));
        }
    }
    objects
}
