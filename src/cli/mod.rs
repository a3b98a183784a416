//! Flags in, text or JSON out: a file per command.

mod abort;
mod apply;
mod approve;
mod audit;
mod complete;
mod completion;
mod deploy;
mod doctor;
mod emit;
mod ending;
mod flags;
mod history;
mod init;
mod lock;
mod plan;
mod prune;
mod rebuild;
mod report;
mod resume;
mod retire;
mod rollback;
mod run;
mod show;
mod signals;
mod status;
#[cfg(test)]
mod tests;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use flags::Globals;
use report::Report;

use crate::{
    cluster::Rights,
    compat::find_inheritance,
    engine::Session,
    model::{Code, Error, Release, Result},
    render::Terminal,
    workspace::PinnedContext,
};

/// Apply exactly the reviewed plan, prove the rollout, and keep a receipt that can be audited offline.
#[derive(Parser)]
#[command(
    name = "kubectl-ceremony",
    bin_name = "kubectl ceremony",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  kubectl ceremony init
  kubectl ceremony deploy web -f manifests/ -n shop --create-namespace

Exit codes: 0 done; 1 verify, audit or doctor found something; 2 wrong usage or input;
3 refused, cluster untouched; 4 failed, with a receipt; 5 unfinished: resume or abort."
)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Lock(lock::Args),
    Plan(plan::Args),
    Show(show::Args),
    Approve(approve::Args),
    Apply(apply::Args),
    Deploy(deploy::Args),
    Rollback(rollback::Args),
    Retire(retire::Args),
    Resume(resume::Args),
    Abort(abort::Args),
    Rebuild(rebuild::Args),
    Status(status::Args),
    History(history::Args),
    Verify(verify::Args),
    Audit(audit::Args),
    Run(run::Args),
    Doctor(doctor::Args),
    Prune(prune::Args),
    Completion(completion::Args),
}

/// What every command is given.
struct App {
    globals: Globals,
    terminal: Terminal,
}

impl App {
    fn pinned_context(&self) -> Result<PinnedContext> {
        PinnedContext::open(&self.globals.settings()?)
    }

    /// From here on there are children and a scratch folder, so a signal is handled and no longer fatal.
    fn connect(&self, pinned_context: PinnedContext, rights: Rights<'_>) -> Result<Session<'_>> {
        signals::catch(&self.terminal.stop);
        Session::connect(pinned_context, rights, &self.terminal, &self.terminal.stop, find_inheritance)
    }

    /// A session that may write to the release called `name`.
    fn connect_to_write(&self, name: &str) -> Result<(Session<'_>, Release)> {
        let pinned_context = self.pinned_context()?;
        let release = pinned_context.release(name)?;
        Ok((self.connect(pinned_context, Rights::Write(&release))?, release))
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    if let Some(code) = complete::complete_if_asked().or_else(crate::kubectl::become_child_if_asked) {
        return code;
    }
    let Cli { mut globals, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return report::usage(&error),
    };
    if matches!(command, Command::Run(_)) {
        globals.output = flags::Format::Json;
    }
    let app = App { globals, terminal: Terminal::default() };
    let report = run(&app, command).unwrap_or_else(Report::of_error);
    report.aimed(&app.globals.aim()).print(app.globals.output, &app.terminal)
}

fn run(app: &App, command: Command) -> Result<Report> {
    if app.globals.output == flags::Format::Markdown && !matches!(command, Command::Show(_)) {
        return Err(Error::input(Code::Usage, "-o markdown is for `show RECEIPT`").hint("use -o json, or leave -o out"));
    }
    match command {
        Command::Init(args) => args.run(app),
        Command::Lock(args) => args.run(app),
        Command::Plan(args) => args.run(app),
        Command::Show(args) => args.run(app),
        Command::Approve(args) => args.run(app),
        Command::Apply(args) => args.run(app),
        Command::Deploy(args) => args.run(app),
        Command::Rollback(args) => args.run(app),
        Command::Retire(args) => args.run(app),
        Command::Resume(args) => args.run(app),
        Command::Abort(args) => args.run(app),
        Command::Rebuild(args) => args.run(app),
        Command::Status(args) => args.run(app),
        Command::History(args) => args.run(app),
        Command::Verify(args) => args.run(app),
        Command::Audit(args) => args.run(app),
        Command::Run(args) => args.run(app),
        Command::Doctor(args) => args.run(app),
        Command::Prune(args) => args.run(app),
        Command::Completion(args) => args.run(app),
    }
}
