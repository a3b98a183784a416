use std::path::PathBuf;

use super::{App, Report, source::SourceFlags};
use crate::{
    commands, compat,
    model::{Code, Error, Release, Result},
    render,
    safe_fs::Output,
    workspace::encryption::{Recipient, encrypt},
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
    /// Encrypt that file to this public key of age or SSH
    #[arg(
        long,
        value_name = "RECIPIENT",
        allow_hyphen_values = true,
        requires = "out"
    )]
    encrypt_to: Vec<String>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let out = self.out.as_deref().map(Output::reserve).transpose()?;
        let recipients: Vec<Recipient> = self
            .encrypt_to
            .iter()
            .map(|it| it.parse())
            .collect::<Result<_>>()?;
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
        match out {
            Some(out) if recipients.is_empty() => out.write(lock.bytes())?,
            Some(out) => out.write(&encrypt(&recipients, lock.bytes())?)?,
            None => {}
        }
        let mut page = render::lock(&lock, false);
        page.field("saved", self.out.unwrap_or(kept).display());
        Ok(Report::new(lock.bytes(), move || page))
    }
}
