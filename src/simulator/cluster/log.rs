//! What the engine really did to the cluster, and what it really saw.

use std::{sync::Arc, time::Duration};

use super::{kinds::Kind, store::Object};
use crate::model::ObjectId;

#[derive(Clone)]
pub enum Event {
    Read(Read),
    Write(Write),
    /// A request that the proxy's filter turned away.
    OutOfScope(String),
}

/// A GET of one object, or a list without a selector.
#[derive(Clone)]
pub struct Read {
    pub at: Duration,
    pub kind: &'static Kind,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub name: Option<String>,
    pub metadata_only: bool,
    pub found: Vec<Arc<Object>>,
}

impl Read {
    /// Whether it would have found `id`, had that been there.
    pub fn covers(&self, id: &ObjectId) -> bool {
        self.kind.includes(id)
            && (self.namespace.is_empty() || self.namespace == id.namespace)
            && self.name.as_ref().is_none_or(|name| *name == id.name)
    }
}

/// A write that the server accepted.
#[derive(Clone)]
pub struct Write {
    pub change: Change,
    /// As the write left it or, for a delete, found it.
    pub object: Arc<Object>,
    /// The release's head at that moment.
    pub head: Option<Arc<Object>>,
}

#[derive(Clone)]
pub enum Change {
    Applied,
    ManagersSet,
    /// A POST or a PUT, as of the head and the records.
    Stored,
    Deleted {
        dependants: Vec<Arc<Object>>,
    },
}
