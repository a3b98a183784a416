//! Every check of one receipt: by itself, its signature, and the plan, lock and review beside it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use ssh_key::public::KeyData;

use super::{
    documents::Documents,
    exports::Exports,
    folder::{File, REVIEWS_FOLDER, files_in},
    promotion, receipt,
    report::{AuditOptions, Audited, Examined},
    trail::Entry,
};
use crate::{
    document::{Generation, Kind, Outcome, Receipt, Review, Stored, approval::Approval},
    model::{Code, Error, Result, limits},
    policy,
    safe_fs::{self, Authority},
    signing::{self, APPROVAL_NAMESPACE, RECEIPT_NAMESPACE, Revoked, Signers},
    workspace::carry_in,
};

pub struct Examiner<'a> {
    pub options: &'a AuditOptions,
    signers: Option<Signers>,
    revoked: Option<Revoked>,
    earlier: Option<Exports>,
}

/// What a receipt's folder holds besides receipts.
pub struct Beside {
    documents: Documents,
    pub reviews: Vec<Stored<Review>>,
}

impl<'a> Examiner<'a> {
    pub fn new(options: &'a AuditOptions) -> Result<Self> {
        let read = |path: &Path| safe_fs::read(path, Authority::Trusted, limits::POLICY_BYTES);
        let signers = |path: &PathBuf| Signers::parse(&path.display().to_string(), &read(path)?);
        let revoked = |path: &PathBuf| Revoked::parse(&path.display().to_string(), &read(path)?);
        Ok(Self {
            options,
            signers: options.signers.as_ref().map(signers).transpose()?,
            revoked: options.revoked.as_ref().map(revoked).transpose()?,
            earlier: options.after.as_deref().map(Exports::read).transpose()?,
        })
    }

    pub fn beside(
        &self,
        folder: &Path,
        receipts: &HashSet<&PathBuf>,
        findings: &mut Vec<String>,
    ) -> Beside {
        let mut reviews = Vec::new();
        for path in files_in(&folder.join(REVIEWS_FOLDER)).unwrap_or_default() {
            match carry_in(&path) {
                Ok(review) => reviews.push(review),
                Err(error) => findings.push(error.message),
            }
        }
        Beside {
            documents: Documents::scan(folder, receipts),
            reviews,
        }
    }

    pub fn examine(&self, file: &File, beside: &Beside) -> Examined {
        let (receipt, mut findings, mut notes) =
            (&file.receipt, receipt::findings(&file.receipt), Vec::new());
        let key = self.signing_key(file).unwrap_or_else(|error| {
            findings.push(error.message);
            None
        });
        let signer = key.as_ref().and_then(|key| {
            self.name_of(key, receipt)
                .map_err(|error| findings.push(error.message))
                .ok()
        });
        findings.extend(unmet_by_its_operator(receipt, key.as_ref()));
        match &self.earlier {
            Some(exports) => findings.extend(promotion::against_exports(receipt, exports)),
            None => notes.extend(promotion::note(receipt)),
        }
        let checked_with = beside.documents.check(receipt, &mut findings);

        let summary = Generation::of(receipt, key.as_ref().map(signing::fingerprint));
        let mut entry = Entry::new(summary, Some(receipt), key.as_ref(), &beside.reviews);
        let reviews = beside
            .reviews
            .iter()
            .filter(|it| it.receipt == receipt.digest());
        if entry.is_open() && reviews.clone().next().is_some() {
            findings.push("its review does not have the approvals that its rules require".into());
        } else if entry.is_open() {
            notes.push(format!(
                "the break-glass of generation {} has not been reviewed",
                receipt.generation
            ));
        }
        let approvals = receipt
            .authorisation
            .approvals
            .iter()
            .chain(reviews.flat_map(|it| &it.approvals));
        findings.extend(self.revocations(key.as_ref(), approvals));
        entry.findings = findings;
        Examined {
            audited: Audited {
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
                reviewers: entry.reviewers.clone(),
                checked_with,
            },
            entry,
            notes,
        }
    }

    /// With `--signers`, there has to be a signature. One that is there has to fit its own key in any case.
    fn signing_key(&self, file: &File) -> Result<Option<KeyData>> {
        let path = safe_fs::signature_path(&file.path);
        if path.symlink_metadata().is_ok() {
            let signature = safe_fs::read(&path, Authority::Regular, limits::MIB)?;
            return signing::signing_key(
                RECEIPT_NAMESPACE,
                file.receipt.bytes(),
                &String::from_utf8_lossy(&signature),
            )
            .map(Some);
        }
        match self.signers {
            Some(_) => Err(Error::finding(
                Code::Unsigned,
                format!("it is not signed: there is no {}.sig", file.name()),
            )),
            None => Ok(None),
        }
    }

    fn name_of(&self, key: &KeyData, receipt: &Receipt) -> Result<String> {
        match &self.signers {
            Some(signers) => Ok(signers
                .holder(key, RECEIPT_NAMESPACE, &[receipt.finished_at])?
                .0
                .to_string()),
            None => Ok(format!("an unchecked key ({})", signing::fingerprint(key))),
        }
    }

    /// A signer chooses the date, so a revoked key counts for nothing whenever it claims to have signed.
    fn revocations<'b>(
        &self,
        signer: Option<&KeyData>,
        approvals: impl Iterator<Item = &'b Approval>,
    ) -> Vec<String> {
        let Some(revoked) = &self.revoked else {
            return Vec::new();
        };
        let approvers = approvals.filter_map(|it| {
            signing::signing_key(APPROVAL_NAMESPACE, &it.statement(), &it.signature).ok()
        });
        let keys = signer
            .cloned()
            .map(|key| ("signed", key))
            .into_iter()
            .chain(approvers.map(|key| ("approved", key)));
        keys.filter(|(_, key)| revoked.has(key))
            .map(|(how, key)| {
                format!(
                    "it is {how} with a revoked key, {}",
                    signing::fingerprint(&key)
                )
            })
            .collect()
    }
}

fn unmet_by_its_operator(receipt: &Receipt, key: Option<&KeyData>) -> Option<String> {
    let mut granted = receipt.authorisation.clone();
    if receipt.kind == Kind::Rebuild {
        granted.recorded_rules = receipt.status.rules.clone();
    }
    let went_on = receipt.outcome != Outcome::Aborted;
    let unmet = policy::check_ending(
        &granted,
        &receipt.remarks,
        key,
        went_on,
        receipt.finished_at,
    )
    .err()?;
    Some(format!("it does not meet its rules: {unmet}"))
}
