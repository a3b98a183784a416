//! The data of every stored document, with its invariants.

pub mod access;
pub mod rollout;
pub mod step;
