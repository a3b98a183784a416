use std::path::PathBuf;

use super::{
    App, Report,
    emit::{EmitFlag, emit_preflight},
    ending::Ending,
    flags::{ChoiceFlags, CommitFlag},
};
use crate::{
    document::Kind, engine::Request, model::Result, safe_fs::Output, source::git,
    workspace::encryption::read_lock,
};

/// Show what a lock would change in the cluster; writes nothing to it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony plan web.lock -n shop --out web.plan")]
#[command(mut_arg("emit_command", |flag| flag.conflicts_with("commit")))]
pub struct Args {
    /// The lock
    lock: PathBuf,
    #[command(flatten)]
    choices: ChoiceFlags,
    /// Also write the plan here; never replaces a file
    #[arg(long, value_name = "PLAN")]
    out: Option<PathBuf>,
    /// Exit 1 if the plan has changes
    #[arg(long, conflicts_with = "emit_command")]
    exit_code: bool,
    /// Fold nothing in the plan that is shown
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    commit: CommitFlag,
    #[command(flatten)]
    emit: EmitFlag,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let emitter = self.emit.emitter()?;
        let ending = Ending::Save {
            out: self.out.as_deref().map(Output::reserve).transpose()?,
            full: self.full,
            exit_code: self.exit_code,
        };
        let lock = read_lock(&self.lock, &app.globals.identities)?;
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(&lock.name)?;
        let commit = self
            .commit
            .claimed()
            .or_else(|| git::exact_commit(".".as_ref(), &lock));
        let choices = self.choices.choices();
        let request = Request {
            commit: commit.as_ref(),
            ..Request::new(Kind::Deploy, Some(&lock), &choices)
        };
        if let Some(emitter) = emitter {
            return emit_preflight(
                app,
                &emitter,
                &pinned_context,
                &release,
                request,
                self.out.as_deref(),
            );
        }
        let session = ending.connect(app, pinned_context, &release)?;
        ending.reach(app, &session, &release, request)
    }
}
