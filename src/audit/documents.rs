//! Checking a receipt against its plan and lock, where those are in its folder.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::Deserialize;

use super::folder::{PLANS_FOLDER, files_in, is_json};
use crate::{
    diff::Hook,
    document::{Action, Document, Lock, LockRef, Outcome, Plan, Receipt, Stored},
    model::{Digest, ObjectId, limits, parse_json},
    safe_fs::{self, Authority},
    workspace::carry_in,
};

/// Enough of a file to tell which document it claims to be.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claim {
    schema: String,
    created_at: Option<Timestamp>,
    name: Option<String>,
    version: Option<String>,
}

struct Candidate {
    path: PathBuf,
    digest: Digest,
    claim: Claim,
}

/// The files in a receipt's folder that may be plans or locks.
pub struct Documents {
    candidates: Vec<Candidate>,
    by_digest: HashMap<Digest, usize>,
    digests: HashMap<PathBuf, Digest>,
    has_locks: bool,
    plans_folder: PathBuf,
}

impl Documents {
    /// `receipts` are known to be none.
    pub fn scan(folder: &Path, receipts: &HashSet<&PathBuf>) -> Self {
        let candidate = |path: PathBuf| {
            let wanted = is_json(&path)
                || path
                    .extension()
                    .is_none_or(|extension| extension == "plan" || extension == "lock");
            if !wanted || receipts.contains(&path) {
                return None;
            }
            let bytes = safe_fs::read(&path, Authority::Regular, limits::MANIFEST_BYTES).ok()?;
            Some(Candidate {
                path,
                digest: Digest::of(&bytes),
                claim: parse_json(&bytes).ok()?,
            })
        };
        let files = [folder.to_owned(), folder.join(PLANS_FOLDER)]
            .into_iter()
            .flat_map(|folder| files_in(&folder).unwrap_or_default());
        let candidates: Vec<Candidate> = files.filter_map(candidate).collect();
        Self {
            by_digest: (candidates.iter().enumerate())
                .map(|(place, it)| (it.digest, place))
                .collect(),
            digests: candidates
                .iter()
                .map(|it| (it.path.clone(), it.digest))
                .collect(),
            has_locks: candidates.iter().any(|it| it.claim.schema == Lock::SCHEMA),
            candidates,
            plans_folder: folder.join(PLANS_FOLDER),
        }
    }

    /// The file with this digest. Failing that, one that only `claims` to be that document is a finding.
    fn find<T: Document>(
        &self,
        digest: Digest,
        claims: impl Fn(&Claim) -> bool,
        findings: &mut Vec<String>,
    ) -> Option<Stored<T>> {
        if let Some(file) = self
            .by_digest
            .get(&digest)
            .map(|place| &self.candidates[*place])
        {
            return carry_in(&file.path)
                .map_err(|error| findings.push(error.message))
                .ok();
        }
        if let Some(file) = self
            .candidates
            .iter()
            .find(|file| file.claim.schema == T::SCHEMA && claims(&file.claim))
        {
            findings.push(format!(
                "{} claims to be its {}, but is not {digest}",
                file.path.display(),
                T::NOUN
            ));
        }
        None
    }

    /// The digest of the file that `named` names or, failing that, of another with the same lock in it.
    fn file_with(&self, named: &LockRef, has_its_title: impl Fn(&Claim) -> bool) -> Option<Digest> {
        if self.by_digest.contains_key(&named.digest) {
            return Some(named.digest);
        }
        (self.candidates.iter())
            .filter(|file| file.claim.schema == Lock::SCHEMA && has_its_title(&file.claim))
            .find(|file| carry_in::<Lock>(&file.path).is_ok_and(|lock| lock.reference() == *named))
            .map(|file| file.digest)
    }

    /// Returns which documents were there.
    pub fn check(&self, receipt: &Receipt, findings: &mut Vec<String>) -> Vec<String> {
        let plan = receipt.plan.and_then(|plan| {
            self.find::<Plan>(
                plan.digest,
                |claim| claim.created_at == Some(plan.created_at),
                findings,
            )
        });
        // An export names each plan after its generation, so that file is this receipt's whatever it claims.
        let exported = self
            .plans_folder
            .join(format!("{:06}.json", receipt.generation));
        let is_its = receipt
            .plan
            .is_some_and(|plan| self.digests.get(&exported) == Some(&plan.digest));
        if !is_its && exported.exists() {
            findings.push(format!("{} is not its plan", exported.display()));
        }
        let lock = receipt
            .lock
            .as_ref()
            .filter(|_| self.has_locks)
            .and_then(|lock| {
                // Only a version that has succeeded names one lock.
                let is_named = lock.version.is_some() && receipt.outcome.is_success();
                let has_its_title = |claim: &Claim| {
                    claim.name.as_ref() == Some(&receipt.release.name)
                        && claim.version == lock.version
                };
                let digest = self.file_with(lock, has_its_title).unwrap_or(lock.digest);
                self.find::<Lock>(digest, |claim| is_named && has_its_title(claim), findings)
            });
        findings.extend(plan.iter().flat_map(|plan| against_plan(receipt, plan)));
        findings.extend(
            lock.iter()
                .flat_map(|lock| against_lock(receipt, lock, plan.as_deref())),
        );
        plan.map(|_| Plan::NOUN.into())
            .into_iter()
            .chain(lock.map(|_| Lock::NOUN.into()))
            .collect()
    }
}

fn against_plan(receipt: &Receipt, plan: &Plan) -> Vec<String> {
    let mut findings = Vec::new();
    let follows = plan.base.receipt == receipt.previous
        && plan.base.generation.checked_add(1) == Some(receipt.generation);
    if !follows
        || (&plan.release, plan.kind, &plan.lock) != (&receipt.release, receipt.kind, &receipt.lock)
    {
        findings.push("its plan is for another release, head or lock".into());
    }
    let granted = &receipt.authorisation;
    if granted.declared_by.is_none()
        && (
            &plan.recorded_rules,
            &plan.proposed_rules(),
            plan.choices.change_rules,
        ) != (
            &granted.recorded_rules,
            &granted.proposed_rules,
            granted.changes_rules,
        )
    {
        findings.push("the rules that it says it met are not its plan's".into());
    }
    let is_gated = granted.declared_by.is_none() && granted.promotion.is_some();
    if plan.gated != is_gated || plan.project.is_some() && plan.project != receipt.status.project {
        findings.push("what it says of its project and its gate is not what its plan says".into());
    }
    let writes = plan
        .changes
        .iter()
        .map(|change| (&change.object, change.action));
    let planned: HashSet<_> = writes
        .chain(
            plan.removals()
                .map(|removal| (&removal.object, removal.action)),
        )
        .chain(plan.temporary_hooks().iter().map(|id| (id, Action::Delete)))
        .collect();
    let may_fail = plan
        .hooks
        .iter()
        .flat_map(|hooks| &hooks.deleted_on_failure);
    let if_failed: HashSet<_> = may_fail.map(|id| (id, Action::Delete)).collect();
    let done: HashSet<_> = receipt
        .objects
        .iter()
        .map(|settled| (&settled.object, settled.action))
        .collect();
    findings.extend(
        done.difference(&planned)
            .filter(|done| receipt.outcome.is_success() || !if_failed.contains(done))
            .map(|(id, _)| format!("{id}: its plan does not show that")),
    );
    let home = ObjectId::of_namespace(&plan.release.namespace);
    findings.extend(
        planned
            .difference(&done)
            // `--no-wait` leaves Helm's records.
            .filter(|(id, _)| {
                **id != home && !(id.is_helm_record() && receipt.outcome != Outcome::Verified)
            })
            .map(|(id, _)| format!("{id}: it is in its plan, and not accounted for")),
    );
    findings.sort();
    findings
}

fn against_lock(receipt: &Receipt, lock: &Lock, plan: Option<&Plan>) -> Vec<String> {
    if lock.name != receipt.release.name
        || receipt
            .lock
            .as_ref()
            .is_some_and(|named| named.version != lock.version)
    {
        return vec!["its lock is of another release or version".into()];
    }
    let content = receipt.lock.as_ref().and_then(|named| named.content);
    if content.is_some_and(|content| content != lock.content_digest()) {
        return vec!["its lock has other content than it says".into()];
    }
    // Namespaces are settled at plan time, so they are left out of the comparison.
    let unplaced = |id: &ObjectId| ObjectId {
        namespace: String::new(),
        ..id.clone()
    };
    let ids = receipt
        .inventory
        .iter()
        .map(|entry| &entry.object)
        .chain(receipt.objects.iter().map(|settled| &settled.object))
        .chain(
            plan.iter()
                .flat_map(|plan| &plan.hooks)
                .flat_map(|hooks| &hooks.skipped),
        );
    let accounted: HashSet<ObjectId> = ids.map(unplaced).collect();
    let missing = lock
        .objects
        .iter()
        // Only the plan knows which hooks were not due.
        .filter(|object| plan.is_some() || !matches!(Hook::of(object), Ok(Some(_))))
        .map(ObjectId::of)
        .filter(|id| receipt.outcome.is_success() && !accounted.contains(&unplaced(id)));
    missing
        .map(|id| format!("{id}: it is in its lock, and not in its inventory"))
        .collect()
}
