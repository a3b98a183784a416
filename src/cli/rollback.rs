use std::path::PathBuf;

use super::{App, Report, ending::OutOrRun, flags::ChoiceFlags};
use crate::{commands, document::Kind, engine::Request, model::Result};

/// Restore an earlier lock, as an ordinary plan with a diff
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony rollback web -n shop --to 4 --keep-removed")]
pub struct Args {
    /// The release's name
    name: String,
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
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (ending, pinned_context) = (self.then.ending()?, app.pinned_context()?);
        let release = pinned_context.release(&self.name)?;
        let session = ending.connect(app, pinned_context, &release)?;
        let target = commands::rollback_target(&session, &release, self.to, self.lock.as_deref())?;
        ending.reach(
            app,
            &session,
            &release,
            Request {
                kind: Kind::Rollback,
                lock: Some(&target.lock),
                choices: &self.choices.choices(),
                commit: target.commit.as_ref(),
            },
        )
    }
}
