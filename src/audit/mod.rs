//! Checking receipts offline: each by itself, against its plan and lock, as a chain, and against the API server's log.

mod api_log;
mod chain;
mod check;
mod command;
mod documents;
mod exports;
mod folder;
mod promotion;
mod receipt;
mod report;

pub use check::audit;
pub use command::{ApplyCommand, not_made_by_command};
pub use exports::Exports;
pub use folder::{CHAIN_FILE, PLANS_FOLDER};
pub use report::{Audit, AuditOptions, Audited, Basis};
