//! YAML that is no manifest, such as a kustomization, read by the same rules.

use serde_json::Value;

use super::{documents, tree::Tree, yaml};
use crate::{
    model::{Result, limits},
    text::decode_text,
};

/// The documents of a file.
pub fn values(name: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    read(name, bytes, false)
}

/// The same for a chart's file, in which the last of two equal keys counts.
pub fn rendered_values(name: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    read(name, bytes, true)
}

fn read(name: &str, bytes: &[u8], allows_duplicate_keys: bool) -> Result<Vec<Value>> {
    let (text, mut alias_budget) = (decode_text(name, bytes)?, limits::ALIAS_FLOOR_BYTES);
    let mut values = Vec::new();
    for document in documents::split(&text, 1) {
        let mut tree = Tree::new(alias_budget);
        tree.allows_duplicate_keys = allows_duplicate_keys;
        yaml::parse(&document, &mut tree).map_err(|problem| problem.in_file(name))?;
        alias_budget = tree.alias_budget;
        values.extend(tree.root.map(|root| root.to_value()));
    }
    Ok(values)
}
