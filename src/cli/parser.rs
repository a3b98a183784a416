//! The list of commands. A new command gets a file, a variant here, a line in `run`, and a task in `help.rs`.

use clap::{Parser, Subcommand};

use super::{
    App, Report, abort, apply, approve, audit, bundle, capabilities, completion, deploy, diff,
    doctor, flags::Globals, guard, health, history, init, lock, manifests, plan, prune, rebuild,
    report, resume, retire, rollback, run, settle, show, status, verify,
};
use crate::model::Result;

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

Exit codes:
  0  done
  1  verify, audit, doctor, bundle check or --exit-code found something
  2  wrong usage or input
  3  refused, cluster untouched
  4  failed, with a receipt
  5  unfinished: resume or abort"
)]
pub struct Cli {
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Init(init::Args),
    Capabilities(capabilities::Args),
    Lock(lock::Args),
    Bundle(bundle::Args),
    Plan(plan::Args),
    Show(show::Args),
    Approve(approve::Args),
    Apply(apply::Args),
    Deploy(Box<deploy::Args>),
    Rollback(rollback::Args),
    Retire(retire::Args),
    Resume(resume::Args),
    Abort(abort::Args),
    Rebuild(rebuild::Args),
    Status(status::Args),
    History(history::Args),
    Diff(diff::Args),
    Manifests(manifests::Args),
    Verify(verify::Args),
    Health(health::Args),
    Audit(audit::Args),
    Report(report::Args),
    Settle(settle::Args),
    Guard(guard::Args),
    Run(run::Args),
    Doctor(doctor::Args),
    Prune(prune::Args),
    Completion(completion::Args),
}

impl Command {
    /// Whether its result is a plan or a receipt that it does not act on.
    pub fn has_markdown(&self) -> bool {
        match self {
            Self::Show(_) | Self::Plan(_) | Self::Report(_) => true,
            Self::Deploy(args) => args.then.only_plans(),
            Self::Rollback(args) => args.then.only_plans(),
            Self::Retire(args) => args.then.only_plans(),
            _ => false,
        }
    }

    pub fn run(self, app: &App) -> Result<Report> {
        match self {
            Self::Init(args) => args.run(app),
            Self::Capabilities(args) => args.run(app),
            Self::Lock(args) => args.run(app),
            Self::Bundle(args) => args.run(app),
            Self::Plan(args) => args.run(app),
            Self::Show(args) => args.run(app),
            Self::Approve(args) => args.run(app),
            Self::Apply(args) => args.run(app),
            Self::Deploy(args) => args.run(app),
            Self::Rollback(args) => args.run(app),
            Self::Retire(args) => args.run(app),
            Self::Resume(args) => args.run(app),
            Self::Abort(args) => args.run(app),
            Self::Rebuild(args) => args.run(app),
            Self::Status(args) => args.run(app),
            Self::History(args) => args.run(app),
            Self::Diff(args) => args.run(app),
            Self::Manifests(args) => args.run(app),
            Self::Verify(args) => args.run(app),
            Self::Health(args) => args.run(),
            Self::Audit(args) => args.run(app),
            Self::Report(args) => args.run(app),
            Self::Settle(args) => args.run(app),
            Self::Guard(args) => args.run(app),
            Self::Run(args) => args.run(app),
            Self::Doctor(args) => args.run(app),
            Self::Prune(args) => args.run(app),
            Self::Completion(args) => args.run(app),
        }
    }
}
