//! Whether a lock that was rendered from a chart fits this cluster and this occasion.

use std::collections::BTreeSet;

use super::{assessor::Assessor, survey::Outlook};
use crate::{
    cluster::Cluster,
    diff::RESTARTS_PODS,
    document::{Chart, Kind, Lock, Plan, minor_version},
    model::{Code, Error, Json, ObjectId, Result, split_api_version},
    policy::some_of,
};

const RENDER_AGAIN: &str = "use `deploy --chart`; or run `kubectl ceremony capabilities --out FILE` against this cluster, and lock again with `--capabilities FILE`";

/// The refusals and the warnings. A rollback is only warned, since its lock cannot be rendered again.
pub fn check(
    cluster: &Cluster,
    plan: &Plan,
    lock: &Lock,
    is_installed: bool,
    assessor: &Assessor<'_>,
    outlooks: &[Outlook],
) -> Result<(Vec<Error>, Vec<String>)> {
    let (mut refusals, mut warnings) = (Vec::new(), Vec::new());
    let Some(chart) = &lock.chart else {
        return Ok((refusals, warnings));
    };
    let home = &plan.release.namespace;
    if chart.namespace != *home {
        let message = format!(
            "the chart was rendered for namespace {}, not {home}",
            chart.namespace
        );
        refusals.push(
            Error::refused(Code::WrongCapabilities, message).hint(format!(
                "pass -n {}, or lock again with -n {home}",
                chart.namespace
            )),
        );
    }
    match other_version(cluster, chart)? {
        Some(message) if plan.kind == Kind::Deploy => {
            refusals.push(Error::refused(Code::WrongCapabilities, message).hint(RENDER_AGAIN))
        }
        message => warnings.extend(message),
    }
    // A project renders for this very cluster, whose APIs its other releases go on to change.
    if plan.project.is_none() {
        warnings.extend(other_apis(cluster, lock, chart)?);
    }
    let is_an_upgrade = plan.kind == Kind::Deploy && !assessor.repeated && is_installed;
    if chart.helm.is_some() && chart.revision == 1 && is_an_upgrade {
        warnings.push("the chart was rendered as an install, and this is an upgrade: `lock --is-upgrade` sets .Release.IsUpgrade".into());
    }
    if plan.choices.from_helm && chart.helm.is_none() {
        refusals.extend(
            outlooks
                .iter()
                .filter_map(|outlook| restart(assessor, outlook)),
        );
    }
    Ok((refusals, warnings))
}

pub fn other_version(cluster: &Cluster, chart: &Chart) -> Result<Option<String>> {
    let Some(rendered) = &chart.kubernetes else {
        return Ok(None);
    };
    let actual = cluster.server_version()?;
    let differs = minor_version(rendered) != minor_version(&actual);
    Ok(differs.then(|| {
        format!("the chart was rendered for Kubernetes {rendered}, and this cluster runs {actual}")
    }))
}

fn other_apis(cluster: &Cluster, lock: &Lock, chart: &Chart) -> Result<Option<String>> {
    if chart.apis.is_empty() {
        return Ok(None);
    }
    let crds = lock
        .objects
        .iter()
        .filter(|object| ObjectId::of(object).is_crd());
    let own_groups: BTreeSet<&str> = crds.map(|crd| crd.text("/spec/group")).collect();
    let rendered: BTreeSet<String> = chart.apis.iter().cloned().collect();
    let served: BTreeSet<String> = cluster.discovery()?.apis().into_keys().collect();
    let differing = rendered
        .symmetric_difference(&served)
        .filter(|api| !own_groups.contains(split_api_version(api).0));
    let names: Vec<String> = differing
        .map(|api| {
            format!(
                "{api} is {}",
                if served.contains(api) {
                    "new"
                } else {
                    "missing"
                }
            )
        })
        .collect();
    Ok((!names.is_empty()).then(|| {
        format!(
            "this cluster's APIs are not those that the chart was rendered for: {}",
            some_of(names)
        )
    }))
}

/// Taking over a Helm release as it is would undo an edit that someone has made to a pod template.
fn restart(assessor: &Assessor<'_>, outlook: &Outlook) -> Option<Error> {
    let Outlook::Changing(intended) = outlook else {
        return None;
    };
    let (change, id) = (&intended.change, &intended.change.object);
    if !change
        .notes
        .iter()
        .any(|note| note.starts_with(RESTARTS_PODS))
        || assessor.may_force(id)
    {
        return None;
    }
    let paths = change.diff.iter().map(|field| field.path.clone());
    let paths = some_of(paths.filter(|path| path.starts_with(".spec")).collect());
    let message = format!(
        "{id} is not as Helm deployed it, so taking it over would restart its pods: {paths}"
    );
    Some(Error::refused(Code::FieldConflict, message)
        .hint("add --force-conflicts to go back to what Helm deployed, or give --chart and values that have the edit"))
}
