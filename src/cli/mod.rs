//! Flags in, text or JSON out: a file per command.

mod abort;
mod app;
mod apply;
mod approve;
mod audit;
mod bundle;
mod capabilities;
mod complete;
mod completion;
mod deploy;
mod diff;
mod doctor;
mod emit;
mod ending;
mod flags;
mod guard;
mod health;
mod help;
mod history;
mod init;
mod lock;
mod manifests;
mod output;
mod parser;
mod plan;
mod project;
mod prune;
mod rebuild;
mod report;
mod resume;
mod retire;
mod rollback;
mod run;
mod settle;
mod show;
mod signals;
mod source;
mod status;
#[cfg(test)]
mod tests;
mod verify;

use std::process::ExitCode;

use app::App;
use clap::{CommandFactory, FromArgMatches};
use output::{Format, Report};
use parser::{Cli, Command};

use crate::{
    model::{Code, Error, Result},
    render::Terminal,
};

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    if let Some(code) = complete::complete_if_asked().or_else(crate::process::become_child_if_asked)
    {
        return code;
    }
    let matches = help::with_tasks(Cli::command()).try_get_matches();
    let Cli {
        mut globals,
        command,
    } = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return output::usage(&error),
    };
    if matches!(command, Command::Run(_)) {
        globals.output = Format::Json;
    }
    let app = App {
        globals,
        terminal: Terminal::default(),
    };
    let report = check_and_run(&app, command).unwrap_or_else(Report::of_error);
    report
        .aimed(&app.globals.aiming_flags())
        .print(app.globals.output, &app.terminal)
}

fn check_and_run(app: &App, command: Command) -> Result<Report> {
    if app.globals.output == Format::Markdown && !command.has_markdown() {
        return Err(Error::input(
            Code::Usage,
            "-o markdown is for `show`, `plan`, `report`, and commands that save a plan with --out",
        )
        .hint("use -o json, or leave -o out"));
    }
    if app.globals.output == Format::Csv && !matches!(command, Command::Report(_)) {
        return Err(Error::input(Code::Usage, "-o csv is for `report`")
            .hint("use -o json, or leave -o out"));
    }
    command.run(app)
}
