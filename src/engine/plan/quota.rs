//! Room for a ceremony's own ConfigMaps. One that could not store its receipt could neither finish nor be aborted.

use serde_json::{Value, json};

use super::place::Item;
use crate::{
    cluster::{Cluster, Listing, Resource},
    document::{Action, Change, Plan},
    engine::state::ReleaseState,
    model::{Code, Error, ObjectId, Result},
};

const KEYS: [&str; 2] = ["configmaps", "count/configmaps"];
/// A record takes another ConfigMap for about this many objects.
const OBJECTS_IN_A_CHUNK: usize = 5000;

/// The head, the records of the generations that are kept, and those of the ceremony that is running.
const ROOM_FOR_GOOD: usize = 43;

/// The quotas that are in force, as their controller has counted them.
pub fn check_in_force(cluster: &Cluster, state: &ReleaseState, plan: &Plan) -> Result<()> {
    let resource = Resource::core("ResourceQuota", "resourcequotas", true);
    let quotas = cluster.list(
        &resource,
        &plan.release.namespace,
        Listing {
            once: true,
            ..Listing::default()
        },
    );
    for quota in quotas.iter().flatten() {
        for key in KEYS {
            if let (Some(hard), Some(used)) = (
                count(&quota["status"]["hard"][key]),
                count(&quota["status"]["used"][key]),
            ) {
                let id = ObjectId::of(quota);
                let is_lifted = plan.changes.iter().any(|change| change.object == id)
                    || plan
                        .retirements
                        .iter()
                        .any(|removal| removal.object == id && removal.action == Action::Delete);
                // A quota that the plan changes or deletes need only let the intent through. `check_written` has seen to the rest.
                let needed = if is_lifted {
                    Needs::of(state, plan).before_the_writes
                } else {
                    Needs::of(state, plan).in_all
                };
                let patch =
                    json!({"spec": {"hard": {key: (used + ROOM_FOR_GOOD + needed).to_string()}}});
                let hint = format!(
                    "raise it, for example with `kubectl patch resourcequota {} -n {} --type merge -p '{patch}'`, and in the manifests if it is there",
                    id.name, id.namespace
                );
                require_room(&id, hard.saturating_sub(used), needed, &hint)?;
            }
        }
    }
    Ok(())
}

/// The quotas that the plan itself writes, which come into force before the receipt is stored.
pub fn check_written(
    cluster: &Cluster,
    state: &ReleaseState,
    plan: &Plan,
    items: &[Item<'_>],
) -> Result<()> {
    let home = &plan.release.namespace;
    let quotas = items
        .iter()
        .filter(|item| item.id().is("", "ResourceQuota") && item.id().namespace == *home);
    for quota in quotas.filter(|quota| {
        plan.changes
            .iter()
            .any(|change| change.object == *quota.id())
    }) {
        let Some(hard) = KEYS
            .iter()
            .filter_map(|key| count(&quota.source()["spec"]["hard"][key]))
            .min()
        else {
            continue;
        };
        let listing = Listing {
            metadata_only: true,
            ..Listing::default()
        };
        // A namespace that is new gets kube-root-ca.crt.
        let used = cluster
            .list_as(&Resource::configmaps(), home, listing, drop)?
            .len()
            .max(1);
        require_room(
            quota.id(),
            hard.saturating_sub(used),
            Needs::of(state, plan).in_all,
            "raise it in the manifests",
        )?;
    }
    Ok(())
}

/// `None` too for a quantity with a suffix, such as `1k`, which leaves room enough.
fn count(quantity: &Value) -> Option<usize> {
    quantity.as_str().map_or_else(
        || quantity.as_u64()?.try_into().ok(),
        |text| text.parse().ok(),
    )
}

/// How many ConfigMaps a ceremony creates in its home namespace.
struct Needs {
    before_the_writes: usize,
    in_all: usize,
}

impl Needs {
    fn of(state: &ReleaseState, plan: &Plan) -> Self {
        let home = &plan.release.namespace;
        let is_new = |change: &&Change| {
            change.action == Action::Create
                && change.object.is("", "ConfigMap")
                && change.object.namespace == *home
        };
        let record = 1 + (state.inventory().len() + plan.summary.create) / OBJECTS_IN_A_CHUNK;
        // The intent and the head come first, and the receipt last.
        let before_the_writes = record + usize::from(state.head().is_none());
        Self {
            before_the_writes,
            in_all: before_the_writes + plan.changes.iter().filter(is_new).count() + record,
        }
    }
}

fn require_room(quota: &ObjectId, free: usize, needed: usize, way_on: &str) -> Result<()> {
    if free >= needed {
        return Ok(());
    }
    let ObjectId {
        name, namespace, ..
    } = quota;
    let message = format!(
        "quota {name} leaves room for {free} ConfigMap(s) in {namespace}, and this ceremony needs {needed} with its records"
    );
    Err(Error::refused(Code::Quota, message).hint(format!(
        "a release keeps up to {ROOM_FOR_GOOD} for its head and records: {way_on}"
    )))
}
