//! How a write departs from the manifest, in order to leave fields to their controllers.

use serde_json::{Map, Value};

use super::{fields::owners_of, path::FieldPath};

#[derive(Debug, Clone, Default)]
pub struct Yielded {
    /// Others own these, so they stay when they are left out.
    pub(super) omitted: Vec<FieldPath>,
    /// These are sent with the live value, since leaving out a field that only the release owns would delete it.
    pub(super) kept: Vec<(FieldPath, Value)>,
}

impl Yielded {
    pub fn omitting(omitted: Vec<FieldPath>) -> Self {
        Self {
            omitted,
            kept: Vec::new(),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        let kept = self.kept.iter().map(|(path, _)| path);
        self.omitted.iter().chain(kept)
    }

    pub fn has(&self, path: &FieldPath) -> bool {
        self.paths().any(|yielded| yielded == path)
    }

    /// The fields of these managers are about to become the release's, so they can no longer be left out.
    pub fn keep_those_of(&mut self, managers: &[String], live: &Value) {
        if managers.is_empty() {
            return;
        }
        for path in std::mem::take(&mut self.omitted) {
            let owners = owners_of(live, &path);
            let stays_theirs = owners.iter().any(|owner| !managers.contains(owner));
            match path.find(live) {
                Some(value) if !owners.is_empty() && !stays_theirs => {
                    self.kept.push((path, value.clone()));
                }
                _ => self.omitted.push(path),
            }
        }
    }

    pub fn applied_to(&self, mut object: Value) -> Value {
        for (path, value) in &self.kept {
            if let Some(place) = path.find_mut(&mut object) {
                place.clone_from(value);
            }
        }
        for path in &self.omitted {
            path.remove(&mut object);
            // A map that is left empty would be claimed as a field of its own.
            let mut parent = path.parent();
            while parent.0.len() > 1
                && (parent.find(&object).and_then(Value::as_object)).is_some_and(Map::is_empty)
            {
                parent.remove(&mut object);
                parent = parent.parent();
            }
        }
        object
    }
}
