use std::path::{Path, PathBuf};

use super::{App, Report, signals};
use crate::{
    ceremony::{self, Emitter, Made, Ran, Site},
    document::{Choices, Lock, Stored},
    model::{Release, Result},
    render::{Page, Tone},
};

/// Run a command file, unattended: no flag, variable or pin has a say, and the output is JSON
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  kubectl ceremony apply web.plan --emit-command change/apply.json
  kubectl ceremony run --command-file change/apply.json")]
pub struct Args {
    /// A file from --emit-command, or one of QingLong's
    #[arg(long, value_name = "FILE")]
    command_file: PathBuf,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        signals::catch(&app.terminal.stop);
        let Ran { made, old_names } = ceremony::run(&self.command_file, &app.terminal, &app.terminal.stop)?;
        let report = match made {
            Made::Plan(plan) => Report::new(plan.bytes(), Page::default),
            Made::Receipt(conclusion, workspace) => Report::of_conclusion(*conclusion, None, &workspace),
            Made::Audit(audit) => super::audit::report(&audit)?,
        };
        report.with_fields(old_names)
    }
}

#[derive(clap::Args)]
pub struct EmitFlag {
    /// Only write a command file for `run`, with private copies of its inputs beside it
    #[arg(long, value_name = "FILE")]
    pub emit_command: Option<PathBuf>,
}

impl EmitFlag {
    pub fn emitter(&self) -> Result<Option<Emitter>> {
        self.emit_command.as_deref().map(Emitter::at).transpose()
    }
}

pub fn emit_preflight(
    app: &App,
    emitter: &Emitter,
    (site, release): (Site, &Release),
    wanted: (Option<&Stored<Lock>>, Choices),
    output: Option<&Path>,
) -> Result<Report> {
    signals::catch(&app.terminal.stop);
    Ok(emitted(emitter, emitter.preflight(site, release, wanted, output, (&app.terminal, &app.terminal.stop))?))
}

pub fn emitted(emitter: &Emitter, command: Vec<u8>) -> Report {
    let mut page = Page::default();
    page.line(Tone::Strong, "Wrote a command file. To run it:");
    page.line(Tone::Plain, format_args!("  kubectl ceremony run --command-file {}", emitter.path().display()));
    Report::new(command, move || page)
}
