//! The inventory of a cluster that was put back to an earlier state.

use std::collections::{BTreeMap, HashMap};

use crate::{
    document::{Entry, State},
    model::ObjectId,
};

/// How well an entry describes what is in the cluster, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The object cannot be read, or the entry does not need it to be there.
    Unchecked,
    /// The object is back from before its retirement.
    Tombstone,
    SameUid,
    SameContent,
    SameVersion,
}

/// `candidates` are the entries of every receipt since the restored one, the newest first. `live` is what the cluster
/// has under their names, where that could be read.
pub fn after_restore(candidates: &[Entry], live: &HashMap<&ObjectId, Option<Entry>>) -> Vec<Entry> {
    let mut best: BTreeMap<&ObjectId, (Fit, &Entry)> = BTreeMap::new();
    for entry in candidates {
        let Some(fit) = fit(entry, live.get(&entry.object)) else {
            continue;
        };
        // Of two that fit alike, the older is nearer to the state that was restored.
        if best
            .get(&entry.object)
            .is_none_or(|(so_far, _)| fit >= *so_far)
        {
            best.insert(&entry.object, (fit, entry));
        }
    }
    best.into_values().map(|(_, entry)| entry.clone()).collect()
}

fn fit(entry: &Entry, live: Option<&Option<Entry>>) -> Option<Fit> {
    let Some(live) = live else {
        return Some(Fit::Unchecked);
    };
    let Some(now) = live.as_ref().filter(|now| now.uid == entry.uid) else {
        // It is gone, or someone else's. Only a tombstone, or a Job that has run, is worth keeping then.
        return matches!(entry.state, State::Retiring | State::Finished).then_some(Fit::Unchecked);
    };
    Some(if entry.state == State::Retiring {
        Fit::Tombstone
    } else if now.resource_version == entry.resource_version {
        Fit::SameVersion
    } else if now.owned == entry.owned {
        Fit::SameContent
    } else {
        Fit::SameUid
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Digest;

    fn entry(name: &str, uid: &str, version: &str, state: &str) -> Entry {
        let fields = json!({"object": format!("shop/ConfigMap/{name}"), "apiVersion": "v1", "uid": uid,
            "resourceVersion": version, "owned": Digest::of(version.as_bytes()), "locked": {}, "state": state});
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn each_object_gets_the_entry_that_describes_it_as_it_is_now() {
        let restored = [
            entry("changed", "c", "1", "active"),
            entry("kept", "k", "1", "active"),
            entry("retired", "r", "1", "active"),
        ];
        let lost = [
            entry("added", "a", "2", "active"),
            entry("changed", "c", "2", "active"),
            entry("kept", "k", "1", "kept"),
            entry("retired", "r", "1", "retiring"),
        ];
        let mut live: HashMap<_, _> = restored
            .iter()
            .map(|entry| (&entry.object, Some(entry.clone())))
            .collect();
        live.insert(&lost[0].object, None);
        assert_eq!(
            after_restore(&[&lost[..], &restored].concat(), &live),
            restored
        );
    }
}
