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
pub(super) use conduct::{Candidate, Ceremony, new_id};
pub(super) use execute::{Work, execute};
pub(super) use fallback::fall_back;
pub(super) use task::Task;

use super::{
    Session, SigningKey,
    ledger::{Ledger, find_lock, unknown_release},
    plan::{Assessor, Outlook, Proposal, Request, propose},
    session::FIRST_CONTACT,
};
use crate::{
    cluster::both,
    document::{Authorisation, Choices, Kind, Lock, Plan, Remarks, Stored, approval::Approval},
    model::{Error, ObjectId, Release, Result},
    protocol,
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

pub(super) fn ledger_for(session: &Session<'_>, release: &Release, request: Request<'_>) -> Result<Ledger> {
    // Discovery is kept once it is fetched, and a failure shows when it is next asked for.
    let cluster = &session.cluster;
    let (_, ledger) = both(|| cluster.discovery(), || Ledger::read(session, release));
    let mut ledger = ledger?;
    ledger.takeover = super::takeover::find(session, &ledger, request)?;
    let is_known = ledger.head().is_some() || ledger.takeover.is_some();
    if is_known || request.kind == Kind::Deploy { Ok(ledger) } else { Err(unknown_release(release)) }
}

/// Makes a plan and keeps it, with its lock, in the workspace.
pub fn plan(session: &Session<'_>, release: &Release, request: Request<'_>) -> Result<Stored<Plan>> {
    let ledger = ledger_for(session, release, request)?;
    keep(session, propose(session, &ledger, request)?.plan, request)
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
    let ledger = ledger_for(session, release, request)?;
    let proposal = propose(session, &ledger, request)?;
    let plan = keep(session, proposal.plan.clone(), request)?;
    if !consent(session, &plan, options)? {
        return perform(session, &ledger, &plan, request.lock, proposal, options, None);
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
            Error::refused("wrong_cluster", message).hint("pass that cluster's --context, or make a plan for this one")
        })?;
    }
    if plan.kubectl != session.pin.kubectl {
        return Err(Error::refused(
            "kubectl_changed",
            format!("the plan was made with kubectl {}, and {} is pinned here", plan.kubectl, session.pin.kubectl),
        )
        .hint("make a new plan, or pin that kubectl with `kubectl ceremony init --repin --kubectl PATH`"));
    }
    let ledger = Ledger::read(session, &plan.release)?;
    if let Some(last) = ledger
        .last
        .as_ref()
        .filter(|last| last.outcome.is_success() && last.plan.is_some_and(|done| done.digest == plan.digest()))
    {
        protocol::when_free(ledger.head())?;
        // A later rollback from this workspace needs the lock. This answer does not.
        if let Some((wanted, given)) = plan.lock.as_ref().zip(lock) {
            find_lock(&session.workspace, wanted, Some(given)).ok();
        }
        return repeated(session, last);
    }
    protocol::check_base(ledger.head(), &plan.release, plan.base)?;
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
        return Err(Error::refused("declined", "not confirmed; nothing was written"));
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
    let ledger = ledger_for(session, &plan.release, request)?;
    protocol::check_base(ledger.head(), &plan.release, plan.base)?;
    let proposal = propose(session, &ledger, request).map_err(|error| {
        // These were not so when the plan was made.
        match error.code {
            "foreign_object" | "field_conflict" | "terminating" | "immutable" | "still_needed" => {
                protocol::stale(error.message)
            }
            _ => error,
        }
    })?;
    stale::compare(plan, &proposal.plan)?;
    perform(session, &ledger, plan, lock, proposal, options, None)
}

pub(super) fn repeated(session: &Session<'_>, receipt: &Stored<crate::document::Receipt>) -> Result<Conclusion> {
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
    ledger: &Ledger,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    proposal: Proposal<'_>,
    options: &RunOptions,
    declared: Option<Authorisation>,
) -> Result<Conclusion> {
    if let Some(last) = ledger.last.as_ref().filter(|_| plan.nothing_to_do) {
        return repeated(session, last);
    }
    fallback::check_lock(session, plan)?;
    let actor = session.cluster.actor()?;
    let authorisation = declared.map_or_else(|| begin::authorise(plan, options, &actor), Ok)?;
    let ceremony = begin::begin(session, ledger, plan, &proposal, (actor, authorisation), options)?;

    let Proposal { plan: current, items, outlooks } = proposal;
    // Whatever is replaced is gone by the time that it is assessed again.
    let choices = Choices { replace: Vec::new(), ..plan.choices.clone() };
    let assessor = lock.map(|lock| Assessor::new(&session.cluster, ledger, lock, &choices));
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
