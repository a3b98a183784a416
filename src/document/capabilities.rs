//! What a chart may ask about a cluster: its version and its APIs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Document;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Capabilities {
    pub schema: String,
    /// Such as `v1.34.3`.
    pub version: String,
    /// By API version, such as `apps/v1`.
    pub apis: BTreeMap<String, Vec<ServedKind>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServedKind {
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Document for Capabilities {
    const SCHEMA: &'static str = "ceremony/capabilities/v1";
    const NOUN: &'static str = "capabilities";

    fn check(&self) -> Result<(), String> {
        match minor_version(&self.version) {
            Some(_) => Ok(()),
            None => Err("its version is not like v1.34.3".into()),
        }
    }
}

/// `(1, 34)` of `v1.34.3-eks-1`.
pub fn minor_version(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim_start_matches('v').split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
