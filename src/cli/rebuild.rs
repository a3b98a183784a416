use std::time::Duration;

use super::{App, Report, flags::RecordFlags};
use crate::{engine, model::Result};

/// Restore a deleted or damaged head from the release's records
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony rebuild web -n shop --reason 'the head was deleted by mistake'"
)]
pub struct Args {
    /// The release's name
    name: String,
    #[command(flatten)]
    record: RecordFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (options, copy) = self.record.options(Duration::ZERO)?;
        let (session, release) = app.connect_to_write(&self.name)?;
        Ok(Report::of_conclusion(
            engine::rebuild(&session, &release, &options)?,
            copy,
            &session.workspace,
        ))
    }
}
