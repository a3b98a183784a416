//! Noticing that the cluster has gone back in time, as it does when etcd is restored. Going on from its head would
//! give one generation two receipts.

use super::{session::Session, state::ReleaseState};
use crate::{
    document::Receipt,
    model::{Code, Digest, Error, Release, Result},
    workspace::ReceiptSummary,
};

/// Refuses while the fork can still be avoided. Where it cannot, this returns a warning.
pub fn check(session: &Session<'_>, state: &ReleaseState) -> Result<Option<String>> {
    let release = &state.slot.release;
    let known = session
        .workspace
        .receipts_of(release, &session.pin.cluster.uid)?;
    let generation = state.base().generation;
    if let Some(last) = &state.last
        && let Some(newest) = newest_after(last, last.digest(), &known)
    {
        // A ceremony from this workspace may also just have ended.
        if session
            .cluster
            .head(release)?
            .sound()
            .is_some_and(|head| head.base() != state.base())
        {
            return Ok(None);
        }
        let Release { name, namespace } = release;
        let message = format!(
            "history has forked: the head of {release} is at generation {generation}, and this workspace has receipts up \
             to generation {}; was the cluster restored to an earlier state?",
            newest.generation
        );
        return Err(Error::refused(Code::HistoryForked, message).hint(format!(
            "run `kubectl ceremony rebuild {name} -n {namespace}` here: it goes on after the newest receipt, with the \
             objects as they are now"
        )));
    }
    let is_rival = |other: &&ReceiptSummary| match &state.last {
        Some(last) => {
            other.generation > generation
                || other.generation == generation && other.ceremony != last.ceremony
        }
        None => true,
    };
    Ok(known.iter().rfind(is_rival).map(|other| {
        format!(
            "history has forked: this workspace has a receipt of generation {} ({}) that the cluster's head does not \
             lead to, so the release was restored or begun anew; the other history stays in this workspace's receipts/ folder, \
             and this one needs a new folder to be exported into",
            other.generation, other.digest
        )
    }))
}

/// For a command that only reads, and so goes on either way.
pub fn warn(session: &Session<'_>, state: &ReleaseState) -> Result<()> {
    match check(session, state) {
        Ok(None) => {}
        Ok(Some(warning)) => session.observer.warn(&warning),
        Err(error) if error.code == Code::HistoryForked => session.observer.warn(&format!(
            "{error} To go on, {}",
            error.hint.as_deref().unwrap_or_default()
        )),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// The newest known receipt that came after `last`. One of a higher generation that is older than `last` belongs to
/// an earlier life of the release.
pub fn newest_after<'a>(
    last: &Receipt,
    digest: Digest,
    known: &'a [ReceiptSummary],
) -> Option<&'a ReceiptSummary> {
    let mut reached = vec![digest];
    let mut later: Vec<&ReceiptSummary> = known
        .iter()
        .filter(|other| other.generation > last.generation)
        .collect();
    later.sort_by_key(|other| other.generation);
    // Clocks differ between machines, so a link counts even where the times disagree.
    later.retain(|other| {
        let follows = other
            .previous
            .is_some_and(|previous| reached.contains(&previous))
            || other.finished_at > last.finished_at;
        reached.extend(follows.then_some(other.digest));
        follows
    });
    later.pop()
}
