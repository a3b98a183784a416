//! Whether what was applied is running: a rule per kind, judged from watch events and a clock that the caller supplies.

mod audit;
mod case;
mod conditions;
mod feed;
mod kind;
mod kinds;
mod outcome;
mod pods;
mod seen;
mod tracker;
mod trouble;
mod workload;

pub use audit::{audit, job_finished};
pub use case::Subject;
pub use feed::{Event, Feed};
pub use kinds::{needs_proof, needs_proof_of, reading};
pub use tracker::{Tracker, not_awaited};

#[cfg(test)]
mod tests;
