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
        Error::refused(Code::NoRollbackTarget, why).hint(format!(
            "`kubectl ceremony history {} -n {}` lists the generations",
            release.name, release.namespace
        ))
    };
    let Some(generation) = to else {
        let target = status
            .rollback_target()
            .ok_or_else(|| refused(format!("no earlier lock of {release} has succeeded")))?;
        return find_lock(&session.workspace, &target.lock, given);
    };
    if let Some(success) = status
        .succeeded
        .iter()
        .find(|success| success.generation == generation)
    {
        return find_lock(&session.workspace, &success.lock, given);
    }
    let mut found = None;
    state.walk(session, |receipt| {
        if receipt.generation == generation {
            found = Some(receipt.clone());
        }
        Ok(receipt.generation > generation)
    })?;
    let receipt =
        found.ok_or_else(|| refused(format!("there is no receipt of generation {generation}")))?;
    match &receipt.lock {
        Some(lock) if receipt.outcome.is_success() => find_lock(&session.workspace, lock, given),
        _ => {
            let (kind, outcome) = (word(&receipt.kind), word(&receipt.outcome));
            Err(refused(format!(
                "generation {generation} is a {kind} that ended as {outcome}, so it is no rollback target"
            )))
        }
    }
}
