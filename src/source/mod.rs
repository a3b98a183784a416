//! Where manifests come from. Each source hands over the files that it read, for the lock to record.

pub mod files;
pub mod git;
pub mod helm;
pub mod kustomize;
pub mod sops;
