use std::path::PathBuf;

use super::{
    App, Report,
    emit::{EmitFlag, emitted},
    flags::{CommitFlag, RunFlags, check_can_ask},
    report::ReceiptCopy,
};
use crate::{
    cluster::Rights,
    document::{Plan, approval::Approval},
    engine,
    model::{Code, Digest, Error, Result},
    workspace::carry_in,
};

/// Apply exactly a saved plan, or refuse it as stale
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony apply web.plan --confirm sha256:DIGEST --receipt web.receipt.json"
)]
// ssh-keygen and its agent are found through the environment, which a command file does not have.
#[command(mut_arg("emit_command", |flag| flag.conflicts_with_all(["sign_key", "commit"])))]
pub struct Args {
    /// The plan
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
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let emitter = self.emit.emitter()?;
        let (mut options, copy) = self.run.options(self.confirm.is_some())?;
        options.commit = self.commit.claimed();
        options.checkout = Some(".".into());
        let plan = carry_in::<Plan>(&self.plan)?;
        let approvals = self
            .approvals
            .iter()
            .map(|path| carry_in::<Approval>(path))
            .collect::<Result<Vec<_>>>()?;
        options.approvals = approvals
            .iter()
            .map(|approval| Approval::clone(approval))
            .collect();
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
        // What `sha256sum` prints will do too.
        let names_it = |given: &String| {
            format!("sha256:{}", given.trim_start_matches("sha256:")).parse::<Digest>()
                == Ok(plan.digest())
        };
        if let Some(given) = self.confirm.filter(|given| !names_it(given)) {
            return Err(Error::refused(
                Code::WrongConfirmation,
                format!(
                    "{} is not the plan that --confirm names ({given})",
                    self.plan.display()
                ),
            )
            .hint(format!(
                "review it with `kubectl ceremony show {}`, which prints its digest",
                self.plan.display()
            )));
        }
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
