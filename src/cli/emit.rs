//! `--emit-command`, for the commands that have it.

use std::path::{Path, PathBuf};

use super::{App, Report, signals};
use crate::{
    commands::Emitter,
    document::{Choices, Lock, Stored},
    model::{Release, Result},
    render::{Page, Tone},
    safe_fs::quoted,
    workspace::PinnedContext,
};

#[derive(clap::Args)]
pub struct EmitFlag {
    /// Only write a command file for `run`, with private copies of its inputs beside it
    #[arg(long, value_name = "FILE")]
    pub emit_command: Option<PathBuf>,
}

impl EmitFlag {
    pub fn emitter(&self) -> Result<Option<Emitter>> {
        self.emit_command.as_deref().map(Emitter::at).transpose()
    }
}

pub fn emit_preflight(
    app: &App,
    emitter: &Emitter,
    (pinned_context, release): (PinnedContext, &Release),
    wanted: (Option<&Stored<Lock>>, Choices),
    output: Option<&Path>,
) -> Result<Report> {
    signals::catch(&app.terminal.stop);
    Ok(emitted(
        emitter,
        emitter.preflight(pinned_context, release, wanted, output, (&app.terminal, &app.terminal.stop))?,
    ))
}

pub fn emitted(emitter: &Emitter, command: Vec<u8>) -> Report {
    let mut page = Page::default();
    page.line(Tone::Strong, "Wrote a command file. To run it:");
    page.line(Tone::Plain, format_args!("  kubectl ceremony run --command-file {}", quoted(emitter.path())));
    Report::new(command, move || page)
}
