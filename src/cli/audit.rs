use std::path::PathBuf;

use super::{App, Report};
use crate::{
    ceremony::{self, AuditOptions},
    model::{Digest, Error, Result},
    render,
};

/// Check a receipt, or a folder of them as a chain (offline)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony audit evidence/ --signers allowed_signers")]
pub struct Args {
    /// A receipt, or a folder from `history --export`
    #[arg(value_name = "RECEIPT|DIR")]
    path: PathBuf,
    /// The digest that the receipt, or the chain's last, must have
    #[arg(long, value_name = "DIGEST")]
    expect: Option<Digest>,
    /// An OpenSSH allowed_signers file; every receipt must be signed by someone in it
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// The API server's audit log (JSON lines, or gzipped) to reconcile the receipts with; repeat it for more files
    #[arg(long = "api-log", value_name = "FILE")]
    api_logs: Vec<PathBuf>,
    /// A user in that log who is a controller, so that its writes are not findings
    #[arg(long = "controller", value_name = "USER", requires = "api_logs")]
    controllers: Vec<String>,
}

impl Args {
    pub fn run(self, _: &App) -> Result<Report> {
        let Self { path, expect, signers, api_logs, controllers } = self;
        let audit = ceremony::audit(&path, &AuditOptions { expect, signers, api_logs, controllers })?;
        let error = audit.findings.first().map(|first| {
            Error::finding(
                "audit_failed",
                format!("the audit has {} finding(s); the first: {first}", audit.findings.len()),
            )
            .hint("compare with a fresh `kubectl ceremony history NAME --export DIR`")
        });
        Ok(Report::of(&audit, render::audit(&audit))?.failing(error))
    }
}
