//! Every chain of receipts passes the audit.

use std::{fs, path::Path};

use super::evidence::{Violation, require};
use crate::{
    audit::{self, AuditOptions},
    simulator::{cluster::Store, documents::Documents},
};

/// Receipts never change, so one audit at the end of a scenario covers them all. `folder` must be new.
pub fn audit(store: &Store, documents: &mut Documents, folder: &Path) -> Result<(), Violation> {
    const AUDITS: &str = "every chain of receipts audits";
    let chain = documents.chain(store).map_err(|detail| Violation {
        promise: AUDITS,
        detail,
    })?;
    fs::create_dir(folder).expect("a new folder");
    for receipt in &chain {
        let file = |extension| folder.join(format!("{:06}.{extension}", receipt.generation));
        fs::write(file("json"), receipt.bytes()).expect("room for a receipt");
        if let Some(plan) = receipt.plan {
            fs::write(file("plan"), documents.plans[&plan.digest].bytes())
                .expect("room for a plan");
        }
    }
    let audit = audit::audit(folder, &AuditOptions::default());
    let audit = audit.map_err(|error| Violation {
        promise: AUDITS,
        detail: error.message,
    })?;
    require(
        audit.findings.is_empty() && audit.receipts.len() == chain.len(),
        AUDITS,
        || audit.findings.join("; "),
    )
}
