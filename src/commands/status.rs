//! Where a release stands, as its head and its last receipt say.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    guard::{GuardState, guard_state},
    trail::entries,
};
use crate::{
    cluster::HeadSlot,
    document::{
        BreakGlass, ChartRef, Commit, Entry, Generation, Head, Holder, Outcome, Phase, Receipt,
        Success,
    },
    engine::{Session, fork, state::ReleaseState},
    model::{Digest, Release, Result},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub name: String,
    pub namespace: String,
    pub generation: u64,
    pub phase: HeadPhase,
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartRef>,
    pub outcome: Option<Outcome>,
    pub lock: Option<Digest>,
    pub receipt: Option<Digest>,
    pub holder: Option<Holder>,
    /// These two are looked up only for one release by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<GuardState>,
    #[serde(skip_serializing_if = "Option::is_none", rename = "openBreakGlass")]
    pub open_break_glass: Option<Vec<OpenBreakGlass>>,
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    pub actor: String,
    pub finished_at: Timestamp,
    pub commit: Option<Commit>,
    pub failure: Option<String>,
    pub unproved: Vec<String>,
    pub break_glass: Option<BreakGlass>,
    pub rollback: Option<Success>,
    pub inventory: Vec<Entry>,
}

/// A break-glass that nobody has reviewed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenBreakGlass {
    pub generation: u64,
    pub receipt: Digest,
    /// The receipt's file in the workspace, unless only its summary is left.
    pub file: Option<PathBuf>,
    pub break_glass: BreakGlass,
}

#[derive(PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HeadPhase {
    Damaged,
    #[serde(untagged)]
    Sound(Phase),
}

impl Status {
    /// Whether `retire --all` has left nothing of it.
    pub fn is_retired(&self) -> bool {
        let is_empty = self
            .detail
            .as_ref()
            .is_some_and(|it| it.inventory.is_empty());
        is_empty && self.outcome.is_some_and(Outcome::is_success)
    }

    /// What it runs, in a word: its version, or else its chart's, or else the start of its lock's digest.
    pub fn label(&self) -> String {
        let of_chart = self.chart.as_ref().map(ToString::to_string);
        let of_lock = self.lock.map(|digest| digest.hex()[..8].into());
        self.version
            .clone()
            .or(of_chart)
            .or(of_lock)
            .unwrap_or_else(|| "-".into())
    }

    fn of(slot: &HeadSlot, detail: Option<Detail>) -> Self {
        let head: Option<&Head> = slot.sound();
        let lock = head.and_then(|head| head.lock.clone());
        Self {
            name: slot.release.name.clone(),
            namespace: slot.release.namespace.clone(),
            generation: head.map_or(0, |head| head.generation),
            phase: head.map_or(HeadPhase::Damaged, |head| HeadPhase::Sound(head.phase)),
            lock: lock.as_ref().map(|lock| lock.digest),
            chart: lock.as_ref().and_then(|lock| lock.chart.clone()),
            version: lock.and_then(|lock| lock.version),
            outcome: head.and_then(|head| head.outcome),
            receipt: head.and_then(|head| head.receipt),
            holder: head.and_then(|head| head.holder.clone()),
            guard: None,
            open_break_glass: None,
            detail,
        }
    }
}

pub fn status(session: &Session<'_>, release: &Release) -> Result<Status> {
    let state = ReleaseState::known(session, release)?;
    fork::warn(session, &state)?;
    let (guard, open) = session.cluster.both(
        || guard_state(session, &state),
        || open_break_glass(session, &state),
    );
    Ok(Status {
        guard: Some(guard?),
        open_break_glass: Some(open?),
        ..status_of(session, &state)
    })
}

fn open_break_glass(session: &Session<'_>, state: &ReleaseState) -> Result<Vec<OpenBreakGlass>> {
    let mut open = Vec::new();
    for entry in entries(session, state)?
        .into_iter()
        .filter(|it| it.is_open())
    {
        let Generation {
            generation,
            receipt,
            break_glass,
            ..
        } = entry.summary;
        let kept = session.workspace.find::<Receipt>(receipt)?;
        let file = kept.map(|it| session.workspace.keep(&it)).transpose()?;
        open.extend(break_glass.map(|break_glass| OpenBreakGlass {
            generation,
            receipt,
            file,
            break_glass,
        }));
    }
    Ok(open)
}

pub fn status_of(session: &Session<'_>, state: &ReleaseState) -> Status {
    // However an unfinished ceremony ends, its lock is then the one that a rollback leaves.
    let unfinished = state.unfinished(session, None).ok().flatten();
    let attempted = unfinished.and_then(|intent| intent.lock.clone());
    let detail = state.last.as_ref().map(|last| Detail {
        actor: last.actor.clone(),
        finished_at: last.finished_at,
        commit: last.commit.clone(),
        failure: last.failure.as_ref().map(|failure| failure.message.clone()),
        unproved: last.unproved.clone(),
        break_glass: last.authorisation.break_glass.clone(),
        rollback: match &attempted {
            Some(lock) => last.status.success_before(Some(lock)).cloned(),
            None => last.rollback.clone(),
        },
        inventory: last.inventory.clone(),
    });
    Status::of(&state.slot, detail)
}

/// The releases in `namespace`, or everywhere when that is empty.
pub fn releases(session: &Session<'_>, namespace: &str) -> Result<Vec<Status>> {
    Ok(session
        .cluster
        .heads(namespace)?
        .iter()
        .map(|slot| Status::of(slot, None))
        .collect())
}
