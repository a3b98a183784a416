//! What a plan is asked for.

use super::groundwork::Groundwork;
use crate::document::{Choices, Commit, Entry, Kind, Lock, Membership, Predecessor, Stored};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: Kind,
    /// For a retirement, only the lock that has its delete hooks.
    pub lock: Option<&'a Stored<Lock>>,
    pub choices: &'a Choices,
    /// Where the lock's manifests came from.
    pub commit: Option<&'a Commit>,
    pub project: Option<&'a Membership>,
    /// What the releases that it needs will have brought by the time that it is applied.
    pub groundwork: &'a [&'a Groundwork],
}

impl<'a> Request<'a> {
    /// For a release by itself, with no commit.
    pub fn new(kind: Kind, lock: Option<&'a Stored<Lock>>, choices: &'a Choices) -> Self {
        Self {
            kind,
            lock,
            choices,
            commit: None,
            project: None,
            groundwork: &[],
        }
    }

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
