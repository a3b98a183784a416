use std::path::{Path, PathBuf};

use super::{
    App, Report,
    emit::{EmitFlag, emitted},
    flags::{CommitFlag, RunFlags, check_can_ask},
    output::ReceiptCopy,
    project::{self, RunningFlags, Saved},
};
use crate::{
    cluster::Rights,
    document::{Plan, approval::Approval},
    engine,
    model::{Code, Digest, Error, Result},
    project::Plans,
    workspace::carry_in,
};

/// Apply exactly a saved plan, or refuse it as stale
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony apply web.plan --confirm sha256:DIGEST --receipt web.receipt.json
  kubectl ceremony apply plans/ --approval mine.approval")]
// ssh-keygen and its agent are found through the environment, which a command file does not have.
#[command(mut_arg("emit_command", |flag| flag.conflicts_with_all(["sign_key", "commit"])))]
pub struct Args {
    /// The plan, or a project's folder of plans
    plan: PathBuf,
    /// The plan's lock, if neither this workspace nor the cluster has it
    #[arg(long)]
    lock: Option<PathBuf>,
    /// Do not ask, provided that the plan has this digest
    #[arg(long, value_name = "PLAN_DIGEST")]
    confirm: Option<String>,
    /// An approval of this plan
    #[arg(long = "approval", value_name = "FILE")]
    approvals: Vec<PathBuf>,
    #[command(flatten)]
    commit: CommitFlag,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    emit: EmitFlag,
    #[command(flatten)]
    running: RunningFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (emitter, mut run) = (self.emit.emitter()?, self.run);
        let is_a_folder = self.plan.is_dir();
        let receipts = is_a_folder.then(|| run.take_receipt()).flatten();
        let (mut options, copy) = run.options(self.confirm.is_some())?;
        options.commit = self.commit.claimed();
        options.checkout = Some(".".into());
        let approvals = self
            .approvals
            .iter()
            .map(|path| carry_in::<Approval>(path))
            .collect::<Result<Vec<_>>>()?;
        options.approvals = approvals
            .iter()
            .map(|approval| Approval::clone(approval))
            .collect();
        if is_a_folder {
            if emitter.is_some() || self.lock.is_some() {
                return Err(Error::input(
                    Code::Usage,
                    "--lock and --emit-command are for one plan",
                )
                .hint("a folder of plans takes its locks from --locks DIR"));
            }
            let plans = Plans::read(&self.plan)?;
            check_confirmation(self.confirm, &self.plan, plans.index.digest())?;
            let saved = Saved {
                folder: &self.plan,
                plans,
                options,
                receipts,
            };
            return project::apply_saved(app, saved, &self.running);
        }
        self.running.refuse()?;
        let plan = carry_in::<Plan>(&self.plan)?;
        if let Some(namespace) = app
            .globals
            .namespace
            .as_ref()
            .filter(|namespace| **namespace != plan.release.namespace)
        {
            let message = format!(
                "the plan is for namespace {}, not {namespace}",
                plan.release.namespace
            );
            return Err(Error::input(Code::Usage, message)
                .hint("leave out -n, or make a plan for that namespace"));
        }
        check_confirmation(self.confirm, &self.plan, plan.digest())?;
        let pinned_context = app.pinned_context()?;
        if let Some(emitter) = emitter {
            let output = copy.as_ref().map(ReceiptCopy::path);
            let command = emitter.apply(
                &pinned_context,
                &plan,
                self.lock.as_deref(),
                &approvals,
                options,
                output,
            )?;
            return Ok(emitted(&emitter, command));
        }
        check_can_ask(options.ask)?;
        let session = app.connect(pinned_context, Rights::Write(&plan.release))?;
        Ok(Report::of_conclusion(
            engine::apply(&session, &plan, self.lock.as_deref(), &options)?,
            copy,
            &session.workspace,
        ))
    }
}

fn check_confirmation(confirm: Option<String>, path: &Path, digest: Digest) -> Result<()> {
    // What `sha256sum` prints will do too.
    let names_it = |given: &String| {
        format!("sha256:{}", given.trim_start_matches("sha256:")).parse::<Digest>() == Ok(digest)
    };
    if let Some(given) = confirm.filter(|given| !names_it(given)) {
        return Err(Error::refused(
            Code::WrongConfirmation,
            format!(
                "{} is not the plan that --confirm names ({given})",
                path.display()
            ),
        )
        .hint(format!(
            "review it with `kubectl ceremony show {}`, which prints its digest",
            path.display()
        )));
    }
    Ok(())
}
