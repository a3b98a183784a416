//! Applying a plan, whether it was saved earlier or made just now.

use std::path::Path;

use super::{
    begin,
    conclude::Repeat,
    fallback,
    fetch::find_lock,
    finish::{Conclusion, repeated},
    fork,
    options::RunOptions,
    perform::{keep, perform},
    plan::{Proposal, propose, propose_as, stale},
    request::Request,
    session::{FIRST_CONTACT, Session},
    state::{ReleaseState, unknown_release},
};
use crate::{
    cluster::grant_to_read,
    document::{Commit, Kind, Lock, Plan, Stored},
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
    // That happens once in a release's life.
    if request.choices.adopt && state.status().predecessor.is_none() {
        state.inherited = (session.find_inheritance)(cluster, release, state.inventory(), request)?;
    }
    let is_known = state.head().is_some() || state.inherited.is_some();
    if is_known || request.kind == Kind::Deploy {
        Ok(state)
    } else {
        Err(unknown_release(release))
    }
}

/// Makes a plan and keeps it, with its lock, in the workspace.
pub fn plan(
    session: &Session<'_>,
    release: &Release,
    request: Request<'_>,
) -> Result<Stored<Plan>> {
    let state = state_for(session, release, request)?;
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
    let proposal = propose(session, &state, request)?;
    let plan = keep(session, proposal.plan.clone(), request)?;
    if !consent(session, &plan, options)? {
        return perform_with_fallback(session, &state, &plan, request.lock, proposal, options);
    }
    // The question took time.
    drop(proposal);
    apply_reviewed(session, &plan, request.lock, request.commit, options)
}

/// Applies a saved plan.
pub fn apply(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    lock: Option<&Path>,
    options: &RunOptions,
) -> Result<Conclusion> {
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
        .lock
        .as_ref()
        .map(|wanted| find_lock(session, &plan.release, wanted, lock))
        .transpose()?;
    session.workspace.keep(plan)?;
    consent(session, plan, options)?;
    let commit = lock
        .as_ref()
        .and_then(|lock| commit_of(plan, lock, options));
    apply_reviewed(session, plan, lock.as_ref(), commit.as_ref(), options)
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
        kind: plan.kind,
        lock,
        choices: &plan.choices,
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
