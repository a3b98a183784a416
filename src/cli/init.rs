use std::path::PathBuf;

use super::{App, Report, signals};
use crate::{
    commands::{self, InitOptions},
    kubeconfig::AccessChoices,
    model::{Digest, Result},
    render,
};

/// Pin a context: its server, its cluster, and the kubectl that will speak to it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony init --context prod --kubectl /usr/local/bin/kubectl"
)]
pub struct Args {
    /// The kubectl to pin [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    kubectl: Option<PathBuf>,
    /// Refuse unless kubectl has this digest
    #[arg(long, value_name = "DIGEST")]
    kubectl_digest: Option<Digest>,
    /// Refuse unless the cluster has this uid (that of kube-system)
    #[arg(long, value_name = "UID")]
    cluster_uid: Option<String>,
    /// Replace this context's pin
    #[arg(long)]
    repin: bool,
    /// Pin the kubeconfig's exec credential helper, so that it may run
    #[arg(long)]
    pin_helper: bool,
    /// A variable that the helper may see, beside PATH and HOME
    #[arg(long, value_name = "NAME", requires = "pin_helper")]
    helper_env: Vec<String>,
    /// Pin the current proxy variables, so that kubectl uses them
    #[arg(long)]
    proxy_env: bool,
    /// Accept a context that does not verify its server's certificate
    #[arg(long)]
    allow_insecure: bool,
    /// Pin a program that a policy names as an absence probe
    #[arg(long = "probe", value_name = "NAME=PATH", value_parser = probe)]
    probes: Vec<(String, PathBuf)>,
}

fn probe(text: &str) -> Result<(String, PathBuf), String> {
    let parts = text
        .split_once('=')
        .filter(|(name, path)| !name.is_empty() && !path.is_empty());
    parts
        .map(|(name, path)| (name.into(), path.into()))
        .ok_or_else(|| "write NAME=PATH".into())
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let Self {
            kubectl,
            kubectl_digest,
            cluster_uid,
            repin,
            pin_helper,
            helper_env,
            proxy_env,
            allow_insecure,
            probes,
        } = self;
        let access = AccessChoices {
            allow_insecure,
            pin_helper,
            helper_env,
            proxy_env,
        };
        let options = InitOptions {
            kubectl,
            kubectl_digest,
            cluster_uid,
            repin,
            access,
            probes,
        };
        signals::catch(&app.terminal.stop);
        let pin = commands::init(
            &app.globals.settings()?,
            &options,
            &app.terminal,
            &app.terminal.stop,
        )?;
        Report::of(&*pin, render::pin(&pin))
    }
}
