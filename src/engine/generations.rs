//! A release's generations, from their receipts or, where those were trimmed, from their summaries.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{
    session::Session,
    state::{self, ReleaseState},
};
use crate::{
    document::{Commit, Generation, LockRef, Receipt, Stored},
    model::{Code, Digest, Error, Release, Result},
};

pub struct Found {
    pub summary: Generation,
    /// `None` when only the summary is left, which nothing signs or vouches for.
    pub receipt: Option<Stored<Receipt>>,
}

pub struct Generations<'a> {
    session: &'a Session<'a>,
    release: &'a Release,
    /// By the digest of their receipt. They are read when a receipt is first missed.
    summaries: Option<HashMap<Digest, Generation>>,
}

impl<'a> Generations<'a> {
    pub fn new(session: &'a Session<'a>, release: &'a Release) -> Self {
        Self {
            session,
            release,
            summaries: None,
        }
    }

    /// The generation whose receipt has this digest. Each summary is given out once, so that no walk goes round in circles.
    pub fn take(&mut self, digest: Digest) -> Result<Option<Found>> {
        let session = self.session;
        // Once the cluster has trimmed one receipt, it has trimmed all earlier ones.
        let receipt = match &self.summaries {
            Some(summaries) if summaries.contains_key(&digest) => session.workspace.find(digest)?,
            _ => state::receipt(session, self.release, digest)?,
        };
        if let Some(receipt) = receipt {
            let summary = state::summary(&session.workspace, &receipt)?;
            return Ok(Some(Found {
                summary,
                receipt: Some(receipt),
            }));
        }
        if self.summaries.is_none() {
            let summaries = session.cluster.summaries(self.release)?;
            self.summaries = Some(
                summaries
                    .generations()
                    .map(|summary| (summary.receipt, summary))
                    .collect(),
            );
        }
        let summary = self
            .summaries
            .as_mut()
            .and_then(|summaries| summaries.remove(&digest));
        Ok(summary.map(|summary| Found {
            summary,
            receipt: None,
        }))
    }

    /// Nothing is left of generation `missing`. This is the newest receipt or summary from before it, and before `time`.
    fn before_the_gap(&self, missing: u64, time: Timestamp) -> Result<Option<Digest>> {
        let known =
            (self.session.workspace).receipts_of(self.release, &self.session.pin.cluster.uid)?;
        let in_workspace = (known.iter())
            .rfind(|other| other.generation < missing && other.finished_at <= time)
            .map(|receipt| (receipt.generation, receipt.digest));
        let summarised = self
            .summary_before(missing)
            .map(|summary| (summary.generation, summary.receipt));
        Ok(in_workspace.max(summarised).map(|(_, digest)| digest))
    }

    /// For a walk that `take` has left at a gap: the newest summary from before this generation.
    pub fn summary_before(&self, generation: u64) -> Option<&Generation> {
        let summaries = self.summaries.iter().flat_map(HashMap::values);
        summaries
            .filter(|summary| summary.generation < generation)
            .max_by_key(|summary| (summary.generation, summary.receipt))
    }
}

/// Visits every generation of which anything is left, newest first.
pub fn walk(
    session: &Session<'_>,
    state: &ReleaseState,
    mut visit: impl FnMut(Found) -> Result<()>,
) -> Result<()> {
    let release = &state.slot.release;
    let (mut generations, mut next, mut later) = (
        Generations::new(session, release),
        state.base().receipt,
        None,
    );
    while let Some(digest) = next {
        next = match (generations.take(digest)?, later) {
            (Some(found), _) => {
                let previous = found.summary.previous;
                later = Some((found.summary.generation, found.summary.finished_at));
                visit(found)?;
                previous
            }
            (None, Some((generation, time))) => {
                later = None;
                generations.before_the_gap(generation.saturating_sub(1), time)?
            }
            (None, None) => None,
        };
    }
    Ok(())
}

pub fn find(session: &Session<'_>, state: &ReleaseState, generation: u64) -> Result<Found> {
    let release = &state.slot.release;
    let (mut generations, mut next) = (Generations::new(session, release), state.base().receipt);
    while let Some(digest) = next
        && let Some(found) = generations.take(digest)?
        && found.summary.generation >= generation
    {
        if found.summary.generation == generation {
            return Ok(found);
        }
        next = found.summary.previous;
    }
    // It may lie beyond a generation of which nothing is left.
    let beyond = generations.summary_before(generation.saturating_add(1));
    if let Some(summary) = beyond.filter(|summary| summary.generation == generation) {
        return Ok(Found {
            receipt: session.workspace.find(summary.receipt)?,
            summary: summary.clone(),
        });
    }
    Err(Error::refused(
        Code::UnknownGeneration,
        format!("there is no receipt of generation {generation}"),
    )
    .hint(format!(
        "`kubectl ceremony history {} -n {}` lists the generations",
        release.name, release.namespace
    )))
}

/// The commit with which this lock last succeeded. A rollback goes on without it.
pub fn commit_of(session: &Session<'_>, state: &ReleaseState, lock: &LockRef) -> Option<Commit> {
    let status = state.status();
    let success = status
        .succeeded
        .iter()
        .find(|success| success.lock == *lock)?;
    find(session, state, success.generation)
        .ok()?
        .summary
        .commit
}
