//! The head, which says where a release stands and who may write, and the intent that its holder stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Action, Authorisation, Base, Document, Entry, Interruption, Kind, LockRef, Locked, Outcome, PlanRef, Remarks,
    Retirement, policy::Policy, qinglong::Predecessor, rollout::Reading,
};
use crate::model::{Digest, ObjectId, Release};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Head {
    pub schema: String,
    pub release: Release,
    /// That of the last receipt; 0 while the first ceremony runs.
    pub generation: u64,
    pub phase: Phase,
    pub receipt: Option<Digest>,
    pub outcome: Option<Outcome>,
    pub lock: Option<LockRef>,
    pub holder: Option<Holder>,
}

impl Document for Head {
    const SCHEMA: &'static str = "ceremony/head/v1";
    const NOUN: &'static str = "head";

    fn check(&self) -> Result<(), String> {
        let held = self.phase == Phase::Applying;
        if held != self.holder.is_some() {
            return Err("its phase and its holder do not fit together".into());
        }
        if (self.generation == 0) != self.receipt.is_none() || self.generation == 0 && !held {
            return Err("its generation and its receipt do not fit together".into());
        }
        Ok(())
    }
}

impl Head {
    pub fn base(&self) -> Base {
        Base { generation: self.generation, receipt: self.receipt }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Applying,
    Committed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Holder {
    pub ceremony: String,
    pub intent: Digest,
    pub attempt: Attempt,
    pub renewals: u64,
    /// The holder stopped on purpose and has nothing in flight.
    pub stepped_down: bool,
    pub interruptions: Vec<Interruption>,
}

/// One process's turn at a ceremony.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Attempt {
    pub id: String,
    pub actor: String,
    pub host: String,
    /// Names the journal file itself, so that a free lock on a copy of it proves nothing.
    pub journal: Digest,
    pub since: Timestamp,
    pub lease_seconds: u32,
}

/// Enough of a plan to settle and close its ceremony with nothing but cluster access.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Intent {
    pub schema: String,
    pub release: Release,
    pub ceremony: String,
    pub kind: Kind,
    pub base: Base,
    /// The QingLong head that this takes over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    /// With a predecessor, the inventory to start from: no receipt has it yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<Entry>,
    pub started_at: Timestamp,
    pub plan: Option<PlanRef>,
    pub lock: Option<LockRef>,
    /// For a rebuild: the lock of the ceremony that was unfinished when the head was lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted_lock: Option<LockRef>,
    pub policy: Option<Policy>,
    pub wait: bool,
    pub remarks: Remarks,
    pub authorisation: Authorisation,
    pub writes: Vec<Write>,
    pub removals: Vec<Retirement>,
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
