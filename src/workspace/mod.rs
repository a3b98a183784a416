//! The private folder with pins, documents and journals.

pub mod encryption;
mod journal;
mod peek;
mod pinned_context;
pub mod pinned_inputs;
mod receipts;
mod settings;
mod store;
mod tools;
mod usage;

pub use journal::{Event, Journal, Past};
pub use pinned_context::{Given, PinnedContext};
pub use pinned_inputs::Inputs;
pub use receipts::ReceiptSummary;
pub use settings::Settings;
pub use store::{Workspace, carry_in};
pub use tools::Tool;
pub use usage::FrozenLocks;
