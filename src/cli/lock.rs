use std::path::PathBuf;

use super::{App, Report, source::SourceFlags};
use crate::{
    commands, compat,
    model::{Code, Error, Release, Result},
    render,
    safe_fs::Output,
};

/// Turn manifests or a chart into a lock: one file with the release's exact objects (offline)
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
    /// Render the chart for the cluster that wrote this file with `capabilities --out`
    #[arg(long, value_name = "FILE", requires = "chart")]
    capabilities: Option<PathBuf>,
    /// Render the chart as an upgrade, and not as an install
    #[arg(long, requires = "capabilities")]
    is_upgrade: bool,
    /// Also write the lock here; never replaces a file
    #[arg(long, value_name = "LOCK")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let out = self.out.as_deref().map(Output::reserve).transpose()?;
        let name = self.name.as_deref().unwrap_or(compat::RELEASE_NAME);
        let options = self.source.options(app.globals.settings()?);
        let lock = match options.chart.clone() {
            Some(chart) => {
                let namespace = app.globals.namespace.as_ref().ok_or_else(|| {
                    Error::input(Code::Usage, "a chart is rendered for one namespace")
                        .hint("name it with -n")
                })?;
                let chart = commands::ChartOptions {
                    capabilities: self.capabilities,
                    is_upgrade: self.is_upgrade,
                    ..chart
                };
                commands::lock_chart(
                    &Release::new(name, namespace)?,
                    &options,
                    &chart,
                    &app.terminal,
                )?
            }
            None => commands::lock_manifests(name, &options, &app.terminal)?,
        };
        let kept = app.globals.settings()?.workspace()?.keep(&lock)?;
        out.map(|out| out.write(lock.bytes())).transpose()?;
        let mut page = render::lock(&lock, false);
        page.field("saved", self.out.unwrap_or(kept).display());
        Ok(Report::new(lock.bytes(), move || page))
    }
}
