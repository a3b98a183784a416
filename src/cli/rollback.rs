use std::path::PathBuf;

use super::{App, Report, ending::OutOrRun, flags::ChoiceFlags};
use crate::{
    ceremony::{self, Request},
    document::Kind,
    model::Result,
};

/// Restore an earlier lock, as an ordinary plan with a diff
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony rollback web -n shop --to 4 --keep-removed")]
pub struct Args {
    /// The release's name
    name: String,
    /// The generation whose lock to restore [default: the last other lock that succeeded]
    #[arg(long, value_name = "GENERATION")]
    to: Option<u64>,
    /// That lock, if it is not in this workspace
    #[arg(long)]
    lock: Option<PathBuf>,
    #[command(flatten)]
    choices: ChoiceFlags,
    #[command(flatten)]
    then: OutOrRun,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (ending, site) = (self.then.ending()?, app.site()?);
        let release = site.release(&self.name)?;
        let session = ending.connect(app, site, &release)?;
        let lock = ceremony::rollback_lock(&session, &release, self.to, self.lock.as_deref())?;
        ending.reach(
            app,
            &session,
            &release,
            Request { kind: Kind::Rollback, lock: Some(&lock), choices: &self.choices.choices() },
        )
    }
}
