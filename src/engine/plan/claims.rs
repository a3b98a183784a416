//! Naming the claims that a change to a StatefulSet has its controller delete.

use super::{assess::Intended, protect::Protections};
use crate::{
    cluster::{Cluster, Listing, Resource},
    model::{Error, ObjectId},
};

/// Adds the claims to the change, and returns a refusal for each one that no flag allows.
pub fn announce(cluster: &Cluster, protections: &Protections<'_>, intended: &mut Intended) -> Vec<Error> {
    let (Some(effect), change) = (&intended.claims, &mut intended.change) else { return Vec::new() };
    let resource = Resource::core("PersistentVolumeClaim", "persistentvolumeclaims", true);
    let listing = Listing { metadata_only: true, ..Listing::default() };
    let claims = match cluster.list_as(&resource, &change.object.namespace, listing, |claim| ObjectId::of(&claim)) {
        Ok(claims) => claims,
        Err(fault) => {
            return vec![
                Error::from(fault).about(format!("the claims that {} would delete cannot be listed", change.object)),
            ];
        }
    };
    for claim in claims {
        if effect.deletes(&claim) {
            change.deletes_claims.push(claim);
        } else if effect.binds(&claim) {
            change.notes.push(format!("whenDeleted is now Delete: deleting this StatefulSet will delete {claim}"));
        }
    }
    change.deletes_claims.iter().filter_map(|claim| protections.of_scaled_away_claim(claim, &change.object)).collect()
}
