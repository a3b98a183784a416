//! Which receipts of a release the workspace has, whatever the cluster's head says.

use jiff::Timestamp;
use serde::Deserialize;

use super::store::Workspace;
use crate::{
    document::{Receipt, Target},
    model::{Digest, Release, Result},
};

/// A receipt's place in its chain.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReceiptSummary {
    #[serde(skip)]
    pub digest: Digest,
    release: Release,
    pub generation: u64,
    pub previous: Option<Digest>,
    pub ceremony: String,
    pub finished_at: Timestamp,
    target: Target,
}

impl Workspace {
    /// In the order in which they were finished. Only the first lines of each file are read, and no digest is checked.
    pub fn receipts_of(&self, release: &Release, cluster_uid: &str) -> Result<Vec<ReceiptSummary>> {
        const FIELDS: [&str; 6] = [
            "release",
            "generation",
            "previous",
            "ceremony",
            "finishedAt",
            "target",
        ];
        let mut found = Vec::new();
        for digest in self.digests::<Receipt>()? {
            let Some(summary) = self.peek::<Receipt, ReceiptSummary>(digest, &FIELDS) else {
                continue;
            };
            if summary.release == *release && summary.target.cluster.uid == cluster_uid {
                found.push(ReceiptSummary { digest, ..summary });
            }
        }
        found.sort_by_key(|summary| (summary.finished_at, summary.generation));
        Ok(found)
    }
}
