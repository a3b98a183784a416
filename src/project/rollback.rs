//! What `rollback --env` takes back: the environment's latest deploy, wherever that got to.
//!
//! A deploy may have taken several runs, and may have stopped at a canary. So it is known by its revision, the digest
//! of its inputs, and is made of the receipts with that revision which no other deploy has followed.
//!
//! That is asked twice. The revision of the whole deploy says which releases are concerned, and each release's own says
//! in which contexts. Say `web` 3 reaches the canary and `db` 3 fails there; then `db` is mended, and `web` 3 and `db` 4 go
//! everywhere. The last run did not write `web` in the canary, but that has the same revision of `web`, and goes back too.
//!
//! Deploys are ordered by the times in their receipts, so by the clocks of the machines that made them.

use jiff::Timestamp;

use crate::{
    document::{Kind, LockRef, Receipt, State, Success},
    model::Digest,
};

#[derive(Clone)]
pub struct PastReceipt {
    pub finished_at: Timestamp,
    /// Only for a deploy.
    pub deployed: Option<Deployed>,
    /// The last success as it left the release.
    pub success: Option<Success>,
    pub has_objects: bool,
}

#[derive(Clone)]
pub struct Deployed {
    pub lock: LockRef,
    pub revision: Digest,
    pub release_revision: Digest,
}

impl PastReceipt {
    pub fn of(receipt: &Receipt) -> Self {
        let deploy = receipt
            .status
            .project
            .as_ref()
            .and_then(|it| it.deploy.as_ref());
        let lock = receipt
            .lock
            .clone()
            .filter(|_| receipt.kind == Kind::Deploy);
        Self {
            finished_at: receipt.finished_at,
            // A deploy that went round the project is a revision by itself.
            deployed: lock.map(|lock| Deployed {
                revision: deploy.map_or(lock.origin(), |it| it.revision),
                release_revision: deploy.map_or(lock.origin(), |it| it.release_revision),
                lock,
            }),
            success: receipt.status.succeeded.last().cloned(),
            has_objects: receipt
                .inventory
                .iter()
                .any(|it| it.state != State::Retiring),
        }
    }

    pub fn release_revision(&self) -> Option<Digest> {
        self.deployed.as_ref().map(|it| it.release_revision)
    }
}

/// A release's name, and its receipts in one context, newest first.
type History<'a> = (&'a str, &'a [PastReceipt]);

/// For each history, the success to restore. With `are_named`, each release's own latest deploy is taken back.
pub fn rollback_targets(histories: &[History<'_>], are_named: bool) -> Vec<Option<Success>> {
    let latest = Latest::of(histories.iter(), |it| it.revision);
    let is_concerned = |name: &str| {
        let mut own = histories.iter().filter(|(other, _)| *other == name);
        are_named || own.any(|(_, receipts)| latest.target(receipts).is_some())
    };
    let target = |(name, receipts): &History<'_>| {
        let own = histories.iter().filter(|(other, _)| other == name);
        let target = Latest::of(own, |it| it.release_revision).target(receipts);
        target.filter(|_| is_concerned(name))
    };
    histories.iter().map(target).collect()
}

/// For each history, whether the latest deploy installed the release there. It has nothing to go back to, and stays.
pub fn newly_installed(histories: &[History<'_>]) -> Vec<bool> {
    let latest = Latest::of(histories.iter(), |it| it.revision);
    let is_new = |(_, receipts): &History<'_>| {
        (latest.split(receipts))
            .is_some_and(|(since, before)| before.is_none() && since[0].has_objects)
    };
    histories.iter().map(is_new).collect()
}

/// The latest deploy in some histories.
struct Latest {
    /// When the last deploy with another revision ended.
    after: Option<Timestamp>,
}

impl Latest {
    fn of<'a>(
        histories: impl Iterator<Item = &'a History<'a>>,
        revision: fn(&Deployed) -> Digest,
    ) -> Self {
        let mut deploys: Vec<(Timestamp, Digest)> = histories
            .flat_map(|(_, receipts)| receipts.iter())
            .filter_map(|it| Some((it.finished_at, revision(it.deployed.as_ref()?))))
            .collect();
        deploys.sort();
        let latest = deploys.last().map(|(_, revision)| *revision);
        let other = deploys
            .iter()
            .rfind(|(_, revision)| Some(*revision) != latest);
        Self {
            after: other.map(|(time, _)| *time),
        }
    }

    /// If it reached this history: the receipts since it began, newest first, and what had succeeded before them.
    fn split<'a>(
        &self,
        receipts: &'a [PastReceipt],
    ) -> Option<(&'a [PastReceipt], Option<&'a Success>)> {
        let is_part = |it: &PastReceipt| it.deployed.is_some() && Some(it.finished_at) > self.after;
        let (since, earlier) = receipts.split_at(receipts.iter().rposition(is_part)? + 1);
        Some((since, earlier.first().and_then(|it| it.success.as_ref())))
    }

    /// What had succeeded before it, if it brought another lock.
    fn target(&self, receipts: &[PastReceipt]) -> Option<Success> {
        let (since, before) = self.split(receipts)?;
        let (before, newest) = (before?, &since[0]);
        let brought: Vec<&LockRef> = since
            .iter()
            .filter_map(|it| Some(&it.deployed.as_ref()?.lock))
            .collect();
        // Somebody has retired the release since, or taken it further back, and that is to hold.
        let is_retired = newest.deployed.is_none() && !newest.has_objects;
        let is_elsewhere = (newest.success.as_ref())
            .is_some_and(|it| it.lock != before.lock && !brought.contains(&&it.lock));
        let has_changed = brought.iter().any(|lock| **lock != before.lock);
        (has_changed && !is_retired && !is_elsewhere).then(|| before.clone())
    }
}
