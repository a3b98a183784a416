//! The first fields of a stored document, without reading the megabytes behind them. No digest is checked.

use std::{fmt, io::BufReader};

use serde::{
    Deserializer as _,
    de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value};

use super::{Workspace, store::file_name};
use crate::{document::Document, model::Digest};

impl Workspace {
    pub fn peek<T: Document, Fields: DeserializeOwned>(
        &self,
        digest: Digest,
        names: &[&str],
    ) -> Option<Fields> {
        let file = self
            .existing_subfolder(T::NOUN)
            .ok()??
            .open(&file_name(digest))
            .ok()??;
        let mut found = Map::new();
        // Stopping early is an error to the parser.
        serde_json::Deserializer::from_reader(BufReader::new(file))
            .deserialize_map(Picker {
                names,
                found: &mut found,
            })
            .ok();
        serde_json::from_value(found.into()).ok()
    }
}

struct Picker<'a> {
    names: &'a [&'a str],
    found: &'a mut Map<String, Value>,
}

impl<'de> Visitor<'de> for Picker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a document")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while self.found.len() < self.names.len()
            && let Some(name) = fields.next_key::<String>()?
        {
            if self.names.contains(&name.as_str()) {
                self.found.insert(name, fields.next_value()?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
