//! The head, which says where a release stands and who may write.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Base, Document, Interruption, LockRef, Outcome};
use crate::model::{Digest, Release};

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
    /// The environment of the project that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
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
        Base {
            generation: self.generation,
            receipt: self.receipt,
        }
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
