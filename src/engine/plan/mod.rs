//! Planning: what a lock or a retirement would change. It reads and dry-runs, and reports every problem at once.

mod assess;
mod departures;
mod excuse;
mod hooks;
mod place;
mod rerun;
mod retained;
mod rights;
mod survey;

use std::collections::{HashMap, HashSet};

pub use assess::{Assessor, Intended, Steady, Verdict, first_reading};
use departures::Departures;
pub use hooks::arrange;
use jiff::Timestamp;
pub use place::{Item, place};
pub use rights::kinds_watched_for;
pub use survey::Outlook;
use survey::Survey;

use super::{Request, Session, assertions, retire, state::ReleaseState};
use crate::{
    document::{Action, Change, Document, Entry, Lock, Plan, ReleaseStatus, State, Stored, Summary},
    model::{Code, Error, ObjectId, Result},
    policy, release,
};

/// A plan, with what was learnt in making it.
pub struct Proposal<'a> {
    pub plan: Plan,
    pub items: Vec<Item<'a>>,
    pub outlooks: Vec<Outlook>,
}

pub fn propose<'a>(session: &Session<'_>, state: &ReleaseState, request: Request<'a>) -> Result<Proposal<'a>> {
    release::when_free(state.head())?;
    let (release, status) = (&state.slot.release, state.status());
    let mut plan = empty_plan(session, state, &status, request);
    let (items, mut survey, departures) = match request.lock {
        Some(lock) => survey_lock(session, state, lock, &mut plan)?,
        None => (Vec::new(), Survey::default(), Departures::from_choices(session, state, request.choices)?),
    };
    session.cluster.check_stop()?;
    let mut problems = std::mem::take(&mut survey.problems);
    let planned: Vec<(&Item<'_>, &Outlook)> =
        items.iter().zip(&survey.outlooks).filter(|_| problems.is_empty()).collect();
    let cluster = &session.cluster;
    let (blind_spots, missing) = cluster.both(
        || rights::blind_spots(cluster, &planned),
        || rights::missing(cluster, release, plan.creates_namespace, &planned),
    );
    problems.extend(missing);
    plan.warnings.extend(blind_spots?);
    problems.extend(departures.problems);
    plan.warnings.extend(survey.warnings.into_iter().chain(departures.warnings));
    (plan.retained, plan.kept, plan.forgotten) = (survey.retained, departures.kept, departures.forgotten);

    let mut outlooks = survey.outlooks;
    let replaced: HashSet<ObjectId> = changes_of(&mut outlooks)
        .filter(|change| change.action == Action::Replace)
        .map(|change| change.object.clone())
        .collect();
    let replaced: Vec<&Entry> = state.inventory().iter().filter(|entry| replaced.contains(&entry.object)).collect();
    let removals =
        retire::plan(session, state, &mut plan, &departures.leaving, &replaced, &items).unwrap_or_else(|found| {
            problems.extend(found);
            Vec::new()
        });
    report(problems)?;

    let leaving: HashSet<&ObjectId> = departures.leaving.iter().map(|entry| &entry.object).collect();
    let (retirements, replacements): (Vec<_>, Vec<_>) =
        removals.into_iter().partition(|removal| leaving.contains(&removal.object));
    let mut replacements: HashMap<ObjectId, _> =
        replacements.into_iter().map(|removal| (removal.object.clone(), Box::new(removal))).collect();
    changes_of(&mut outlooks).for_each(|change| change.replaces = replacements.remove(&change.object));
    let mut ranked: Vec<_> =
        (items.iter().zip(&outlooks))
            .filter_map(|(item, outlook)| {
                if let Outlook::Changing(intended) = outlook { Some((item.rank, &intended.change)) } else { None }
            })
            .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    plan.changes = ranked.into_iter().map(|(_, change)| change.clone()).collect();
    let unchanged = match request.lock {
        Some(_) => items.len() - plan.changes.len(),
        None => state.inventory().len() - retirements.len() - plan.forgotten.len(),
    };
    plan.summary = Summary::of(&plan.changes, unchanged, &retirements);
    plan.retirements = retirements;
    let still =
        plan.changes.is_empty() && plan.retirements.is_empty() && plan.kept.is_empty() && plan.forgotten.is_empty();
    let changes_rules = plan.choices.change_rules && plan.proposed_rules() != plan.recorded_rules;
    plan.nothing_to_do = still && !changes_rules && (plan.lock.is_none() || plan.lock == status.lock && status.proved);
    note_unused_choices(session, &mut plan, &status)?;
    Ok(Proposal { plan, items, outlooks })
}

fn changes_of(outlooks: &mut [Outlook]) -> impl Iterator<Item = &mut Change> {
    outlooks
        .iter_mut()
        .filter_map(|outlook| if let Outlook::Changing(intended) = outlook { Some(&mut intended.change) } else { None })
}

fn empty_plan(session: &Session<'_>, state: &ReleaseState, status: &ReleaseStatus, request: Request<'_>) -> Plan {
    Plan {
        schema: Plan::SCHEMA.into(),
        release: state.slot.release.clone(),
        kind: request.kind,
        created_at: Timestamp::now(),
        target: session.pin.target(),
        kubectl: session.pin.kubectl,
        base: state.base(),
        predecessor: state.taking_over(),
        lock: request.lock.map(Stored::reference),
        choices: request.choices.clone(),
        summary: Summary::of(&[], 0, &[]),
        nothing_to_do: false,
        creates_namespace: false,
        changes: Vec::new(),
        retirements: Vec::new(),
        kept: Vec::new(),
        forgotten: Vec::new(),
        retained: Vec::new(),
        warnings: state.inherited.iter().flat_map(|takeover| takeover.warnings.clone()).collect(),
        fallback: None,
        hooks: None,
        policy: request.lock.map_or_else(|| status.policy.clone(), Stored::public_policy),
        recorded_rules: status.rules.clone(),
    }
}

fn survey_lock<'a, 'b>(
    session: &Session<'_>,
    state: &'b ReleaseState,
    lock: &'a Stored<Lock>,
    plan: &mut Plan,
) -> Result<(Vec<Item<'a>>, Survey, Departures<'b>)> {
    let (cluster, release, status) = (&session.cluster, &state.slot.release, state.status());
    if lock.name != release.name {
        return Err(Error::refused(
            Code::LockChanged,
            format!("that lock is of release {}, not {}", lock.name, release.name),
        )
        .hint("pass this release's lock"));
    }
    let (items, unplaced) = place(lock, &release.namespace, &*cluster.discovery()?)?;
    plan.hooks = hooks::decide(session, state, plan, &items)?;
    let items = arrange(items, plan.hooks.as_ref());
    let skipped: HashSet<&ObjectId> = plan.hooks.iter().flat_map(|hooks| &hooks.skipped).collect();
    let ids: HashSet<&ObjectId> = items.iter().map(Item::id).collect();
    let mut problems: Vec<Error> =
        release::check_version(&status, release, &lock.reference(), plan.kind).err().into_iter().collect();

    // Someone who may not read their namespace will hear of a missing one from the dry runs.
    let homeless = state.head().is_none() && cluster.lacks_namespace(&release.namespace);
    if homeless && !ids.contains(&ObjectId::of_namespace(&release.namespace)) {
        plan.creates_namespace = true;
        if !plan.choices.create_namespace {
            problems.push(
                Error::refused(Code::NoNamespace, format!("namespace {} does not exist", release.namespace))
                    .hint("add --create-namespace"),
            );
        }
    }
    let mut assessor = Assessor::new(cluster, state, lock, &plan.choices);
    if let Some(last) = &status.lock {
        assessor.earlier = retained::earlier_forms(&assessor, &session.workspace, last.digest, &items);
    }
    let mut survey = survey::survey(&assessor, &items, plan.creates_namespace.then_some(&release.namespace))?;
    if let Some(policy) = &lock.policy {
        problems
            .extend(policy::check_placement(policy, &items.iter().map(|item| item.id().clone()).collect::<Vec<_>>()));
        problems.extend(assertions::require(session, release, &policy.requires).err());
    }
    let is_unplaced = |id: &ObjectId| {
        unplaced.iter().any(|(written, _)| id.is(&written.group, &written.kind) && id.name == written.name)
    };
    let is_locked = |id: &ObjectId| ids.contains(id) || skipped.contains(id) || is_unplaced(id);
    let mut departures = Departures::from_lock(session, state, plan, is_locked)?;
    // Nothing will write a skipped hook again, so its absence would be drift for ever.
    let idle = |entry: &&Entry| skipped.contains(&entry.object) && entry.state != State::Finished;
    departures.still_there(session, state.inventory().iter().filter(idle).collect())?;
    problems.extend(unplaced.into_iter().map(|(_, problem)| problem));
    survey.problems.splice(0..0, problems);
    Ok((items, survey, departures))
}

fn report(mut problems: Vec<Error>) -> Result<()> {
    let mut seen = HashSet::new();
    problems.retain(|problem| seen.insert(problem.message.clone()));
    Error::all(problems)
}

fn note_unused_choices(session: &Session<'_>, plan: &mut Plan, status: &ReleaseStatus) -> Result<()> {
    let discovery = session.cluster.discovery()?;
    for reference in &plan.choices.replace {
        let is_used = |change: &Change| {
            change.action == Action::Replace && discovery.names(reference, &change.object, &plan.release.namespace)
        };
        if !plan.changes.iter().any(is_used) {
            plan.warnings
                .push(format!("--replace {reference} replaces nothing: no such object has a change that needs it"));
        }
    }
    if plan.choices.rollback_on_failure {
        plan.fallback = status.success_before(plan.lock.as_ref()).map(|success| success.lock.clone());
        // A failed repair of the running lock is no reason to go back to an older one.
        if status.proved && status.lock == plan.lock {
            plan.fallback = None;
        }
        if plan.fallback.is_none() && !plan.nothing_to_do {
            plan.warnings.push("--rollback-on-failure has no earlier lock to go back to".into());
        }
    }
    Ok(())
}
