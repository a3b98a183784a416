//! The reviews of break-glass, each in a ConfigMap that is never trimmed.

use serde_json::json;

use super::{
    Cluster, Listing, Resource,
    head::{RECORD_LABEL, RELEASE_LABEL},
};
use crate::{
    document::{Document, Review, Stored},
    kubectl::Method,
    model::{Error, Json, Release, Result},
};

impl Cluster {
    /// Whoever may write ConfigMaps can store one, so the caller weighs their approvals.
    pub fn reviews(&self, release: &Release) -> Result<Vec<Stored<Review>>> {
        let labels = format!(
            "{RELEASE_LABEL}={},{RECORD_LABEL}={}",
            release.name,
            Review::NOUN
        );
        let listing = Listing {
            labels: Some(&labels),
            ..Listing::default()
        };
        let listed = self.list(&Resource::configmaps(), &release.namespace, listing)?;
        Ok(listed
            .iter()
            .filter_map(|stored| Stored::parse(stored.text("/data/review.json").into()).ok())
            .collect())
    }

    pub fn store_review(&self, review: &Stored<Review>) -> Result<()> {
        let release = &review.release;
        let body = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "immutable": true,
            "metadata": {
                "name": release.record_name(review.digest(), 0),
                "labels": {RELEASE_LABEL: release.name, RECORD_LABEL: Review::NOUN},
            },
            "data": {"review.json": String::from_utf8_lossy(review.bytes())},
        });
        match self.head_api().send(
            Method::Post,
            &Resource::configmaps().path(&release.namespace),
            &body,
        ) {
            // A conflict is with our own first try, whose reply was lost.
            Err(fault) if !fault.has_code(409) => {
                Err(Error::from(fault).about("the review could not be stored"))
            }
            _ => Ok(()),
        }
    }
}
