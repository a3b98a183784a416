//! Forgiving reads of Kubernetes objects, where an absent field means its zero value.

use serde_json::Value;

/// The annotation in which a client-side apply keeps a copy of the object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Every `pointer` is a JSON pointer, such as `/metadata/name`.
pub trait Json {
    /// The value, or null.
    fn at(&self, pointer: &str) -> &Value;

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn int(&self, pointer: &str) -> i64 {
        self.at(pointer).as_i64().unwrap_or_default()
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn resource_version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("/metadata/annotations").get(key)?.as_str()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.at("/metadata/labels").get(key)?.as_str()
    }

    fn is_terminating(&self) -> bool {
        !self.at("/metadata/deletionTimestamp").is_null()
    }

    fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.list("/metadata/finalizers")
            .iter()
            .filter_map(Value::as_str)
    }

    /// The entry of `status.conditions` with this type.
    fn condition(&self, kind: &str) -> Option<&Value> {
        self.list("/status/conditions")
            .iter()
            .find(|condition| condition["type"] == kind)
    }
}

impl Json for Value {
    fn at(&self, pointer: &str) -> &Value {
        // serde_json allocates twice for each step, which only an escape or an index needs.
        let plainly = || {
            pointer
                .strip_prefix('/')?
                .split('/')
                .try_fold(self, |value, key| value.get(key))
        };
        let is_plain = !pointer.is_empty()
            && !pointer
                .bytes()
                .any(|byte| matches!(byte, b'~' | b'0'..=b'9'));
        if is_plain {
            plainly()
        } else {
            self.pointer(pointer)
        }
        .unwrap_or(&Value::Null)
    }
}

/// Visits every map, outermost first, with its JSON pointer.
pub fn visit_maps<'a>(value: &'a Value, visit: &mut impl FnMut(&str, &'a Value)) {
    walk(value, &mut String::new(), visit);
}

fn walk<'a>(value: &'a Value, pointer: &mut String, visit: &mut impl FnMut(&str, &'a Value)) {
    if value.is_object() {
        visit(pointer, value);
    }
    let nested = |child: &Value| child.is_object() || child.is_array();
    let keyed = value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, child)| nested(child));
    let indexed = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .filter(|(_, child)| nested(child));
    let keyed = keyed.map(|(key, child)| (pointer_segment(key), child));
    let length = pointer.len();
    for (segment, child) in keyed.chain(indexed.map(|(index, child)| (index.to_string(), child))) {
        pointer.extend(["/", &segment]);
        walk(child, pointer, visit);
        pointer.truncate(length);
    }
}

/// A key as a JSON pointer spells it.
pub fn pointer_segment(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Parses JSON that may wrap an object of the greatest allowed depth, which serde_json's own limit would refuse.
pub fn parse_json<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<T> {
    match serde_json::from_slice(bytes) {
        Err(error)
            if error.to_string().starts_with("recursion limit")
                && depth(bytes) <= 2 * super::limits::DEPTH =>
        {
            let mut reader = serde_json::Deserializer::from_slice(bytes);
            reader.disable_recursion_limit();
            let value = T::deserialize(&mut reader)?;
            reader.end().map(|()| value)
        }
        result => result,
    }
}

fn depth(bytes: &[u8]) -> usize {
    let (mut open, mut deepest, mut quoted, mut escaped) = (0_usize, 0, false, false);
    for &byte in bytes {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => open += 1,
            b']' | b'}' if !quoted => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}

/// The word that a unit enum is stored as, so that screen and record agree.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(Into::into))
        .unwrap_or_default()
}
