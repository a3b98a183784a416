//! The record of one child process.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::Digest;

/// Digests and sizes are those of the bytes after Secret values were masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    pub purpose: String,
    pub argv: Vec<String>,
    pub argv_digest: Digest,
    /// `None` for a child that a signal ended, and for a proxy that was still serving.
    pub exit_status: Option<i32>,
    pub stdin_digest: Digest,
    pub stdin_bytes: u64,
    pub stdout_digest: Digest,
    pub stdout_bytes: u64,
    pub stderr_digest: Digest,
    pub stderr_bytes: u64,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub started_at: Timestamp,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub finished_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
}

/// What went through a proxy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Traffic {
    pub requests: u64,
    pub requests_digest: Digest,
    pub replies_digest: Digest,
    /// Each DELETE, as `DELETE path status`, so that an auditor can read what was removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deletes: Vec<String>,
}

/// The digest of `argv` as a compact JSON array.
pub fn argv_digest(argv: &[String]) -> Digest {
    Digest::of_json(&argv.into())
}
