//! `--emit-command`, for the commands that have it.

use std::path::{Path, PathBuf};

use super::{App, Report};
use crate::{
    cluster::Rights,
    engine::Request,
    model::{Release, Result},
    render::{Page, Tone},
    safe_fs::quoted,
    unattended::Emitter,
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
    pinned_context: &PinnedContext,
    release: &Release,
    request: Request<'_>,
    output: Option<&Path>,
) -> Result<Report> {
    let session = app.connect(pinned_context.clone(), Rights::Read)?;
    Ok(emitted(
        emitter,
        emitter.preflight(&session, pinned_context, release, request, output)?,
    ))
}

pub fn emitted(emitter: &Emitter, command: Vec<u8>) -> Report {
    let mut page = Page::default();
    page.line(Tone::Strong, "Wrote a command file. To run it:");
    page.line(
        Tone::Plain,
        format_args!(
            "  kubectl ceremony run --command-file {}",
            quoted(emitter.path())
        ),
    );
    Report::new(command, move || page)
}
