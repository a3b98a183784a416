//! Objects that another release's inventory lists too. Field managers usually show that, but an edit can remove them.

use std::collections::{BTreeSet, HashMap};

use crate::{
    cluster::{Cluster, HeadSlot},
    document::{Receipt, State},
    model::{Code, Release, Result},
};

/// What the other releases list.
pub struct OtherInventories {
    /// By uid.
    pub listed_by: HashMap<String, Release>,
    /// Whether the releases of every namespace could be read.
    pub is_complete: bool,
}

/// Someone who may not list ConfigMaps across the cluster is shown the releases in `namespaces`.
pub fn other_inventories(
    cluster: &Cluster,
    ours: &Release,
    namespaces: &BTreeSet<&str>,
) -> Result<OtherInventories> {
    let everywhere = unless_forbidden(cluster.heads(""))?;
    let mut others = OtherInventories {
        listed_by: HashMap::new(),
        is_complete: everywhere.is_some(),
    };
    let mut heads: Vec<HeadSlot> = everywhere.unwrap_or_default();
    if !others.is_complete {
        for namespace in namespaces {
            heads.extend(unless_forbidden(cluster.heads(namespace))?.unwrap_or_default());
        }
    }
    for head in heads
        .iter()
        .filter_map(HeadSlot::sound)
        .filter(|head| head.release != *ours)
    {
        let Some(digest) = head.receipt else { continue };
        // A receipt that is damaged, or of a newer format, is that release's trouble.
        let record = match cluster.record::<Receipt>(&head.release, digest) {
            Err(error) if error.code == Code::Unreachable => return Err(error),
            record => record.ok().flatten(),
        };
        for entry in record.iter().flat_map(|record| &record.document.inventory) {
            if entry.state != State::Retiring {
                others
                    .listed_by
                    .insert(entry.uid.clone(), head.release.clone());
            }
        }
    }
    Ok(others)
}

fn unless_forbidden<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if [Code::Forbidden, Code::Rejected].contains(&error.code) => Ok(None),
        answer => answer.map(Some),
    }
}
