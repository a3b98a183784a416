//! How a ceremony tells the operator what it is doing.

use crate::{
    document::{Plan, Stored, rollout::Evidence},
    model::{ObjectId, Result},
};

/// All that locking needs of an observer.
pub trait Warn: Sync {
    fn warn(&self, text: &str);
}

pub trait Observer: Warn {
    fn note(&self, text: &str);
    /// Called after every round of judging, changed or not.
    fn rollouts(&self, evidence: &[Evidence]);
    fn diagnosis(&self, diagnosis: &Diagnosis);
    /// Shows the plan before it is applied. With `full`, nothing is folded.
    fn review(&self, plan: &Stored<Plan>, full: bool);
    fn confirm(&self, question: &str) -> Result<bool>;
}

/// Why a workload failed. It holds log lines, so it is shown and never stored.
pub struct Diagnosis {
    pub object: ObjectId,
    pub pod: Option<String>,
    pub container: Option<String>,
    pub reason: String,
    pub events: Vec<String>,
    pub logs: Vec<String>,
}
