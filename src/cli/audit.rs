use std::path::PathBuf;

use super::{
    App, Report,
    emit::{EmitFlag, emitted},
};
use crate::{
    audit::{Audit, AuditOptions},
    commands::{self, Examined},
    model::{Code, Digest, Error, Result},
    render,
};

/// Check a receipt, or a folder of them as a chain (offline)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony audit evidence/ --signers allowed_signers")]
#[command(mut_arg("emit_command", |flag| flag.conflicts_with_all(["api_logs", "after", "revoked", "complete"])))]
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
    /// OpenSSH's revoked keys, as a list or a KRL; a receipt that one of them signed or approved is a finding
    #[arg(long, value_name = "FILE")]
    revoked: Option<PathBuf>,
    /// Fail a chain that does not begin at generation 1
    #[arg(long)]
    complete: bool,
    /// The exported receipts of the environment that these were promoted from, to check the promotions against
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    after: Option<PathBuf>,
    /// The API server's audit log, also as EKS, AKS or GKE export it, to reconcile the receipts with; repeat it for more files
    #[arg(long = "api-log", value_name = "FILE")]
    api_logs: Vec<PathBuf>,
    /// A user in that log who is a controller, so that its writes are not findings
    #[arg(long = "controller", value_name = "USER", requires = "api_logs")]
    controllers: Vec<String>,
    /// The command file that made the receipt, ours or QingLong's; the two must fit
    #[arg(long, value_name = "FILE")]
    apply_command: Option<PathBuf>,
    #[command(flatten)]
    emit: EmitFlag,
}

impl Args {
    pub fn run(self, _: &App) -> Result<Report> {
        let Self {
            path,
            expect,
            signers,
            revoked,
            complete,
            after,
            api_logs,
            controllers,
            apply_command,
            emit,
        } = self;
        let options = AuditOptions {
            expect,
            signers,
            revoked,
            complete,
            after,
            api_logs,
            controllers,
        };
        let command = apply_command
            .as_deref()
            .map(commands::read_command)
            .transpose()?;
        if let Some(emitter) = emit.emitter()? {
            return Ok(emitted(
                &emitter,
                commands::emit_audit(&emitter, &path, &options, command.as_deref())?,
            ));
        }
        let Examined {
            audit,
            compat_fields,
        } = commands::examine(&path, &options, command.as_deref())?;
        report(&audit)?.with_fields(compat_fields)
    }
}

pub fn report(audit: &Audit) -> Result<Report> {
    let error = audit.findings.first().map(|first| {
        Error::finding(
            Code::AuditFailed,
            format!(
                "the audit has {} finding(s); the first: {first}",
                audit.findings.len()
            ),
        )
        .hint("compare with a fresh `kubectl ceremony history NAME --export DIR`")
    });
    Ok(Report::of(audit, render::audit(audit))?.failing(error))
}
