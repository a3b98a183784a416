//! From a release's entry, and what an environment and a context change of it, to what that context runs.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    environment::{Chart, Removed, Source, Spec},
    written::{self, Text},
};
use crate::{
    model::{check_namespace, check_release_name},
    text::{Fault, Located, Read},
};

/// The spec that a release's own entry gives. `folder` has the project file.
pub fn base(entry: &Located<written::Release>, folder: &Path) -> Read<Spec> {
    let written = &entry.value;
    let name = (written.name.as_ref()).ok_or_else(|| entry.fault("`name` is missing"))?;
    check_release_name(&name.value).map_err(|error| name.fault(error.message))?;
    if let Some(skip) = &written.skip {
        return Err(skip
            .fault("`skip` is for an environment's or a context's entry")
            .hint("move it below that environment's `releases`"));
    }
    let source = match (
        !written.files.is_empty(),
        &written.kustomize,
        &written.chart,
    ) {
        (true, None, None) => Source::Files {
            paths: Vec::new(),
            recursive: false,
        },
        (false, Some(_), None) => Source::Kustomization(PathBuf::new()),
        (false, None, Some(_)) => Source::Chart(Chart::default()),
        _ => {
            let message = format!(
                "{} needs exactly one of `files`, `kustomize` and `chart`",
                name.value
            );
            return Err(entry.fault(message).hint(
                "name here what the environments share, and below each environment what it changes",
            ));
        }
    };
    let mut spec = Spec {
        name: name.value.clone(),
        line: entry.line,
        namespace: None,
        shared: source.clone(),
        source,
        version: None,
        policy: None,
        images: None,
        needs: BTreeSet::new(),
        removed: None,
        keeps_generated: false,
    };
    set(&mut spec, written, folder)?;
    spec.shared = spec.source.clone();
    Ok(spec)
}

/// Scalars replace, and `files` and `values` append.
pub fn apply(spec: &mut Spec, written: &written::Release, folder: &Path) -> Read<()> {
    let keys = [
        ("name", written.name.as_ref()),
        ("needs", written.needs.first()),
    ];
    for (key, value) in keys {
        if let Some(value) = value {
            return Err(value
                .fault(format!("`{key}` is the same in every environment"))
                .hint("write it in the release's own entry, below the file's `releases`"));
        }
    }
    set(spec, written, folder)
}

fn set(spec: &mut Spec, written: &written::Release, folder: &Path) -> Read<()> {
    check_keys_fit(spec, written)?;
    let path = |text: &Text| path(folder, text);
    match &mut spec.source {
        Source::Files { paths, recursive } => {
            paths.extend(written.files.iter().map(path));
            replace(recursive, written.recursive.as_ref().map(|it| it.value));
        }
        Source::Kustomization(place) => replace(place, written.kustomize.as_ref().map(path)),
        Source::Chart(chart) => set_chart(chart, written, folder),
    }
    if let Some(namespace) = &written.namespace {
        check_namespace(&namespace.value).map_err(|error| namespace.fault(error.message))?;
        spec.namespace = Some(namespace.value.clone());
    }
    replace(&mut spec.version, text(&written.version).map(Some));
    replace(
        &mut spec.policy,
        written.policy.as_ref().map(path).map(Some),
    );
    replace(
        &mut spec.images,
        written.images.as_ref().map(path).map(Some),
    );
    if let Some(removed) = &written.removed {
        spec.removed = Some(match removed.value.as_str() {
            "retire" => Removed::Retire,
            "keep" => Removed::Keep,
            other => return Err(removed.fault(format!("{other:?} is neither retire nor keep"))),
        });
    }
    if let Some(generated) = &written.generated {
        if generated.value != "keep" {
            return Err(generated
                .fault("`generated` can only be keep")
                .hint("to renew generated values once, pass --regenerate"));
        }
        spec.keeps_generated = true;
    }
    Ok(())
}

fn set_chart(chart: &mut Chart, written: &written::Release, folder: &Path) {
    replace(&mut chart.repo, text(&written.repo).map(Some));
    if let Some(reference) = &written.chart {
        // A folder, an archive or a URL takes the place of a name in a repository.
        if written.repo.is_none() && reference.value.contains(['/', '.']) {
            chart.repo = None;
        }
        chart.reference = match chart.repo.is_some() || reference.value.contains("://") {
            true => reference.value.clone(),
            false => path(folder, reference).display().to_string(),
        };
    }
    replace(&mut chart.version, text(&written.chart_version).map(Some));
    chart
        .values
        .extend(written.values.iter().map(|it| path(folder, it)));
    replace(
        &mut chart.skip_crds,
        written.skip_crds.as_ref().map(|it| it.value),
    );
    replace(
        &mut chart.plain_http,
        written.plain_http.as_ref().map(|it| it.value),
    );
    replace(
        &mut chart.ca_file,
        written.ca_file.as_ref().map(|it| Some(path(folder, it))),
    );
}

/// A key of another kind of source would be ignored, and so is an error.
fn check_keys_fit(spec: &Spec, written: &written::Release) -> Read<()> {
    let own = match spec.source {
        Source::Files { .. } => "files",
        Source::Kustomization(_) => "kustomize",
        Source::Chart(_) => "chart",
    };
    let line = |text: &Option<Text>| text.as_ref().map(|it| it.line);
    let flag = |flag: &Option<Located<bool>>| flag.as_ref().map(|it| it.line);
    let keys = [
        ("files", "files", written.files.first().map(|it| it.line)),
        ("files", "recursive", flag(&written.recursive)),
        ("kustomize", "kustomize", line(&written.kustomize)),
        ("chart", "chart", line(&written.chart)),
        ("chart", "repo", line(&written.repo)),
        ("chart", "chartVersion", line(&written.chart_version)),
        ("chart", "values", written.values.first().map(|it| it.line)),
        ("chart", "skipCrds", flag(&written.skip_crds)),
        ("chart", "plainHttp", flag(&written.plain_http)),
        ("chart", "caFile", line(&written.ca_file)),
        ("chart", "generated", line(&written.generated)),
    ];
    for (source, key, line) in keys {
        if let Some(line) = line.filter(|_| source != own) {
            return Err(Fault::new(
                line,
                format!(
                    "`{key}` does not fit {}, whose source is `{own}`",
                    spec.name
                ),
            )
            .hint("remove it, or put those objects in a release of their own"));
        }
    }
    Ok(())
}

/// `-` is a file like any other here, and not standard input.
pub fn path(folder: &Path, text: &Text) -> PathBuf {
    match folder.join(&text.value) {
        path if path.as_os_str() == "-" => Path::new(".").join(path),
        path => path,
    }
}

fn text(text: &Option<Text>) -> Option<String> {
    text.as_ref().map(|it| it.value.clone())
}

fn replace<T>(place: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *place = value;
    }
}
