//! `--rollback-on-failure`: restoring the last lock that succeeded.

use super::{Conclusion, RunOptions, keep, perform};
use crate::{
    document::{Authorisation, Choices, Kind, Outcome, Plan, Stored},
    engine::{
        Request, Session,
        plan::propose,
        state::{ReleaseState, find_lock},
    },
    model::{ErrorKind, Result},
    release,
};

/// The lock to go back to must be here before anything is written.
pub fn check_lock(session: &Session<'_>, plan: &Plan) -> Result<()> {
    let Some(fallback) = &plan.fallback else { return Ok(()) };
    find_lock(&session.workspace, fallback, None).map(drop).map_err(|error| {
    error.about("--rollback-on-failure").hint("run `kubectl ceremony rollback NAME --lock LOCK --out PLAN` once to bring that lock here, or plan without the flag")
    })
}

/// The second half of `--rollback-on-failure`. The command still fails: what was asked for is not running.
pub fn fall_back(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    mut failed: Conclusion,
    options: &RunOptions,
) -> Conclusion {
    let (Some(fallback), Outcome::Failed, Some(error)) = (&plan.fallback, failed.receipt.outcome, &mut failed.error)
    else {
        return failed;
    };
    session.observer.note(&format!("the ceremony failed; rolling back to {fallback}"));
    let roll_back = || {
        let lock = find_lock(&session.workspace, fallback, None)?;
        let choices = Choices { keep_removed: true, ..Choices::default() };
        let request = Request { kind: Kind::Rollback, lock: Some(&lock), choices: &choices };
        let state = ReleaseState::known(session, &plan.release)?;
        if state.base().receipt != Some(failed.receipt.digest()) {
            return Err(release::stale("another ceremony has followed the failed one"));
        }
        let proposal = propose(session, &state, request)?;
        let second = keep(session, proposal.plan.clone(), request)?;
        let declared = Authorisation { declared_by: Some(plan.digest()), ..failed.receipt.authorisation.clone() };
        perform(session, &state, &second, Some(&lock), proposal, options, Some(declared))
    };
    match roll_back() {
        Ok(second) => {
            let how = second.error.as_ref().map_or("succeeded".into(), |error| format!("failed too: {error}"));
            error.message.push_str(&format!("\nthe rollback to {fallback} {how}"));
            if second.error.is_none() {
                error.hint = Some("mend the cause and deploy again".into());
            }
            failed.rollback = Some(Box::new(second));
        }
        Err(second) => {
            let what = if second.kind == ErrorKind::Unfinished { "is unfinished" } else { "was refused" };
            error.message.push_str(&format!("\nthe rollback to {fallback} {what}: {second}"));
            error.kind = if second.kind == ErrorKind::Unfinished { second.kind } else { error.kind };
            error.hint = second.hint;
        }
    }
    failed
}
