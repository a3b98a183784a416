//! What `show` says of a receipt of QingLong's own.

use super::format::Receipt;
use crate::model::word;

impl Receipt {
    pub fn title(&self) -> String {
        let (kind, head) = (word(&self.transition()), &self.deployment_head);
        format!(
            "QingLong {kind} in namespace {}, generation {}",
            head.namespace, head.snapshot.generation
        )
    }

    /// Calls `field` with each label and value, in order.
    pub fn describe(&self, mut field: impl FnMut(&str, String)) {
        let lock = &self.lock;
        field(
            "lock",
            format!("{} ({})", lock.release.version, lock.lock_digest),
        );
        field("commit", lock.release.source_revision.clone());
        field("catalog", lock.catalog_immutable_reference.clone());
        field(
            "cluster",
            format!("{} (uid {})", self.target.context, self.target.cluster_uid),
        );
        if let Some(digest) = self.kubectl() {
            field("kubectl", digest.to_string());
        }
        field("mutation", self.mutation_id.clone());
        field("command", self.command_digest.to_string());
        field("preflight", self.preflight_digest.to_string());
        if let Some(digest) = self.deployment_head.snapshot.deployment_digest {
            field("deployment", digest.to_string());
        }
        field("digest", self.receipt_digest.to_string());
        for retired in &self.retired_resources {
            field(
                "retired",
                format!("{} (uid {})", retired.item.id(), retired.uid),
            );
        }
        for item in &self.resource_inventory {
            field("object", item.id().to_string());
        }
        for step in &self.steps {
            field("step", format!("{} {}", step.name, step.argv_digest));
        }
    }
}
