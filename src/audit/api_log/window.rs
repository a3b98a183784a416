//! When each ceremony ran, by the server's clock, and which requests can have been its own.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::event::{Verb, Write};
use crate::{
    document::{Action, Kind, Receipt, Settled, Stored, WriteOutcome},
    model::ObjectId,
};

/// How far outside its window a ceremony's own request may still fall.
const SLACK: SignedDuration = SignedDuration::from_mins(1);
/// A receipt that was stored later than this was stored again by `rebuild`, which says nothing of clocks.
const LARGEST_OFFSET: SignedDuration = SignedDuration::from_mins(15);

pub struct Window<'a> {
    pub receipt: &'a Stored<Receipt>,
    pub start: Timestamp,
    pub end: Timestamp,
    /// The log shows the receipt being stored, so it reaches the ceremony's end.
    pub was_stored: bool,
    /// When the receipt before was stored, where the log shows it. This one's writes come later.
    not_before: Option<Timestamp>,
    /// Likewise, when this one was stored.
    not_after: Option<Timestamp>,
    inventory: HashSet<&'a ObjectId>,
    /// A replaced object may be listed both as deleted and as written.
    written: HashMap<&'a ObjectId, Vec<&'a Settled>>,
}

fn shift(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

/// A receipt is stored just after it is dated, and `stored` has the server's time for that: the clocks' offset.
pub fn windows<'a>(
    receipts: &[&'a Stored<Receipt>],
    stored: impl Fn(&Stored<Receipt>) -> Option<Timestamp>,
) -> Vec<Window<'a>> {
    let offset = |receipt: &Stored<Receipt>| {
        Some(stored(receipt)?.duration_since(receipt.finished_at))
            .filter(|offset| offset.abs() <= LARGEST_OFFSET)
    };
    let (mut windows, mut last_offset) = (Vec::<Window<'a>>::new(), SignedDuration::ZERO);
    for receipt in receipts {
        last_offset = offset(receipt).unwrap_or(last_offset);
        let start = match receipt.kind {
            // It settles whatever began after the receipt before it.
            Kind::Rebuild => windows.last().map_or(Timestamp::MIN, |before| before.end),
            _ => shift(receipt.started_at, last_offset),
        };
        let mut written: HashMap<_, Vec<_>> = HashMap::new();
        for settled in receipt.objects.iter().filter(|settled| {
            // Adoption and replacement take two requests, and the outcome speaks of the second.
            settled.outcome != WriteOutcome::ConfirmedNoWrite
                || matches!(settled.action, Action::Adopt | Action::Replace)
        }) {
            written.entry(&settled.object).or_default().push(settled);
        }
        windows.push(Window {
            receipt,
            start,
            end: shift(receipt.finished_at, last_offset),
            was_stored: stored(receipt).is_some(),
            not_before: windows.last().and_then(|before| before.not_after),
            not_after: offset(receipt).and(stored(receipt)),
            inventory: receipt
                .inventory
                .iter()
                .map(|entry| &entry.object)
                .collect(),
            written,
        });
    }
    windows
}

impl Window<'_> {
    pub fn is_within(&self, (first, last): (Timestamp, Timestamp)) -> bool {
        first <= self.start && (self.was_stored || self.end <= last)
    }

    pub fn is_around(&self, at: Timestamp) -> bool {
        let earliest = shift(self.start, -SLACK).max(self.not_before.unwrap_or(Timestamp::MIN));
        (earliest..=self.not_after.unwrap_or(shift(self.end, SLACK))).contains(&at)
    }

    /// Zero inside the window.
    pub fn distance(&self, at: Timestamp) -> SignedDuration {
        self.start
            .duration_since(at)
            .max(at.duration_since(self.end))
            .max(SignedDuration::ZERO)
    }

    /// Whether the object was the release's at that time, which is not before this window's start.
    pub fn holds(&self, id: &ObjectId, at: Timestamp) -> bool {
        self.inventory.contains(id) || at <= self.end && self.written.contains_key(id)
    }

    /// A rebuild does not know who began what it settles.
    pub fn has_actor(&self, user: &str) -> bool {
        let receipt = self.receipt;
        receipt.kind == Kind::Rebuild
            || receipt.actor == user
            || receipt
                .interruptions
                .iter()
                .any(|earlier| earlier.actor == user)
    }

    /// Whether this ceremony would have sent that request for that object.
    pub fn explains(&self, write: &Write, id: &ObjectId) -> bool {
        let is_apply =
            write.verb == Verb::Patch && write.is_apply_by(&self.receipt.release.field_manager());
        let fits = |settled: &&Settled| match (settled.action, write.verb) {
            (Action::Create | Action::Update | Action::Adopt | Action::Replace, _) if is_apply => {
                true
            }
            (Action::Delete | Action::Replace, Verb::Delete)
            | (Action::Update | Action::Adopt | Action::Orphan, Verb::Patch) => {
                write.may_be_from_this_program()
            }
            _ => false,
        };
        write.place.subresource.is_empty()
            && self.is_around(write.at)
            && self.has_actor(&write.user)
            && self
                .written
                .get(id)
                .is_some_and(|written| written.iter().any(fits))
    }
}
