//! A ceremony's outcome. That the steps ran to their end is not enough: each thing that the intent set out to do
//! needs an observation that shows it done.

use std::collections::HashSet;

use crate::{
    document::{
        Action, Intent, Kind, Outcome, Tombstone,
        policy::FindingState,
        rollout::{Evidence, Verdict},
    },
    engine::observation::Facts,
    model::{Code, Error, ErrorKind, ObjectId},
};

pub enum Ended {
    /// Every step ran.
    Completed,
    /// A step failed.
    Stopped(Error),
    /// The operator gave the ceremony up.
    Aborted,
}

pub struct Judgement {
    pub outcome: Outcome,
    pub error: Option<Error>,
    /// What an `applied_unverified` ceremony did not prove.
    pub unproved: Vec<String>,
}

impl Judgement {
    fn aborted() -> Self {
        Self {
            outcome: Outcome::Aborted,
            error: None,
            unproved: Vec::new(),
        }
    }

    fn failed(error: Error) -> Self {
        Self {
            outcome: Outcome::Failed,
            error: Some(error.with_kind(ErrorKind::Failed)),
            unproved: Vec::new(),
        }
    }

    fn success(unproved: Vec<String>) -> Self {
        let outcome = if unproved.is_empty() {
            Outcome::Verified
        } else {
            Outcome::AppliedUnverified
        };
        Self {
            outcome,
            error: None,
            unproved,
        }
    }
}

pub fn judge(
    previous: Option<Outcome>,
    intent: &Intent,
    facts: &Facts<'_>,
    ended: Ended,
) -> Judgement {
    match ended {
        Ended::Aborted => Judgement::aborted(),
        Ended::Stopped(error) => Judgement::failed(error),
        Ended::Completed if intent.kind == Kind::Rebuild => rebuilt(previous, intent),
        Ended::Completed => match Error::all(not_done(intent, facts)) {
            Ok(()) => Judgement::success(not_proved(intent, facts)),
            Err(error) => Judgement::failed(error),
        },
    }
}

/// A release that had failed, or was halfway through a ceremony, must not come out of a rebuild as a success.
fn rebuilt(previous: Option<Outcome>, intent: &Intent) -> Judgement {
    let was_halfway = intent.interrupted_lock.is_some()
        || !intent.removals.is_empty()
        || !intent.tombstones.is_empty();
    if was_halfway || !previous.is_some_and(Outcome::is_success) {
        return Judgement::aborted();
    }
    Judgement::success(vec![
        "the head was rebuilt from its records; no rollout was checked".into(),
    ])
}

fn skips_waiting(intent: &Intent) -> bool {
    intent.lock.is_some() && !intent.wait
}

fn open_tombstones<'a>(intent: &'a Intent, facts: &Facts<'_>) -> Vec<&'a Tombstone> {
    let is_cleared = |it: &Tombstone| {
        facts.proved_absent.contains(&it.object) || facts.was_created_again(&it.object, &it.uid)
    };
    intent
        .tombstones
        .iter()
        .filter(|tombstone| !is_cleared(tombstone))
        .collect()
}

/// Whatever forbids a success.
fn not_done(intent: &Intent, facts: &Facts<'_>) -> Vec<Error> {
    let mut missing = Vec::new();
    for id in intent.writes.iter().map(|write| &write.object) {
        if !facts.read_back.contains(id) && !facts.vanished.contains(id) {
            missing.push(format!("{id} was not written and read back"));
        }
    }
    if intent.lock.is_some() && facts.rollouts.is_none() {
        missing.push("the rollout was not judged".into());
    }
    for evidence in facts.rollouts.unwrap_or_default() {
        if matches!(evidence.verdict, Verdict::Pending | Verdict::Violated) {
            missing.push(format!("{} is not ready", evidence.object));
        }
    }
    for check in facts
        .checks
        .iter()
        .filter(|check| check.state != FindingState::Holds)
    {
        missing.push(format!("the check that {} does not hold", check.assertion));
    }
    for removal in intent
        .removals
        .iter()
        .filter(|removal| removal.action == Action::Orphan)
    {
        if !facts.orphaned.contains(&removal.object) {
            missing.push(format!("{} was not let go of", removal.object));
        }
    }
    for id in intent
        .temporary_hooks
        .iter()
        .filter(|id| !facts.hooks_gone.contains_key(id))
    {
        missing.push(format!("the hook {id} was not proved gone"));
    }
    let deleted: HashSet<&ObjectId> = intent
        .removals
        .iter()
        .map(|removal| &removal.object)
        .collect();
    for tombstone in open_tombstones(intent, facts) {
        // `--no-wait` may leave an earlier retirement's proof open, but never that of a delete of its own.
        if !skips_waiting(intent) || deleted.contains(&tombstone.object) {
            missing.push(format!("{} was not proved gone", tombstone.object));
        }
    }
    missing
        .into_iter()
        .map(|what| Error::failed(Code::Incomplete, what).hint("run the same command again"))
        .collect()
}

/// What keeps a success from being `verified`.
fn not_proved(intent: &Intent, facts: &Facts<'_>) -> Vec<String> {
    if !skips_waiting(intent) {
        return unproved_rollouts(facts.rollouts.unwrap_or_default());
    }
    let has_checks = intent
        .policy
        .as_ref()
        .is_some_and(|policy| !policy.checks.is_empty());
    let checks = if has_checks {
        ", and the policy's checks did not run"
    } else {
        ""
    };
    let mut unproved = vec![format!("--no-wait: the rollout was not awaited{checks}")];
    let open = open_tombstones(intent, facts).len();
    if open > 0 {
        unproved.push(format!(
            "{open} object(s) were not retired, since the rollout is not proved"
        ));
    }
    unproved
}

/// A line for each rollout that is not `ready`.
pub fn unproved_rollouts(rollouts: &[Evidence]) -> Vec<String> {
    let unproved = rollouts
        .iter()
        .filter(|evidence| evidence.verdict != Verdict::Ready);
    unproved
        .map(|evidence| format!("{}: {}", evidence.object, evidence.summary))
        .collect()
}
