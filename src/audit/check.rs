//! Running every check on a receipt, or on a folder of them.

use std::path::{Path, PathBuf};

use super::{
    api_log, chain,
    documents::Documents,
    exports::Exports,
    folder::{File, read_receipts},
    promotion, receipt,
    report::{Audit, AuditOptions, Audited, Basis},
};
use crate::{
    model::{Code, Error, Result, limits},
    safe_fs::{self, Authority},
    signing::{self, RECEIPT_NAMESPACE, Signers},
};

pub fn audit(path: &Path, options: &AuditOptions) -> Result<Audit> {
    let read_signers = |path: &PathBuf| {
        Signers::parse(
            &path.display().to_string(),
            &safe_fs::read(path, Authority::Trusted, limits::POLICY_BYTES)?,
        )
    };
    let signers = options.signers.as_ref().map(read_signers).transpose()?;
    let rests_on = match (&signers, options.expect) {
        (Some(_), _) => Basis::Signature,
        (None, Some(_)) => Basis::ExpectedDigest,
        (None, None) => Basis::InternalConsistency,
    };
    let mut audit = Audit::new(rests_on);
    let files = read_receipts(path, &mut audit.findings)?;
    let folder = if path.is_dir() {
        path
    } else {
        safe_fs::folder_of(path)
    };
    let documents = Documents::scan(folder);
    let earlier = options.after.as_deref().map(Exports::read).transpose()?;
    for file in &files {
        let (receipt, mut findings) = (&file.receipt, receipt::findings(&file.receipt));
        let signer = signer(file, signers.as_ref()).unwrap_or_else(|error| {
            findings.push(error.message);
            None
        });
        match &earlier {
            Some(exports) => findings.extend(promotion::against_exports(receipt, exports)),
            None => audit.notes.extend(promotion::note(receipt)),
        }
        let checked_with = documents.check(receipt, &mut findings);
        audit.findings.extend(
            findings
                .iter()
                .map(|finding| format!("{}: {finding}", file.name())),
        );
        audit.receipts.push(Audited {
            file: file.name(),
            digest: receipt.digest(),
            release: receipt.release.clone(),
            generation: receipt.generation,
            kind: receipt.kind,
            outcome: receipt.outcome,
            actor: receipt.actor.clone(),
            signer,
            approvers: receipt.authorisation.approvers.clone(),
            break_glass: receipt.authorisation.break_glass.clone(),
            checked_with,
        });
    }
    if path.is_dir() {
        chain::check(path, &files, options.expect.is_some(), &mut audit);
    }
    if let (Some(expected), Some(last)) = (options.expect, files.last())
        && last.receipt.digest() != expected
    {
        audit.findings.push(format!(
            "{} is {}, not the expected {expected}",
            last.name(),
            last.receipt.digest()
        ));
    }
    if !options.api_logs.is_empty() {
        api_log::check(
            &files.iter().map(|file| &file.receipt).collect::<Vec<_>>(),
            options,
            &mut audit,
        )?;
    }
    Ok(audit.finished())
}

/// With `signers`, a signature by one of them is required. Without, one that is there must fit its own key.
fn signer(file: &File, signers: Option<&Signers>) -> Result<Option<String>> {
    let (path, receipt) = (safe_fs::signature_path(&file.path), &file.receipt);
    if path.symlink_metadata().is_err() {
        return signers.map_or(Ok(None), |_| {
            Err(Error::finding(
                Code::Unsigned,
                format!("it is not signed: there is no {}.sig", file.name()),
            ))
        });
    }
    let signature =
        String::from_utf8_lossy(&safe_fs::read(&path, Authority::Regular, limits::MIB)?)
            .into_owned();
    Ok(Some(match signers {
        Some(signers) => signers
            .verify(
                RECEIPT_NAMESPACE,
                receipt.bytes(),
                &signature,
                receipt.finished_at,
            )?
            .to_string(),
        None => {
            format!(
                "an unchecked key ({})",
                signing::verify_unlisted(RECEIPT_NAMESPACE, receipt.bytes(), &signature)?
            )
        }
    }))
}
