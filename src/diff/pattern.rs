//! The paths of `ignore`: JSON pointers in which `*` stands for any key or item.

use serde_json::Value;

use super::path::{FieldPath, Segment};

fn steps(pointer: &str) -> Vec<String> {
    let unescaped = |step: &str| step.replace("~1", "/").replace("~0", "~");
    pointer.split('/').skip(1).map(unescaped).collect()
}

/// An item is named by its place in the list, or by its `name`.
fn names_item(step: &str, index: usize, item: &Value) -> bool {
    step == "*" || step.parse() == Ok(index) || item["name"] == step
}

/// If `pointer` leads to `path` or through it, the rest of it below `path`. That is empty if it covers the whole field.
/// Items are counted as in `manifest`, since others may add their own to the live list.
pub fn rest_below(pointer: &str, path: &FieldPath, manifest: &Value) -> Option<String> {
    let mut parent = manifest;
    for (step, segment) in steps(pointer).iter().zip(&path.0) {
        let child = segment.find(parent)?;
        let matches = match segment {
            Segment::Field(name) => step == "*" || step == name,
            Segment::Key(_) | Segment::Member(_) => {
                let index = parent.as_array()?.iter().position(|item| item == child)?;
                names_item(step, index, child)
            }
        };
        if !matches {
            return None;
        }
        parent = child;
    }
    let rest = pointer.split('/').skip(1 + path.0.len());
    Some(rest.map(|step| format!("/{step}")).collect())
}

/// `value`, with what `pointers` lead to taken from `from`, or removed where `from` has nothing there.
pub fn with_parts_of(value: &Value, pointers: &[String], from: &Value) -> Value {
    let mut value = value.clone();
    for pointer in pointers {
        copy(&mut value, &steps(pointer), from);
    }
    value
}

fn copy(into: &mut Value, steps: &[String], from: &Value) {
    let Some((step, rest)) = steps.split_first() else {
        return into.clone_from(from);
    };
    match into {
        Value::Object(fields) => {
            let theirs = from.as_object().into_iter().flat_map(|from| from.keys());
            let names: Vec<String> = fields.keys().chain(theirs).cloned().collect();
            for name in names.into_iter().filter(|name| step == "*" || step == name) {
                let source = &from[&name];
                if !rest.is_empty() {
                    (fields.get_mut(&name).into_iter()).for_each(|it| copy(it, rest, source));
                } else if source.is_null() {
                    fields.remove(&name);
                } else {
                    fields.insert(name, source.clone());
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let is_twin = |it: &&Value| item["name"].is_string() && it["name"] == item["name"];
                let twin = from.as_array().and_then(|from| from.iter().find(is_twin));
                if names_item(step, index, item) {
                    copy(item, rest, twin.unwrap_or(&from[index]));
                }
            }
        }
        _ => {}
    }
}
