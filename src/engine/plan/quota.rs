//! Room for a ceremony's own ConfigMaps and Secrets. One that could not store its receipt could neither finish nor be aborted.

use serde_json::{Value, json};

use super::place::Item;
use crate::{
    cluster::{Cluster, Fault, Listing, Resource},
    document::{Action, Change, Plan},
    engine::state::ReleaseState,
    model::{Code, Error, Json, ObjectId, Result},
};

const KEYS: [&str; 2] = ["configmaps", "count/configmaps"];
/// A record takes another ConfigMap for about this many objects.
const OBJECTS_IN_A_CHUNK: usize = 5000;

/// The head, the summaries, the records of the generations that are kept, and those of the ceremony that is running.
const ROOM_FOR_GOOD: usize = 44;

const SECRET_KEYS: [&str; 2] = ["secrets", "count/secrets"];
/// Stored plans and locks take about 33 Secrets, and should leave as many again for the namespace's own.
const ROOM_FOR_SECRETS: usize = 66;

pub fn in_force(cluster: &Cluster, namespace: &str) -> Result<Vec<Value>, Fault> {
    let resource = Resource::core("ResourceQuota", "resourcequotas", true);
    cluster.list(
        &resource,
        namespace,
        Listing {
            once: true,
            ..Listing::default()
        },
    )
}

/// Why stored plans and locks might use up a quota that the namespace needs, if they might. They fill `ours` Secrets now.
pub fn too_tight_for_secrets(
    cluster: &Cluster,
    in_force: Result<Vec<Value>, Fault>,
    plan: &Plan,
    items: &[Item<'_>],
    ours: usize,
) -> Option<String> {
    let home = &plan.release.namespace;
    let live = match in_force {
        Ok(live) => live,
        Err(fault) if fault.has_code(403) => {
            return Some(format!(
                "you may not list ResourceQuotas in {home}, to see whether there is room"
            ));
        }
        Err(_) => return Some(format!("the ResourceQuotas in {home} could not be listed")),
    };
    let locked: Vec<&Value> = (items.iter())
        .filter(|item| item.id().is("", "ResourceQuota") && item.id().namespace == *home)
        .map(Item::source)
        .collect();
    let limits = |quota: &Value| {
        SECRET_KEYS
            .iter()
            .filter_map(|key| count(&quota["spec"]["hard"][key]))
            .min()
    };
    // The lock's form of a quota is the one that will be in force.
    let others = live
        .iter()
        .filter(|quota| locked.iter().all(|own| own.name() != quota.name()));
    let (hard, quota) = (others.chain(locked.iter().copied()))
        .filter_map(|quota| Some((limits(quota)?, quota.name())))
        .min()?;
    let listing = Listing {
        metadata_only: true,
        ..Listing::default()
    };
    let used = cluster
        .list_as(&Resource::secrets(), home, listing, drop)
        .map_or(hard, |all| all.len());
    let is_new = |change: &&Change| {
        change.action == Action::Create
            && change.object.is_secret()
            && change.object.namespace == *home
    };
    let free = hard.saturating_sub(used + plan.changes.iter().filter(is_new).count());
    // What is stored already counts towards its half. With a long `history.keep`, it never eats into the other.
    let needed = ROOM_FOR_SECRETS - ours.min(ROOM_FOR_SECRETS / 2);
    (free < needed)
        .then(|| format!("quota {quota} leaves room for {free} more Secret(s) in {home}, and storing needs {needed}"))
}

/// The quotas that are in force, as their controller has counted them.
pub fn check_in_force(cluster: &Cluster, state: &ReleaseState, plan: &Plan) -> Result<()> {
    let quotas = in_force(cluster, &plan.release.namespace);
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
