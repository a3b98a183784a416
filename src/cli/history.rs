use std::path::PathBuf;

use serde_json::json;

use super::{App, Report};
use crate::{cluster::Rights, commands, model::Result, render};

/// List a release's ceremonies, or export their receipts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony history web -n shop --export evidence/")]
pub struct Args {
    /// The release's name
    name: String,
    /// Copy the receipts, their signatures and their plans into this folder, for `audit`
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    export: Option<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(&self.name)?;
        let generations = commands::history(
            &app.connect(pinned_context, Rights::Read)?,
            &release,
            self.export.as_deref(),
        )?;
        Report::of(
            &json!({"release": release, "generations": generations}),
            render::history(&generations),
        )
    }
}
