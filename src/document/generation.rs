//! The summary of a generation: what `history` shows, and what the cluster keeps once the receipt is trimmed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Action, BreakGlass, Commit, Kind, LockRef, Outcome, Receipt, Stored, WriteOutcome};
use crate::model::Digest;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Generation {
    pub generation: u64,
    pub finished_at: Timestamp,
    pub actor: String,
    pub kind: Kind,
    pub version: Option<String>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub break_glass: Option<BreakGlass>,
    pub receipt: Digest,
    /// The receipt before it.
    pub previous: Option<Digest>,
    pub plan: Option<Digest>,
    pub lock: Option<LockRef>,
    pub commit: Option<Commit>,
    pub approvers: Vec<String>,
    /// The fingerprint of the key that signed the receipt.
    pub signer: Option<String>,
    pub ticket: Option<String>,
    pub counts: Counts,
}

/// The writes and deletes that were confirmed, and the objects that the release had afterwards.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub created: usize,
    pub updated: usize,
    pub retired: usize,
    pub objects: usize,
}

impl Generation {
    pub fn of(receipt: &Stored<Receipt>, signer: Option<String>) -> Self {
        Self {
            generation: receipt.generation,
            finished_at: receipt.finished_at,
            actor: receipt.actor.clone(),
            kind: receipt.kind,
            version: receipt.lock.as_ref().and_then(|lock| lock.version.clone()),
            outcome: receipt.outcome,
            reason: receipt.remarks.reason.clone(),
            break_glass: receipt.authorisation.break_glass.clone(),
            receipt: receipt.digest(),
            previous: receipt.previous,
            plan: receipt.plan.map(|plan| plan.digest),
            lock: receipt.lock.clone(),
            commit: receipt.commit.clone(),
            approvers: receipt.authorisation.approvers.clone(),
            signer,
            ticket: receipt.remarks.ticket.clone(),
            counts: Counts::of(receipt),
        }
    }
}

impl Counts {
    fn of(receipt: &Receipt) -> Self {
        let mut counts = Self {
            objects: receipt.inventory.len(),
            ..Self::default()
        };
        for settled in &receipt.objects {
            if settled.outcome != WriteOutcome::ConfirmedApplied {
                continue;
            }
            match settled.action {
                Action::Create => counts.created += 1,
                Action::Update | Action::Adopt | Action::Replace => counts.updated += 1,
                Action::Delete | Action::Orphan => counts.retired += 1,
            }
        }
        counts
    }
}
