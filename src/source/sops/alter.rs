//! Other values in place of decrypted ones, of the same shape, so that templates and parsers still take them.

use serde_json::Value;

use super::format::{CIPHERTEXT, Format};
use crate::{
    manifest,
    model::{Result, pointer_segment},
};

/// Each letter and digit becomes another. Base64 stays valid, since its last letter before the padding stays.
fn altered_text(text: &str) -> String {
    let end = match text.trim_end_matches('=') {
        unpadded if unpadded.len() < text.len() => unpadded.len().saturating_sub(1),
        _ => text.len(),
    };
    let altered = text.char_indices().map(|(index, letter)| match letter {
        _ if index >= end => letter,
        'z' | 'Z' | '9' => char::from(letter as u8 - 1),
        _ if letter.is_ascii_alphanumeric() => char::from(letter as u8 + 1),
        _ if letter.is_alphanumeric() => 'x',
        _ => letter,
    });
    let altered: String = altered.collect();
    if altered == text && !text.is_empty() {
        altered + "x"
    } else {
        altered
    }
}

/// A value that is itself JSON or YAML, which a template may take apart by its keys.
fn embedded_map(text: &str) -> Option<Value> {
    let document = manifest::values("value", text.as_bytes()).ok()?.pop()?;
    let has_values = |fields: &serde_json::Map<_, Value>| fields.values().any(|it| !it.is_null());
    document
        .as_object()
        .is_some_and(has_values)
        .then_some(document)
}

/// The texts by which a decrypted value, or a part of it, could show in a message or a field.
pub fn spellings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => {
            let parts = embedded_map(text).map(|map| spellings(&map));
            [vec![text.clone()], parts.unwrap_or_default()].concat()
        }
        Value::Number(number) => {
            // A template prints 48151623 as 4.8151623e+07.
            let scientific = format!("{:e}", number.as_f64().unwrap_or_default());
            let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
            vec![number.to_string(), format!("{digits}e+{exponent:0>2}")]
        }
        Value::Array(items) => items.iter().flat_map(spellings).collect(),
        Value::Object(fields) => fields.values().flat_map(spellings).collect(),
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}

/// A boolean stays: it is no secret, and changing it would switch parts of a chart on or off.
pub fn altered_value(value: &Value) -> Value {
    match value {
        Value::String(text) => match embedded_map(text) {
            Some(map) => altered_value(&map).to_string().into(),
            None => altered_text(text).into(),
        },
        Value::Array(items) => items.iter().map(altered_value).collect(),
        Value::Object(fields) => (fields.iter())
            .map(|(name, value)| (name.clone(), altered_value(value)))
            .collect(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.wrapping_add(1).into(),
            None => (number.as_f64().unwrap_or_default() * 2.0 + 1.0).into(),
        },
        other => other.clone(),
    }
}

/// The JSON pointers to a document's encrypted values, but for those that identify a Kubernetes object.
pub fn encrypted_leaves(document: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    collect(document, "", &mut pointers);
    pointers.retain(|pointer| !pointer.starts_with("/sops/"));
    pointers
}

fn collect(value: &Value, pointer: &str, found: &mut Vec<String>) {
    match value {
        Value::String(text) if text.starts_with(CIPHERTEXT) => found.push(pointer.into()),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, &format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(fields) => {
            for (name, child) in fields {
                collect(
                    child,
                    &format!("{pointer}/{}", pointer_segment(name)),
                    found,
                );
            }
            if fields.contains_key("apiVersion") && fields.contains_key("kind") {
                let identity = ["apiVersion", "kind", "metadata/name", "metadata/namespace"];
                let identity = identity.map(|field| format!("{pointer}/{field}"));
                found.retain(|leaf| !identity.contains(leaf));
            }
        }
        _ => {}
    }
}

/// The altered file, and the values that were decrypted.
pub fn altered_file(
    format: Format,
    name: &str,
    encrypted: &str,
    plain: &[u8],
) -> Result<(Vec<u8>, Vec<String>)> {
    let (mut altered, mut values) = (String::new(), Vec::new());
    let text = String::from_utf8_lossy(plain);
    match format {
        Format::Yaml | Format::Json => {
            let documents = manifest::values(name, plain)?;
            for (mut document, encrypted) in documents
                .into_iter()
                .zip(manifest::values(name, encrypted.as_bytes())?)
            {
                for pointer in encrypted_leaves(&encrypted) {
                    let Some(value) = document.pointer_mut(&pointer) else {
                        continue;
                    };
                    values.extend(spellings(value));
                    *value = altered_value(value);
                }
                altered += &format!("---\n{document}\n");
            }
        }
        Format::Dotenv | Format::Ini => {
            for line in text.lines() {
                let (key, value) =
                    line.split_at(line.find('=').map_or(line.len(), |place| place + 1));
                values.push(value.trim().into());
                altered += &format!("{key}{}\n", altered_text(value));
            }
        }
        Format::Binary => {
            altered = altered_text(&text);
            values.push(text.into());
        }
    }
    Ok((altered.into(), values))
}
