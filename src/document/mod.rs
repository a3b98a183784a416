//! The data of every stored document, with its invariants.

pub mod access;
pub mod approval;
pub mod policy;
pub mod rollout;
pub mod step;
