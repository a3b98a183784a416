//! What `rollback --env` takes back: the environment's latest deploy, wherever that got to.
//!
//! A deploy may have taken several runs, and may have stopped at a canary. So it is known by its revision, the digest
//! of its inputs, and is made of the receipts with that revision which no other deploy has followed.

use jiff::Timestamp;

use crate::{
    document::{Kind, LockRef, Receipt, Success},
    model::Digest,
};

#[derive(Clone)]
pub struct PastReceipt {
    pub finished_at: Timestamp,
    /// Only for a deploy.
    pub deployed: Option<Deployed>,
    /// The last success as it left the release.
    pub success: Option<Success>,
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

    /// What had succeeded before it, if it reached this history and brought another lock.
    fn target(&self, receipts: &[PastReceipt]) -> Option<Success> {
        let is_part = |it: &PastReceipt| it.deployed.is_some() && Some(it.finished_at) > self.after;
        let first = receipts.iter().rposition(is_part)?;
        let before = receipts.get(first + 1)?.success.clone()?;
        let mut deployed = receipts[..=first]
            .iter()
            .filter_map(|it| it.deployed.as_ref());
        deployed.any(|it| it.lock != before.lock).then_some(before)
    }
}
