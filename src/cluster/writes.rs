//! Creating and updating the release's objects.

use serde_json::Value;

use super::{
    Address, Batch, Cluster, Dispatched, Fault, Permit,
    api::{Api, request, unreadable},
    apply_patch::{APPLY_PATCH, survives_kubectl, yaml_safe},
    resource::escape,
    side_by_side,
};
use crate::{
    kubectl::Method,
    model::{Json, ObjectId, Packed, Result, parse_json},
};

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
            Self::Exactly {
                uid,
                resource_version,
            } => {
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
        let (mut batch, mut patches) = (
            Batch {
                objects: Vec::new(),
                manager,
                force,
            },
            Vec::new(),
        );
        for (object, guard) in objects {
            let object = guard.stamp(object);
            if survives_kubectl(&object) {
                batch.objects.push(object.to_string());
            } else {
                patches.push(Patch {
                    address: self.address_of(&object)?,
                    body: yaml_safe(&object),
                });
            }
        }
        self.backend.log_in()?;
        let proxy = if patches.is_empty() {
            None
        } else {
            Some(self.proxy_to_patch(&patches)?)
        };
        if let Err(lapsed) = permit.check(&self.clock) {
            return Ok(Dispatched::Doubtful {
                complaint: lapsed.to_string(),
                answered: true,
                refused: false,
            });
        }
        let mut written = Vec::new();
        if !batch.objects.is_empty() {
            match self
                .backend
                .apply(&batch, &self.secrets, &self.clock.stop)?
            {
                Dispatched::Accepted(objects) => written = objects,
                doubtful => return Ok(doubtful),
            }
        }
        let Some(proxy) = proxy else {
            return Ok(Dispatched::Accepted(written));
        };
        let options = format!(
            "fieldManager={}&fieldValidation=Ignore&force={force}",
            escape(manager)
        );
        let mut faults = Vec::new();
        for result in side_by_side(&patches, self.writers(), |_, patch| {
            patch.send(&proxy, permit, &options)
        }) {
            match result {
                Ok(object) => written.push(object),
                Err(fault) => faults.push(fault),
            }
        }
        Ok(if faults.is_empty() {
            Dispatched::Accepted(written)
        } else {
            doubt(&faults)
        })
    }

    fn address_of(&self, object: &Value) -> Result<Address> {
        let (id, api_version) = (ObjectId::of(object), object.text("/apiVersion"));
        let mut discovery = self.discovery()?;
        // Its CRD may have been written a moment ago.
        if discovery.exact(api_version, &id.kind).is_none() {
            discovery = self.rediscover()?;
        }
        discovery.address(&id, api_version)
    }

    fn proxy_to_patch(&self, patches: &[Patch]) -> Result<Api> {
        let purpose = format!("apply {} object(s) that kubectl would alter", patches.len());
        let paths = patches
            .iter()
            .map(|patch| patch.address.decoded_path())
            .collect();
        self.proxy_for(&purpose, &[Method::Patch], paths)
    }
}

/// The request that `kubectl apply --server-side` makes, for an object that it would not carry unchanged.
struct Patch {
    address: Address,
    body: Vec<u8>,
}

impl Patch {
    fn send(&self, proxy: &Api, permit: Permit, options: &str) -> Result<Packed, Fault> {
        let path = format!("{}?{options}", self.address.path());
        let reply = proxy.permitted(
            permit,
            &request(Method::Patch, &path, Some((APPLY_PATCH, &self.body))),
        )?;
        parse_json(&reply.body).map_err(unreadable)
    }
}

fn doubt(faults: &[Fault]) -> Dispatched {
    let is_refusal = |fault: &&Fault| [400, 403, 422].into_iter().any(|code| fault.has_code(code));
    let refusal = faults.iter().find(is_refusal);
    Dispatched::Doubtful {
        complaint: refusal
            .or(faults.first())
            .map(Fault::to_string)
            .unwrap_or_default(),
        // After a 5xx, such as a timeout, the write may still have happened.
        answered: faults
            .iter()
            .all(|fault| fault.status().is_some_and(|status| status.code < 500)),
        refused: refusal.is_some(),
    }
}
