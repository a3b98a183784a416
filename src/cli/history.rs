use std::path::PathBuf;

use serde_json::json;

use super::{
    App, Report,
    flags::only_name,
    project::{self, EnvFlag},
};
use crate::{cluster::Rights, commands, model::Result, render};

/// List a release's ceremonies, or export their receipts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony history web -n shop --export evidence/")]
pub struct Args {
    /// The release's name; with --env, the releases to list [default: all]
    #[arg(value_name = "NAME", required_unless_present = "env")]
    names: Vec<String>,
    #[command(flatten)]
    env: EnvFlag,
    /// Copy the receipts, their signatures and their plans into this folder, for `audit`
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    export: Option<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        if let Some(environment) = &self.env.env {
            return project::history(app, environment, &self.names, self.export.as_deref());
        }
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(only_name(&self.names)?)?;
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
