//! Retirement: planning deletes, making them, and proving that what was deleted stays gone.

mod absence;
mod census;
mod owed;
mod plan;
mod protect;
mod referrers;
mod remove;

pub use absence::lingering;
pub use owed::{absence_of, forget, is_repeated, owe, remove_and_prove};
pub use plan::plan;
pub use remove::{Purpose, remove};
