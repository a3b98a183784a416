//! Documents and progress as text for people.

pub mod bundle;
mod diff;
mod documents;
mod health;
mod manifests;
mod markdown;
mod page;
mod plan;
mod project;
mod public;
mod receipt;
pub mod report;
mod reports;
mod terminal;
mod transfer;
mod upkeep;
mod verify;

pub use documents::{approval, error, lock, pin, tool};
pub use health::health;
pub use manifests::manifests;
pub use markdown::change_record;
pub use page::{Page, Tone, escape};
pub use plan::{
    changed, combined, combined_comment, combined_summary, compared, plan, plan_comment,
    plan_summary,
};
pub use project::{RunDisplay, project_status, run, state_of};
pub use public::PublicSummary;
pub use receipt::receipt;
pub use reports::{audit, history, releases, status};
pub use terminal::Terminal;
pub use upkeep::{checks, pruning};
pub use verify::{Verified, verifications};
