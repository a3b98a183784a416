//! Documents and progress as text for people.

mod diff;
mod documents;
mod markdown;
mod page;
mod plan;
mod public;
mod receipt;
mod reports;
mod terminal;
mod upkeep;

pub use documents::{approval, error, lock, pin};
pub use markdown::change_record;
pub use page::{Page, Tone, escape};
pub use plan::plan;
pub use public::PublicSummary;
pub use receipt::receipt;
pub use reports::{audit, history, releases, status, verifications};
pub use terminal::Terminal;
pub use upkeep::{checks, pruning};
