//! Making a plan: the writes, then what leaves the release, then the checks on the whole.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{
    assessor::Assessor,
    chart, claims,
    departures::{Departures, taken_back},
    hooks::{self, arrange},
    membership, newly_moved,
    place::{Item, place},
    protect::Protections,
    quota,
    removals::{self, Going},
    repeat, retained, rights, storage,
    survey::{self, Outlook, Survey},
    unused, variables,
};
use crate::{
    cluster::RecordInfo,
    document::{
        Action, Change, Choices, Document, Entry, Kind, Lock, LockRef, Plan, ReleaseStatus,
        Retirement, State, Stored, Summary,
    },
    engine::{
        assertions, fetch, fork, groundwork::Groundwork, request::Request, session::Session,
        state::ReleaseState,
    },
    model::{Code, Digest, Error, ObjectId, Result},
    policy, release,
};

/// A plan, with what was learnt in making it.
pub struct Proposal<'a> {
    pub plan: Plan,
    pub items: Vec<Item<'a>>,
    /// One for each item.
    pub outlooks: Vec<Outlook>,
    /// By object, the uid of someone else's that has taken the name of one that the plan forgets.
    pub successors: HashMap<ObjectId, String>,
    /// The new entries of restored objects that the lock does not write.
    pub restored: Vec<Entry>,
    /// The plans and locks that the cluster has already.
    pub stored: Vec<RecordInfo>,
}

pub fn propose<'a>(
    session: &Session<'_>,
    state: &ReleaseState,
    request: Request<'a>,
) -> Result<Proposal<'a>> {
    let named = request
        .lock
        .map(|lock| fetch::reference(&session.workspace, &state.status(), lock));
    propose_as(session, state, request, named)
}

/// `named` is how the plan is to name the request's lock.
pub fn propose_as<'a>(
    session: &Session<'_>,
    state: &ReleaseState,
    request: Request<'a>,
    named: Option<LockRef>,
) -> Result<Proposal<'a>> {
    let fork_warning = fork::check(session, state)?;
    release::when_free(state.head())?;
    let (cluster, status) = (&session.cluster, state.status());
    let mut plan = empty_plan(session, state, &status, request);
    if request.kind != Kind::Retire {
        plan.lock.clone_from(&named);
    }
    let deployed = request.deployed();
    membership::fill_in(&mut plan, &status, deployed);
    plan.warnings.extend(fork_warning);
    let (items, survey, mut departures) = match request.lock.zip(named) {
        Some((lock, named)) if deployed.is_none() => {
            survey_delete_hooks(session, state, lock, &named, &mut plan)?
        }
        Some((lock, named)) => {
            survey_lock(session, state, lock, &named, request.groundwork, &mut plan)?
        }
        None => (
            Vec::new(),
            Survey::default(),
            Departures::from_choices(session, state, &plan)?,
        ),
    };
    cluster.check_stop()?;
    let Survey {
        mut outlooks,
        retained,
        warnings,
        mut problems,
    } = survey;
    let planned: Vec<(&Item<'_>, &Outlook)> = if problems.is_empty() {
        items.iter().zip(&outlooks).collect()
    } else {
        Vec::new()
    };
    let (blind_spots, missing) = cluster.both(
        || rights::blind_spots(cluster, &planned),
        || rights::missing(cluster, &plan, &planned),
    );
    problems.extend(missing);
    problems.append(&mut departures.problems);
    plan.warnings.extend(blind_spots?);
    plan.warnings.extend(warnings);
    plan.warnings.append(&mut departures.warnings);
    plan.retained = retained;
    plan.kept = departures.kept.clone();
    plan.forgotten = departures.forgotten.clone();

    let discovery = cluster.discovery()?;
    let protections = Protections {
        plan: &plan,
        discovery: &discovery,
    };
    for outlook in &mut outlooks {
        if let Outlook::Changing(intended) = outlook
            && intended.change.object.is("apps", "StatefulSet")
            && let Some(item) = items
                .iter()
                .find(|item| *item.id() == intended.change.object)
        {
            problems.extend(claims::announce(cluster, &protections, item, intended));
        }
    }
    let replacements = changes_of(&mut outlooks).filter(|change| change.action == Action::Replace);
    let replaced: HashSet<ObjectId> = replacements.map(|change| change.object.clone()).collect();
    let going = Going {
        leaving: &departures.leaving,
        replaced: state
            .inventory()
            .iter()
            .filter(|entry| replaced.contains(&entry.object))
            .collect(),
        to_prove: departures.to_prove(&plan, state.inventory()),
    };
    let removals = removals::plan(session, state, &plan, &going, &items)?;
    problems.extend(removals.problems);
    plan.warnings.extend(removals.warnings);
    report(problems)?;

    add_changes(&mut plan, &items, &mut outlooks, removals.planned);
    let unchanged = match deployed {
        Some(_) => items.len() - plan.changes.len(),
        None => {
            let is_staying = |entry: &&Entry| !plan.temporary_hooks().contains(&entry.object);
            state.inventory().iter().filter(is_staying).count()
                - plan.retirements.len()
                - plan.forgotten.len()
        }
    };
    plan.summary = Summary::of(&plan.changes, unchanged, &plan.retirements);
    if let Some(lock) = deployed
        && !plan.retirements.is_empty()
    {
        // A failed `helm template > app.yaml` leaves such a file.
        let empty = lock
            .sources
            .iter()
            .filter(|source| source.digest == Digest::of(b""));
        plan.warnings.extend(empty.map(|source| {
            format!(
                "{} is empty: if the command that writes it failed, these deletes are a mistake",
                source.name
            )
        }));
    }
    quota::check_written(cluster, state, &plan, &items)?;
    let relisted = relisted(state, &outlooks);
    plan.warnings
        .extend(relisted.iter().map(|entry| taken_back(entry)));
    plan.nothing_to_do = relisted.is_empty()
        && departures.restored.is_empty()
        && !outlooks
            .iter()
            .any(|it| matches!(it, Outlook::Steady(steady) if steady.is_outdated))
        && has_nothing_new(state, &status, &plan)
        && (plan.lock.is_none()
            || status.proved
            || repeat::proves_nothing_new(session, state, &plan, &outlooks)?);
    let unused = unused::in_choices(&plan, &discovery);
    plan.warnings.extend(unused);
    choose_fallback(&mut plan, &status);
    plan.warnings
        .extend(variables::left_stale(&plan.changes, &items));
    let stored = if plan.nothing_to_do {
        Vec::new()
    } else {
        let lock = deployed.map(|lock| &**lock);
        storage::decide(session, &status, &mut plan, lock, &items)?
    };
    Ok(Proposal {
        stored,
        plan,
        items,
        outlooks,
        successors: departures.successors,
        restored: departures.restored,
    })
}

/// Puts the changes into the plan in the order of writing, each replacement with its delete.
fn add_changes(
    plan: &mut Plan,
    items: &[Item<'_>],
    outlooks: &mut [Outlook],
    mut removals: Vec<Retirement>,
) {
    for change in changes_of(outlooks).filter(|change| change.action == Action::Replace) {
        let place = removals
            .iter()
            .position(|removal| removal.object == change.object);
        change.replaces = place.map(|place| Box::new(removals.remove(place)));
    }
    let mut ranked = Vec::new();
    for (item, outlook) in items.iter().zip(outlooks) {
        if let Outlook::Changing(intended) = outlook {
            ranked.push((item.rank, intended.change.clone()));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    plan.changes = ranked.into_iter().map(|(_, change)| change).collect();
    plan.retirements = removals;
}

/// The objects that need no write, but that the inventory does not have as the release's own under this uid.
fn relisted<'a>(state: &ReleaseState, outlooks: &'a [Outlook]) -> Vec<&'a Entry> {
    let listed = state
        .inventory()
        .iter()
        .filter(|entry| entry.state != State::Retiring);
    let known: HashSet<&str> = listed.map(|entry| entry.uid.as_str()).collect();
    let steady = outlooks.iter().filter_map(|outlook| match outlook {
        Outlook::Steady(steady) => Some(&steady.entry),
        Outlook::Changing(_) => None,
    });
    steady
        .filter(|entry| !known.contains(entry.uid.as_str()))
        .collect()
}

/// Whether the last receipt can stand for this plan's, but for the proof. One that failed never can.
fn has_nothing_new(state: &ReleaseState, status: &ReleaseStatus, plan: &Plan) -> bool {
    let last_succeeded = state
        .last
        .as_ref()
        .is_some_and(|last| last.outcome.is_success());
    let is_empty = plan.changes.is_empty()
        && plan.retirements.is_empty()
        && plan.kept.is_empty()
        && plan.forgotten.is_empty()
        && plan.temporary_hooks().is_empty();
    let changes_rules = plan.choices.change_rules && plan.proposed_rules() != plan.recorded_rules;
    let is_same_lock = plan.lock.is_none() || plan.lock == status.lock;
    let wants_a_receipt = plan.choices.prove_again || membership::is_news(plan, status);
    last_succeeded && is_empty && !changes_rules && is_same_lock && !wants_a_receipt
}

fn changes_of(outlooks: &mut [Outlook]) -> impl Iterator<Item = &mut Change> {
    outlooks.iter_mut().filter_map(|outlook| match outlook {
        Outlook::Changing(intended) => Some(&mut intended.change),
        Outlook::Steady(_) => None,
    })
}

fn empty_plan(
    session: &Session<'_>,
    state: &ReleaseState,
    status: &ReleaseStatus,
    request: Request<'_>,
) -> Plan {
    Plan {
        schema: Plan::SCHEMA.into(),
        release: state.slot.release.clone(),
        kind: request.kind,
        created_at: Timestamp::now(),
        target: session.pin.target(),
        kubectl: session.pin.kubectl,
        base: state.base(),
        predecessor: state.taking_over(),
        lock: None,
        commit: request.commit.cloned(),
        storage: None,
        choices: request.choices.clone(),
        summary: Summary::of(&[], 0, &[]),
        nothing_to_do: false,
        creates_namespace: false,
        changes: Vec::new(),
        retirements: Vec::new(),
        kept: Vec::new(),
        forgotten: Vec::new(),
        retained: Vec::new(),
        warnings: state
            .inherited
            .iter()
            .flat_map(|takeover| takeover.warnings.clone())
            .collect(),
        fallback: None,
        hooks: None,
        policy: request
            .deployed()
            .map_or_else(|| status.policy.clone(), Stored::public_policy),
        recorded_rules: status.rules.clone(),
        project: request.project.cloned(),
        gated: false,
    }
}

fn survey_lock<'a>(
    session: &Session<'_>,
    state: &ReleaseState,
    lock: &'a Stored<Lock>,
    named: &LockRef,
    groundwork: &[&Groundwork],
    plan: &mut Plan,
) -> Result<(Vec<Item<'a>>, Survey, Departures)> {
    let (cluster, release, status) = (&session.cluster, &state.slot.release, state.status());
    if lock.name != release.name {
        return Err(Error::refused(
            Code::LockChanged,
            format!(
                "that lock is of release {}, not {}",
                lock.name, release.name
            ),
        )
        .hint("pass this release's lock"));
    }
    let (items, unplaced) = place(cluster, lock, named, &release.namespace, groundwork)?;
    plan.hooks = hooks::decide(session, state, plan, lock, &items)?;
    let items = arrange(items, plan.hooks.as_ref());

    let ids: HashSet<&ObjectId> = items.iter().map(Item::id).collect();
    let mut problems: Vec<Error> = release::check_version(&status, release, named, plan.kind)
        .err()
        .map(|error| newly_moved::explain(error, state, &items, lock))
        .into_iter()
        .collect();

    // Someone who may not read their namespace will hear of a missing one from the dry runs.
    let is_brought = (groundwork.iter()).any(|it| it.namespaces.contains(&release.namespace));
    let homeless =
        state.head().is_none() && !is_brought && cluster.lacks_namespace(&release.namespace);
    if homeless && !ids.contains(&ObjectId::of_namespace(&release.namespace)) {
        plan.creates_namespace = true;
        if !plan.choices.create_namespace {
            problems.push(
                Error::refused(
                    Code::NoNamespace,
                    format!("namespace {} does not exist", release.namespace),
                )
                .hint("add --create-namespace"),
            );
        }
    }
    let mut assessor = Assessor::new(cluster, state, lock, named, &plan.choices);
    if !plan.creates_namespace && !ids.contains(&ObjectId::of_namespace(&release.namespace)) {
        assessor.own_namespaces.remove(&release.namespace);
    }
    assessor.earlier = retained::earlier_forms(session, state, items.iter());
    let mut survey = survey::survey(
        &assessor,
        &items,
        plan.creates_namespace.then_some(&release.namespace),
        plan.hooks.as_ref(),
        groundwork,
    )?;
    if lock.chart.is_some() {
        let is_installed = hooks::is_installed(session, state)?;
        let (refusals, warnings) = chart::check(
            cluster,
            plan,
            lock,
            is_installed,
            &assessor,
            &survey.outlooks,
        )?;
        problems.extend(refusals);
        survey.warnings.extend(warnings);
    }
    if let Some(policy) = &lock.policy {
        problems.extend(policy::check_placement(
            policy,
            &items
                .iter()
                .map(|item| item.id().clone())
                .collect::<Vec<_>>(),
        ));
        problems.extend(assertions::require(session, release, &policy.requires).err());
        survey.warnings.extend(unused::in_policy(
            policy,
            &items,
            &release.namespace,
            &*cluster.discovery()?,
        ));
    }
    let is_unplaced = |id: &ObjectId| {
        unplaced
            .iter()
            .any(|(written, _)| id.is(&written.group, &written.kind) && id.name == written.name)
    };
    let departures = Departures::from_lock(session, state, plan, |id| {
        ids.contains(id) || is_unplaced(id)
    })?;
    problems.extend(unplaced.into_iter().map(|(_, problem)| problem));
    survey.problems.splice(0..0, problems);
    Ok((items, survey, departures))
}

/// `retire --all` of a release whose lock has delete hooks. Those are its only items.
fn survey_delete_hooks<'a>(
    session: &Session<'_>,
    state: &ReleaseState,
    lock: &'a Stored<Lock>,
    named: &LockRef,
    plan: &mut Plan,
) -> Result<(Vec<Item<'a>>, Survey, Departures)> {
    let cluster = &session.cluster;
    let (items, _) = place(cluster, lock, named, &plan.release.namespace, &[])?;
    plan.hooks = hooks::for_retirement(state.inventory(), named, &items);
    let items = if plan.hooks.is_some() {
        arrange(items, plan.hooks.as_ref())
    } else {
        Vec::new()
    };
    let assessor = Assessor::new(cluster, state, lock, named, &plan.choices);
    let mut survey = survey::survey(&assessor, &items, None, plan.hooks.as_ref(), &[])?;
    let discovery = cluster.discovery()?;
    let protections = Protections {
        plan,
        discovery: &discovery,
    };
    for item in items
        .iter()
        .filter(|item| assessor.entry(item.id()).is_some())
    {
        survey
            .problems
            .extend(protections.of_object(item.id(), false));
    }
    Ok((
        items,
        survey,
        Departures::from_choices(session, state, plan)?,
    ))
}

/// For assessing objects again while they are written. It needs the last lock only to tell whether the manifests have
/// changed a shared field that the inventory has no digest of.
pub fn assessor_for_writes<'a>(
    session: &'a Session<'_>,
    state: &'a ReleaseState,
    lock: &Stored<Lock>,
    named: &LockRef,
    choices: &'a Choices,
    items: &[Item<'_>],
) -> Assessor<'a> {
    let mut assessor = Assessor::new(&session.cluster, state, lock, named, choices);
    let has_ignore = lock.policy.as_ref().is_some_and(|it| !it.ignore.is_empty());
    let lacks_digests = |item: &&Item<'_>| {
        let entry = assessor.entry(item.id());
        !item.sharing.is_empty() && (has_ignore || entry.is_some_and(|it| it.shared.is_empty()))
    };
    assessor.earlier = retained::earlier_forms(session, state, items.iter().filter(lacks_digests));
    assessor
}

fn report(mut problems: Vec<Error>) -> Result<()> {
    let mut seen = HashSet::new();
    problems.retain(|problem| seen.insert(problem.message.clone()));
    Error::all(problems)
}

fn choose_fallback(plan: &mut Plan, status: &ReleaseStatus) {
    if plan.choices.rollback_on_failure {
        plan.fallback = status
            .success_before(plan.lock.as_ref())
            .map(|success| success.lock.clone());
        // A failed repair of the running lock is no reason to go back to an older one.
        if status.proved && status.lock == plan.lock {
            plan.fallback = None;
        }
        if plan.fallback.is_none() && !plan.nothing_to_do {
            plan.warnings
                .push("--rollback-on-failure has no earlier lock to go back to".into());
        }
    }
}
