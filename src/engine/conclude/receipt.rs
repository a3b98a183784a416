//! Putting a receipt together.

use jiff::Timestamp;

use super::{
    inventory::{self, Settlement},
    outcome::{self, Ended, Judgement},
};
use crate::{
    document::{
        Document, Entry, Failure, Intent, Interruption, Outcome, Receipt, ReleaseStatus, Remarks,
        Storage, Target, step::Step,
    },
    engine::observation::{Facts, Observation},
    model::{Code, Digest, Error},
    release,
};

/// What the previous receipt hands on. A release that has none has the default.
#[derive(Default)]
pub struct Previous {
    pub inventory: Vec<Entry>,
    pub status: ReleaseStatus,
    pub outcome: Option<Outcome>,
}

/// What a receipt records of who ran it, where and when. None of it bears on the outcome.
pub struct Circumstances {
    pub actor: String,
    pub remarks: Remarks,
    pub finished_at: Timestamp,
    pub target: Target,
    pub kubectl: Digest,
    pub interruptions: Vec<Interruption>,
    pub children: Vec<Step>,
    pub storage: Option<Storage>,
}

pub struct Concluded {
    /// Not sealed yet.
    pub receipt: Receipt,
    /// There is one exactly when the receipt is `failed`.
    pub error: Option<Error>,
}

pub fn conclude(
    previous: &Previous,
    intent: &Intent,
    observations: &[Observation],
    ended: Ended,
    circumstances: Circumstances,
) -> Concluded {
    let facts = Facts::of(observations);
    let Judgement {
        outcome,
        error,
        unproved,
    } = outcome::judge(previous.outcome, intent, &facts, ended);
    let Settlement { objects, inventory } =
        inventory::settle(&previous.inventory, intent, &facts, outcome);
    let mut status = ReleaseStatus {
        lingering: inventory::lingering(
            &previous.status.lingering,
            &previous.inventory,
            &inventory,
            intent,
            &facts,
        ),
        ..release::next_status(previous.status.clone(), intent, outcome)
    };
    if error
        .as_ref()
        .is_some_and(|error| error.code == Code::NotRetired)
    {
        // The lock is what runs now, and the `retire` that makes up for its deletes has to go by its policy.
        status.policy.clone_from(&intent.policy);
    }
    let receipt = Receipt {
        schema: Receipt::SCHEMA.into(),
        release: intent.release.clone(),
        generation: intent.base.generation.saturating_add(1),
        previous: intent.base.receipt,
        predecessor: intent.predecessor.clone(),
        ceremony: intent.ceremony.clone(),
        kind: intent.kind,
        outcome,
        failure: error.as_ref().map(|error| Failure {
            code: error.code.to_string(),
            message: error.message.clone(),
        }),
        unproved,
        actor: circumstances.actor,
        remarks: circumstances.remarks.or(intent.remarks.clone()),
        started_at: intent.started_at,
        finished_at: circumstances.finished_at,
        target: circumstances.target,
        kubectl: circumstances.kubectl,
        tool_version: env!("CARGO_PKG_VERSION").into(),
        plan: intent.plan,
        lock: intent.lock.clone(),
        commit: intent.commit.clone(),
        storage: circumstances.storage,
        authorisation: intent.authorisation.clone(),
        interruptions: circumstances.interruptions,
        objects,
        rollouts: facts.rollouts.unwrap_or_default().to_vec(),
        checks: facts.checks.to_vec(),
        absence: facts.absence,
        inventory,
        rollback: status.rollback_target().cloned(),
        status,
        steps: circumstances.children,
        seal: Digest::default(),
    };
    Concluded { receipt, error }
}
