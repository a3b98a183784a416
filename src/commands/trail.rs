//! Reading a release's trail from its cluster, for `report`, `status` and `settle`.

use ssh_key::public::KeyData;

use crate::{
    audit::{Entry, Trail},
    document::{Receipt, Review, Stored},
    engine::{
        Session, fork,
        generations::{self, Found},
        state::ReleaseState,
    },
    model::{Code, Result},
    signing::{self, RECEIPT_NAMESPACE},
};

/// Oldest first.
pub fn entries(session: &Session<'_>, state: &ReleaseState) -> Result<Vec<Entry>> {
    let (release, mut entries, mut reviews) = (&state.slot.release, Vec::new(), None);
    generations::walk(session, state, |Found { summary, receipt }| {
        // Most releases never broke the glass, and are spared the request.
        if summary.break_glass.is_some() && reviews.is_none() {
            reviews = Some(session.cluster.reviews(release)?);
        }
        let key = receipt
            .as_ref()
            .map(|it| signing_key(session, it))
            .transpose()?
            .flatten();
        let reviews: &[Stored<Review>] = reviews.as_deref().unwrap_or_default();
        entries.push(Entry::new(
            summary,
            receipt.as_deref(),
            key.as_ref(),
            reviews,
        ));
        Ok(())
    })?;
    entries.reverse();
    Ok(entries)
}

pub fn trail(session: &Session<'_>, state: &ReleaseState) -> Result<Trail> {
    let mut problems = match fork::check(session, state) {
        Err(error) if error.code != Code::HistoryForked => return Err(error),
        checked => Vec::from_iter(checked.unwrap_or_else(|error| Some(error.message))),
    };
    if let Some(holder) = state.head().and_then(|head| head.holder.as_ref()) {
        let attempt = &holder.attempt;
        problems.push(format!(
            "a ceremony by {} is unfinished since {:.0}, and has no receipt yet",
            attempt.actor, attempt.since
        ));
    }
    Ok(Trail {
        context: session.pin.context.clone(),
        cluster: session.pin.cluster.uid.clone(),
        release: state.slot.release.clone(),
        entries: entries(session, state)?,
        problems,
    })
}

/// A signature that does not fit counts as none.
pub fn signing_key(session: &Session<'_>, receipt: &Stored<Receipt>) -> Result<Option<KeyData>> {
    let signature = session.workspace.signature(receipt.digest())?;
    Ok(signature.and_then(|it| signing::signing_key(RECEIPT_NAMESPACE, receipt.bytes(), &it).ok()))
}
