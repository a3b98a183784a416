//! Who manages which fields, from `metadata.managedFields`.

use serde_json::{Map, Value};

use super::path::{FieldPath, Segment};
use crate::model::Json;

/// The entries for the object itself and its `scale`. Status is never ours, so its managers are left out.
pub fn managers(object: &Value) -> impl Iterator<Item = &Value> {
    object
        .list("/metadata/managedFields")
        .iter()
        .filter(|entry| entry["subresource"] != "status")
}

/// The name in each entry that is not `ours`.
pub fn other_managers<'a>(object: &'a Value, ours: &str) -> Vec<&'a str> {
    managers(object)
        .map(|entry| entry.text("/manager"))
        .filter(|name| *name != ours)
        .collect()
}

/// The managers of `path`, of something below it, or of an atomic value above it.
pub fn owners_of(object: &Value, path: &FieldPath) -> Vec<String> {
    let touches = |entry: &&Value| {
        let leaves = FieldSet::of([*entry]).leaves();
        leaves
            .iter()
            .any(|leaf| leaf.starts_with(path) || path.starts_with(leaf))
    };
    let mut owners: Vec<String> = managers(object)
        .filter(touches)
        .map(|entry| entry.text("/manager").into())
        .collect();
    owners.dedup();
    owners
}

/// A set of fields, as a `fieldsV1` tree.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldSet(pub(super) Map<String, Value>);

impl FieldSet {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut tree = Map::new();
        entries
            .into_iter()
            .filter_map(|entry| entry["fieldsV1"].as_object())
            .for_each(|fields| merge(&mut tree, fields));
        Self(tree)
    }

    pub fn managed_by(object: &Value, manager: &str) -> Self {
        Self::of(managers(object).filter(|entry| entry["manager"] == manager))
    }

    /// The paths that have nothing below them in the set.
    pub fn leaves(&self) -> Vec<FieldPath> {
        let mut leaves = Vec::new();
        collect(&self.0, &mut FieldPath::default(), &mut leaves);
        leaves
    }

    /// The leaves that stand for a value. Whoever first fills an empty `annotations` or `data` takes the map
    /// from us without touching anything that we set, so those do not count.
    pub fn claims(&self) -> Vec<FieldPath> {
        let open_map = |path: &FieldPath| match &path.0[..] {
            [Segment::Field(name)] => ["data", "binaryData", "spec"].contains(&name.as_str()),
            [.., Segment::Field(parent), Segment::Field(name)] => {
                parent == "metadata"
                    && ["annotations", "labels", "creationTimestamp"].contains(&name.as_str())
            }
            _ => false,
        };
        self.leaves()
            .into_iter()
            .filter(|path| !open_map(path))
            .collect()
    }

    /// Whether the set has `path` or something below it.
    pub fn reaches(&self, path: &FieldPath) -> bool {
        self.subtree(path).is_some()
    }

    pub fn reaches_below(&self, path: &FieldPath) -> bool {
        self.subtree(path)
            .is_some_and(|tree| tree.keys().any(|key| key != "."))
    }

    /// Adds `path`, with the fields `below` it.
    pub(super) fn insert(&mut self, path: &FieldPath, below: Value) {
        let nest = |below, segment: &Segment| Value::from_iter([(segment.key(), below)]);
        if let Value::Object(tree) = path.0.iter().rfold(below, nest) {
            merge(&mut self.0, &tree);
        }
    }

    /// Takes out `path` and all below it.
    pub(super) fn remove(&mut self, path: &FieldPath) {
        fn remove(tree: &mut Map<String, Value>, path: &[Segment]) {
            let Some((first, rest)) = path.split_first() else {
                return;
            };
            let key = first.key();
            let Some(Value::Object(below)) = tree.get_mut(&key) else {
                return;
            };
            let was_a_leaf = below.is_empty();
            remove(below, rest);
            // Left empty, it would turn into a field of its own.
            if rest.is_empty() || below.is_empty() && !was_a_leaf {
                tree.remove(&key);
            }
        }
        remove(&mut self.0, &path.0);
    }

    fn subtree(&self, path: &FieldPath) -> Option<&Map<String, Value>> {
        path.0.iter().try_fold(&self.0, |tree, segment| {
            // Go escapes `<`, `>` and `&` in JSON, so the same key can be spelled differently.
            let respelled = || {
                tree.iter().find(|(key, _)| {
                    key.contains('\\') && Segment::parse(key).as_ref() == Some(segment)
                })
            };
            tree.get(&segment.key())
                .or_else(|| respelled().map(|(_, child)| child))?
                .as_object()
        })
    }
}

fn merge(into: &mut Map<String, Value>, from: &Map<String, Value>) {
    for (key, child) in from {
        match (into.get_mut(key), child) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => {
                // An empty node is a member in its own right, and must say so once it has children.
                let member = ours.is_empty() != theirs.is_empty();
                merge(ours, theirs);
                if member {
                    ours.insert(".".into(), Value::Object(Map::new()));
                }
            }
            _ => drop(into.insert(key.clone(), child.clone())),
        }
    }
}

fn collect(tree: &Map<String, Value>, path: &mut FieldPath, leaves: &mut Vec<FieldPath>) {
    for (key, child) in tree {
        let (Some(segment), Some(child)) = (Segment::parse(key), child.as_object()) else {
            continue;
        };
        path.0.push(segment);
        if child.keys().all(|key| key == ".") {
            leaves.push(path.clone());
        } else {
            collect(child, path, leaves);
        }
        path.0.pop();
    }
}
