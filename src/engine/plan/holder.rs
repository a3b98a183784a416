//! A dry run that fails because another object holds something, such as a node port, that only one can have.

use std::collections::HashSet;

use serde_json::Value;

use super::{assessor::Assessor, place::Item};
use crate::{
    cluster::{Cluster, Status},
    document::Entry,
    model::{Json, ObjectId, Release},
    safe_fs::quoted,
};

/// The node ports and addresses that a Service takes from the cluster.
fn allocations(service: &Value) -> HashSet<String> {
    let spec = &service["spec"];
    let ports = spec.list("/ports").iter().map(|port| &port["nodePort"]);
    let fixed = [&spec["healthCheckNodePort"], &spec["clusterIP"]];
    let all = ports.chain(fixed).chain(spec.list("/clusterIPs"));
    all.filter(|it| !it.is_null() && *it != "None" && *it != "")
        .map(Value::to_string)
        .collect()
}

fn is_allocated(item: &Item<'_>, status: &Status) -> bool {
    item.id().is("", "Service") && status.mentions("already allocated")
}

/// Whether the object `id`, as it is live, is in the way of `item`.
fn holds(cluster: &Cluster, id: &ObjectId, item: &Item<'_>, status: &Status) -> bool {
    if id == item.id() || !id.is(&item.id().group, &item.id().kind) {
        return false;
    }
    if !is_allocated(item, status) {
        // As in "host is already defined in ingress shop/old", or "PriorityClass old is already marked as default".
        return status.mentions("already")
            && status.names("", &id.name)
            && id.name != item.id().name;
    }
    let live = || {
        let address = cluster.discovery().ok()?.address(id, "v1").ok()?;
        cluster.read(&address).ok()?
    };
    live().is_some_and(|live| !allocations(&live).is_disjoint(&allocations(item.source())))
}

/// Whether writing `other` makes way for `item`.
pub fn lets_go(cluster: &Cluster, other: &Item<'_>, item: &Item<'_>, status: &Status) -> bool {
    holds(cluster, other.id(), item, status)
        && allocations(other.source()).is_disjoint(&allocations(item.source()))
}

/// The way on, where the manifest is right and something else is in its way.
pub fn hint(
    assessor: &Assessor<'_>,
    items: &[Item<'_>],
    item: &Item<'_>,
    status: &Status,
) -> Option<String> {
    let locked: HashSet<&ObjectId> = items.iter().map(Item::id).collect();
    let is_in_the_way = |entry: &&Entry| {
        let id = &entry.object;
        let is_its_quota = id.is("", "ResourceQuota") && status.names("quota: ", &id.name);
        let is_its_policy =
            id.kind.starts_with("ValidatingAdmissionPolicy") && status.names(" '", &id.name);
        is_its_quota || is_its_policy || holds(assessor.cluster, id, item, status)
    };
    let leaving = (assessor.inventory.iter()).filter(|entry| !locked.contains(&entry.object));
    if let Some(entry) = leaving.clone().find(is_in_the_way) {
        return Some(format!(
            "{} is in its way, and has left the manifests. Deletes come last, so first run {}",
            entry.object,
            retire(assessor.release, &entry.object)
        ));
    }
    let is_alike = |entry: &&Entry| {
        entry.object.kind == item.id().kind && entry.object.namespace == item.id().namespace
    };
    if status.mentions("exceeded quota")
        && let Some(entry) = leaving.clone().find(is_alike)
    {
        return Some(format!(
            "raise that quota, or first make room with {}: it has left the manifests, and deletes come last",
            retire(assessor.release, &entry.object)
        ));
    }
    is_allocated(item, status).then(|| {
        let mut ours = items.iter().map(Item::id);
        match ours.find(|id| holds(assessor.cluster, id, item, status)) {
            Some(id) => format!("{id} holds it: give that another one, in a deploy of its own"),
            None => "another Service holds it, which `kubectl get services -A` shows: free it, or choose another".into(),
        }
    })
}

fn retire(Release { name, namespace }: &Release, id: &ObjectId) -> String {
    let id = quoted(id.to_string().as_ref());
    format!("`kubectl ceremony retire {name} -n {namespace} {id}`")
}
