//! What every command is given.

use super::{flags::Globals, signals};
use crate::{
    cluster::Rights,
    compat::find_inheritance,
    engine::Session,
    model::{Release, Result},
    render::Terminal,
    workspace::PinnedContext,
};

pub struct App {
    pub globals: Globals,
    pub terminal: Terminal,
}

impl App {
    pub fn pinned_context(&self) -> Result<PinnedContext> {
        PinnedContext::open(&self.globals.settings()?)
    }

    /// From here on there are children and a scratch folder, so a signal is handled and no longer fatal.
    pub fn connect(
        &self,
        pinned_context: PinnedContext,
        rights: Rights<'_>,
    ) -> Result<Session<'_>> {
        signals::catch(&self.terminal.stop);
        Session::connect(
            pinned_context,
            rights,
            &self.terminal,
            &self.terminal.stop,
            find_inheritance,
        )
    }

    /// A session that may write to the release called `name`.
    pub fn connect_to_write(&self, name: &str) -> Result<(Session<'_>, Release)> {
        let pinned_context = self.pinned_context()?;
        let release = pinned_context.release(name)?;
        Ok((
            self.connect(pinned_context, Rights::Write(&release))?,
            release,
        ))
    }
}
