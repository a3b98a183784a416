use serde_json::json;

use super::{
    App, Report,
    project::{self, EnvFlag},
};
use crate::{cluster::Rights, commands, model::Result, render};

/// Show where a release stands, or list the releases
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony status web -n shop
  kubectl ceremony status --all-envs")]
#[command(mut_arg("env", |flag| flag.conflicts_with_all(["name", "all_namespaces"])))]
pub struct Args {
    /// The release's name
    name: Option<String>,
    /// List the releases of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List the release's inventory
    #[arg(long, requires = "name", conflicts_with = "all_namespaces")]
    objects: bool,
    #[command(flatten)]
    env: EnvFlag,
    /// Show every environment of the project, and what is waiting for promotion
    #[arg(long, conflicts_with_all = ["name", "all_namespaces", "env"])]
    all_envs: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        if self.all_envs || self.env.env.is_some() {
            return project::status(app, self.env.env.as_deref());
        }
        let pinned_context = app.pinned_context()?;
        let release = self
            .name
            .as_ref()
            .map(|name| pinned_context.release(name))
            .transpose()?;
        let namespace = if self.all_namespaces {
            String::new()
        } else {
            pinned_context.namespace.clone()
        };
        let session = app.connect(pinned_context, Rights::Read)?;
        if !self.all_namespaces
            && let Some(release) = release
        {
            let status = commands::status(&session, &release)?;
            return Report::of(
                &status,
                render::status(&status, self.objects, &app.globals.aim()),
            );
        }
        let mut releases = commands::releases(&session, &namespace)?;
        releases.retain(|status| self.name.as_ref().is_none_or(|name| *name == status.name));
        Report::of(&json!({"releases": releases}), render::releases(&releases))
    }
}
