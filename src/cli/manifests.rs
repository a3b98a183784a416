use std::path::PathBuf;

use serde_json::json;

use super::{App, Report};
use crate::{cluster::Rights, commands, model::Result, render};

/// Print the objects of a release's lock, as YAML
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony manifests web -n shop --generation 4")]
pub struct Args {
    /// The release's name
    name: String,
    /// The generation whose lock to print [default: the lock that was tried last]
    #[arg(long, value_name = "N")]
    generation: Option<u64>,
    /// That lock's file, if the cluster has not stored it; the workspace keeps a copy
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Print the values of Secrets, which are masked otherwise
    #[arg(long)]
    show_secrets: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(&self.name)?;
        let session = app.connect(pinned_context, Rights::Read)?;
        let objects = commands::manifests(
            &session,
            &release,
            self.generation,
            self.lock.as_deref(),
            self.show_secrets,
        )?;
        let page = render::manifests(&objects);
        Report::of(
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}),
            page,
        )
    }
}
