//! Which lock a rollback restores.

use std::path::Path;

use crate::{
    document::{Lock, Stored},
    engine::{
        Session,
        state::{ReleaseState, find_lock},
    },
    model::{Code, Error, Release, Result, word},
};

/// The lock of generation `to`, or of the last success before the current lock.
pub fn rollback_lock(
    session: &Session<'_>,
    release: &Release,
    to: Option<u64>,
    given: Option<&Path>,
) -> Result<Stored<Lock>> {
    let state = ReleaseState::known(session, release)?;
    let status = state.status();
    let refused = |why: String| {
        Error::refused(Code::NoRollbackTarget, why)
            .hint(format!("`kubectl ceremony history {} -n {}` lists the generations", release.name, release.namespace))
    };
    let Some(generation) = to else {
        let target =
            status.rollback_target().ok_or_else(|| refused(format!("no earlier lock of {release} has succeeded")))?;
        return find_lock(&session.workspace, &target.lock, given);
    };
    let mut found = status
        .succeeded
        .iter()
        .find(|success| success.generation == generation)
        .map(|success| Ok(success.lock.clone()));
    if found.is_none() {
        state.walk(session, |receipt| {
            if receipt.generation == generation {
                let what = || {
                    refused(format!(
                        "generation {generation} is a {} that ended as {}, so it is no rollback target",
                        word(&receipt.kind),
                        word(&receipt.outcome)
                    ))
                };
                found = Some(receipt.lock.clone().filter(|_| receipt.outcome.is_success()).ok_or_else(what));
            }
            Ok(receipt.generation > generation)
        })?;
    }
    let lock = found.unwrap_or_else(|| Err(refused(format!("there is no receipt of generation {generation}"))))?;
    find_lock(&session.workspace, &lock, given)
}
