//! `status` and `history` of a project.

use std::path::Path;

use serde_json::{Value, json};

use super::flags::{clusters, load};
use crate::{
    cli::{App, Report, output::error_json},
    cluster::Rights,
    commands::{
        self,
        project::{Cell, ContextStatus},
    },
    model::{Code, Error, Result},
    project::{Environment, context_in_a_file_name},
    render::{self, Page, Tone},
};

/// Of one environment, or of all.
pub fn status(app: &App, environment: Option<&str>) -> Result<Report> {
    let (project, clusters) = (load(app)?, clusters(app)?);
    let environments: Vec<&Environment> = match environment {
        Some(name) => vec![project.environment(name)?],
        None => project.environments.iter().collect(),
    };
    // Across an air gap, no kubeconfig has the contexts of every environment.
    if environment.is_some() {
        clusters.check_contexts(&project, environments[0])?;
    }
    let contexts = commands::project::status(&clusters, &project, &environments);
    app.terminal.stop.check()?;
    let unread: Vec<Error> = contexts
        .iter()
        .filter_map(|it| Some(it.cells.as_ref().err()?.clone().about(&it.context)))
        .collect();
    let error = (unread.len() == contexts.len())
        .then(|| Error::all(unread).err())
        .flatten();
    let document = json!({"contexts": contexts.iter().map(context_json).collect::<Vec<_>>()});
    Ok(Report::of(
        &document,
        render::project_status(&project.releases, &contexts),
    )?
    .failing(error))
}

fn context_json(status: &ContextStatus) -> Value {
    let cell = |cell: &Cell| {
        let mut status = json!(cell.status.as_ref().ok());
        status
            .as_object_mut()
            .map(|fields| fields.remove("inventory"));
        json!({"name": cell.name, "status": status, "waiting": cell.waiting, "error": cell.status.as_ref().err().map(error_json)})
    };
    json!({
        "environment": status.environment,
        "context": status.context,
        "releases": status.cells.iter().flatten().map(cell).collect::<Vec<_>>(),
        "left": status.left,
        "error": status.cells.as_ref().err().map(error_json),
    })
}

/// An export goes into a folder for each context and release.
pub fn history(
    app: &App,
    environment: &str,
    names: &[String],
    export: Option<&Path>,
) -> Result<Report> {
    let (project, clusters) = (load(app)?, clusters(app)?);
    let environment = project.environment(environment)?;
    project.check_names(environment, names)?;
    clusters.check(&project, environment)?;
    let (mut page, mut histories) = (Page::default(), Vec::new());
    for entry in &environment.contexts {
        let context = &entry.name;
        let session = clusters
            .connect(context, Rights::Read, &app.terminal)
            .map_err(|error| error.about(context))?;
        for spec in entry.chosen(names) {
            let release = clusters.release(context, spec)?;
            let folder = export.map(|folder| {
                folder
                    .join(context_in_a_file_name(context))
                    .join(&spec.name)
            });
            let generations = match commands::history(&session, &release, folder.as_deref()) {
                Err(error) if error.code == Code::UnknownRelease => Vec::new(),
                listed => {
                    listed.map_err(|error| error.about(format!("{} in {context}", spec.name)))?
                }
            };
            page.line(Tone::Strong, format_args!("== {} in {context}", spec.name));
            page.append(render::history(&generations));
            histories
                .push(json!({"context": context, "release": release, "generations": generations}));
        }
    }
    Report::of(&json!({"histories": histories}), page)
}
