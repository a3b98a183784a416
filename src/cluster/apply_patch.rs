//! The body of a server-side apply. The server reads it as YAML 1.1, which is not quite a superset of JSON: it
//! refuses or folds some characters that JSON leaves raw, and gives up on a long key.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Serializer, Value, ser::Formatter};

pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";
/// YAML looks 1024 characters ahead for the colon after a key, unless a `?` announces the key.
const LONGEST_PLAIN_KEY: usize = 1000;

/// Whether `kubectl apply` would get this object to the server unchanged. It writes JSON anew, whatever it is given,
/// so no way of spelling its input helps.
pub(super) fn survives_kubectl(object: &Value) -> bool {
    !has_long_key(object) && !has_unsafe_text(object)
}

/// YAML that the server reads as exactly this object.
pub(super) fn yaml_safe(object: &Value) -> Vec<u8> {
    let mut body = Vec::new();
    let formatter = YamlSafe {
        announces_keys: has_long_key(object),
    };
    // Neither a `Value` nor a `Vec` can fail.
    object
        .serialize(&mut Serializer::with_formatter(&mut body, formatter))
        .ok();
    body
}

fn is_unsafe(character: char) -> bool {
    matches!(
        character,
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
    )
}

fn has_unsafe_text(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(is_unsafe),
        Value::Array(items) => items.iter().any(has_unsafe_text),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| key.contains(is_unsafe) || has_unsafe_text(value)),
        _ => false,
    }
}

fn has_long_key(value: &Value) -> bool {
    // All but the plainest characters may be written as `\uXXXX`.
    let width = |c: char| {
        if c.is_ascii_alphanumeric() || "-._/".contains(c) {
            1
        } else {
            6
        }
    };
    let is_long = |key: &str| key.chars().map(width).sum::<usize>() > LONGEST_PLAIN_KEY;
    match value {
        Value::Array(items) => items.iter().any(has_long_key),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| is_long(key) || has_long_key(value)),
        _ => false,
    }
}

struct YamlSafe {
    announces_keys: bool,
}

impl Formatter for YamlSafe {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        body: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let mut rest = fragment;
        while let Some((at, character)) = rest
            .char_indices()
            .find(|(_, character)| is_unsafe(*character))
        {
            write!(body, "{}\\u{:04x}", &rest[..at], u32::from(character))?;
            rest = &rest[at + character.len_utf8()..];
        }
        body.write_all(rest.as_bytes())
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, body: &mut W, first: bool) -> io::Result<()> {
        if !first {
            body.write_all(b",")?;
        }
        if self.announces_keys {
            body.write_all(b"? ")?;
        }
        Ok(())
    }
}
