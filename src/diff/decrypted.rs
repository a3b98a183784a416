//! The fields outside Secrets that depend on decrypted values, and so have to be masked like a Secret's.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{compare::differences, generated::text_at, path::FieldPath};
use crate::{
    document::{Field, Lock},
    model::{Json, ObjectId},
};

/// `altered` are the same objects, made from other values in place of the decrypted ones.
pub fn dependent_fields(objects: &[Value], altered: &[Value]) -> Vec<Field> {
    // An object's name is shown anyway, so a reference to it, such as one with kustomize's hash, is no secret.
    let is_a_name = |value: &Value| objects.iter().any(|object| *value == object.name());
    let mut fields = Vec::new();
    for (index, (object, other)) in objects.iter().zip(altered).enumerate() {
        if ObjectId::of(object).is_secret() {
            continue;
        }
        for path in differences(object, other) {
            let is_identity = path == FieldPath::of(&["metadata", "namespace"]);
            if !is_identity && !path.find(object).is_some_and(is_a_name) {
                fields.push(Field {
                    object: index,
                    path: path.keys(),
                });
            }
        }
    }
    fields
}

/// For a value that cannot be altered without breaking the render: the fields that quote it, plainly or in base64.
pub fn fields_quoting(objects: &[Value], value: &str) -> Vec<Field> {
    let spellings = [value.trim().to_owned(), STANDARD.encode(value)];
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= 12);
    let spellings: Vec<&str> = spellings.iter().map(String::as_str).chain(lines).collect();
    let altered: Vec<Value> = objects
        .iter()
        .map(|object| blanked(object, &spellings))
        .collect();
    dependent_fields(objects, &altered)
}

/// All that the objects set, but for what identifies them.
pub fn every_field(objects: &[Value]) -> Vec<Field> {
    let identity = |it: &Value| json!({"apiVersion": it["apiVersion"], "kind": it["kind"], "metadata": {"name": it.name()}});
    dependent_fields(objects, &objects.iter().map(identity).collect::<Vec<_>>())
}

fn blanked(value: &Value, spellings: &[&str]) -> Value {
    match value {
        Value::String(text)
            if spellings
                .iter()
                .any(|it| !it.is_empty() && text.contains(it)) =>
        {
            Value::Null
        }
        Value::Array(items) => items.iter().map(|item| blanked(item, spellings)).collect(),
        Value::Object(fields) => {
            let field = |(name, child): (&String, &Value)| match name.as_str() {
                "apiVersion" | "kind" => (name.clone(), child.clone()),
                _ => (name.clone(), blanked(child, spellings)),
            };
            fields.iter().map(field).collect()
        }
        other => other.clone(),
    }
}

/// The masked fields of the object at this place in the lock.
pub fn masked_fields(lock: &Lock, index: usize) -> Vec<FieldPath> {
    let own = lock.masked.iter().filter(|field| field.object == index);
    own.map(|field| FieldPath::from_keys(&field.path)).collect()
}

pub(super) fn masked_texts(lock: &Lock) -> impl Iterator<Item = String> {
    let text = |field: &Field| {
        text_at(
            &lock.objects[field.object],
            &FieldPath::from_keys(&field.path),
        )
    };
    lock.masked.iter().filter_map(text)
}
