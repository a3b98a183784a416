//! Room for a ceremony's own ConfigMaps. One that could not store its receipt could neither finish nor be aborted.

use serde_json::Value;

use super::place::Item;
use crate::{
    cluster::{Cluster, Listing, Resource},
    document::{Action, Change, Plan},
    engine::state::ReleaseState,
    model::{Code, Error, Json, Result},
};

const KEYS: [&str; 2] = ["configmaps", "count/configmaps"];
/// A record takes another ConfigMap for about this many objects.
const OBJECTS_IN_A_CHUNK: usize = 5000;

/// The quotas that are in force, as their controller has counted them.
pub fn check_in_force(cluster: &Cluster, state: &ReleaseState, plan: &Plan) -> Result<()> {
    let resource = Resource::core("ResourceQuota", "resourcequotas", true);
    let quotas = cluster.list(&resource, &plan.release.namespace, Listing { once: true, ..Listing::default() });
    for quota in quotas.iter().flatten() {
        for key in KEYS {
            if let (Some(hard), Some(used)) =
                (count(&quota["status"]["hard"][key]), count(&quota["status"]["used"][key]))
            {
                require_room(quota.name(), hard.saturating_sub(used), state, plan)?;
            }
        }
    }
    Ok(())
}

/// The quotas that the plan itself writes, which come into force before the receipt is stored.
pub fn check_written(cluster: &Cluster, state: &ReleaseState, plan: &Plan, items: &[Item<'_>]) -> Result<()> {
    let home = &plan.release.namespace;
    let quotas = items.iter().filter(|item| item.id().is("", "ResourceQuota") && item.id().namespace == *home);
    for quota in quotas.filter(|quota| plan.changes.iter().any(|change| change.object == *quota.id())) {
        let Some(hard) = KEYS.iter().filter_map(|key| count(&quota.source()["spec"]["hard"][key])).min() else {
            continue;
        };
        let listing = Listing { metadata_only: true, ..Listing::default() };
        // A namespace that is new gets kube-root-ca.crt.
        let used = cluster.list_as(&Resource::configmaps(), home, listing, drop)?.len().max(1);
        require_room(&quota.id().name, hard.saturating_sub(used), state, plan)?;
    }
    Ok(())
}

/// `None` too for a quantity with a suffix, such as `1k`, which leaves room enough.
fn count(quantity: &Value) -> Option<usize> {
    quantity.as_str().map_or_else(|| quantity.as_u64()?.try_into().ok(), |text| text.parse().ok())
}

fn require_room(quota: &str, free: usize, state: &ReleaseState, plan: &Plan) -> Result<()> {
    let home = &plan.release.namespace;
    let is_new = |change: &&Change| {
        change.action == Action::Create && change.object.is("", "ConfigMap") && change.object.namespace == *home
    };
    let chunks = 1 + (state.inventory().len() + plan.summary.create) / OBJECTS_IN_A_CHUNK;
    let head = usize::from(state.head().is_none());
    // One record for the intent, and one for the receipt.
    let needed = plan.changes.iter().filter(is_new).count() + 2 * chunks + head;
    if free >= needed {
        return Ok(());
    }
    let message = format!(
        "quota {quota} leaves room for {free} ConfigMap(s) in {home}, and this ceremony needs {needed} with its records"
    );
    Err(Error::refused(Code::Quota, message).hint("raise the quota: a release keeps up to 43 for its head and records"))
}
