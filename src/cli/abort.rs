use std::time::Duration;

use super::{App, Report, flags::RecordFlags};
use crate::{engine, model::Result};

/// End an interrupted ceremony where it stands, with a true inventory and a receipt
#[derive(clap::Args)]
#[command(mut_arg("reason", |reason| reason.required(true)), after_help = "Example:\n  kubectl ceremony abort web -n shop --reason 'the laptop died'")]
pub struct Args {
    /// The release's name
    name: String,
    /// Refuse unless this is the unfinished ceremony
    #[arg(long, value_name = "ID")]
    ceremony: Option<String>,
    #[command(flatten)]
    record: RecordFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (options, copy) = self.record.options(Duration::ZERO)?;
        let (session, release) = app.connect_to_write(&self.name)?;
        Ok(Report::of_conclusion(
            engine::abort(&session, &release, self.ceremony.as_deref(), &options)?,
            copy,
            &session.workspace,
        ))
    }
}
