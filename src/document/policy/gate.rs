//! The promotion gate, a rule that a project file gives and that receipts carry forward.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Span;

/// A new lock needs a receipt from every cluster of an earlier environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gate {
    pub environment: String,
    /// By context.
    pub clusters: BTreeMap<String, EarlierCluster>,
    /// How long the same release must have run there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<Span>,
    /// How old its receipt may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_age: Option<Span>,
    /// The text of an OpenSSH allowed_signers file, for receipts that are read from files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signers: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EarlierCluster {
    pub uid: String,
    /// The release's home namespace there.
    pub namespace: String,
}
