//! What each receipt hands to the next ceremony: the release's objects and its status.

use serde::{Deserialize, Serialize};

use super::{
    Action, LockRef, Membership, ProofTerms, Retirement, Sighting, Tombstone, is_default,
    policy::{Governance, Policy},
    predecessor::Predecessor,
};
use crate::model::{Digest, ObjectId};

/// One object of a release, as it was last observed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Entry {
    pub object: ObjectId,
    pub api_version: String,
    pub uid: String,
    pub resource_version: String,
    /// The digest of the fields that the release manages. A Secret's values are not in it.
    pub owned: Digest,
    pub locked: Locked,
    /// The fields that others may change. `owned` does not cover them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<SharedField>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: State,
    #[serde(rename = "owed", default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Box<ProofTerms>>,
}

impl Entry {
    /// A removal of which nothing but the object's identity is known yet.
    pub fn removal(&self, action: Action) -> Retirement {
        Retirement {
            object: self.object.clone(),
            api_version: self.api_version.clone(),
            action,
            uid: self.uid.clone(),
            content: Digest::default(),
            resource_version: None,
            drift: None,
            finalizers: Vec::new(),
            defines: None,
            dependants: Vec::new(),
            contents: Vec::new(),
            deletes_claims: Vec::new(),
            staying: Vec::new(),
            referrers: Vec::new(),
        }
    }

    /// One of the Secrets in which Helm keeps the release that is being taken over.
    pub fn is_helm_record(&self) -> bool {
        self.locked.from_helm && self.object.is_helm_record()
    }

    pub fn tombstone(&self) -> Option<Tombstone> {
        if self.state != State::Retiring {
            return None;
        }
        Some(Tombstone {
            object: self.object.clone(),
            api_version: self.api_version.clone(),
            uid: self.uid.clone(),
            proof: self.proof.as_deref().cloned().unwrap_or_default(),
        })
    }
}

/// A field that the release sets, and that the policy's `ignore` or a built-in exception leaves to others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SharedField {
    pub path: String,
    /// Where only parts of its value are left to others, the pointers to those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// Who may change it. Empty for anyone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managers: Vec<String>,
    /// A short digest of what the manifest gave it, to tell when that changes. A Secret's field has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked: Option<String>,
    /// A short digest of its live value, without `parts`. `None` where no change of it is drift.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<String>,
}

/// What is remembered of the locked object, so that later commands need no lock.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Locked {
    /// Of the locked object or, for a Secret or a hook run, of the whole lock. `None` when it is not known to have been applied.
    pub digest: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: Option<i64>,
    /// Fields that a controller may take over without that being drift.
    #[serde(skip_serializing_if = "is_default")]
    pub delegable: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<String>,
    /// The paths of the fields that depend on decrypted values.
    #[serde(skip_serializing_if = "is_default")]
    pub masked: Vec<Vec<String>>,
    /// It came with a Helm release that was taken over, and has not been written since.
    #[serde(skip_serializing_if = "is_default", rename = "fromHelm")]
    pub from_helm: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Active,
    /// A Job that was seen to complete: its absence is not drift.
    Finished,
    /// It left the manifests, and only `retire` deletes it.
    Kept,
    /// It has a tombstone: it was retired, and its absence is not proved yet.
    Retiring,
}

/// Which lock a release runs, which ones it ran before, and the rules that bind its next ceremony.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Standing"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReleaseStatus {
    /// The lock that was tried last, whatever came of it.
    pub lock: Option<LockRef>,
    /// Whether that lock's last rollout was `verified`.
    pub proved: bool,
    /// Each lock that has succeeded, in the order of its latest success.
    pub succeeded: Vec<Success>,
    /// What should have gone with an object that was deleted, and was still there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lingering: Vec<Sighting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    #[serde(default, skip_serializing_if = "Governance::is_empty")]
    pub rules: Governance,
    /// The predecessor's head that the release took over from, whose locks count as having succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Membership>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Success {
    pub generation: u64,
    pub lock: LockRef,
}

impl ReleaseStatus {
    /// A version is remembered for good, so that it never names another lock. Other locks only serve rollback.
    const UNVERSIONED_KEPT: usize = 100;

    pub fn record_success(&mut self, generation: u64, lock: &LockRef) {
        self.succeeded.retain(|success| success.lock != *lock);
        self.succeeded.push(Success {
            generation,
            lock: lock.clone(),
        });
        let unversioned = |success: &Success| success.lock.version.is_none();
        if self
            .succeeded
            .iter()
            .filter(|success| unversioned(success))
            .count()
            > Self::UNVERSIONED_KEPT
            && let Some(oldest) = self.succeeded.iter().position(unversioned)
        {
            self.succeeded.remove(oldest);
        }
    }

    /// The last lock to succeed other than `lock`.
    pub fn success_before(&self, lock: Option<&LockRef>) -> Option<&Success> {
        self.succeeded
            .iter()
            .rev()
            .find(|success| Some(&success.lock) != lock)
    }

    pub fn rollback_target(&self) -> Option<&Success> {
        self.success_before(self.lock.as_ref())
    }
}
