use std::path::PathBuf;

use super::{App, Report, flags::RecordFlags};
use crate::{
    document::policy::Span,
    engine::{self, ResumeFrom},
    model::Result,
};

/// Finish an interrupted ceremony's plan
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony resume web -n shop")]
pub struct Args {
    /// The release's name
    name: String,
    /// Refuse unless this is the unfinished ceremony
    #[arg(long, value_name = "ID")]
    ceremony: Option<String>,
    /// The ceremony's plan, if neither this workspace nor the cluster has it
    #[arg(long)]
    plan: Option<PathBuf>,
    /// The plan's lock, if neither this workspace nor the cluster has it
    #[arg(long)]
    lock: Option<PathBuf>,
    /// How long to wait for the rollout, and for the proof of absence
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Span,
    #[command(flatten)]
    record: RecordFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (options, copy) = self.record.options(self.timeout.duration())?;
        let (session, release) = app.connect_to_write(&self.name)?;
        let from = ResumeFrom {
            ceremony: self.ceremony.as_deref(),
            plan: self.plan.as_deref(),
            lock: self.lock.as_deref(),
        };
        Ok(Report::of_conclusion(
            engine::resume(&session, &release, &from, &options)?,
            copy,
            &session.workspace,
        ))
    }
}
