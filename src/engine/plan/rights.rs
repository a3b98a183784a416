//! The permissions that no dry run has already proved.

use std::collections::{BTreeMap, BTreeSet};

use super::{place::Item, survey::Outlook};
use crate::{
    cluster::{Cluster, Resource, side_by_side},
    document::Plan,
    model::{Error, ObjectId, Result},
};

pub fn missing(cluster: &Cluster, plan: &Plan, planned: &[(&Item<'_>, &Outlook)]) -> Vec<Error> {
    let release = &plan.release;
    let (configmaps, namespaces, head) = (
        Resource::configmaps(),
        Resource::core("Namespace", "namespaces", false),
        release.head_name(),
    );
    let (home, for_the_head) = (
        release.namespace.as_str(),
        "to keep the release's head and records",
    );
    let mut needs = vec![
        ("create", &*configmaps, home, "", for_the_head),
        ("update", &*configmaps, home, head.as_str(), for_the_head),
    ];
    if plan.creates_namespace {
        needs.extend(
            ["create", "patch"].map(|verb| (verb, &*namespaces, "", "", "for --create-namespace")),
        );
    }
    // A dry run is authorised before it is admitted, but an unserved kind has had none.
    let is_deferred = |outlook: &Outlook| matches!(outlook, Outlook::Changing(intended) if intended.change.deferred.is_some());
    let deferred: BTreeMap<(String, &str), &Resource> =
        (planned.iter().filter(|(_, outlook)| is_deferred(outlook)))
            .map(|(item, _)| {
                (
                    (
                        item.address.resource.full_name(),
                        item.id().namespace.as_str(),
                    ),
                    &*item.address.resource,
                )
            })
            .collect();
    for ((_, namespace), resource) in deferred {
        needs.extend(["create", "patch"].map(|verb| {
            (
                verb,
                resource,
                namespace,
                "",
                "to write the release's objects",
            )
        }));
    }
    for (item, _) in planned
        .iter()
        .filter(|(item, _)| plan.temporary_hooks().contains(item.id()))
    {
        let ObjectId {
            namespace, name, ..
        } = item.id();
        needs.push((
            "delete",
            &item.address.resource,
            namespace,
            name,
            "to delete a hook that has run",
        ));
    }
    let check = |_, &(verb, resource, namespace, name, purpose): &_| {
        cluster
            .require(verb, resource, namespace, name, purpose)
            .err()
    };
    side_by_side(&needs, cluster.concurrency, check)
        .into_iter()
        .flatten()
        .collect()
}

/// What could not be watched. That only leaves the rollout unproved, so it is a warning.
pub fn blind_spots(cluster: &Cluster, planned: &[(&Item<'_>, &Outlook)]) -> Result<Vec<String>> {
    let (discovery, mut feeds) = (cluster.discovery()?, BTreeSet::new());
    for (item, _) in planned
        .iter()
        .filter(|(_, outlook)| matches!(outlook, Outlook::Changing(_)))
    {
        let id = item.id();
        if id.is_namespace() || !item.needs_proof(item.source()) {
            continue;
        }
        feeds.extend(
            kinds_watched_for(id).map(|(group, kind)| (group, kind, id.namespace.as_str())),
        );
    }
    let check = |_, &(group, kind, namespace): &_| {
        let resource = discovery.versions(group, kind).first()?;
        cluster
            .require("list", resource, namespace, "", "to prove the rollout")
            .err()
            .map(|error| error.message)
    };
    Ok(
        side_by_side(&Vec::from_iter(feeds), cluster.concurrency, check)
            .into_iter()
            .flatten()
            .collect(),
    )
}

/// The groups and kinds that show how a rollout of `id` is going.
pub fn kinds_watched_for(id: &ObjectId) -> impl Iterator<Item = (&str, &str)> {
    let below: &[(&str, &str)] = match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => &[("apps", "ReplicaSet"), ("", "Pod")],
        ("apps", "DaemonSet") => &[("apps", "ControllerRevision"), ("", "Pod")],
        ("apps", "StatefulSet" | "ReplicaSet") | ("batch", "Job") => &[("", "Pod")],
        _ => &[],
    };
    below
        .iter()
        .copied()
        .chain([(id.group.as_str(), id.kind.as_str())])
}
