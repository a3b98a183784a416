//! The permissions that no dry run has already proved.

use std::collections::BTreeMap;

use super::{Outlook, place::Item};
use crate::{
    cluster::{Cluster, Resource, side_by_side},
    model::{Error, Release},
};

pub fn missing(cluster: &Cluster, release: &Release, new_home: bool, planned: &[(&Item<'_>, &Outlook)]) -> Vec<Error> {
    let (configmaps, namespaces, head) =
        (Resource::configmaps(), Resource::core("Namespace", "namespaces", false), release.head_name());
    let (home, for_the_head) = (release.namespace.as_str(), "to keep the release's head and records");
    let mut needs = vec![
        ("create", &*configmaps, home, "", for_the_head),
        ("update", &*configmaps, home, head.as_str(), for_the_head),
    ];
    if new_home {
        needs.extend(["create", "patch"].map(|verb| (verb, &*namespaces, "", "", "for --create-namespace")));
    }
    // A dry run is authorised before it is admitted, but an unserved kind has had none.
    let is_deferred =
        |outlook: &Outlook| matches!(outlook, Outlook::Changing(intended) if intended.change.deferred.is_some());
    let deferred: BTreeMap<(String, &str), &Resource> = (planned.iter().filter(|(_, outlook)| is_deferred(outlook)))
        .map(|(item, _)| ((item.address.resource.full_name(), item.id().namespace.as_str()), &*item.address.resource))
        .collect();
    for ((_, namespace), resource) in deferred {
        needs.extend(["create", "patch"].map(|verb| (verb, resource, namespace, "", "to write the release's objects")));
    }
    let check = |_, &(verb, resource, namespace, name, purpose): &_| {
        cluster.require(verb, resource, namespace, name, purpose).err()
    };
    side_by_side(&needs, cluster.concurrency, check).into_iter().flatten().collect()
}
