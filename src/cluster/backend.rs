//! What carries requests to a cluster: the pinned kubectl or, in tests, a cluster in memory.

use std::{io::BufRead, path::Path, sync::Arc, time::Duration};

use super::{Stop, Time};
use crate::{
    diff::Redactor,
    document::step::Step,
    kubectl::{Disconnected, ProxyScope, Reply, Request},
    model::{Digest, Packed, Result},
};

pub trait Backend: Send + Sync {
    /// A channel that lets through only the methods and paths of `scope`.
    fn open(&self, scope: ProxyScope) -> Result<Box<dyn Channel>>;

    /// Renews credentials that are due. A person may take minutes over that, so it comes before a lease is checked.
    fn log_in(&self) -> Result<()>;

    /// One server-side apply. An error means that nothing was sent.
    fn apply(&self, batch: &Batch<'_>, secrets: &Redactor, stop: &Stop) -> Result<Dispatched>;

    /// Runs an absence probe, and returns its exit status unless it was stopped.
    fn probe(&self, probe: &Probe<'_>, stop: &Stop) -> Result<Option<i32>>;

    /// The time by which waits and leases are measured.
    fn time(&self) -> Arc<dyn Time>;

    /// Whether watches and lease renewals may run on threads of their own. If not, watches poll, and the lease is
    /// renewed only before a write.
    fn allows_background_work(&self) -> bool;
}

pub trait Channel: Send + Sync {
    fn send(&self, request: &Request<'_>) -> Result<Reply, Disconnected>;

    /// A GET whose answer does not end, for watches: its HTTP status and its body.
    fn stream(&self, path: &str) -> Result<(u16, Box<dyn BufRead + Send>), Disconnected>;

    /// The child processes that are still serving it.
    fn steps_so_far(&self) -> Vec<Step>;
}

pub struct Batch<'a> {
    /// Each object as JSON, with its preconditions written into its metadata.
    pub objects: Vec<String>,
    pub manager: &'a str,
    pub force: bool,
}

pub enum Dispatched {
    /// The objects as the server returned them.
    Accepted(Vec<Packed>),
    /// Any of the batch may have been written.
    Doubtful {
        complaint: String,
        /// The server answered, so what it turned down was not written.
        answered: bool,
        /// It turned something down for good.
        refused: bool,
    },
}

/// A pinned program that says whether retired objects are gone from some other system.
pub struct Probe<'a> {
    pub name: &'a str,
    pub program: &'a Path,
    pub digest: Digest,
    pub input: &'a str,
    pub timeout: Duration,
}
