//! The QingLong ceremony's documents, read and held to that program's own rules.

mod canonical;
mod command;
mod head;
mod manifest;
mod names;
mod parts;
mod patterns;
mod receipt;
mod report;
mod rule;
#[cfg(test)]
mod tests;
mod transition;

pub use command::{Action, Command, Request, Transition};
pub use head::Head;
pub use manifest::Bundle;
pub use names::{
    FIELD_MANAGER, HEAD_NAME, MANIFEST_BYTES, RELEASE_NAME, REPORT_BYTES, has_applied,
    is_their_document,
};
pub use parts::{Item, Snapshot};
pub use receipt::Receipt;
pub use report::Report;
use rule::{Checked, malformed, require};
pub use transition::Position;
