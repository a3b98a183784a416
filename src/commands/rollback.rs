//! Which lock a rollback restores.

use std::path::Path;

use crate::{
    document::{Commit, Lock, Stored, Success},
    engine::{Session, fetch::find_lock, generations, state::ReleaseState},
    model::{Code, Error, Release, Result, word},
    release,
};

pub struct RollbackTarget {
    pub lock: Stored<Lock>,
    pub commit: Option<Commit>,
}

/// The lock of generation `to`, or of the last success before the current lock.
pub fn rollback_target(
    session: &Session<'_>,
    release: &Release,
    to: Option<u64>,
    given: Option<&Path>,
) -> Result<RollbackTarget> {
    let state = ReleaseState::known(session, release)?;
    let Success {
        generation,
        lock: wanted,
    } = wanted(session, &state, to)?;
    let (lock, commit) = session.cluster.both(
        || find_lock(session, release, &wanted, given),
        || generations::commit_of(session, &state, &wanted),
    );
    Ok(RollbackTarget {
        lock: lock.map_err(|error| match error.code {
            Code::LockMissing => error.about(format!("generation {generation}")),
            _ => error,
        })?,
        commit,
    })
}

fn wanted(session: &Session<'_>, state: &ReleaseState, to: Option<u64>) -> Result<Success> {
    let (release, status) = (&state.slot.release, state.status());
    let refused = |why: String| {
        Error::refused(Code::NoRollbackTarget, why).hint(format!(
            "`kubectl ceremony history {} -n {}` lists the generations",
            release.name, release.namespace
        ))
    };
    let Some(generation) = to else {
        // An unfinished ceremony has to end first, and the target depends on how it does.
        release::when_free(state.head())?;
        let target = status.rollback_target().cloned();
        return target
            .ok_or_else(|| refused(format!("no earlier lock of {release} has succeeded")));
    };
    if let Some(success) = status
        .succeeded
        .iter()
        .find(|success| success.generation == generation)
    {
        return Ok(success.clone());
    }
    let found =
        generations::find(session, state, generation).map_err(|error| match error.code {
            Code::UnknownGeneration => refused(error.message),
            _ => error,
        })?;
    match found.summary.lock {
        Some(lock) if found.summary.outcome.is_success() => Ok(Success { generation, lock }),
        _ => {
            let (kind, outcome) = (word(&found.summary.kind), word(&found.summary.outcome));
            Err(refused(format!(
                "generation {generation} is a {kind} that ended as {outcome}, so it is no rollback target"
            )))
        }
    }
}
