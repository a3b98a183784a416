//! Signing an approval of a plan.

use std::path::Path;

use jiff::Timestamp;

use crate::{
    document::{Stored, approval::Approval},
    model::{Digest, Result},
    process::sign,
    signing::APPROVAL_NAMESPACE,
};

/// `plan` is the digest of a plan, or of a project's index.
pub fn approve(plan: Digest, key: &Path, reason: Option<String>) -> Result<Stored<Approval>> {
    let at = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    let signature = sign(
        key,
        APPROVAL_NAMESPACE,
        &Approval::statement_bytes(&plan, at, reason.as_deref()),
    )?;
    Stored::new(Approval::new(plan, at, reason, signature))
}
