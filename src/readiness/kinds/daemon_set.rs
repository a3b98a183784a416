//! A DaemonSet's new pods carry its template's generation, or, after a rollback, the hash of an equal revision.

use serde_json::{Value, json};

use crate::{
    document::rollout::{Counters, Reading},
    model::Json,
    readiness::{
        case::Case,
        feed::Feed,
        outcome::Ruling,
        seen::{Seen, template_digest},
        trouble, workload,
    },
};

pub fn revisions(namespace: &str) -> Feed {
    Feed::new("apps", "ControllerRevision", namespace)
}

pub fn read(object: &Value, reading: &mut Reading) {
    let status = &object["status"];
    reading.template_digest = Some(template_digest(&object["spec"]["template"]));
    reading.counters = Some(Counters {
        desired: status.int("/desiredNumberScheduled"),
        current: status.int("/currentNumberScheduled"),
        updated: status.int("/updatedNumberScheduled"),
        ready: status.int("/numberReady"),
        available: status.int("/numberAvailable"),
        unavailable: status.int("/numberUnavailable"),
        partition: 0,
    });
}

pub fn facts(object: &Value) -> Value {
    json!({
        "templateGeneration": object.annotation("deprecated.daemonset.template.generation"),
        "onDelete": object.text("/spec/updateStrategy/type") == "OnDelete",
    })
}

pub fn read_revision(revision: &Value, reading: &mut Reading) {
    reading.template_digest = Some(template_digest(revision.at("/data/spec/template")));
}

pub fn revision_facts(revision: &Value) -> Value {
    json!({"hash": revision.label("controller-revision-hash")})
}

pub fn judge(case: &mut Case, seen: &Seen) -> Ruling {
    let counters = workload::counters(seen)?;
    let pods = workload::pods_of(case, &seen.reading.uid)?;
    let (mut new, mut old): (Vec<_>, Vec<_>) = pods
        .into_iter()
        .partition(|pod| seen.facts["templateGeneration"] == pod.template_generation);
    if !old.is_empty() {
        let revisions = case
            .round
            .store
            .need(&revisions(case.namespace()))?
            .owned_by(&seen.reading.uid);
        for revision in
            revisions.filter(|it| it.reading.template_digest == seen.reading.template_digest)
        {
            new.extend(old.extract_if(.., |pod| revision.facts["hash"] == pod.revision));
        }
    }
    if seen.is("onDelete") && !old.is_empty() && counters.updated < counters.current {
        trouble::examine(case, &new)?;
        return Ok(workload::not_replaced(
            &old,
            "the update strategy is OnDelete",
        ));
    }
    workload::judge(case, counters, &new)
}
