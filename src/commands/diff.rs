//! What a generation changed, or how the locks of two generations differ.

use super::manifests::lock_of;
use crate::{
    diff::{LockDiff, between_locks},
    document::{Generation, Plan, Settled, Stored, WriteOutcome},
    engine::{Session, fetch, generations, state::ReleaseState},
    model::{Code, Digest, Error, Release, Result, word},
};

/// The plan that a generation carried out, and how far it got.
pub struct Changed {
    pub generation: u64,
    pub plan: Stored<Plan>,
    /// `None` while the ceremony is unfinished.
    pub ending: Option<Generation>,
    /// What the plan shows and the receipt does not confirm.
    pub unconfirmed: Vec<Settled>,
}

/// By default the latest generation, even if its ceremony has not ended.
pub fn changed(
    session: &Session<'_>,
    release: &Release,
    generation: Option<u64>,
) -> Result<Changed> {
    let state = ReleaseState::known(session, release)?;
    let newest = state.base().generation;
    let next = newest.saturating_add(1);
    if generation.is_none_or(|generation| generation == next)
        && let Some(intent) = state.unfinished(session, None)?
        && let Some(plan) = intent.plan
    {
        let plan = plan_of(session, release, next, plan.digest)?;
        return Ok(Changed {
            generation: next,
            plan,
            ending: None,
            unconfirmed: Vec::new(),
        });
    }
    let generation = generation.unwrap_or(newest);
    let found = generations::find(session, &state, generation)?;
    let Some(digest) = found.summary.plan else {
        let message = format!(
            "generation {generation} is a {}, which has no plan",
            word(&found.summary.kind)
        );
        return Err(Error::refused(Code::PlanMissing, message)
            .hint("name an earlier one with --generation"));
    };
    let plan = plan_of(session, release, generation, digest).map_err(|mut error| {
        if error.code == Code::PlanMissing {
            error.message += &match found.receipt.as_ref().map(|receipt| &receipt.storage) {
                None => "; it was trimmed with its receipt".into(),
                Some(None) => {
                    "; the version of kubectl ceremony that made it stored no plans".into()
                }
                Some(Some(storage)) if storage.plan => String::new(),
                Some(Some(storage)) => format!(
                    "; it was not stored: {}",
                    storage.why_not.as_deref().unwrap_or_default()
                ),
            };
        }
        error
    })?;
    let settled = found.receipt.iter().flat_map(|receipt| &receipt.objects);
    let unconfirmed = settled
        .filter(|it| it.outcome != WriteOutcome::ConfirmedApplied)
        .cloned()
        .collect();
    Ok(Changed {
        generation,
        plan,
        ending: Some(found.summary),
        unconfirmed,
    })
}

fn plan_of(
    session: &Session<'_>,
    release: &Release,
    generation: u64,
    digest: Digest,
) -> Result<Stored<Plan>> {
    fetch::find_plan(session, release, digest).map_err(|error| match error.code {
        Code::PlanMissing => error
            .about(format!("generation {generation}"))
            .hint("`show` prints the plan's file, if you have it; `diff --from A --to B` compares two locks instead"),
        _ => error,
    })
}

/// Without `to`, up to the lock that was tried last.
pub fn compared(
    session: &Session<'_>,
    release: &Release,
    from: u64,
    to: Option<u64>,
) -> Result<LockDiff> {
    let state = ReleaseState::known(session, release)?;
    let (before, after) = (
        lock_of(session, &state, Some(from), None)?,
        lock_of(session, &state, to, None)?,
    );
    Ok(between_locks(&before, &after, &release.namespace))
}
