//! QingLong's JSON: compact, with keys in the order they were written, and one final newline.

use serde::{Serialize, de::DeserializeOwned};
// Unlike serde_json's, this map keeps its order and refuses a repeated key.
use serde_yaml::Mapping;

use super::{Checked, require};
use crate::{document::command::exactly, model::Digest};

pub struct Ordered(Mapping);

impl Ordered {
    pub fn parse(bytes: &[u8]) -> Checked<Self> {
        serde_json::from_slice(bytes)
            .map(Self)
            .map_err(|error| error.to_string())
    }

    /// Of the compact form with no final newline.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.compact())
    }

    fn compact(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).unwrap_or_default()
    }

    /// A document names itself by the digest of all its other keys.
    pub fn check_self_digest(&self, key: &str, claimed: Digest) -> Checked {
        let mut rest = self.0.clone();
        rest.shift_remove(key);
        require(
            Self(rest).digest() == claimed,
            format!("it was edited or damaged: `{key}` does not fit its content"),
        )
    }

    /// Another document, of `schema`, with these of this one's keys.
    pub fn excerpt(&self, schema: &str, keys: &[&str]) -> Self {
        let mut excerpt = Mapping::from_iter([
            ("schemaVersion".into(), 1.into()),
            ("schema".into(), schema.into()),
        ]);
        excerpt.extend(
            keys.iter()
                .filter_map(|key| Some(((*key).into(), self.0.get(key)?.clone()))),
        );
        Self(excerpt)
    }

    /// Whether the value of `key` is this compact JSON, order included.
    pub fn has(&self, key: &str, json: &str) -> bool {
        self.0
            .get(key)
            .and_then(|value| serde_json::to_string(value).ok())
            .is_some_and(|found| found == json)
    }

    pub fn check_schema(&self, schema: &str) -> Checked {
        let fits = self.has("schemaVersion", "1")
            && self.0.get("schema").is_some_and(|found| found == schema);
        require(fits, format!("its schema is not version 1 of {schema}"))
    }
}

pub fn read_file<T: Serialize + DeserializeOwned>(
    bytes: &[u8],
    schema: &str,
) -> Checked<(T, Ordered)> {
    let ordered = Ordered::parse(bytes)?;
    ordered.check_schema(schema)?;
    require(
        !bytes.ends_with(b"\r\n"),
        "its line end was changed to CRLF in transit",
    )?;
    let is_canonical = bytes.strip_suffix(b"\n") == Some(&ordered.compact());
    require(
        is_canonical,
        "it is not canonical JSON: one line with no spaces, and a final newline",
    )?;
    Ok((exactly(bytes)?, ordered))
}
