//! What a plan is asked for.

use crate::document::{Choices, Commit, Entry, Kind, Lock, Predecessor, Stored};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: Kind,
    /// `None` for a retirement.
    pub lock: Option<&'a Stored<Lock>>,
    pub choices: &'a Choices,
    /// Where the lock's manifests came from.
    pub commit: Option<&'a Commit>,
}

/// What a plan with `--adopt` takes over from another tool's release.
pub struct Inheritance {
    pub predecessor: Predecessor,
    /// The release's own entries and the other tool's. The usual rules then keep any from being dropped unseen.
    pub inventory: Vec<Entry>,
    pub warnings: Vec<String>,
}
