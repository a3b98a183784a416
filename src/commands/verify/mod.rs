//! Whether a release is, right now, what its last receipt left: drift, rollouts and the policy's checks.

mod drift;

use std::{
    collections::HashMap,
    path::Path,
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::Value;

use self::drift::{Drifted, drifted};
use crate::{
    cluster::{Fault, Lookup},
    diff::Drift,
    document::{
        Action, Choices, Entry, Outcome, Settled, State, Tombstone, WriteOutcome,
        policy::{Finding, FindingState},
        rollout::{Evidence, Verdict},
    },
    engine::{
        Session, assertions, diagnose,
        fetch::find_lock,
        fork,
        inspect::{self, Inspection},
        plan::{Assessor, Item, place},
        state::ReleaseState,
    },
    model::{Code, Error, Json, ObjectId, Release, Result, word},
    readiness::{self, Rules, Subject},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub generation: u64,
    pub version: Option<String>,
    pub last_outcome: Option<Outcome>,
    pub objects: usize,
    pub drift: Vec<Drifted>,
    pub rollouts: Vec<Evidence>,
    pub checks: Vec<Finding>,
    /// What is wrong beyond those: an unfinished ceremony, an object that cannot be read.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Verification {
    pub fn unready(&self) -> impl Iterator<Item = &Evidence> {
        self.rollouts.iter().filter(|evidence| {
            matches!(evidence.verdict, Verdict::Pending | Verdict::Violated)
                || evidence.lacks_pods()
        })
    }

    pub fn broken_checks(&self) -> impl Iterator<Item = &Finding> {
        self.checks
            .iter()
            .filter(|finding| finding.state != FindingState::Holds)
    }

    /// An object that is being deleted cannot be deployed until it has gone.
    pub fn has_repairable_drift(&self) -> bool {
        self.drift
            .iter()
            .any(|drifted| drifted.drift != Drift::Terminating)
    }

    pub fn is_sound(&self) -> bool {
        self.drift.is_empty()
            && self.problems.is_empty()
            && self.unready().next().is_none()
            && self.broken_checks().next().is_none()
    }
}

#[derive(Default)]
pub struct VerifyOptions<'a> {
    pub lock: Option<&'a Path>,
    /// How long to watch what is pending.
    pub timeout: Duration,
    /// Whether fields that people added with kubectl are drift.
    pub strict: bool,
}

pub fn verify(
    session: &Session<'_>,
    release: &Release,
    options: &VerifyOptions<'_>,
) -> Result<Verification> {
    let (state, deadline) = (
        ReleaseState::known(session, release)?,
        Instant::now() + options.timeout,
    );
    fork::warn(session, &state)?;
    let status = state.status();
    let fetched = status
        .lock
        .as_ref()
        .map(|current| find_lock(session, release, current, options.lock));
    let lock = match fetched.transpose() {
        Err(error) if error.code == Code::LockMissing => None,
        fetched => fetched?,
    };
    let named = lock.as_ref().zip(status.lock.as_ref());
    let mut found = Verification {
        generation: state.base().generation,
        version: status.lock.as_ref().and_then(|lock| lock.version.clone()),
        last_outcome: state.last.as_ref().map(|last| last.outcome),
        objects: state.inventory().len(),
        drift: Vec::new(),
        rollouts: Vec::new(),
        checks: Vec::new(),
        problems: Vec::new(),
        notes: Vec::new(),
    };
    let holder = state.head().and_then(|head| head.holder.as_ref());
    found.problems.extend(
        holder.map(|holder| format!("ceremony {} is running or unfinished", holder.ceremony)),
    );
    found.problems.extend(unwritten(session, &state)?);
    let unsuccessful = found.last_outcome.filter(|outcome| !outcome.is_success());
    found.notes.extend(unsuccessful.map(|outcome| {
        format!(
            "the last ceremony ended as {}: this compares with what it left",
            word(&outcome)
        )
    }));
    // Only the lock knows which values to hide.
    let secrets_unknown = lock.is_none()
        && state
            .inventory()
            .iter()
            .any(|entry| entry.object.is_secret());
    if lock.is_none() {
        let withheld = if secrets_unknown {
            ", events and logs are withheld"
        } else {
            ""
        };
        found.notes.push(format!(
            "the lock is not here and cannot be fetched, so drift is shown by object{withheld} and no check on a Secret runs; pass --lock"
        ));
    }

    let choices = Choices {
        force_conflicts: true,
        ..Choices::default()
    };
    let assessor =
        named.map(|(lock, named)| Assessor::new(&session.cluster, &state, lock, named, &choices));
    let items = named
        .map(|(lock, named)| place(&session.cluster, lock, named, &release.namespace, &[]))
        .transpose()?
        .map(|(items, _)| items)
        .unwrap_or_default();
    // After a failed deploy, the rules of the lock that failed come before those that stand.
    let policies = lock
        .iter()
        .flat_map(|lock| &lock.policy)
        .chain(&status.policy);
    let health_rules: Vec<_> = policies
        .flat_map(|it| it.health_check_exprs.clone())
        .collect();
    let rules = Rules::new(&health_rules);
    let subjects = compare(
        session,
        &state,
        rules,
        assessor.as_ref(),
        &items,
        options.strict,
        &mut found,
    )?;

    // After a failed deploy the policy that stands is still the earlier lock's.
    let locked = lock
        .as_ref()
        .filter(|lock| lock.public_policy() == status.policy)
        .and_then(|lock| lock.policy.as_ref());
    let checks = locked
        .or(status.policy.as_ref())
        .map_or(&[][..], |policy| &policy.checks);
    let mut inspection = Inspection::new(&session.cluster, release, rules, subjects);
    loop {
        found.rollouts = inspection.judge()?;
        inspect::redact(&session.cluster, &mut found.rollouts);
        session.observer.rollouts(&found.rollouts);
        found.checks = assertions::evaluate(session, release, checks)?;
        let rolling = found
            .rollouts
            .iter()
            .any(|evidence| evidence.verdict == Verdict::Pending);
        let waiting = found
            .checks
            .iter()
            .any(|finding| finding.state == FindingState::Pending);
        if !rolling && !waiting || Instant::now() >= deadline {
            if !secrets_unknown {
                diagnose::explain(session, &found.unready().collect::<Vec<_>>());
            }
            return Ok(found);
        }
        session.cluster.clock.sleep(Duration::from_millis(500))?;
    }
}

/// What the release's lock was to write and no ceremony has: the release is then partly one lock and partly another,
/// even if every object is as the last receipt left it.
fn unwritten(session: &Session<'_>, state: &ReleaseState) -> Result<Vec<String>> {
    let (status, mut problems) = (state.status(), Vec::new());
    if status.proved {
        return Ok(problems);
    }
    state.walk(session, |receipt| {
        let is_write = |settled: &&Settled| !matches!(settled.action, Action::Delete | Action::Orphan);
        let writes: Vec<&Settled> = receipt.objects.iter().filter(is_write).collect();
        let has_succeeded = receipt.outcome.is_success();
        if receipt.lock.is_none() && writes.is_empty() {
            // A retirement or a rebuild says nothing of the lock, unless it left nothing of the release.
            let is_emptied = has_succeeded && receipt.inventory.iter().all(|entry| entry.object.is_namespace());
            return Ok(!is_emptied);
        }
        if has_succeeded || receipt.status.lock != status.lock {
            return Ok(false);
        }
        let (generation, outcome) = (receipt.generation, word(&receipt.outcome));
        for write in writes {
            let what = match write.outcome {
                WriteOutcome::ConfirmedApplied => continue,
                WriteOutcome::ConfirmedNoWrite => "was not written",
                WriteOutcome::UnknownAfterDispatch => "may not have been written",
            };
            problems.push(format!(
                "{} {what} by generation {generation}, which ended as {outcome}: deploy again, or roll back",
                write.object
            ));
        }
        Ok(false)
    })?;
    Ok(problems)
}

/// Fills in the drift, and returns the objects whose rollout is to be judged.
fn compare(
    session: &Session<'_>,
    state: &ReleaseState,
    rules: Rules<'_>,
    assessor: Option<&Assessor<'_>>,
    items: &[Item<'_>],
    strict: bool,
    found: &mut Verification,
) -> Result<Vec<Subject>> {
    let (entries, manager) = (state.inventory(), state.slot.release.field_manager());
    let items: HashMap<&ObjectId, &Item<'_>> = items.iter().map(|item| (item.id(), item)).collect();
    let names = entries
        .iter()
        .map(|entry| (&entry.object, &entry.api_version));
    let retired_crds: Vec<Tombstone> = entries
        .iter()
        .filter(|entry| entry.object.is_crd())
        .filter_map(Entry::tombstone)
        .collect();
    let looks = session.cluster.read_named(names, |index, lookup| {
        let entry = &entries[index];
        let (address, live) = match lookup {
            Lookup::Read(address, live) => (address, live),
            Lookup::Failed(fault @ Fault::Unreachable(_)) => return Err(fault),
            Lookup::Failed(fault) => return Ok(Err(Error::from(fault).about(&entry.object))),
            Lookup::Unserved(_) if retired_crds.iter().any(|crd| crd.contains(&entry.object)) => {
                return Ok(Ok((drifted(entry, None, &manager, None, strict), None)));
            }
            Lookup::Unserved(error) => return Ok(Err(error)),
        };
        if let Some(problem) = entry
            .tombstone()
            .zip(live.as_ref())
            .and_then(|(tombstone, live)| has_come_back(&tombstone, live))
        {
            return Ok(Err(problem));
        }
        let locked = assessor.zip(
            items
                .get(&entry.object)
                .copied()
                .filter(|item| item.locked == entry.locked),
        );
        let judged = |live: &&Value| {
            entry.state != State::Kept && live.uid() == entry.uid && !live.is_terminating()
        };
        let subject = live
            .as_ref()
            .filter(judged)
            .filter(|live| {
                readiness::needs_proof_of(rules, live, address.resource.has_status)
                    || readiness::reports_trouble(rules, live)
            })
            .map(|live| Subject::as_it_is(entry, live.int("/metadata/generation")));
        Ok(Ok((
            drifted(entry, live, &manager, locked, strict),
            subject,
        )))
    })?;
    let mut subjects = Vec::new();
    for look in looks {
        match look? {
            Ok(((drifted, doubt), subject)) => {
                found.notes.extend(doubt);
                found.drift.extend(drifted);
                subjects.extend(subject);
            }
            Err(problem) => found.problems.push(problem.message),
        }
    }
    let kept = state
        .inventory()
        .iter()
        .filter(|entry| entry.state == State::Kept)
        .map(|entry| &entry.object);
    found.notes.extend(kept.filter(|id| found.drift.iter().any(|drifted| drifted.object == **id)).map(|id| {
        format!("{id} was kept and is in no lock, so a deploy will not repair it: put it back in the manifests, or retire it")
    }));
    Ok(subjects)
}

/// A retired object that is still terminating shows as drift instead.
fn has_come_back(tombstone: &Tombstone, live: &Value) -> Option<Error> {
    let how = if tombstone.is_return(live.uid()) {
        format!(
            "someone has made it again (uid {}); `retire --orphan` leaves it to them",
            live.uid()
        )
    } else if live.uid() == tombstone.uid && !live.is_terminating() {
        "it is there and is not being deleted; `retire` deletes it".into()
    } else {
        return None;
    };
    Some(Error::finding(
        Code::Drifted,
        format!("{} was retired, but {how}", tombstone.object),
    ))
}
