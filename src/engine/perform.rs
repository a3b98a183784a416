//! One ceremony for a plan that is known to be current: begin, prepare, and carry out.

use super::{
    begin,
    conclude::Repeat,
    finish::{self, Conclusion},
    options::RunOptions,
    plan::{Proposal, assessor_for_writes},
    prepare::{self, Deploy},
    request::Request,
    session::Session,
    state::ReleaseState,
};
use crate::{
    document::{Authorisation, Lock, Plan, Stored},
    model::Result,
};

/// Keeps a plan, with its lock, in the workspace.
pub fn keep(session: &Session<'_>, plan: Plan, request: Request<'_>) -> Result<Stored<Plan>> {
    let plan = Stored::new(plan)?;
    request
        .lock
        .map(|lock| session.workspace.keep(lock))
        .transpose()?;
    session.workspace.keep(&plan)?;
    Ok(plan)
}

/// `proposal` has the same effect as the reviewed `plan`. `declared` is the authorisation of a rollback that another
/// plan declared.
pub fn perform(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    proposal: Proposal<'_>,
    options: &RunOptions,
    declared: Option<Authorisation>,
) -> Result<Conclusion> {
    if plan.nothing_to_do
        && let Some(last) = &state.last
    {
        return finish::repeated(session, last, Repeat::Plan);
    }
    let ceremony = begin::begin(session, state, plan, lock, &proposal, declared, options)?;

    let Proposal {
        plan: current,
        items,
        outlooks,
        ..
    } = proposal;
    let choices = plan.choices.once_replaced();
    let assessor = lock
        .zip(current.lock_to_write())
        .map(|(lock, named)| assessor_for_writes(session, state, lock, named, &choices, &items));
    let deploy = lock.zip(assessor.as_ref()).map(|(lock, assessor)| Deploy {
        lock,
        items: &items,
        assessor,
    });
    let work = prepare::fresh(&ceremony.intent, deploy, outlooks);

    let change_set = prepare::change_set(
        &ceremony.intent,
        &current,
        &ceremony.previous.inventory,
        work,
    );
    Ok(finish::carry_out(&ceremony, Ok(change_set))?.with_notes_of(lock))
}
