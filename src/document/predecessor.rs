//! What our documents remember of the predecessor, QingLong's ceremony: where a lock came from, and what a release took over.

use serde::{Deserialize, Serialize};

use crate::model::Digest;

/// A lock report in brief, under the keys that QingLong's own receipts use for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Provenance {
    /// The report's self-digest, by which QingLong names a lock.
    pub lock_digest: Digest,
    pub manifest_digest: Digest,
    /// Of the report's file.
    pub lock_report_digest: Digest,
    pub release_set_digest: Digest,
    pub catalog_manifest_digest: Digest,
    pub catalog_report_digest: Digest,
    pub catalog_immutable_reference: String,
    pub release: Origin,
    pub required_images: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Origin {
    pub version: String,
    pub source_revision: String,
    pub source_ref: String,
    pub scope: String,
}

/// The committed QingLong head that a release took its objects over from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Predecessor {
    pub namespace: String,
    pub generation: u64,
    pub deployment_digest: Digest,
    pub state_digest: Digest,
    pub active: Deployed,
    pub previous: Option<Deployed>,
}

/// What one transition left running.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Deployed {
    pub lock_digest: Digest,
    pub version: String,
    /// Fewer than the lock has, after a retirement.
    pub objects: usize,
}

impl Provenance {
    /// What `show` lists it under.
    pub const LABEL: &str = "qinglong";
}

impl Predecessor {
    /// For messages.
    pub const NAME: &str = "QingLong";
    /// Its objects carry this until a release has taken their fields over.
    pub const FIELD_MANAGER: &str = "qinglong3-catalog-lock";

    /// Whether QingLong's head vouches that the lock with this report succeeded.
    pub fn ran(&self, report_digest: Option<Digest>) -> bool {
        self.previous
            .iter()
            .chain([&self.active])
            .any(|deployed| Some(deployed.lock_digest) == report_digest)
    }
}
