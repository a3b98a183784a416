//! The review of a break-glass: approvals of its receipt, given afterwards.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Document, approval::Approval};
use crate::model::{Digest, Release};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Review {
    pub schema: String,
    pub release: Release,
    pub generation: u64,
    pub receipt: Digest,
    pub approvals: Vec<Approval>,
    /// Who stored it, as the API server knows them.
    pub settled_by: String,
    pub settled_at: Timestamp,
}

impl Document for Review {
    const SCHEMA: &'static str = "ceremony/review/v1";
    const NOUN: &'static str = "review";
}
