//! Whether an object outlived a DELETE that calls itself a dry run.
//!
//! With a body, the server ignores `?dryRun=All` and really deletes. A log without bodies cannot tell the two apart.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{
    event::{Place, Verb, Write},
    window::Window,
};
use crate::{
    document::{Action, Kind, State, WriteOutcome},
    model::ObjectId,
};

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// A request found it there.
    Found,
    Created,
    Deleted,
}

/// What the log shows of each object's existence, whoever asked.
#[derive(Default)]
pub struct Sightings(HashMap<[String; 4], Vec<(Timestamp, Sign)>>);

fn key(place: &Place) -> [String; 4] {
    [
        &place.api_group,
        &place.resource,
        &place.namespace,
        &place.name,
    ]
    .map(String::clone)
}

impl Sightings {
    pub fn note(&mut self, request: &Write) {
        let sign = match request.verb {
            _ if request.timed_out || request.claims_dry_run => return,
            _ if request.has_created => Sign::Created,
            Verb::Delete => Sign::Deleted,
            Verb::Get => Sign::Found,
            _ => return,
        };
        self.0
            .entry(key(&request.place))
            .or_default()
            .push((request.at, sign));
    }

    /// An object that a finalizer holds is found after a real delete too. So being found counts only where the
    /// server's answer said that nothing held it. A later real delete is judged by itself.
    pub fn show_survival(&self, delete: &Write) -> bool {
        let mut later: Vec<_> = self
            .0
            .get(&key(&delete.place))
            .into_iter()
            .flatten()
            .filter(|(at, _)| *at > delete.at)
            .collect();
        later.sort_by_key(|(at, _)| *at);
        let mut of_the_same_object = later
            .into_iter()
            .take_while(|(_, sign)| *sign != Sign::Created);
        of_the_same_object.any(|(_, sign)| *sign == Sign::Deleted || delete.left_nothing)
    }
}

/// Whether a later receipt has seen the object with the uid that it had before `at`.
pub fn receipts_show_survival(id: &ObjectId, at: Timestamp, windows: &[Window<'_>]) -> bool {
    let (before, later) = windows.split_at(windows.partition_point(|window| window.end < at));
    let entry_in = |window: &Window<'_>| {
        window
            .receipt
            .inventory
            .iter()
            .find(|it| it.object == *id)
            .map(|it| (it.uid.clone(), it.state))
    };
    let Some((uid, _)) = before.last().and_then(entry_in) else {
        return false;
    };
    later.iter().enumerate().any(|(place, window)| {
        let receipt = window.receipt;
        // A deploy that succeeds has read each of its objects, and refuses one that is being deleted.
        let has_read_it = window.start > at
            && matches!(receipt.kind, Kind::Deploy | Kind::Rollback)
            && receipt.outcome.is_success()
            && entry_in(window) == Some((uid.clone(), State::default()));
        // Each of these is sent with the object's uid as a precondition.
        let has_changed_it = receipt.objects.iter().any(|it| {
            let is_that_object = match it.action {
                Action::Delete | Action::Orphan => it.uid.as_ref() == Some(&uid),
                action => action == Action::Replace && place == 0,
            };
            it.object == *id && it.outcome == WriteOutcome::ConfirmedApplied && is_that_object
        });
        has_read_it || has_changed_it
    })
}
