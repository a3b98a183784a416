//! The claims of a workload, and those that a StatefulSet's controller deletes on its behalf.

use std::ops::Range;

use serde_json::Value;

use crate::model::{Json, ObjectId};

const RETENTION: &str = "/spec/persistentVolumeClaimRetentionPolicy";

/// The claims that an object's pods use.
#[derive(Debug, Clone, Default)]
pub struct Claims {
    namespace: String,
    by_name: Vec<String>,
    /// The names of a StatefulSet's own claims, less the ordinal at their end.
    prefixes: Vec<String>,
    /// The ordinals that have a pod, or are meant to.
    ordinals: Range<i64>,
    deleted_when_scaled: bool,
    deleted_with_it: bool,
}

impl Claims {
    pub fn of(object: &Value) -> Self {
        let volumes = object
            .list("/spec/template/spec/volumes")
            .iter()
            .chain(object.list("/spec/volumes"));
        let templates = object.list("/spec/volumeClaimTemplates").iter();
        let deletes = |when: &str| {
            ObjectId::of(object).is("apps", "StatefulSet") && object.at(RETENTION)[when] == "Delete"
        };
        let first = object.int("/spec/ordinals/start");
        let replicas = object.at("/spec/replicas").as_i64().unwrap_or(1);
        Self {
            namespace: object.text("/metadata/namespace").into(),
            by_name: volumes
                .filter_map(|volume| volume.at("/persistentVolumeClaim/claimName").as_str())
                .map(Into::into)
                .collect(),
            prefixes: templates
                .map(|template| format!("{}-{}-", template.name(), object.name()))
                .collect(),
            ordinals: first..first.saturating_add(replicas),
            deleted_when_scaled: deletes("whenScaled"),
            deleted_with_it: deletes("whenDeleted"),
        }
    }

    fn ordinal(&self, claim: &ObjectId) -> Option<i64> {
        if claim.namespace != self.namespace {
            return None;
        }
        self.prefixes
            .iter()
            .find_map(|prefix| claim.name.strip_prefix(prefix)?.parse::<u32>().ok())
            .map(Into::into)
    }

    pub fn are_deleted_when_scaled(&self) -> bool {
        self.deleted_when_scaled && !self.prefixes.is_empty()
    }

    /// The claims of a pod that a new StatefulSet named `set` would adopt and then scale away.
    pub fn of_surplus_pod(&self, set: &str, pod: &str) -> Vec<ObjectId> {
        let ordinal = pod
            .strip_prefix(set)
            .and_then(|rest| rest.strip_prefix('-')?.parse::<u32>().ok());
        match ordinal {
            Some(ordinal) if !self.ordinals.contains(&ordinal.into()) => {
                let claim = |prefix| {
                    ObjectId::new(
                        "",
                        "PersistentVolumeClaim",
                        &self.namespace,
                        &format!("{prefix}{ordinal}"),
                    )
                };
                self.prefixes.iter().map(claim).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn includes(&self, claim: &ObjectId) -> bool {
        self.ordinal(claim).is_some()
            || claim.namespace == self.namespace && self.by_name.contains(&claim.name)
    }

    pub fn are_deleted_with_it(&self) -> bool {
        self.deleted_with_it && !self.prefixes.is_empty()
    }

    /// Whether `whenDeleted: Delete` covers this claim. It goes only if the controller has made the StatefulSet its owner
    /// by then, which it does while the claim has a pod.
    pub fn may_go_with_it(&self, claim: &ObjectId) -> bool {
        self.deleted_with_it && self.ordinal(claim).is_some()
    }
}

/// A change to a StatefulSet under which its controller deletes claims, now or when it is deleted.
#[derive(Debug, Clone)]
pub struct ClaimChange {
    before: Claims,
    after: Claims,
}

impl ClaimChange {
    pub fn between(live: &Value, predicted: &Value) -> Option<Self> {
        if !ObjectId::of(live).is("apps", "StatefulSet") {
            return None;
        }
        let (mut before, after) = (Claims::of(live), Claims::of(predicted));
        // The pods of an earlier scaling down may still be there, and their claims go by the new policy.
        let running = before
            .ordinals
            .start
            .saturating_add(live.int("/status/replicas"));
        before.ordinals.end = before.ordinals.end.max(running);
        let keeps_every_ordinal = after.ordinals.start <= before.ordinals.start
            && after.ordinals.end >= before.ordinals.end;
        let scales_away = after.deleted_when_scaled && !keeps_every_ordinal;
        let binds = after.deleted_with_it && !before.deleted_with_it;
        (scales_away || binds).then_some(Self { before, after })
    }

    pub fn deletes(&self, claim: &ObjectId) -> bool {
        let is_dropped = |ordinal| {
            self.before.ordinals.contains(&ordinal) && !self.after.ordinals.contains(&ordinal)
        };
        self.after.deleted_when_scaled && self.before.ordinal(claim).is_some_and(is_dropped)
    }

    /// Whether, from now on, deleting the StatefulSet deletes this claim.
    pub fn binds(&self, claim: &ObjectId) -> bool {
        self.after.may_go_with_it(claim)
            && !self.before.may_go_with_it(claim)
            && !self.deletes(claim)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(start: i64, replicas: i64, scaled: &str, deleted: &str) -> Value {
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "namespace": "shop"}, "spec": {
            "replicas": replicas, "ordinals": {"start": start}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
            "persistentVolumeClaimRetentionPolicy": {"whenScaled": scaled, "whenDeleted": deleted},
        }})
    }

    fn claim(name: &str) -> ObjectId {
        ObjectId::new("", "PersistentVolumeClaim", "shop", name)
    }

    fn deleted(live: &Value, predicted: &Value) -> Vec<i64> {
        let change = ClaimChange::between(live, predicted);
        (0..6)
            .filter(|n| {
                change
                    .as_ref()
                    .is_some_and(|change| change.deletes(&claim(&format!("data-db-{n}"))))
            })
            .collect()
    }

    #[test]
    fn the_new_policy_deletes_the_claims_of_the_ordinals_that_go() {
        let three = set(0, 3, "Retain", "Retain");
        assert_eq!(deleted(&three, &set(0, 1, "Delete", "Retain")), [1, 2]);
        assert_eq!(deleted(&three, &set(1, 3, "Delete", "Retain")), [0]);
        assert!(deleted(&three, &set(0, 5, "Delete", "Retain")).is_empty());
        assert!(
            deleted(
                &set(0, 3, "Delete", "Retain"),
                &set(0, 1, "Retain", "Retain")
            )
            .is_empty()
        );
    }

    #[test]
    fn pods_that_are_still_being_scaled_away_count() {
        let mut shrinking = set(0, 1, "Retain", "Retain");
        shrinking["status"] = json!({"replicas": 2});
        assert_eq!(deleted(&shrinking, &set(0, 1, "Delete", "Retain")), [1]);
    }

    #[test]
    fn turning_on_when_deleted_binds_its_own_claims_only() {
        let change = ClaimChange::between(
            &set(0, 1, "Retain", "Retain"),
            &set(0, 1, "Retain", "Delete"),
        )
        .unwrap();
        assert!(change.binds(&claim("data-db-0")) && !change.binds(&claim("data-db-backup")));
    }
}
