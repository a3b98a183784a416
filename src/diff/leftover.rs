//! Fields that an apply leaves in place although they contradict what it sets: `rollingUpdate` beside `Recreate`, or a
//! `value` that someone set beside the manifest's `valueFrom`. An apply removes only what its manager owns.

use serde_json::{Map, Value, json};

use super::{
    compare::{content, removed_paths},
    fields::FieldSet,
    path::{FieldPath, Segment},
};

/// The fields that `live` has and `wanted` lacks, at or beside those that the server complained of.
pub fn leftover_candidates(live: &Value, wanted: &Value, rejected: &[&str]) -> Vec<FieldPath> {
    let is_near = |path: &FieldPath, field: &str| {
        let complaint: Vec<&str> = (field.split('.'))
            .map(|step| step.split('[').next().unwrap_or(step))
            .collect();
        let parent = path.parent().field_names().join(".");
        parent == complaint.join(".") || parent == complaint[..complaint.len() - 1].join(".")
    };
    let mut paths = removed_paths(&content(live), wanted);
    paths.retain(|path| {
        matches!(path.0.last(), Some(Segment::Field(_)))
            && path.0.len() > 1
            && rejected.iter().any(|field| is_near(path, field))
    });
    paths
}

/// `managedFields` with these fields moved into our Apply entry, so that our next apply removes them.
pub fn claim_fields(mut entries: Value, paths: &[FieldPath], live: &Value, ours: &str) -> Value {
    for entry in entries.as_array_mut().into_iter().flatten() {
        let is_ours = entry["manager"] == ours && entry["operation"] == "Apply";
        let mut fields = FieldSet::of([&*entry]);
        for path in paths {
            if is_ours {
                fields.insert(path, all_fields_of(path.find(live).unwrap_or(&Value::Null)));
            } else {
                fields.remove(path);
            }
        }
        entry["fieldsV1"] = fields.0.into();
    }
    entries
}

fn all_fields_of(value: &Value) -> Value {
    let Some(fields) = value.as_object().filter(|fields| !fields.is_empty()) else {
        return json!({});
    };
    let mut tree: Map<String, Value> = (fields.iter())
        .map(|(name, value)| (format!("f:{name}"), all_fields_of(value)))
        .collect();
    tree.insert(".".into(), json!({}));
    tree.into()
}

/// Lays `top` over `base` without the server's help. A list becomes that of `top`.
pub fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter()
                .filter(|(_, value)| !value.is_null())
                .for_each(|(name, value)| overlay(base.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(top)) => {
            // An item that keeps its name keeps the server's defaults.
            let merged = |item: &Value| {
                let twin = base
                    .iter()
                    .find(|old| item["name"].is_string() && old["name"] == item["name"]);
                let mut merged = twin.cloned().unwrap_or_default();
                overlay(&mut merged, item);
                merged
            };
            *base = top.iter().map(merged).collect();
        }
        (base, top) => *base = top.clone(),
    }
}
