//! Whether a command file made a receipt.

use std::path::Path;

use super::report::Audit;
use crate::{
    document::{Receipt, Stored},
    model::Digest,
    workspace::carry_in,
};

/// What a command file says of the receipt that it made.
pub struct ApplyCommand {
    /// Of the file.
    pub digest: Digest,
    /// `None` for a command that applies nothing, and so fits no receipt.
    pub plan: Option<Digest>,
    pub must_have_succeeded: bool,
}

impl ApplyCommand {
    /// Adds to the `audit` of the receipt at `path`. Returns that receipt, if it could be read.
    pub fn check(&self, path: &Path, audit: &mut Audit) -> Option<Stored<Receipt>> {
        let audited = |receipt: &Stored<Receipt>| {
            audit
                .receipts
                .iter()
                .any(|each| each.digest == receipt.digest())
        };
        let Some(receipt) = carry_in::<Receipt>(path).ok().filter(audited) else {
            audit.findings.push(format!(
                "{} could not be compared with the apply command",
                path.display()
            ));
            return None;
        };
        let mut differing = Vec::new();
        if receipt.remarks.command != Some(self.digest) {
            differing.push("commandDigest");
        }
        if self.must_have_succeeded && !receipt.outcome.is_success() {
            differing.push("outcome");
        }
        if self.plan.is_none() || self.plan != receipt.plan.map(|plan| plan.digest) {
            differing.push("plan");
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        audit
            .findings
            .extend(not_made_by_command(&name, &differing));
        for audited in &mut audit.receipts {
            audited.checked_with.push("apply command".into());
        }
        Some(receipt)
    }
}

/// The finding for a receipt that differs from its command in these fields, if there are any.
pub fn not_made_by_command(receipt: &str, fields: &[&str]) -> Option<String> {
    if fields.is_empty() {
        return None;
    }
    Some(format!(
        "{receipt}: that apply command did not make it: they differ in {}",
        fields.join(", ")
    ))
}
