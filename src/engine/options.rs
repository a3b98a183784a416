//! How a plan is to be carried out.

use std::{path::PathBuf, time::Duration};

use crate::{
    document::{Commit, Remarks, approval::Approval},
    process::SigningKey,
};

#[derive(Clone)]
pub struct RunOptions {
    /// For each wait: a wave's rollout, a group of deletes, and the proof of absence.
    pub timeout: Duration,
    pub wait: bool,
    pub lease_seconds: u32,
    /// Whether to ask once the plan is shown. Otherwise consent was given beforehand.
    pub ask: bool,
    /// Whether to show the plan with nothing folded.
    pub full: bool,
    pub break_glass: Option<String>,
    pub approvals: Vec<Approval>,
    pub signer: Option<SigningKey>,
    pub remarks: Remarks,
    /// What `--commit` claims.
    pub commit: Option<Commit>,
    /// Where to look for the commit of a saved plan's lock.
    pub checkout: Option<PathBuf>,
}
