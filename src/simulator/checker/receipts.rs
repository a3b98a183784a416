//! A receipt tells the truth, whatever its outcome.

use super::evidence::{Evidence, Memory, Violation, require};
use crate::document::{Action, Receipt, State, WriteOutcome};

pub fn check_claims(receipt: &Receipt, memory: &Memory) -> Result<(), Violation> {
    for settled in &receipt.objects {
        if settled.action == Action::Delete && settled.outcome == WriteOutcome::ConfirmedApplied {
            let was_sent = settled.uid.as_ref().is_some_and(|uid| memory.deletes.contains_key(uid));
            require(was_sent, "a receipt confirms only a delete that was sent", || settled.object.to_string())?;
        }
    }
    Ok(())
}

pub fn check_inventory(receipt: &Receipt, evidence: &Evidence<'_>, memory: &Memory) -> Result<(), Violation> {
    const TRUE: &str = "the inventory is true";
    // By name, since an object that was restored from a backup has a uid that no ceremony need have seen yet.
    for live in evidence.store.all().filter(|live| live.is_managed_by(evidence.manager)) {
        let is_listed = receipt.inventory.iter().any(|entry| entry.object == live.id);
        require(is_listed, TRUE, || format!("{} has the release's field manager, and is not listed", live.id))?;
    }
    for entry in receipt.inventory.iter().filter(|entry| entry.state != State::Retiring) {
        let was_deleted = memory.deletes.contains_key(&entry.uid);
        require(!was_deleted, TRUE, || format!("the release deleted {}, and lists it as its own", entry.object))?;
    }
    Ok(())
}
