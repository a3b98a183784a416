//! Retirement: planning deletes, making them, and proving that what was deleted stays gone.

mod absence;
mod census;
mod owed;
mod plan;
mod protect;
mod referrers;
mod remove;

pub(super) use absence::lingering;
pub(super) use owed::{absence_of, forget, is_repeated, owe, remove_and_prove};
pub(super) use plan::plan;
pub(super) use remove::{Purpose, remove};
