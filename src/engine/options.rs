//! How a plan is to be carried out.

use std::time::Duration;

use crate::{
    document::{Remarks, approval::Approval},
    process::SigningKey,
};

pub struct RunOptions {
    /// For each wait: a wave's rollout, a group of deletes, and the proof of absence.
    pub timeout: Duration,
    pub wait: bool,
    pub lease_seconds: u32,
    /// Whether to show the plan and ask. Otherwise consent was given beforehand.
    pub ask: bool,
    pub break_glass: Option<String>,
    pub approvals: Vec<Approval>,
    pub signer: Option<SigningKey>,
    pub remarks: Remarks,
}
