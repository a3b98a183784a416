//! The objects of a lock that a release has had.

use std::path::Path;

use serde_json::Value;

use crate::{
    diff,
    document::{Lock, Stored},
    engine::{
        Session,
        fetch::{find_lock, how_to_make_again},
        generations,
        state::ReleaseState,
    },
    model::{Code, Error, Release, Result, word},
};

/// Those of `generation`, or of the lock that was tried last.
pub fn manifests(
    session: &Session<'_>,
    release: &Release,
    generation: Option<u64>,
    given: Option<&Path>,
    show_secrets: bool,
) -> Result<Vec<Value>> {
    let state = ReleaseState::known(session, release)?;
    let lock = lock_of(session, &state, generation, given)?;
    let shown = |(index, object): (usize, &Value)| {
        if show_secrets {
            object.clone()
        } else {
            diff::masked_with(object, &diff::masked_fields(&lock, index))
        }
    };
    Ok(lock.objects.iter().enumerate().map(shown).collect())
}

pub(super) fn lock_of(
    session: &Session<'_>,
    state: &ReleaseState,
    generation: Option<u64>,
    given: Option<&Path>,
) -> Result<Stored<Lock>> {
    let release = &state.slot.release;
    let history = format!(
        "`kubectl ceremony history {} -n {}` lists the generations",
        release.name, release.namespace
    );
    let none = |why: String| Error::refused(Code::LockMissing, why).hint(history.clone());
    let unfinished = state.unfinished(session, None).ok().flatten();
    let has_succeeded = state
        .last
        .as_ref()
        .is_some_and(|last| last.outcome.is_success());
    if generation.is_none() && (unfinished.is_some() || !has_succeeded) {
        session.observer.warn("the latest ceremony has not succeeded, so the cluster may differ from its lock: see `status`");
    }
    let attempted = unfinished.and_then(|intent| intent.lock.clone());
    let wanted = match (generation, attempted) {
        (None, attempted) => attempted
            .or(state.status().lock)
            .ok_or_else(|| none(format!("no deploy of {release} has ended yet")))?,
        (Some(generation), Some(attempted)) if generation == state.base().generation + 1 => {
            attempted
        }
        (Some(generation), _) => {
            let summary = generations::find(session, state, generation)?.summary;
            let kind = word(&summary.kind);
            summary.lock.ok_or_else(|| {
                none(format!(
                    "generation {generation} is a {kind}, which has no lock"
                ))
            })?
        }
    };
    find_lock(session, release, &wanted, given).map_err(|error| match error.code {
        Code::LockMissing => error.hint(format!(
            "bring it here with `kubectl ceremony manifests {} -n {}{} --lock FILE`; {}",
            release.name,
            release.namespace,
            generation
                .map(|number| format!(" --generation {number}"))
                .unwrap_or_default(),
            how_to_make_again(&wanted)
        )),
        _ => error,
    })
}
