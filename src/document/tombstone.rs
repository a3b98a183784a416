//! The record that an object has to be proved gone.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Retirement, Sighting, is_default, policy::Absence, retirement::lives_inside};
use crate::model::{Digest, ObjectId};

/// It holds all that the proof needs, and never allows a delete: only a plan does.
///
/// An intent lists the tombstones of its ceremony. A receipt stores each one that is left as an inventory entry in
/// the state `retiring`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tombstone {
    pub object: ObjectId,
    pub api_version: String,
    pub uid: String,
    pub proof: ProofTerms,
}

/// What the proof of an object's absence has to show, so that no repeat of it asks for less.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Owed"))]
#[serde(deny_unknown_fields, default)]
pub struct ProofTerms {
    /// The lock whose deploy retired it.
    #[serde(skip_serializing_if = "is_default")]
    pub lock: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub absence: Absence,
    /// What was to go with it.
    #[serde(skip_serializing_if = "is_default")]
    pub dependants: BTreeSet<Sighting>,
    /// For a CRD, the kind that it served.
    #[serde(skip_serializing_if = "is_default")]
    pub defines: Option<String>,
    /// The uid of someone else's object that already had its name when it was retired, and is left alone.
    #[serde(skip_serializing_if = "is_default")]
    pub successor: Option<String>,
}

impl Tombstone {
    /// What the plan itself knows of a delete.
    pub fn of_removal(removal: &Retirement) -> Self {
        Self {
            object: removal.object.clone(),
            api_version: removal.api_version.clone(),
            uid: removal.uid.clone(),
            proof: ProofTerms {
                dependants: removal.dependants.iter().cloned().collect(),
                defines: removal.defines.clone(),
                ..ProofTerms::default()
            },
        }
    }

    /// Whether this is a Namespace or a CRD whose absence proves that of `id`.
    pub fn contains(&self, id: &ObjectId) -> bool {
        self.proof.successor.is_none()
            && lives_inside(id, &self.object, self.proof.defines.as_deref())
    }

    /// Whether an object of its name with this uid has come back.
    pub fn is_return(&self, uid: &str) -> bool {
        uid != self.uid && self.proof.successor.as_deref() != Some(uid)
    }
}
