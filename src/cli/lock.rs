use std::path::PathBuf;

use super::{App, Report, flags::SourceFlags};
use crate::{commands, compat, model::Result, render, safe_fs::Output};

/// Turn manifests into a lock: one file with the release's exact objects (offline)
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony lock web -f manifests/ --version 1.4.0 --out web.lock"
)]
pub struct Args {
    /// The release's name [default with --qinglong-report: qinglong]
    #[arg(required_unless_present = "qinglong_report")]
    name: Option<String>,
    #[command(flatten)]
    source: SourceFlags,
    /// Also write the lock here; never replaces a file
    #[arg(long, value_name = "LOCK")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let out = self.out.as_deref().map(Output::reserve).transpose()?;
        let name = self.name.as_deref().unwrap_or(compat::RELEASE_NAME);
        let lock = commands::lock(
            name,
            &self.source.options(app.globals.settings()?),
            &app.terminal,
        )?;
        let kept = app.globals.settings()?.workspace()?.keep(&lock)?;
        out.map(|out| out.write(lock.bytes())).transpose()?;
        let mut page = render::lock(&lock, false);
        page.field("saved", self.out.unwrap_or(kept).display());
        Ok(Report::new(lock.bytes(), move || page))
    }
}
