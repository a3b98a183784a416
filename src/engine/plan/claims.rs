//! Naming the claims that writing a StatefulSet has its controller delete.

use super::{place::Item, protect::Protections, verdict::Intended};
use crate::{
    cluster::{Cluster, Listing, Resource},
    diff::{ClaimChange, Claims},
    document::{Action, Change},
    model::{Error, ObjectId},
};

/// Adds the claims to a StatefulSet's change, and returns a refusal for each one that no flag allows.
pub fn announce(
    cluster: &Cluster,
    protections: &Protections<'_>,
    item: &Item<'_>,
    intended: &mut Intended,
) -> Vec<Error> {
    let change = &mut intended.change;
    if let Some(effect) = &intended.claims {
        if let Err(error) = add_for_update(cluster, effect, change) {
            return vec![error.about(format!(
                "the claims that {} would delete cannot be listed",
                change.object
            ))];
        }
    } else if change.action == Action::Create {
        change.deletes_claims = of_orphaned_pods(cluster, item);
    }
    change
        .deletes_claims
        .iter()
        .filter_map(|claim| protections.of_scaled_away_claim(claim, &change.object))
        .collect()
}

fn names(
    cluster: &Cluster,
    kind: &str,
    plural: &str,
    namespace: &str,
) -> Result<Vec<ObjectId>, Error> {
    let listing = Listing {
        metadata_only: true,
        ..Listing::default()
    };
    Ok(cluster.list_as(
        &Resource::core(kind, plural, true),
        namespace,
        listing,
        |object| ObjectId::of(&object),
    )?)
}

fn add_for_update(
    cluster: &Cluster,
    effect: &ClaimChange,
    change: &mut Change,
) -> Result<(), Error> {
    for claim in names(
        cluster,
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        &change.object.namespace,
    )? {
        if effect.deletes(&claim) {
            change.deletes_claims.push(claim);
        } else if effect.binds(&claim) {
            change.notes.push(format!(
                "whenDeleted is now Delete: deleting this StatefulSet will delete {claim}"
            ));
        }
    }
    Ok(())
}

/// A new StatefulSet adopts the pods that `kubectl delete --cascade=orphan` left, and scales the surplus away.
/// Someone who may not list pods is warned of that where the plan speaks of the rollout.
fn of_orphaned_pods(cluster: &Cluster, item: &Item<'_>) -> Vec<ObjectId> {
    let (set, claims) = (item.id(), Claims::of(&item.placed()));
    if !claims.are_deleted_when_scaled() {
        return Vec::new();
    }
    let pods = names(cluster, "Pod", "pods", &set.namespace).unwrap_or_default();
    pods.iter()
        .flat_map(|pod| claims.of_surplus_pod(&set.name, &pod.name))
        .collect()
}
