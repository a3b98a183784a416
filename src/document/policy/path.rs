//! The path of an assertion: dotted, or a JSON pointer.

use std::{fmt, str::FromStr};

use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldPath {
    written: String,
    pointer: String,
}

impl FieldPath {
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// Null counts as missing, as it does to the API server.
    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        object
            .pointer(&self.pointer)
            .filter(|value| !value.is_null())
    }
}

impl FromStr for FieldPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pointer = if text.starts_with('/') {
            checked_pointer(text)
        } else {
            pointer_of_dotted(text)
        };
        pointer
            .map(|pointer| Self {
                written: text.into(),
                pointer,
            })
            .ok_or_else(|| {
                format!(
                    "{text:?} is neither a dotted path (spec.ports[0].port) nor a JSON pointer \
                 (/metadata/labels/example.com~1tier), which a key with a dot or a slash needs"
                )
            })
    }
}

fn checked_pointer(text: &str) -> Option<String> {
    let escaped = text
        .split('~')
        .skip(1)
        .all(|rest| rest.starts_with(['0', '1']));
    (escaped && !text.split('/').skip(1).any(str::is_empty)).then(|| text.into())
}

fn pointer_of_dotted(text: &str) -> Option<String> {
    let mut pointer = String::new();
    for segment in text.strip_prefix('.').unwrap_or(text).split('.') {
        let mut parts = segment.split('[');
        let key = parts.next()?;
        if key.is_empty() || key.contains(|c: char| c.is_whitespace() || "/~]{}*$\\\"'".contains(c))
        {
            return None;
        }
        pointer.extend(["/", key]);
        for index in parts {
            let index: usize = index.strip_suffix(']')?.parse().ok()?;
            pointer.extend(["/", &index.to_string()]);
        }
    }
    Some(pointer)
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_become_a_pointer() {
        for (text, pointer) in [
            ("a", "/a"),
            (".a.b", "/a/b"),
            ("a[0][12].b", "/a/0/12/b"),
            ("a.0", "/a/0"),
            ("/a/x.y~1z", "/a/x.y~1z"),
        ] {
            assert_eq!(text.parse::<FieldPath>().unwrap().pointer(), pointer);
        }
        for wrong in [
            "", ".", "/", "a..b", "a[", "a[*]", "a[-1]", "a[0]b", "{.a}", "a.x.io/y", "/a~2",
            "/a//b",
        ] {
            assert!(wrong.parse::<FieldPath>().is_err(), "{wrong}");
        }
    }
}
