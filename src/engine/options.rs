//! How a plan is to be carried out.

use std::{path::PathBuf, sync::Arc, time::Duration};

use ssh_key::public::KeyData;

use crate::{
    document::{Commit, EarlierHistory, Index, Remarks, Stored, approval::Approval},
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
    /// The project's index that lists the plan. The approvals are then of that.
    pub index: Option<Arc<Stored<Index>>>,
    /// What there is to show the promotion gate.
    pub earlier: Vec<EarlierHistory>,
    pub signer: Option<SigningKey>,
    pub remarks: Remarks,
    /// What `--commit` claims.
    pub commit: Option<Commit>,
    /// Where to look for the commit of a saved plan's lock.
    pub checkout: Option<PathBuf>,
}

impl RunOptions {
    /// The key that will sign the receipt.
    pub fn key(&self) -> Option<&KeyData> {
        self.signer.as_ref().map(|signer| &signer.public)
    }
}
