//! Something that goes wrong at a chosen request of a command.

use std::time::Duration;

use super::{edits::Edit, kinds::Kind};
use crate::model::ObjectId;

#[derive(Debug, Clone)]
pub struct Fault {
    /// It strikes once the server has taken the request, and not before that arrives.
    pub after: bool,
    pub trigger: Trigger,
    pub effect: Effect,
}

/// Requests are counted from 1 in each command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trigger {
    Request(usize),
    /// The head and the records count too. Dry runs and reviews do not.
    Write(usize),
    Apply(ObjectId),
    Delete(ObjectId),
    /// The first request once the command has waited this long.
    Waited(Duration),
}

#[derive(Debug, Clone)]
pub enum Effect {
    /// `kill -9`.
    Crash,
    /// Ctrl-C.
    Interrupt,
    /// This one request, or its reply, is lost.
    Disconnect,
    /// So is every later request of the command.
    Outage,
    /// Reading this kind is refused for the rest of the command.
    Forbid(&'static Kind),
    Edit(Edit),
}
