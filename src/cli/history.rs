use std::path::{Path, PathBuf};

use serde_json::json;

use super::{
    App, Report,
    flags::only_name,
    project::{self, EnvFlag},
};
use crate::{
    cluster::Rights,
    commands::{self, report::Scope},
    engine::Session,
    model::{Error, Result},
    render::{self, Page, Tone},
};

/// List a release's ceremonies, or export their receipts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kubectl ceremony history web -n shop --export evidence/\n  kubectl ceremony history -A --export evidence/"
)]
pub struct Args {
    /// The release's name; with --env, the releases to list [default: all]
    #[arg(value_name = "NAME", required_unless_present_any = ["env", "all_namespaces"])]
    names: Vec<String>,
    /// Do it for every release of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["names", "env"])]
    all_namespaces: bool,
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
        if self.all_namespaces {
            return of_every_release(
                &app.connect(pinned_context, Rights::Read)?,
                self.export.as_deref(),
            );
        }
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

/// An export goes into a folder for each cluster, namespace and release. One that fails does not stop the others.
fn of_every_release(session: &Session<'_>, export: Option<&Path>) -> Result<Report> {
    let (mut page, mut histories, mut problems) = (Page::default(), Vec::new(), Vec::new());
    // The uid, since workstations may call one cluster by different names.
    let cluster = session
        .pin
        .cluster
        .uid
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    for release in Scope::Namespace(String::new()).releases(session)? {
        session.cluster.check_stop()?;
        let folder = export.map(|it| {
            it.join(&cluster)
                .join(&release.namespace)
                .join(&release.name)
        });
        match commands::history(session, &release, folder.as_deref()) {
            Ok(generations) => {
                page.line(Tone::Strong, format_args!("== {release}"));
                page.append(render::history(&generations));
                histories.push(json!({"context": session.pin.context, "release": release, "generations": generations}));
            }
            Err(error) => problems.push(error.about(&release)),
        }
    }
    if page.is_empty() && problems.is_empty() {
        page.line(Tone::Plain, "No releases.");
    }
    Ok(Report::of(&json!({"histories": histories}), page)?.failing(Error::all(problems).err()))
}
