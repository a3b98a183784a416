//! The releases that an environment once had, and that its project file no longer gives it. They are only reported.

use std::collections::BTreeSet;

use super::clusters::Clusters;
use crate::{
    cluster::side_by_side,
    document::{Head, State},
    engine::{Session, state::ReleaseState},
    model::{Code, Release, Result},
    project::{Environment, Project},
    safe_fs::quoted,
};

pub fn left_behind(
    clusters: &Clusters<'_>,
    project: &Project,
    environment: &Environment,
    session: &Session<'_>,
) -> Result<Vec<Release>> {
    // Several contexts may lead to this cluster, each with its own namespaces.
    let mut wanted = Vec::new();
    for context in &environment.contexts {
        if clusters
            .open(&context.name)
            .is_ok_and(|it| it.pin.cluster == session.pin.cluster)
        {
            for spec in &context.releases {
                wanted.push(clusters.release(&context.name, spec)?);
            }
        }
    }
    let namespaces: BTreeSet<&str> = wanted.iter().map(|it| it.namespace.as_str()).collect();
    let mut heads = match session.cluster.heads("") {
        Err(error) if error.code == Code::Forbidden => (namespaces.iter())
            .flat_map(|namespace| session.cluster.heads(namespace).unwrap_or_default())
            .collect(),
        heads => heads?,
    };
    let is_of_this_environment = |head: &Head| head.environment.as_ref() == Some(&environment.name);
    heads.retain(|slot| {
        slot.sound().is_some_and(is_of_this_environment) && !wanted.contains(&slot.release)
    });
    let left = side_by_side(&heads, session.cluster.concurrency, |_, slot| {
        // Another team's release may be damaged, or closed to this user.
        let state = ReleaseState::at(session, slot.clone()).ok()?;
        let membership = state.status().project?;
        // A project has no name, so it is known by its releases. One that had no other leaves only its namespace.
        let is_of_this_project = (membership.releases.iter())
            .any(|name| project.releases.contains(name))
            || (membership.releases.len() == 1
                && namespaces.contains(slot.release.namespace.as_str()));
        let has_objects = state
            .inventory()
            .iter()
            .any(|it| it.state != State::Retiring);
        (is_of_this_project && has_objects).then(|| slot.release.clone())
    });
    Ok(left.into_iter().flatten().collect())
}

pub fn warning(release: &Release, context: &str) -> String {
    format!(
        "{release} still runs in {context}, and this project file does not have it there. \
         Unless another project has it, {} deletes it",
        retirement(release, context)
    )
}

pub fn retirement(release: &Release, context: &str) -> String {
    let Release { name, namespace } = release;
    format!(
        "`kubectl ceremony retire {name} -n {namespace} --all --context {}`",
        quoted(context.as_ref())
    )
}
