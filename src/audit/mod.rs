//! Checking receipts offline: each by itself, against its plan and lock, as a chain, and against the API server's log.

mod api_log;
mod chain;
mod check;
mod command;
mod documents;
mod examine;
mod exports;
mod folder;
mod promotion;
mod receipt;
mod report;
mod rows;
mod trail;
mod trimmed;

pub use check::{audit, trails};
pub use command::{ApplyCommand, not_made_by_command};
pub use exports::Exports;
pub use folder::{
    CHAIN_FILE, PLANS_FOLDER, REVIEWS_FOLDER, SUMMARIES_FOLDER, exports_in, unfinished_file,
};
pub use report::{Audit, AuditOptions, Audited, Basis};
pub use rows::{Attention, Ceremony, Period, Row, rows};
pub use trail::{Entry, Evidence, Trail};
