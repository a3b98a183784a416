use std::path::PathBuf;

use serde_json::json;

use super::{App, Report, signals};
use crate::{
    commands::{self, DoctorOptions},
    model::{Code, Error, Result},
    render,
    workspace::encryption::read_lock,
};

/// Look for whatever would stop a ceremony, and print each fix; writes nothing to the cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony doctor
  kubectl ceremony doctor web -n shop --lock web.lock")]
pub struct Args {
    /// Also check this release's head, and the permissions on its objects
    name: Option<String>,
    /// Check the permissions on this lock's objects
    #[arg(long)]
    lock: Option<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let read = |path| read_lock(path, &app.globals.identities);
        let lock = self.lock.as_deref().map(read).transpose()?;
        let options = DoctorOptions {
            name: self.name.as_deref(),
            lock: lock.as_ref(),
            aim: &app.globals.aim(),
        };
        signals::catch(&app.terminal.stop);
        let checks = commands::doctor(
            &app.globals.settings()?,
            &options,
            &app.terminal,
            &app.terminal.stop,
        )?;
        let found: usize = checks.iter().map(|check| check.problems.len()).sum();
        let error = (found > 0).then(|| {
            Error::finding(
                Code::DoctorFailed,
                format!("found {found} problem{}", if found == 1 { "" } else { "s" }),
            )
            .hint("apply each fix, then run this again")
        });
        Ok(Report::of(
            &json!({"ok": error.is_none(), "checks": checks}),
            render::checks(&checks),
        )?
        .failing(error))
    }
}
