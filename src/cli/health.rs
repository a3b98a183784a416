use std::path::PathBuf;

use serde_json::json;

use super::Report;
use crate::{commands, model::Result, render};

/// Judge saved custom resources by the health rules, without a cluster
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony health -f ceph-cluster.yaml --policy policy.yaml"
)]
pub struct Args {
    /// An object or a list, as `kubectl get -o yaml` prints it; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The policy whose healthCheckExprs come first
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Use the generic rule in place of the built-in ones
    #[arg(long)]
    generic: bool,
}

impl Args {
    pub fn run(self) -> Result<Report> {
        let judged = commands::health(&self.files, self.policy.as_deref(), self.generic)?;
        Report::of(&json!({"objects": judged}), render::health(&judged))
    }
}
