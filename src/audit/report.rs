//! What an audit is asked, and what it answers.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    document::{BreakGlass, Kind, Outcome},
    model::{Digest, Release},
};

#[derive(Default)]
pub struct AuditOptions {
    pub expect: Option<Digest>,
    pub signers: Option<PathBuf>,
    /// A folder with the receipts of the environment that these were promoted from.
    pub after: Option<PathBuf>,
    pub api_logs: Vec<PathBuf>,
    /// Users in those logs who are controllers, beyond the ones that their names give away.
    pub controllers: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub ok: bool,
    pub rests_on: Basis,
    pub receipts: Vec<Audited>,
    pub findings: Vec<String>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_log: Option<Coverage>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Signature,
    ExpectedDigest,
    InternalConsistency,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audited {
    pub file: String,
    pub digest: Digest,
    pub release: Release,
    pub generation: u64,
    pub kind: Kind,
    pub outcome: Outcome,
    pub actor: String,
    pub signer: Option<String>,
    pub approvers: Vec<String>,
    pub break_glass: Option<BreakGlass>,
    /// Which of its plan and lock were in its folder, and were checked.
    pub checked_with: Vec<String>,
}

/// How much of the chain the log could speak for.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub events: u64,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// The generations whose ceremonies lie wholly inside the log.
    pub covered: Vec<u64>,
    pub not_covered: Vec<u64>,
    pub confirmed_writes: usize,
}

impl Audit {
    /// It has not passed until [`Self::finished`] says so.
    pub fn new(rests_on: Basis) -> Self {
        Self {
            ok: false,
            rests_on,
            receipts: Vec::new(),
            findings: Vec::new(),
            notes: Vec::new(),
            api_log: None,
        }
    }

    pub fn finished(self) -> Self {
        Self {
            ok: self.findings.is_empty(),
            ..self
        }
    }
}
