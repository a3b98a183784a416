//! Signing an approval of a plan.

use std::path::Path;

use jiff::Timestamp;

use crate::{
    document::{Plan, Stored, approval::Approval},
    model::Result,
    process::sign,
    signing::APPROVAL_NAMESPACE,
};

pub fn approve(
    plan: &Stored<Plan>,
    key: &Path,
    reason: Option<String>,
) -> Result<Stored<Approval>> {
    let at = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    let signature = sign(
        key,
        APPROVAL_NAMESPACE,
        &Approval::statement_bytes(&plan.digest(), at, reason.as_deref()),
    )?;
    Stored::new(Approval::new(plan.digest(), at, reason, signature))
}
