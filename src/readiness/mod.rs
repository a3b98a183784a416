//! Whether what was applied is running: a rule per kind, judged from watch events and a clock that the caller supplies.

mod audit;
mod case;
mod conditions;
mod feed;
mod health;
mod kind;
mod kinds;
mod outcome;
mod pods;
mod saved;
mod seen;
mod tracker;
mod trouble;
mod workload;

pub use audit::{audit, job_finished};
pub use case::Subject;
pub use feed::{Event, Feed};
pub use health::{Rules, check_expression};
pub use kinds::{is_proved_by_pods, needs_proof, needs_proof_of, reading};
pub use saved::{judge_saved, reports_trouble};
pub use tracker::{Tracker, not_awaited, supported};

#[cfg(test)]
mod tests;
