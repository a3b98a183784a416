//! Retirement: planning deletes, making them, and proving that what was deleted stays gone.

mod absence;
mod census;
mod plan;
mod protect;
mod referrers;
mod remove;

pub(super) use absence::lingering;
pub(super) use plan::plan;
pub(super) use remove::{Purpose, forget, prove_owed, remove};
