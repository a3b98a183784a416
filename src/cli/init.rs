use std::path::PathBuf;

use serde_json::json;

use super::{
    App, Report,
    project::{self, EnvFlag},
    signals,
};
use crate::{
    commands::{self, InitOptions, ToolChoice},
    kubeconfig::AccessChoices,
    model::{Digest, Error, Result},
    project::Context,
    render::{self, Page},
    workspace::Settings,
};

/// Pin a context: its server, its cluster, and the kubectl that will speak to it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony init --context prod --kubectl /usr/local/bin/kubectl
  kubectl ceremony init --tool helm --tool sops
  kubectl ceremony init --env production")]
#[command(mut_arg("env", |flag| flag.conflicts_with("cluster_uid")))]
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
    /// Replace the pin of this context, or of the tool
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
    /// Pin helm, sops or oras, from PATH or the path given; by itself this needs no cluster, and pins no context
    #[arg(long = "tool", value_name = "NAME[=PATH]", value_parser = tool)]
    tools: Vec<ToolChoice>,
    /// A variable that the tool may see
    #[arg(long, value_name = "NAME", requires = "tools")]
    tool_env: Vec<String>,
    #[command(flatten)]
    env: EnvFlag,
}

fn tool(text: &str) -> Result<ToolChoice, String> {
    let (name, path) = text
        .split_once('=')
        .map_or((text, None), |(name, path)| (name, Some(path)));
    if commands::TOOLS.iter().all(|(known, ..)| *known != name) || path == Some("") {
        return Err("write helm, sops or oras, with =PATH unless it is the one on PATH".into());
    }
    Ok(ToolChoice {
        name: name.into(),
        path: path.map(Into::into),
    })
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
            tools,
            tool_env,
            env: EnvFlag { env },
        } = self;
        let contexts = env
            .as_deref()
            .map(|name| contexts_of(app, name))
            .transpose()?;
        let (settings, mut page, mut pinned) =
            (app.globals.settings()?, Page::default(), Vec::new());
        signals::catch(&app.terminal.stop);
        for tool in &tools {
            let pin = commands::pin_tool(&settings.workspace()?, tool, &tool_env, repin)?;
            page.append(render::tool(&pin));
            pinned.push(pin);
        }
        let is_about_the_context = contexts.is_some()
            || kubectl.is_some()
            || kubectl_digest.is_some()
            || cluster_uid.is_some()
            || pin_helper
            || proxy_env
            || allow_insecure
            || !probes.is_empty();
        if !tools.is_empty() && !is_about_the_context {
            return Report::of(&json!({"tools": pinned}), page);
        }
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
        if let Some(contexts) = contexts {
            return pin_each(app, &contexts, &options, page);
        }
        let pin = commands::init(&settings, &options, &app.terminal, &app.terminal.stop)?;
        page.append(render::pin(&pin));
        Report::of(&*pin, page)
    }
}

/// Each with the namespace of its first release, by which someone who may not read kube-system knows the cluster.
fn contexts_of(app: &App, environment: &str) -> Result<Vec<Settings>> {
    let (project, clusters) = (project::load(app)?, project::clusters(app)?);
    let environment = project.environment(environment)?;
    clusters.check_contexts(&project, environment)?;
    let settings = |context: &Context| Settings {
        namespace: context.releases.iter().find_map(|it| it.namespace.clone()),
        ..clusters.settings_for(&context.name)
    };
    Ok(environment.contexts.iter().map(settings).collect())
}

/// One that fails does not keep the others from being pinned.
fn pin_each(
    app: &App,
    contexts: &[Settings],
    options: &InitOptions,
    mut page: Page,
) -> Result<Report> {
    let (mut pins, mut problems) = (Vec::new(), Vec::new());
    for settings in contexts {
        app.terminal.stop.check()?;
        match commands::init(settings, options, &app.terminal, &app.terminal.stop) {
            Ok(pin) => {
                page.append(render::pin(&pin));
                pins.push(json!(*pin));
            }
            Err(error) => {
                problems.push(error.about(settings.context.as_deref().unwrap_or_default()))
            }
        }
    }
    Ok(Report::of(&json!({"pins": pins}), page)?.failing(Error::all(problems).err()))
}
