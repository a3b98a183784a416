//! The difference between two states of an object.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::path::{FieldPath, Segment};
use crate::document::FieldChange;

/// The fields by which list items are matched, tried in this order.
const LIST_KEYS: [&[&str]; 6] = [
    &["containerPort", "protocol"],
    &["port", "protocol"],
    &["mountPath"],
    &["name"],
    &["ip"],
    &["type"],
];

/// The object without what the server changes by itself.
pub fn content(object: &Value) -> Value {
    const BOOKKEEPING: [&str; 6] = [
        "generation",
        "resourceVersion",
        "managedFields",
        "uid",
        "creationTimestamp",
        "selfLink",
    ];
    let without = |value: &Value, dropped: &[&str]| -> Map<String, Value> {
        let kept = value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !dropped.contains(&name.as_str()));
        kept.map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    };
    let mut fields = without(object, &["status", "metadata"]);
    fields.insert(
        "metadata".into(),
        without(&object["metadata"], &BOOKKEEPING).into(),
    );
    fields.into()
}

/// Values are not masked here: see `masked_diff`.
pub fn diff(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk(
        Some(before),
        Some(after),
        &mut FieldPath::default(),
        &mut |path, before, after| {
            changes.push(FieldChange {
                path: path.to_string(),
                before: before.cloned(),
                after: after.cloned(),
            });
        },
    );
    changes
}

/// What `before` has and `after` lacks.
pub fn removed_paths(before: &Value, after: &Value) -> Vec<FieldPath> {
    differing_paths(before, after, false)
}

/// What `after` adds or changes.
pub(super) fn written_paths(before: &Value, after: &Value) -> Vec<FieldPath> {
    differing_paths(before, after, true)
}

/// The fields of `one` that differ in `other`. Where a key or an item comes or goes, that is the map or list around it.
pub(super) fn differences(one: &Value, other: &Value) -> Vec<FieldPath> {
    let mut paths: Vec<FieldPath> = Vec::new();
    for mut path in [written_paths(one, other), removed_paths(one, other)].concat() {
        let is_in_both = |path: &FieldPath| path.find(one).is_some() && path.find(other).is_some();
        // `metadata` holds the object's identity, so it is never taken as a whole.
        while !is_in_both(&path)
            && path.0.len() > 1
            && path.parent() != FieldPath::of(&["metadata"])
        {
            path = path.parent();
        }
        if path.find(one).is_some() && !paths.iter().any(|outer| path.starts_with(outer)) {
            paths.retain(|inner| !inner.starts_with(&path));
            paths.push(path);
        }
    }
    paths
}

fn differing_paths(before: &Value, after: &Value, present_after: bool) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    walk(
        Some(before),
        Some(after),
        &mut FieldPath::default(),
        &mut |path, _, after| {
            if after.is_some() == present_after {
                paths.push(path.clone());
            }
        },
    );
    paths
}

type Report<'a> = dyn FnMut(&FieldPath, Option<&Value>, Option<&Value>) + 'a;

fn walk(
    before: Option<&Value>,
    after: Option<&Value>,
    path: &mut FieldPath,
    report: &mut Report<'_>,
) {
    if before == after {
        return;
    }
    // These maps are shared among managers, so their keys are shown one by one even when a map comes or goes.
    let shared = ["annotations", "labels", "data"]
        .iter()
        .any(|field| path.ends_with(field));
    let empty = Map::new();
    match (before, after) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => walk_fields(old, new, path, report),
        (Some(Value::Object(old)), None) if shared && !old.is_empty() => {
            walk_fields(old, &empty, path, report)
        }
        (None, Some(Value::Object(new))) if shared && !new.is_empty() => {
            walk_fields(&empty, new, path, report)
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            match LIST_KEYS
                .iter()
                .find_map(|fields| Some((keyed(old, fields)?, keyed(new, fields)?)))
            {
                Some((old, new)) => walk_items(&old, &new, path, report),
                None => report(path, before, after),
            }
        }
        _ => report(path, before, after),
    }
}

fn walk_fields(
    old: &Map<String, Value>,
    new: &Map<String, Value>,
    path: &mut FieldPath,
    report: &mut Report<'_>,
) {
    let names: std::collections::BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    for name in names {
        path.0.push(Segment::Field(name.clone()));
        walk(old.get(name), new.get(name), path, report);
        path.0.pop();
    }
}

struct Item<'a> {
    key: Map<String, Value>,
    label: String,
    value: &'a Value,
}

/// The items with their keys, if these fields tell all of them apart.
fn keyed<'a>(items: &'a [Value], fields: &[&str]) -> Option<Vec<Item<'a>>> {
    let mut seen = HashSet::new();
    let item = |value: &'a Value| {
        value
            .get(fields.first()?)
            .filter(|key| key.is_string() || key.is_number())?;
        let key: Map<String, Value> = fields
            .iter()
            .filter_map(|field| Some(((*field).to_owned(), value.get(field)?.clone())))
            .collect();
        let label = FieldPath(vec![Segment::Key(key.clone())]).to_string();
        seen.insert(label.clone())
            .then_some(Item { key, label, value })
    };
    items.iter().map(item).collect()
}

fn walk_items(old: &[Item<'_>], new: &[Item<'_>], path: &mut FieldPath, report: &mut Report<'_>) {
    fn by_label<'a>(items: &'a [Item<'a>]) -> HashMap<&'a str, &'a Value> {
        items
            .iter()
            .map(|item| (item.label.as_str(), item.value))
            .collect()
    }
    let (was, is) = (by_label(old), by_label(new));
    for item in old.iter().chain(
        new.iter()
            .filter(|item| !was.contains_key(item.label.as_str())),
    ) {
        path.0.push(Segment::Key(item.key.clone()));
        walk(
            was.get(item.label.as_str()).copied(),
            is.get(item.label.as_str()).copied(),
            path,
            report,
        );
        path.0.pop();
    }
    // Order matters for init containers and env, so a move is a change.
    let order = |items: &[Item<'_>], other: &HashMap<&str, &Value>| -> Value {
        items
            .iter()
            .map(|item| item.label.as_str())
            .filter(|label| other.contains_key(label))
            .collect()
    };
    let (old_order, new_order) = (order(old, &is), order(new, &was));
    if old_order != new_order {
        path.0.push(Segment::Field("(order)".into()));
        report(path, Some(&old_order), Some(&new_order));
        path.0.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        diff(&before, &after)
            .into_iter()
            .map(|change| change.path)
            .collect()
    }

    #[test]
    fn list_items_are_matched_by_key() {
        let before = json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]});
        let after = json!({"env": [{"name": "C"}, {"name": "A", "value": "1"}, {"name": "B", "value": "3"}]});
        assert_eq!(
            paths(before, after),
            [r#".env[name="B"].value"#, r#".env[name="C"]"#]
        );
    }

    #[test]
    fn ports_are_told_apart_by_protocol() {
        let tcp = json!({"port": 53, "protocol": "TCP", "name": "tcp"});
        let udp = json!({"port": 53, "protocol": "UDP", "name": "udp"});
        assert_eq!(
            paths(json!({"ports": [tcp]}), json!({"ports": [udp, tcp]})),
            [r#".ports[port=53,protocol="UDP"]"#]
        );
    }

    #[test]
    fn a_move_is_a_change_and_so_is_null() {
        let (a, b) = (json!({"name": "a"}), json!({"name": "b"}));
        assert_eq!(
            paths(json!({"init": [a, b]}), json!({"init": [b, a]})),
            [".init.(order)"]
        );
        assert_eq!(paths(json!({}), json!({"a": null})), [".a"]);
    }

    #[test]
    fn bookkeeping_and_status_are_not_content() {
        let live = json!({"metadata": {"name": "a", "generation": 2, "resourceVersion": "9"}, "status": {"x": 1}});
        assert_eq!(content(&live), json!({"metadata": {"name": "a"}}));
    }
}
