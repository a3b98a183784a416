//! Keeping Secret values out of everything but the lock.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use super::{compare, decrypted::masked_texts, path::FieldPath};
use crate::{
    document::{FieldChange, Lock},
    model::{Json, LAST_APPLIED, ObjectId, Release, locked, parse_json},
};

const MASK: &str = "(secret)";
const OLD_MASK: &str = "(secret, old value)";
const NEW_MASK: &str = "(secret, new value)";
/// Shorter values would blot out ordinary words, and are no secret to begin with.
const SHORTEST_REDACTED: usize = 4;

/// The object with a Secret's values hidden.
pub fn masked(object: &Value) -> Value {
    masked_with(object, &[])
}

/// The same, with these fields hidden as well.
pub fn masked_with(object: &Value, fields: &[FieldPath]) -> Value {
    let mut copy = object.clone();
    hide_fields(&mut copy, &Value::Null, fields, MASK);
    hide(&mut copy, &Value::Null, MASK);
    copy
}

/// The diff of two live states, in which a Secret shows which keys change but never to what.
pub fn masked_diff(before: &Value, after: &Value) -> Vec<FieldChange> {
    masked_diff_with(before, after, &[])
}

/// The same, with these fields hidden as well.
pub fn masked_diff_with(before: &Value, after: &Value, fields: &[FieldPath]) -> Vec<FieldChange> {
    let (mut old, mut new) = (compare::content(before), compare::content(after));
    hide_fields(&mut old, after, fields, OLD_MASK);
    hide_fields(&mut new, before, fields, NEW_MASK);
    hide(&mut old, after, OLD_MASK);
    hide(&mut new, before, NEW_MASK);
    compare::diff(&old, &new)
}

/// A masked change, seen from the other side.
pub fn reversed(change: FieldChange) -> FieldChange {
    fn relabel(value: &mut Value) {
        match value {
            Value::String(text) if text == OLD_MASK => *text = NEW_MASK.into(),
            Value::String(text) if text == NEW_MASK => *text = OLD_MASK.into(),
            Value::Object(fields) => fields.values_mut().for_each(relabel),
            Value::Array(items) => items.iter_mut().for_each(relabel),
            _ => {}
        }
    }
    let (mut before, mut after) = (change.after, change.before);
    before.iter_mut().chain(&mut after).for_each(relabel);
    FieldChange {
        path: change.path,
        before,
        after,
    }
}

fn hide_fields(object: &mut Value, other: &Value, fields: &[FieldPath], differing: &str) {
    let masks: Vec<&str> = fields
        .iter()
        .map(|path| {
            if path.find(object) == path.find(other) {
                MASK
            } else {
                differing
            }
        })
        .collect();
    for (path, mask) in fields.iter().zip(masks) {
        if let Some(value) = path.find_mut(object) {
            *value = mask.into();
        }
    }
}

/// Replaces each sensitive value: by `MASK` where `other` has the same, and else by `differing`.
fn hide(object: &mut Value, other: &Value, differing: &str) {
    let is_secret = object["kind"] == "Secret" && ObjectId::of(object).is_secret();
    if !is_secret {
        // It repeats the whole object, which no reviewer wants to read twice.
        if let Some(copy) = object
            .pointer_mut("/metadata/annotations")
            .and_then(|map| map.get_mut(LAST_APPLIED))
        {
            *copy = "(a copy of the manifest)".into();
        }
        return;
    }
    let own = Redactor::new([&*object, other]);
    for section in [
        "/data",
        "/stringData",
        "/metadata/annotations",
        "/metadata/labels",
    ] {
        let is_data = !section.starts_with("/metadata");
        let Some(place) = object.pointer_mut(section) else {
            continue;
        };
        let Some(values) = place.as_object_mut() else {
            *place = MASK.into();
            continue;
        };
        for (key, value) in values {
            // Tools keep whole manifests in annotations, and charts keep checksums of the values there.
            let text = value.as_str().unwrap_or_default();
            let hashed = text
                .split(|c: char| !c.is_ascii_hexdigit())
                .any(|run| run.len() >= 32);
            if is_data || hashed || text.contains(['{', '\n']) || own.redact(text) != text {
                *value = if other.at(section).get(key) == Some(value) {
                    MASK
                } else {
                    differing
                }
                .into();
            }
        }
    }
}

/// kubectl's JSON input or output, one object or a `List`, with Secret values hidden.
pub fn mask_json(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !String::from_utf8_lossy(bytes).contains("\"Secret\"") {
        return Cow::Borrowed(bytes);
    }
    masked_document(bytes).map_or(Cow::Borrowed(MASK.as_bytes()), Cow::Owned)
}

/// The items of a `List` are parsed one at a time, since all of them together would take ten times their size.
fn masked_document(bytes: &[u8]) -> serde_json::Result<Vec<u8>> {
    let masked = |object: &[u8]| {
        let mut object: Value = parse_json(object)?;
        hide(&mut object, &Value::Null, MASK);
        to_raw_value(&object)
    };
    let mut fields: BTreeMap<String, &RawValue> = parse_json(bytes)?;
    let items = fields.get("items").map(|items| items.get().as_bytes());
    let Some(Ok(items)) = items.map(parse_json::<Vec<&RawValue>>) else {
        return serde_json::to_vec(&masked(bytes)?);
    };
    let items: serde_json::Result<Vec<_>> = (items.iter())
        .map(|item| masked(item.get().as_bytes()))
        .collect();
    let items = to_raw_value(&items?)?;
    fields.insert("items".into(), &items);
    serde_json::to_vec(&fields)
}

/// Removes known Secret values from free text, since servers and webhooks echo what they reject.
#[derive(Default)]
pub struct Redactor {
    longest_first: Mutex<BTreeSet<(Reverse<usize>, String)>>,
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Redactor")
    }
}

impl Redactor {
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let redactor = Self::default();
        objects
            .into_iter()
            .for_each(|object| redactor.learn(object));
        redactor
    }

    /// From now on hides the values of `object` too, if it is a Secret.
    pub fn learn(&self, object: &Value) {
        // A stored lock's bytes are compressed, like those of Helm's records, so no message quotes a value from them.
        if object["kind"] != "Secret"
            || object["type"] == "helm.sh/release.v1"
            || object
                .text("/type")
                .starts_with(Release::SECRET_TYPE_PREFIX)
        {
            return;
        }
        let values = object["data"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, value)| value.as_str());
        self.add(values.flat_map(spellings));
    }

    /// From now on hides this text too, as if it were a Secret's value.
    pub fn learn_text(&self, text: &str) {
        self.add(spellings(&STANDARD.encode(text)).into_iter());
    }

    /// From now on hides the lock's Secrets, and its fields that depend on decrypted values.
    pub fn learn_lock(&self, lock: &Lock) {
        lock.objects.iter().for_each(|object| self.learn(object));
        masked_texts(lock).for_each(|text| self.learn_text(&text));
    }

    fn add(&self, texts: impl Iterator<Item = String>) {
        let long_enough = texts.filter(|text| text.len() >= SHORTEST_REDACTED);
        let new: Vec<_> = long_enough
            .map(|text| (Reverse(text.len()), text))
            .collect();
        locked(&self.longest_first).extend(new);
    }

    pub fn redact(&self, text: &str) -> String {
        locked(&self.longest_first)
            .iter()
            .fold(text.to_owned(), |text, (_, value)| {
                if text.contains(value.as_str()) {
                    text.replace(value.as_str(), MASK)
                } else {
                    text
                }
            })
    }
}

/// The forms in which a message may quote one value of a Secret.
fn spellings(encoded: &str) -> Vec<String> {
    let mut spellings = vec![encoded.to_owned()];
    let Ok(bytes) = STANDARD.decode(encoded.replace(['\r', '\n'], "")) else {
        return spellings;
    };
    spellings.push(STANDARD.encode(&bytes));
    let plain = String::from_utf8_lossy(&bytes);
    let quoted = Value::from(plain.trim()).to_string();
    spellings.push(quoted[1..quoted.len() - 1].to_owned());
    spellings.extend(
        plain
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= 12)
            .map(Into::into),
    );
    spellings.push(plain.trim().to_owned());
    spellings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: Value, annotations: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "annotations": annotations}, "data": data})
    }

    #[test]
    fn a_diff_names_the_keys_that_change_and_no_value() {
        let before = secret(
            json!({"same": "c2FtZQ==", "turned": "b2xk", "gone": "Z29uZQ=="}),
            json!({}),
        );
        let after = secret(json!({"same": "c2FtZQ==", "turned": "bmV3"}), json!({}));
        let diff = masked_diff(&before, &after);
        assert_eq!(
            diff.iter().map(|change| &change.path).collect::<Vec<_>>(),
            [".data.gone", ".data.turned"]
        );
        let text = serde_json::to_string(&diff).unwrap();
        assert!(
            ["b2xk", "bmV3", "Z29uZQ"]
                .iter()
                .all(|value| !text.contains(value)),
            "{text}"
        );
    }

    #[test]
    fn annotations_that_repeat_or_hash_a_value_are_hidden() {
        let annotations = json!({LAST_APPLIED: "{\"x\":1}", "echo": "is hunter22", "sum": "ab".repeat(32), "team": "shop"});
        let shown = masked(&secret(
            json!({"p": STANDARD.encode("hunter22")}),
            annotations,
        ));
        assert_eq!(
            shown["metadata"]["annotations"],
            json!({LAST_APPLIED: MASK, "echo": MASK, "sum": MASK, "team": "shop"})
        );
    }

    #[test]
    fn step_digests_do_not_depend_on_secret_values() {
        let list = |value: &str| {
            json!({"kind": "List", "items": [secret(json!({"p": value}), json!({}))]}).to_string()
        };
        assert_eq!(
            mask_json(list("b25l").as_bytes()),
            mask_json(list("YW5vdGhlcg==").as_bytes())
        );
        assert_eq!(
            mask_json(&list("b25l").as_bytes()[..90]).as_ref(),
            MASK.as_bytes()
        );
    }

    #[test]
    fn echoes_are_redacted_plain_encoded_and_quoted() {
        let encoded = STANDARD.encode("two\n\"lines\"\n");
        let redactor = Redactor::new([&secret(json!({"p": encoded}), json!({}))]);
        let echo = format!("a two\n\"lines\" b {encoded} c two\\n\\\"lines\\\"");
        assert_eq!(redactor.redact(&echo), "a (secret) b (secret) c (secret)");
    }
}
