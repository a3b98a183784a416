//! A receipt tells the truth, whatever its outcome.

use std::sync::Arc;

use super::evidence::{Evidence, Memory, Violation, require};
use crate::{
    document::{Action, Receipt, State, WriteOutcome},
    model::word,
};

pub fn check_claims(
    receipt: &Receipt,
    evidence: &Evidence<'_>,
    memory: &Memory,
) -> Result<(), Violation> {
    const DELETES: &str =
        "a receipt confirms only a delete that was sent, and denies none that was";
    const WRITES: &str =
        "a receipt confirms only a write that was made, and denies none that still shows";
    let base = receipt.generation - 1;
    for settled in &receipt.objects {
        let claim = || format!("it says {} of {}", word(&settled.outcome), settled.object);
        let confirms = settled.outcome == WriteOutcome::ConfirmedApplied;
        let denies = settled.outcome == WriteOutcome::ConfirmedNoWrite;
        match settled.action {
            Action::Delete => {
                let delete = settled.uid.as_ref().and_then(|uid| memory.deletes.get(uid));
                let was_sent = delete.is_some_and(|delete| delete.plan.base.generation == base);
                require(if was_sent { !denies } else { !confirms }, DELETES, claim)?;
            }
            Action::Orphan => {}
            Action::Create | Action::Update | Action::Adopt | Action::Replace => {
                let written = memory.writes.get(&(base, settled.object.clone()));
                let live = evidence.store.get(&settled.object);
                let still_shows = written
                    .zip(live)
                    .is_some_and(|(written, live)| Arc::ptr_eq(written, live));
                require(
                    !(confirms && written.is_none() || denies && still_shows),
                    WRITES,
                    claim,
                )?;
            }
        }
    }
    Ok(())
}

pub fn check_inventory(
    receipt: &Receipt,
    evidence: &Evidence<'_>,
    memory: &Memory,
) -> Result<(), Violation> {
    const TRUE: &str = "the inventory is true";
    // By name, since an object that was restored from a backup has a uid that no ceremony need have seen yet.
    for live in evidence
        .store
        .all()
        .filter(|live| live.is_managed_by(evidence.manager))
    {
        let is_listed = receipt
            .inventory
            .iter()
            .any(|entry| entry.object == live.id);
        require(is_listed, TRUE, || {
            format!(
                "{} has the release's field manager, and is not listed",
                live.id
            )
        })?;
    }
    for entry in receipt
        .inventory
        .iter()
        .filter(|entry| entry.state != State::Retiring)
    {
        let was_deleted = memory.deletes.contains_key(&entry.uid);
        require(!was_deleted, TRUE, || {
            format!(
                "the release deleted {}, and lists it as its own",
                entry.object
            )
        })?;
    }
    Ok(())
}
