//! Documents and progress as text for people.

mod diff;
mod documents;
mod page;
mod plan;
mod receipt;
mod reports;
mod terminal;

pub use documents::{approval, error, lock, pin};
pub use page::{Page, Tone};
pub use plan::plan;
pub use receipt::receipt;
pub use reports::{audit, history, releases, status, verifications};
pub use terminal::Terminal;
