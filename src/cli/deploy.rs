use super::{
    App, Report,
    ending::OutOrRun,
    flags::{ChoiceFlags, CommitFlag, SourceFlags},
};
use crate::{
    commands, document::Kind, engine::Request, model::Result, render::Terminal, source::git,
};

/// Lock, plan, ask and apply in one go
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony deploy web -f manifests/ -n shop --version 1.4.0"
)]
pub struct Args {
    /// The release's name
    name: String,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    choices: ChoiceFlags,
    #[command(flatten)]
    commit: CommitFlag,
    #[command(flatten)]
    pub then: OutOrRun,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (piped, checkout) = (self.source.reads_stdin(), self.source.checkout());
        let ending = self.then.ending()?;
        let lock = commands::lock(
            &self.name,
            &self.source.options(app.globals.settings()?),
            &app.terminal,
        )?;
        let commit = self
            .commit
            .claimed()
            .or_else(|| git::commit(&checkout, &lock));
        Terminal::reclaim_stdin_if(piped);
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(&self.name)?;
        let session = ending.connect(app, pinned_context, &release)?;
        ending.reach(
            app,
            &session,
            &release,
            Request {
                kind: Kind::Deploy,
                lock: Some(&lock),
                choices: &self.choices.choices(),
                commit: commit.as_ref(),
            },
        )
    }
}
