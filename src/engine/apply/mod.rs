//! Applying a plan, whether it was saved earlier or made just now.

mod begin;
mod conduct;
mod dispatch;
mod execute;
mod fallback;
mod progress;
mod rollout;
mod settle;
mod stale;
mod task;
mod write;

use std::{collections::HashMap, path::Path, time::Duration};

pub use conduct::Conclusion;
pub use conduct::{Candidate, Ceremony, new_id};
pub use execute::{Work, execute};
pub use fallback::fall_back;
pub use task::Task;

use super::{
    FIRST_CONTACT, Request, Session,
    plan::{Assessor, Outlook, Proposal, propose},
    state::{ReleaseState, find_lock, unknown_release},
};
use crate::{
    document::{Authorisation, Choices, Kind, Lock, Plan, Remarks, Stored, approval::Approval},
    model::{Code, Error, ObjectId, Release, Result},
    process::SigningKey,
    release,
};

pub struct RunOptions {
    /// For each wait: a wave's rollout, and the proof of absence.
    pub timeout: Duration,
    pub wait: bool,
    pub lease_seconds: u32,
    /// Whether to show the plan and ask. Otherwise consent was given beforehand.
    pub ask: bool,
    pub break_glass: Option<String>,
    pub approvals: Vec<Approval>,
    pub signer: Option<SigningKey>,
    pub remarks: Remarks,
}

pub fn state_for(session: &Session<'_>, release: &Release, request: Request<'_>) -> Result<ReleaseState> {
    // Discovery is kept once it is fetched, and a failure shows when it is next asked for.
    let cluster = &session.cluster;
    let (_, state) = cluster.both(|| cluster.discovery(), || ReleaseState::read(session, release));
    let mut state = state?;
    // That happens once in a release's life.
    if request.choices.adopt && state.status().predecessor.is_none() {
        state.inherited = (session.find_inheritance)(cluster, release, state.inventory(), request)?;
    }
    let is_known = state.head().is_some() || state.inherited.is_some();
    if is_known || request.kind == Kind::Deploy { Ok(state) } else { Err(unknown_release(release)) }
}

/// Makes a plan and keeps it, with its lock, in the workspace.
pub fn plan(session: &Session<'_>, release: &Release, request: Request<'_>) -> Result<Stored<Plan>> {
    let state = state_for(session, release, request)?;
    keep(session, propose(session, &state, request)?.plan, request)
}

fn keep(session: &Session<'_>, plan: Plan, request: Request<'_>) -> Result<Stored<Plan>> {
    let plan = Stored::new(plan)?;
    request.lock.map(|lock| session.workspace.keep(lock)).transpose()?;
    session.workspace.keep(&plan)?;
    Ok(plan)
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
        return perform(session, &state, &plan, request.lock, proposal, options, None);
    }
    // The question took time.
    drop(proposal);
    apply_reviewed(session, &plan, request.lock, options)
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
        session.cluster.check_identity(&target.cluster, FIRST_CONTACT).map_err(|error| {
            let message =
                format!("the plan is for context {} at {}, and {}", target.context, target.server, error.message);
            Error::refused(Code::WrongCluster, message)
                .hint("pass that cluster's --context, or make a plan for this one")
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
    if let Some(last) = state
        .last
        .as_ref()
        .filter(|last| last.outcome.is_success() && last.plan.is_some_and(|done| done.digest == plan.digest()))
    {
        release::when_free(state.head())?;
        // A later rollback from this workspace needs the lock. This answer does not.
        if let Some((wanted, given)) = plan.lock.as_ref().zip(lock) {
            find_lock(&session.workspace, wanted, Some(given)).ok();
        }
        return repeated(session, last);
    }
    release::check_base(state.head(), &plan.release, plan.base)?;
    let lock = plan.lock.as_ref().map(|wanted| find_lock(&session.workspace, wanted, lock)).transpose()?;
    session.workspace.keep(plan)?;
    consent(session, plan, options)?;
    apply_reviewed(session, plan, lock.as_ref(), options)
}

/// Returns whether a question was asked. Nobody is asked about a plan that the rules would refuse anyway.
fn consent(session: &Session<'_>, plan: &Stored<Plan>, options: &RunOptions) -> Result<bool> {
    if !plan.nothing_to_do {
        begin::authorise(plan, options, "")?;
    }
    session.observer.review(plan, options.ask);
    let asks = options.ask && !plan.nothing_to_do;
    if asks
        && !session.observer.confirm(&format!("Apply this to {} in context {}?", plan.release, session.pin.context))?
    {
        return Err(Error::refused(Code::Declined, "not confirmed; nothing was written"));
    }
    Ok(asks)
}

/// Plans again, with a fresh dry run of every change, and goes on only if that is what was reviewed.
fn apply_reviewed(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let request = Request { kind: plan.kind, lock, choices: &plan.choices };
    let state = state_for(session, &plan.release, request)?;
    release::check_base(state.head(), &plan.release, plan.base)?;
    let proposal = propose(session, &state, request).map_err(|error| {
        // These were not so when the plan was made.
        match error.code {
            Code::ForeignObject | Code::FieldConflict | Code::Terminating | Code::Immutable | Code::StillNeeded => {
                release::stale(error.message)
            }
            _ => error,
        }
    })?;
    stale::compare(plan, &proposal.plan)?;
    perform(session, &state, plan, lock, proposal, options, None)
}

pub fn repeated(session: &Session<'_>, receipt: &Stored<crate::document::Receipt>) -> Result<Conclusion> {
    Ok(Conclusion {
        path: session.workspace.keep(receipt)?,
        receipt: receipt.clone(),
        repeated: true,
        error: None,
        rollback: None,
    })
}

fn perform(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    proposal: Proposal<'_>,
    options: &RunOptions,
    declared: Option<Authorisation>,
) -> Result<Conclusion> {
    if let Some(last) = state.last.as_ref().filter(|_| plan.nothing_to_do) {
        return repeated(session, last);
    }
    fallback::check_lock(session, plan)?;
    let actor = session.cluster.actor()?;
    let authorisation = declared.map_or_else(|| begin::authorise(plan, options, &actor), Ok)?;
    let ceremony = begin::begin(session, state, plan, &proposal, (actor, authorisation), options)?;

    let Proposal { plan: current, items, outlooks } = proposal;
    // Whatever is replaced is gone by the time that it is assessed again.
    let choices = Choices { replace: Vec::new(), ..plan.choices.clone() };
    let assessor = lock.map(|lock| Assessor::new(&session.cluster, state, lock, &choices));
    let writes: HashMap<&ObjectId, _> = ceremony.intent.writes.iter().map(|write| (&write.object, write)).collect();
    let home = ObjectId::of_namespace(&plan.release.namespace);
    let (mut tasks, mut steady) = (Vec::new(), Vec::new());
    for (item, outlook) in items.iter().zip(outlooks) {
        match (outlook, writes.get(item.id())) {
            (Outlook::Changing(intended), Some(write)) => {
                let reviewed = intended.change.clone();
                let ready = (reviewed.deferred.is_none() && *item.id() != home).then_some(*intended);
                tasks.push(Task { item, write, reviewed, ready, may_have_run: false, landed: None });
            }
            (Outlook::Steady(found), _) => steady.push((item, *found)),
            (Outlook::Changing(_), None) => {}
        }
    }
    let work = lock.zip(assessor.as_ref()).map(|(lock, assessor)| Work { lock, assessor, tasks, steady });
    let result = execute(&ceremony, &current, work);
    Ok(fall_back(session, plan, ceremony.conclude(result)?, options))
}
