//! A bare ReplicaSet keeps its pods when its template changes, and does not mark which are old.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Counters, Reading, Verdict},
    model::Json,
    readiness::{
        case::Case,
        conditions::{condition, explanation},
        outcome::{Outcome, Ruling},
        pods::{self, Pod},
        seen::{Seen, template_digest},
        trouble, workload,
    },
};

pub fn read(object: &Value, reading: &mut Reading) {
    reading.template_digest = Some(template_digest(&object["spec"]["template"]));
    let counters = workload::replica_counters(object);
    reading.counters = Some(Counters {
        updated: counters.current,
        ..counters
    });
}

pub fn facts(object: &Value) -> Value {
    let settings = match object.label("pod-template-hash") {
        None => pods::settings(object.at("/spec/template/spec")),
        Some(_) => Default::default(),
    };
    json!({"settings": settings, "refused": condition(object, "ReplicaFailure", "True").map(explanation)})
}

/// A quota may be raised, or a ServiceAccount created, so this is no violation.
pub fn refused(why: &str) -> Outcome {
    Outcome::pending(BlockerCode::PodsRefused, "its pods cannot be created").because(why)
}

pub fn judge(case: &mut Case, seen: &Seen) -> Ruling {
    let counters = workload::counters(seen)?;
    let changed_over_pods = case.subject.before.as_ref().is_some_and(|before| {
        before.template_digest != seen.reading.template_digest
            && before.counters.is_some_and(|it| it.current > 0)
    });
    let settings = || {
        seen.facts
            .list("/settings")
            .iter()
            .filter_map(Value::as_u64)
    };
    let is_new = |pod: &&Pod| {
        !changed_over_pods && settings().all(|setting| pod.settings.contains(&setting))
    };
    let (new, old): (Vec<_>, Vec<_>) = workload::pods_of(case, &seen.reading.uid)?
        .into_iter()
        .partition(is_new);
    if !old.is_empty() {
        trouble::examine(case, &new)?;
        return Ok(workload::not_replaced(&old, "a ReplicaSet replaces none"));
    }
    let outcome = workload::judge(case, counters, &new)?;
    if outcome.verdict == Verdict::Pending {
        return Ok(outcome.and(seen.facts["refused"].as_str().map(refused)));
    }
    Ok(outcome)
}
