//! The intent, which a ceremony stores before it takes the head.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Action, Authorisation, Base, Commit, Document, Entry, Kind, LockRef, Locked, Membership,
    PlanRef, Remarks, Retirement, Tombstone, policy::Policy, predecessor::Predecessor,
    rollout::Reading,
};
use crate::model::{Digest, ObjectId, Release};

/// Enough of a plan to settle and close its ceremony with nothing but cluster access.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Intent {
    pub schema: String,
    pub release: Release,
    pub ceremony: String,
    pub kind: Kind,
    pub base: Base,
    /// The predecessor's head that this takes over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    /// The inventory to start from where no receipt has it: with a predecessor, and after the cluster was restored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<Entry>,
    pub started_at: Timestamp,
    pub plan: Option<PlanRef>,
    pub lock: Option<LockRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// For a rebuild: the lock that the cluster may run, where that is not the last receipt's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted_lock: Option<LockRef>,
    pub policy: Option<Policy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Membership>,
    pub wait: bool,
    pub remarks: Remarks,
    pub authorisation: Authorisation,
    pub writes: Vec<Write>,
    pub removals: Vec<Retirement>,
    /// Everything that has to be proved gone: what is deleted, and what the plan retires and found gone already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tombstones: Vec<Tombstone>,
    /// The entries that a success marks as kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<ObjectId>,
    /// The entries that a success drops with no proof.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<ObjectId>,
    /// The new entries of restored objects that the lock does not write, which a success takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restored: Vec<Entry>,
    /// The hooks that have to be deleted before it can succeed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub temporary_hooks: Vec<ObjectId>,
}

impl Document for Intent {
    const SCHEMA: &'static str = "ceremony/intent/v1";
    const NOUN: &'static str = "intent";
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Write {
    pub object: ObjectId,
    pub api_version: String,
    pub action: Action,
    pub locked: Locked,
    /// `None` for a create.
    pub before: Option<Footprint>,
    /// `owned` as the dry run predicted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Digest>,
    /// The read-back before the write, for an object whose rollout is proved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
    /// A Job that removes itself when it ends: finding none does not mean that none ran.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub ephemeral: bool,
}

/// Enough of a live object to tell later whether the release wrote to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Footprint {
    pub uid: String,
    pub resource_version: String,
    /// Whether the release's field manager is on it.
    pub managed: bool,
    /// The digest of all fields that the release manages, without a Secret's values.
    pub owned: Digest,
    /// The digest of the other managers' entries, which name fields but hold no values.
    pub others: Digest,
    pub terminating: bool,
}
