//! `objects.only`: each entry is one object, and each object has an entry.

use std::collections::HashMap;

use super::{
    kinds::{self, Kinds, Spelling},
    violation::violation,
};
use crate::model::{Error, ObjectId, ObjectRef};

const RULE: &str = "objects.only";

pub fn check(only: &[ObjectRef], ids: &[ObjectId], kinds: &Kinds) -> Vec<Error> {
    let mut unlisted: HashMap<&str, Vec<&ObjectId>> = HashMap::new();
    for id in ids {
        unlisted.entry(&id.name).or_default().push(id);
    }
    // Precise entries choose first, so that a loose one cannot take their object.
    let mut entries: Vec<&ObjectRef> = only.iter().collect();
    entries.sort_by_key(|entry| (entry.namespace.is_none(), !entry.kind.contains('.')));
    let mut problems = Vec::new();
    for entry in entries {
        let spelling = Spelling::new(&entry.kind);
        let namesakes = unlisted.entry(&entry.name).or_default();
        let fitting = namesakes
            .iter()
            .enumerate()
            .filter(|(_, id)| may_be_in(entry, id) && kinds.spells(&spelling, id));
        // As for kubectl, `service` is the built-in Service where there is one.
        let best = fitting.min_by_key(|(_, id)| (!kinds::is_built_in(id), id.namespace.is_empty()));
        match best.map(|(index, _)| index) {
            Some(index) => drop(namesakes.remove(index)),
            None => problems.push(violation(
                entry,
                "is listed, but is not in the release",
                RULE,
            )),
        }
    }
    let mut extra: Vec<&ObjectId> = unlisted.into_values().flatten().collect();
    extra.sort();
    problems.extend(
        extra
            .into_iter()
            .map(|id| violation(id, "is in the release, but is not listed", RULE)),
    );
    problems
}

/// An object that names no namespace gets one at plan time, when `check_placement` looks again.
fn may_be_in(entry: &ObjectRef, id: &ObjectId) -> bool {
    id.namespace.is_empty()
        || entry
            .namespace
            .as_ref()
            .is_none_or(|namespace| *namespace == id.namespace)
}

/// Objects that the home namespace has put somewhere else than their entry says.
pub fn check_placement(only: &[ObjectRef], ids: &[ObjectId]) -> Vec<Error> {
    let kinds = Kinds::with_definitions_in(&[]);
    let mut by_name: HashMap<&str, Vec<(&ObjectRef, Spelling)>> = HashMap::new();
    for entry in only {
        by_name
            .entry(&entry.name)
            .or_default()
            .push((entry, Spelling::new(&entry.kind)));
    }
    let misplaced = ids.iter().filter(|id| {
        let Some(entries) = by_name.get(id.name.as_str()) else {
            return false;
        };
        // A short name that only a CRD explains may be this object's, since the lock matched every entry.
        let own: Vec<_> = entries
            .iter()
            .filter(|(_, spelling)| kinds.spells(spelling, id))
            .collect();
        let candidates = if own.is_empty() {
            entries.iter().collect()
        } else {
            own
        };
        !candidates.iter().any(|(entry, _)| may_be_in(entry, id))
    });
    misplaced
        .map(|id| violation(id, "is listed for another namespace", RULE))
        .collect()
}
