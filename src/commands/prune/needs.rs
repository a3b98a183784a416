//! Which locks are still needed, by the workspace's receipts, plans and journals.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    document::{Base, Document, Outcome, Plan, Receipt, ReleaseStatus, Stored},
    model::{Code, Digest, Error, Result},
    workspace::{Past, Workspace},
};

/// Why a lock stays or goes, the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Current,
    Unfinished,
    RollbackTarget,
    Planned,
    Recent,
    LastVerified,
    InUse,
    Unplanned,
    Old,
}

/// Where a receipt stands in its release's chain, and what it says of locks.
struct Link {
    digest: Digest,
    generation: u64,
    previous: Option<Digest>,
    finished_at: Timestamp,
    status: ReleaseStatus,
    /// Its own lock, if that was proved to run.
    verified: Option<Digest>,
}

impl Link {
    /// Whether this shows that the head has left `base`, where it was at `then`. A higher generation alone does not:
    /// a release whose namespace was deleted starts again from 1.
    fn follows(&self, base: Base, then: Timestamp) -> bool {
        self.previous.is_some() && self.previous == base.receipt
            || self.generation > base.generation && self.finished_at >= then
    }

    fn as_base(&self) -> Base {
        Base {
            generation: self.generation,
            receipt: Some(self.digest),
        }
    }
}

#[derive(Default)]
pub(super) struct Needs {
    /// The weightiest reason for each.
    pub needed: BTreeMap<Digest, Reason>,
    /// The locks that some plan or receipt names.
    pub named: BTreeSet<Digest>,
}

impl Needs {
    pub fn of(workspace: &Workspace, earlier: usize) -> Result<Self> {
        let mut needs = Self::default();
        let mut unfinished = Past::unfinished(workspace)?;
        let plans = workspace.digests::<Plan>()?;
        let (mut chains, mut spent) = (BTreeMap::<_, Vec<Link>>::new(), BTreeSet::new());
        for digest in workspace.digests::<Receipt>()? {
            let receipt = read::<Receipt>(workspace, digest)?;
            let Receipt {
                generation,
                previous,
                finished_at,
                ref status,
                ..
            } = *receipt;
            spent.extend(receipt.plan.map(|plan| plan.digest));
            needs.named.extend(
                status
                    .succeeded
                    .iter()
                    .map(|success| &success.lock)
                    .chain(&status.lock)
                    .map(|lock| lock.digest),
            );
            let verified = match &receipt.lock {
                Some(lock) if receipt.outcome == Outcome::Verified => Some(lock.digest),
                _ => None,
            };
            let link = Link {
                digest,
                generation,
                previous,
                finished_at,
                status: status.clone(),
                verified,
            };
            chains
                .entry((
                    receipt.target.cluster.uid.clone(),
                    receipt.release.to_string(),
                ))
                .or_default()
                .push(link);
        }
        for chain in chains.values() {
            let is_last = |link: &&Link| {
                !chain
                    .iter()
                    .any(|other| other.follows(link.as_base(), link.finished_at))
            };
            chain
                .iter()
                .filter(is_last)
                .for_each(|last| needs.of_release(&last.status, earlier));
            // A deploy that was not awaited counts as a success too, and may never have worked.
            let proofs = chain
                .iter()
                .filter_map(|link| Some((link.finished_at, link.verified?)));
            proofs
                .max()
                .into_iter()
                .for_each(|(_, lock)| needs.need(lock, Reason::LastVerified));
        }
        for digest in plans {
            let plan = read::<Plan>(workspace, digest)?;
            let chain = chains.get(&(plan.target.cluster.uid.clone(), plan.release.to_string()));
            let is_stale = spent.contains(&digest)
                || chain
                    .into_iter()
                    .flatten()
                    .any(|link| link.follows(plan.base, plan.created_at));
            let reason = if unfinished.remove(&digest).is_some() {
                Reason::Unfinished
            } else {
                Reason::Planned
            };
            for lock in plan.lock.iter().chain(&plan.fallback) {
                needs.named.insert(lock.digest);
                if !is_stale {
                    needs.need(lock.digest, reason);
                }
            }
        }
        match unfinished.iter().find(|(plan, _)| !spent.contains(plan)) {
            None => Ok(needs),
            Some((plan, journal)) => Err(Error::refused(
                Code::PlanMissing,
                format!("{} is of an unfinished ceremony, whose plan {plan} is not in this workspace", journal.display()),
            )
            .hint("nothing was cleared, since its lock is unknown; resume or abort it, or remove that journal if it is over")),
        }
    }

    /// After a failure the last success is what `rollback` restores, and the one before it is the next target.
    fn of_release(&mut self, status: &ReleaseStatus, earlier: usize) {
        status
            .lock
            .iter()
            .for_each(|lock| self.need(lock.digest, Reason::Current));
        status
            .rollback_target()
            .iter()
            .for_each(|target| self.need(target.lock.digest, Reason::RollbackTarget));
        let recent = status
            .succeeded
            .iter()
            .rev()
            .take(earlier.saturating_add(1));
        recent.for_each(|success| self.need(success.lock.digest, Reason::Recent));
    }

    fn need(&mut self, lock: Digest, reason: Reason) {
        self.needed
            .entry(lock)
            .and_modify(|known| *known = reason.min(*known))
            .or_insert(reason);
    }
}

/// A document that cannot be read might be the one that needs a lock.
fn read<T: Document>(workspace: &Workspace, digest: Digest) -> Result<Stored<T>> {
    let gone =
        || Error::refused(Code::DocumentChanged, "it has just been removed").hint("try again");
    let found = workspace
        .find(digest)
        .and_then(|found| found.ok_or_else(gone));
    found.map_err(|error| {
        error.about(format!(
            "nothing was cleared, since {} {digest} cannot be read",
            T::NOUN
        ))
    })
}
