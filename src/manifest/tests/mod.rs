//! Tests of the reader as a whole.

mod against_kubectl;
mod generate;
mod reading;
mod refusals;

use serde_json::Value;

use super::{Reader, reader::Manifests};
use crate::model::Result;

/// Four lines that make whatever follows an object.
const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Manifests> {
    let mut reader = Reader::default();
    reader.read("f.yaml", bytes.as_ref());
    reader.finish()
}

fn objects(text: &str) -> Vec<Value> {
    let manifests = read(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    manifests
        .objects
        .into_iter()
        .map(|located| located.object)
        .collect()
}
