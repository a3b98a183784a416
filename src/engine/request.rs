//! What a plan is asked for.

use crate::document::{Choices, Commit, Entry, Kind, Lock, Predecessor, Stored};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: Kind,
    /// For a retirement, only the lock that has its delete hooks.
    pub lock: Option<&'a Stored<Lock>>,
    pub choices: &'a Choices,
    /// Where the lock's manifests came from.
    pub commit: Option<&'a Commit>,
}

impl<'a> Request<'a> {
    /// The lock that the release is to run.
    pub fn deployed(&self) -> Option<&'a Stored<Lock>> {
        if self.kind == Kind::Retire {
            None
        } else {
            self.lock
        }
    }
}

/// What a plan with `--adopt` or `--from-helm` takes over from another tool's release.
pub struct Inheritance {
    /// `None` for Helm.
    pub predecessor: Option<Predecessor>,
    /// The release's own entries and the other tool's. The usual rules then keep any from being dropped unseen.
    pub inventory: Vec<Entry>,
    pub warnings: Vec<String>,
}
