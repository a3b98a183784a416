//! The receipt: how a ceremony ended, good or bad.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AbsenceProof, Action, Commit, Document, EarlierHistory, Entry, Index, Kind, LockRef, Outcome,
    ReleaseStatus, Storage, Stored, Success, Target,
    approval::Approval,
    encode,
    policy::{Finding, Governance},
    predecessor::Predecessor,
    rollout::Evidence,
    step::Step,
};
use crate::model::{Code, Digest, Error, ObjectId, Release, Result};

/// How a ceremony ended, good or bad.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receipt {
    #[cfg_attr(test, schemars(extend("const" = Receipt::SCHEMA)))]
    pub schema: String,
    pub release: Release,
    /// Its place in the release's chain, from 1.
    pub generation: u64,
    /// The digest of the receipt before it.
    pub previous: Option<Digest>,
    /// The predecessor's head that this took over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    /// The id that `--ceremony` takes.
    pub ceremony: String,
    pub kind: Kind,
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    /// What an `applied_unverified` ceremony did not prove.
    pub unproved: Vec<String>,
    /// The user as the API server knows them.
    pub actor: String,
    pub remarks: Remarks,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub started_at: Timestamp,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub finished_at: Timestamp,
    pub target: Target,
    /// The digest of the kubectl that ran.
    pub kubectl: Digest,
    pub tool_version: String,
    pub plan: Option<PlanRef>,
    pub lock: Option<LockRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    pub authorisation: Authorisation,
    pub interruptions: Vec<Interruption>,
    /// Each object that the plan would write or delete.
    pub objects: Vec<Settled>,
    pub rollouts: Vec<Evidence>,
    /// What came of the policy's `checks`.
    pub checks: Vec<Finding>,
    pub absence: Option<AbsenceProof>,
    /// The release's objects afterwards.
    pub inventory: Vec<Entry>,
    #[serde(rename = "standing")]
    pub status: ReleaseStatus,
    /// What `rollback` would restore now.
    pub rollback: Option<Success>,
    /// Each child process that ran.
    pub steps: Vec<Step>,
    /// The digest of this file with these 64 digits zeroed. It shows damage and careless edits, not forgery.
    pub seal: Digest,
}

impl Document for Receipt {
    const SCHEMA: &'static str = "ceremony/receipt/v1";
    const NOUN: &'static str = "receipt";
}

impl Receipt {
    /// The rollback that takes this ceremony back. None does that for a retirement.
    pub fn undo(&self) -> Option<&Success> {
        if self.lock.is_some() {
            self.rollback.as_ref()
        } else {
            None
        }
    }

    pub fn sealed(mut self) -> Result<Stored<Self>> {
        self.seal = Digest::default();
        let mut bytes = encode(&self)?;
        self.seal = Digest::of(&bytes);
        write_seal(&mut bytes, Digest::default(), self.seal).ok_or_else(|| {
            Error::input(Code::BadDocument, "the receipt has no place for its seal")
        })?;
        Ok(Stored::from_parts(self, bytes))
    }
}

impl Stored<Receipt> {
    pub fn seal_is_intact(&self) -> bool {
        let mut bytes = self.bytes().to_vec();
        write_seal(&mut bytes, self.seal, Digest::default()).is_some()
            && Digest::of(&bytes) == self.seal
    }
}

fn write_seal(bytes: &mut [u8], old: Digest, new: Digest) -> Option<()> {
    let (old, new) = (old.hex(), new.hex());
    let start = bytes
        .windows(old.len())
        .rposition(|window| window == old.as_bytes())?;
    bytes[start..start + new.len()].copy_from_slice(new.as_bytes());
    Some(())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

/// What the operator wanted on the record.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Remarks {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// The command file that began the ceremony.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Digest>,
}

impl Remarks {
    pub fn or(self, earlier: Self) -> Self {
        Self {
            reason: self.reason.or(earlier.reason),
            ticket: self.ticket.or(earlier.ticket),
            trace_id: self.trace_id.or(earlier.trace_id),
            run_id: self.run_id.or(earlier.run_id),
            command: earlier.command.or(self.command),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlanRef {
    pub digest: Digest,
    /// Lets an audit tell an edited copy of this plan from some other plan.
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub created_at: Timestamp,
}

/// The rules that a ceremony had to meet, and how it met them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Authorisation {
    /// When the approvals were weighed. Their age is counted to this moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<super::tests::Time>"))]
    pub at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Governance::is_empty")]
    pub recorded_rules: Governance,
    #[serde(skip_serializing_if = "Governance::is_empty")]
    pub proposed_rules: Governance,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// Under `approvals.separate`, the public key of whoever began the ceremony. Another may have resumed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub break_glass: Option<BreakGlass>,
    /// For the second half of `--rollback-on-failure`: the plan that declared it, whose approvals cover it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared_by: Option<Digest>,
    /// The plan chose `--change-rules`, so break-glass stood in for no approval.
    #[serde(skip_serializing_if = "super::is_default")]
    pub changes_rules: bool,
    /// Where the approvals are of a project's index, that index. It lists the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Index>,
    /// For a ceremony that had to pass the promotion gate, what the gate was shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Vec<EarlierHistory>>,
}

impl Authorisation {
    /// Only a ceremony that met the recorded rules, and succeeded, can lift them.
    /// A declared rollback carries the rules of the lock that failed, so it lifts none either.
    pub fn keeps_recorded_rules(&self, outcome: Outcome) -> bool {
        !outcome.is_success()
            || self.declared_by.is_some()
            || self.break_glass.is_some() && !self.changes_rules
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BreakGlass {
    pub reason: String,
    pub actor: String,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub at: Timestamp,
    /// The rules that it stood in for, which need a follow-up.
    #[serde(rename = "owed")]
    pub waived: Vec<String>,
}

/// An attempt that did not finish, and how the next one came to hold the head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Interruption {
    pub attempt: String,
    pub actor: String,
    pub host: String,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub since: Timestamp,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub taken_over_at: Timestamp,
    pub vacancy: Vacancy,
}

/// Why a holder may be replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Vacancy {
    SteppedDown,
    ProcessGone,
    LeaseExpired,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Settled {
    pub object: ObjectId,
    pub action: Action,
    pub outcome: WriteOutcome,
    pub uid: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum WriteOutcome {
    ConfirmedApplied,
    ConfirmedNoWrite,
    UnknownAfterDispatch,
}
