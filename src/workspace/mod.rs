//! The private folder with pins, documents and journals.

mod journal;
mod store;

pub use journal::{Event, Journal, Past};
pub use store::{Workspace, carry_in};
