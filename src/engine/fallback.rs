//! `--rollback-on-failure`: restoring the last lock that succeeded.

use super::{
    conclude,
    fetch::find_lock,
    finish::Conclusion,
    generations,
    options::RunOptions,
    perform::{keep, perform},
    plan::propose,
    request::Request,
    session::Session,
    state::ReleaseState,
};
use crate::{
    document::{Authorisation, Choices, Kind, LockRef, Plan, Receipt, Stored},
    model::Result,
    release,
};

/// The lock to go back to must be here before anything is written.
pub fn check_lock(session: &Session<'_>, state: &ReleaseState, plan: &Plan) -> Result<()> {
    let Some(fallback) = &plan.fallback else {
        return Ok(());
    };
    let succeeded = state.status().succeeded;
    let success = succeeded.iter().rfind(|success| success.lock == *fallback);
    let hint = format!(
        "bring that lock here with `kubectl ceremony manifests {} -n {} --generation {} --lock FILE`, or plan without the flag",
        plan.release.name,
        plan.release.namespace,
        success.map_or(plan.base.generation, |success| success.generation)
    );
    find_lock(session, &plan.release, fallback, None)
        .map(drop)
        .map_err(|error| error.about("--rollback-on-failure").hint(hint))
}

/// The second half of `--rollback-on-failure`. The command still fails: what was asked for is not running.
pub fn fall_back(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    first: Conclusion,
    options: &RunOptions,
) -> Conclusion {
    let (Some(fallback), Some(failure)) = (&plan.fallback, &first.error) else {
        return first;
    };
    if first.repeated || !conclude::calls_for_fallback(failure) {
        return first;
    }
    session
        .observer
        .note(&format!("the ceremony failed; rolling back to {fallback}"));
    let second = roll_back(session, plan, fallback, &first.receipt, options);
    let error = conclude::after_fallback(
        failure.clone(),
        &plan.release,
        fallback,
        second.as_ref().map(|second| second.error.as_ref()),
    );
    Conclusion {
        error: Some(error),
        rollback: second.ok().map(Box::new),
        ..first
    }
}

fn roll_back(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    fallback: &LockRef,
    failed: &Stored<Receipt>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let lock = find_lock(session, &plan.release, fallback, None)?;
    let choices = Choices {
        keep_removed: true,
        ..Choices::default()
    };
    let state = ReleaseState::known(session, &plan.release)?;
    let commit = generations::commit_of(session, &state, fallback);
    let request = Request {
        commit: commit.as_ref(),
        ..Request::new(Kind::Rollback, Some(&lock), &choices)
    };
    if state.base().receipt != Some(failed.digest()) {
        return Err(release::stale(
            "another ceremony has followed the failed one",
        ));
    }
    let proposal = propose(session, &state, request)?;
    let second = keep(session, proposal.plan.clone(), request)?;
    let declared = Authorisation {
        declared_by: Some(plan.digest()),
        ..failed.authorisation.clone()
    };
    perform(
        session,
        &state,
        &second,
        Some(&lock),
        proposal,
        options,
        Some(declared),
    )
}
