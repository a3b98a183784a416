//! The private folder with pins, documents and journals.

mod glance;
mod journal;
mod store;
mod usage;

pub use journal::{Event, Journal, Past};
pub use store::{Workspace, carry_in};
pub use usage::StillLocks;
