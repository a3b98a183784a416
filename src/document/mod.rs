//! The data of every stored document, with its invariants.

pub mod access;
mod action;
pub mod approval;
mod bundle;
mod capabilities;
mod chart;
pub mod command;
mod commit;
mod generation;
mod head;
mod index;
mod intent;
mod inventory;
mod lock;
mod outcome;
mod pin;
mod plan;
pub mod policy;
mod predecessor;
mod project;
mod promotion;
mod receipt;
mod retirement;
mod review;
pub mod rollout;
pub mod step;
mod storage;
mod stored;
mod tombstone;

#[cfg(test)]
pub mod tests;

pub use action::Action;
pub use bundle::{
    Attachment, Bundle, CarriedBlob, CarriedEnvironment, CarriedImage, CarriedLock, Part, Parts,
};
pub use capabilities::{Capabilities, ServedKind, minor_version};
pub use chart::{Chart, ChartRef, Field, Generated, inputs_digest};
pub use commit::Commit;
pub use generation::{Counts, Generation};
pub use head::{Attempt, Head, Holder, Phase};
pub use index::{Index, Indexed};
pub use intent::{Footprint, Intent, Write};
pub use inventory::{Entry, Locked, ReleaseStatus, SharedField, State, Success};
pub use lock::{Lock, LockRef, Source};
pub use outcome::Outcome;
pub use pin::{ClusterIdentity, Pin, Target, ToolPin};
pub use plan::{
    Base, Change, Choices, Conflict, FieldChange, Hooks, Kind, Occasion, Plan, Retained, Summary,
};
pub use policy::{EarlierCluster, Gate};
pub use predecessor::{Deployed, Origin, Predecessor, Provenance};
pub use project::{Candidate, Membership, ProjectDeploy};
pub use promotion::{EarlierHistory, EarlierReceipt};
pub use receipt::{
    Authorisation, BreakGlass, Failure, Interruption, PlanRef, Receipt, Remarks, Settled, Vacancy,
    WriteOutcome,
};
pub use retirement::{AbsenceProof, Retirement, Sighting, Sweep, condensed};
pub use review::Review;
pub use storage::Storage;
pub use stored::{Document, Stored, encode, is_encrypted, schema_of};
pub use tombstone::{ProofTerms, Tombstone};

impl Document for approval::Approval {
    const SCHEMA: &'static str = Self::SCHEMA;
    const NOUN: &'static str = "approval";
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
