//! What a promotion gate is shown of the earlier environment. The receipt that passes the gate keeps it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Candidate, Kind, Outcome, is_default};
use crate::model::{Digest, Release};

/// The latest receipts of one release in one cluster of the earlier environment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EarlierHistory {
    /// The cluster's uid.
    pub cluster: String,
    pub release: Release,
    /// It was read from files, and not from the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exported: bool,
    /// A ceremony holds the release's head.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished: bool,
    /// Newest first, with no gap.
    pub receipts: Vec<EarlierReceipt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EarlierReceipt {
    pub digest: Digest,
    pub generation: u64,
    pub kind: Kind,
    pub outcome: Outcome,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub finished_at: Timestamp,
    /// What the release ran afterwards, if `deploy --env` had deployed that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The public key that signed it, as OpenSSH writes one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl EarlierReceipt {
    /// Nothing from before such a receipt can be promoted.
    pub fn is_a_setback(&self) -> bool {
        !self.outcome.is_success() || matches!(self.kind, Kind::Rollback | Kind::Rebuild)
    }

    /// As a receipt of the later environment keeps it.
    pub fn without_parts(mut self) -> Self {
        if let Some(candidate) = &mut self.candidate {
            candidate.parts.clear();
        }
        self
    }
}
