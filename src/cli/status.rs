use serde_json::json;

use super::{App, Report};
use crate::{ceremony, cluster::Rights, model::Result, render};

/// Show where a release stands, or list the releases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony status web -n shop")]
pub struct Args {
    /// The release's name
    name: Option<String>,
    /// List the releases of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List the release's inventory
    #[arg(long, requires = "name", conflicts_with = "all_namespaces")]
    objects: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let site = app.site()?;
        let release = self.name.as_ref().map(|name| site.release(name)).transpose()?;
        let namespace = if self.all_namespaces { String::new() } else { site.namespace.clone() };
        let session = app.connect(site, Rights::Read)?;
        if let Some(release) = release.filter(|_| !self.all_namespaces) {
            let status = ceremony::status(&session, &release)?;
            return Report::of(&status, render::status(&status, self.objects, &app.globals.aim()));
        }
        let mut releases = ceremony::releases(&session, &namespace)?;
        releases.retain(|status| self.name.as_ref().is_none_or(|name| *name == status.name));
        Report::of(&json!({"releases": releases}), render::releases(&releases))
    }
}
