use std::path::PathBuf;

use super::{App, Report, signals};
use crate::{
    commands::{self, Made, Ran},
    model::Result,
    render::Page,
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
        let Ran {
            made,
            compat_fields,
        } = commands::run(&self.command_file, &app.terminal, &app.terminal.stop)?;
        let report = match made {
            Made::Plan(plan) => Report::new(plan.bytes(), Page::default),
            Made::Receipt(applied) => {
                Report::of_conclusion(applied.conclusion, None, &applied.workspace)
            }
            Made::Audit(audit) => super::audit::report(&audit)?,
        };
        report.with_fields(compat_fields)
    }
}
