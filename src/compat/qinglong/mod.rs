//! QingLong's documents (`format`), and what we do with them.

mod any_command;
mod audit;
mod describe;
mod format;
mod lock;
mod takeover;
mod translate;

pub use any_command::AnyCommand;
pub use audit::Receipts;
pub use format::{Action, RELEASE_NAME, Receipt, is_their_document};
pub use lock::ReportedManifest;
pub use takeover::find_inheritance;
pub use translate::Translator;
