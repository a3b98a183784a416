//! Applying a plan, whether it was saved earlier or made just now.

use std::path::Path;

use super::{
    begin,
    conclude::Repeat,
    fallback,
    fetch::{accept_lock, find_lock},
    finish::{Conclusion, repeated},
    fork, from_helm, generated,
    options::RunOptions,
    perform::{keep, perform},
    plan::{Proposal, has_objects, propose, propose_as, stale},
    request::Request,
    session::{FIRST_CONTACT, Session},
    state::{ReleaseState, unknown_release},
};
use crate::{
    cluster::grant_to_read,
    document::{Commit, Kind, Lock, LockRef, Plan, Stored},
    model::{Code, Error, Release, Result},
    release,
    source::git,
};

fn state_for(
    session: &Session<'_>,
    release: &Release,
    request: Request<'_>,
) -> Result<ReleaseState> {
    // Discovery is kept once it is fetched, and a failure shows when it is next asked for.
    let cluster = &session.cluster;
    let (_, state) = cluster.both(
        || cluster.discovery(),
        || ReleaseState::read(session, release),
    );
    let mut state = state?;
    if request.choices.from_helm
        && let Some(lock) = request.lock
    {
        state.inherited =
            from_helm::inherit(cluster, release, state.inventory(), lock, request.choices)?;
    } else if request.choices.adopt && state.status().predecessor.is_none() {
        // That happens once in a release's life.
        state.inherited = (session.find_inheritance)(cluster, release, state.inventory(), request)?;
    }
    let is_known = state.head().is_some() || state.inherited.is_some();
    if is_known || request.kind == Kind::Deploy {
        Ok(state)
    } else {
        Err(unknown_release(release))
    }
}

/// The lock to plan, where that is not the request's: the same with its generated values kept or, for a retirement,
/// the one that has the delete hooks.
fn lock_in_its_place(
    session: &Session<'_>,
    state: &ReleaseState,
    request: Request<'_>,
) -> Result<Option<Stored<Lock>>> {
    if let Some(lock) = request.lock {
        return generated::settle(session, state, request.kind, lock, request.choices);
    }
    let (release, choices) = (&state.slot.release, request.choices);
    let runs_hooks = choices.retire_all
        && !choices.orphan
        && !choices.no_hooks
        && has_objects(state.inventory());
    let Some(current) = state
        .status()
        .lock
        .filter(|lock| runs_hooks && lock.has_delete_hooks)
    else {
        return Ok(None);
    };
    let hint = format!(
        "bring that lock here with `kubectl ceremony manifests {} -n {} --lock FILE`, or add --no-hooks",
        release.name, release.namespace
    );
    let lock = find_lock(session, release, &current, None);
    lock.map(Some)
        .map_err(|error| error.about("the release has delete hooks").hint(hint))
}

/// Makes a plan and keeps it, with its lock, in the workspace.
pub fn plan(
    session: &Session<'_>,
    release: &Release,
    request: Request<'_>,
) -> Result<Stored<Plan>> {
    let state = state_for(session, release, request)?;
    let other = lock_in_its_place(session, &state, request)?;
    let request = Request {
        lock: other.as_ref().or(request.lock),
        ..request
    };
    keep(session, propose(session, &state, request)?.plan, request)
}

/// Plans and applies in one go.
pub fn plan_and_apply(
    session: &Session<'_>,
    release: &Release,
    request: Request<'_>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let state = state_for(session, release, request)?;
    let other = lock_in_its_place(session, &state, request)?;
    let request = Request {
        lock: other.as_ref().or(request.lock),
        ..request
    };
    // The answer is kept for later. Asking now also opens the connection of the head's proxy while the plan is made.
    let cluster = &session.cluster;
    let (_, proposal) = cluster.both(|| cluster.actor(), || propose(session, &state, request));
    let proposal = proposal?;
    let plan = keep(session, proposal.plan.clone(), request)?;
    if !consent(session, &plan, options)? {
        return perform_with_fallback(session, &state, &plan, request.lock, proposal, options);
    }
    // The question took time.
    drop(proposal);
    apply_reviewed(session, &plan, request.lock, request.commit, options)
}

/// Refuses a plan that was made for another cluster, or with another kubectl.
pub fn check_target(session: &Session<'_>, plan: &Plan) -> Result<()> {
    let target = &plan.target;
    if target.cluster != session.pin.cluster {
        session
            .cluster
            .check_identity(&target.cluster, FIRST_CONTACT)
            .map_err(|error| {
                let message = format!(
                    "the plan is for context {} at {}, and {}",
                    target.context, target.server, error.message
                );
                let mut hint =
                    "pass that cluster's --context, or make a plan for this one".to_owned();
                if error.code == Code::Forbidden {
                    let namespace = &target.cluster.namespace;
                    hint = format!(
                        "the plan knows its cluster by namespace {namespace}; {}",
                        grant_to_read(namespace)
                    );
                }
                Error::refused(Code::WrongCluster, message).hint(hint)
            })?;
    }
    if plan.kubectl != session.pin.kubectl {
        return Err(Error::refused(
            Code::KubectlChanged,
            format!("the plan was made with kubectl {}, and {} is pinned here", plan.kubectl, session.pin.kubectl),
        )
        .hint("make a new plan, or pin that kubectl with `kubectl ceremony init --repin --kubectl PATH`"));
    }
    Ok(())
}

/// Applies a saved plan.
pub fn apply(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    lock: Option<&Path>,
    options: &RunOptions,
) -> Result<Conclusion> {
    check_target(session, plan)?;
    let state = ReleaseState::read(session, &plan.release)?;
    fork::check(session, &state)?;
    if let Some(last) = state.last.as_ref().filter(|last| {
        last.outcome.is_success() && last.plan.is_some_and(|done| done.digest == plan.digest())
    }) {
        release::when_free(state.head())?;
        // A later rollback from this workspace needs the lock. This answer does not.
        if let Some((wanted, given)) = plan.lock.as_ref().zip(lock) {
            find_lock(session, &plan.release, wanted, Some(given)).ok();
        }
        return repeated(session, last, Repeat::Plan);
    }
    release::check_base(state.head(), &plan.release, plan.base)?;
    let lock = plan
        .lock_to_write()
        .map(|wanted| planned_lock(session, &state, wanted, lock))
        .transpose()?;
    session.workspace.keep(plan)?;
    consent(session, plan, options)?;
    let commit = match &lock {
        Some(lock) if plan.lock.is_some() => commit_of(plan, lock, options),
        _ => None,
    };
    apply_reviewed(session, plan, lock.as_ref(), commit.as_ref(), options)
}

/// A plan that keeps generated values names the lock with those in it, which is made again from the given one.
fn planned_lock(
    session: &Session<'_>,
    state: &ReleaseState,
    wanted: &LockRef,
    given: Option<&Path>,
) -> Result<Stored<Lock>> {
    let release = &state.slot.release;
    let Some(path) = given else {
        return find_lock(session, release, wanted, None);
    };
    let mut lock = session.workspace.read_lock(path)?;
    if lock.reference() != *wanted
        && let Ok(Some(kept)) = generated::kept(session, state, &lock)
        && kept.reference() == *wanted
    {
        lock = kept;
    }
    accept_lock(&session.workspace, release, wanted, lock, path)
}

/// The plan's own commit comes last: a plan from a pull request is applied from the commit that merged it.
fn commit_of(plan: &Plan, lock: &Stored<Lock>, options: &RunOptions) -> Option<Commit> {
    let is_the_planned_file = plan
        .lock
        .as_ref()
        .is_some_and(|planned| planned.digest == lock.digest());
    let from_git = || git::exact_commit(options.checkout.as_deref()?, lock);
    let planned = if is_the_planned_file {
        plan.commit.clone()
    } else {
        None
    };
    options.commit.clone().or_else(from_git).or(planned)
}

/// Returns whether a question was asked. Nobody is asked about a plan that the rules would refuse anyway.
fn consent(session: &Session<'_>, plan: &Stored<Plan>, options: &RunOptions) -> Result<bool> {
    if !plan.nothing_to_do {
        begin::authorise(plan, options, "")?;
    }
    session.observer.review(plan, options.full);
    let asks = options.ask && !plan.nothing_to_do;
    if asks
        && !session.observer.confirm(&format!(
            "Apply this to {} in context {}?",
            plan.release, session.pin.context
        ))?
    {
        return Err(Error::refused(
            Code::Declined,
            "not confirmed; nothing was written for this plan",
        ));
    }
    Ok(asks)
}

/// Plans again, with a fresh dry run of every change, and goes on only if that is what was reviewed.
fn apply_reviewed(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    commit: Option<&Commit>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let request = Request {
        commit,
        project: plan.project.as_ref(),
        ..Request::new(plan.kind, lock, &plan.choices)
    };
    let state = state_for(session, &plan.release, request)?;
    release::check_base(state.head(), &plan.release, plan.base)?;
    let proposal = match &plan.lock {
        // To the version that made this plan, another file was another lock, and the plan shows it as one.
        Some(planned) if planned.content.is_none() => {
            propose_as(session, &state, request, lock.map(Stored::reference))
        }
        _ => propose(session, &state, request),
    };
    let proposal = proposal.map_err(|error| {
        // These were not so when the plan was made.
        match error.code {
            Code::ForeignObject
            | Code::FieldConflict
            | Code::Terminating
            | Code::Immutable
            | Code::StillNeeded
            | Code::RestoredObject => release::stale(error.message),
            _ => error,
        }
    })?;
    stale::compare(plan, &proposal.plan, state.inventory())?;
    perform_with_fallback(session, &state, plan, lock, proposal, options)
}

fn perform_with_fallback(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    proposal: Proposal<'_>,
    options: &RunOptions,
) -> Result<Conclusion> {
    if !plan.nothing_to_do {
        fallback::check_lock(session, state, plan)?;
    }
    let conclusion = perform(session, state, plan, lock, proposal, options, None)?;
    Ok(fallback::fall_back(session, plan, conclusion, options))
}
