use std::path::PathBuf;

use super::{
    App, Report,
    ending::OutOrRun,
    flags::{ChoiceFlags, only_name},
    project::{self, Change, EnvFlag, RunningFlags},
};
use crate::{commands, document::Kind, engine::Request, model::Result};

/// Restore an earlier lock, as an ordinary plan with a diff
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony rollback web -n shop --to 4 --keep-removed
  kubectl ceremony rollback --env production")]
#[command(mut_arg("env", |flag| flag.conflicts_with_all(["to", "lock", "after"])))]
pub struct Args {
    /// The release's name; with --env, the releases to take back [default: those of the latest deploy]
    #[arg(value_name = "NAME", required_unless_present = "env")]
    names: Vec<String>,
    #[command(flatten)]
    env: EnvFlag,
    /// The generation whose lock to restore [default: the last other lock that succeeded]
    #[arg(long, value_name = "GENERATION")]
    to: Option<u64>,
    /// That lock, if neither this workspace nor the cluster has it
    #[arg(long)]
    lock: Option<PathBuf>,
    #[command(flatten)]
    choices: ChoiceFlags,
    #[command(flatten)]
    pub then: OutOrRun,
    #[command(flatten)]
    running: RunningFlags,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let choices = self.choices.choices();
        if let Some(environment) = &self.env.env {
            let change = Change {
                pinning: None,
                kind: Kind::Rollback,
                environment,
                names: &self.names,
                choices,
                commit: None,
            };
            return project::change(app, change, &self.running, self.then);
        }
        self.running.refuse()?;
        let name = only_name(&self.names)?;
        let (ending, pinned_context) = (self.then.ending()?, app.pinned_context()?);
        let release = pinned_context.release(name)?;
        let session = ending.connect(app, pinned_context, &release)?;
        let target = commands::rollback_target(&session, &release, self.to, self.lock.as_deref())?;
        ending.reach(
            app,
            &session,
            &release,
            Request {
                commit: target.commit.as_ref(),
                ..Request::new(Kind::Rollback, Some(&target.lock), &choices)
            },
        )
    }
}
