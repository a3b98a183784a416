//! Creating and updating the release's objects.

use serde_json::Value;

use super::{Batch, Cluster, Dispatched, Permit};
use crate::model::{Json, Result};

/// What the server must find, or it refuses the write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Precondition {
    Absent,
    /// The uid is needed too: a version alone would let a deleted object be created again.
    Exactly {
        uid: String,
        resource_version: String,
    },
}

impl Precondition {
    pub fn of(live: Option<&Value>) -> Self {
        live.map_or(Self::Absent, |live| Self::Exactly {
            uid: live.uid().into(),
            resource_version: live.resource_version().into(),
        })
    }

    pub(super) fn stamp(&self, mut object: Value) -> Value {
        match self {
            // No stored object has version 1, and a create ignores it.
            Self::Absent => object["metadata"]["resourceVersion"] = "1".into(),
            Self::Exactly { uid, resource_version } => {
                object["metadata"]["uid"] = uid.as_str().into();
                object["metadata"]["resourceVersion"] = resource_version.as_str().into();
            }
        }
        object
    }
}

impl Cluster {
    /// One server-side apply. An error means that nothing was sent.
    pub fn apply(
        &self,
        permit: Permit,
        objects: impl IntoIterator<Item = (Value, Precondition)>,
        manager: &str,
        force: bool,
    ) -> Result<Dispatched> {
        let objects = objects.into_iter().map(|(object, guard)| guard.stamp(object).to_string()).collect();
        self.backend.log_in()?;
        if let Err(lapsed) = permit.check(&self.clock) {
            return Ok(Dispatched::Doubtful { complaint: lapsed.to_string(), answered: true, refused: false });
        }
        self.backend.apply(&Batch { objects, manager, force }, &self.secrets, &self.clock.stop)
    }
}
