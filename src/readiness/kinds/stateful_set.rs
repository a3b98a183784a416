//! A StatefulSet's new pods are labelled with its update revision.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Counters, Reading, Verdict},
    model::Json,
    readiness::{
        case::Case,
        outcome::{Outcome, Ruling},
        pods::Pod,
        seen::{Seen, template_digest},
        trouble, workload,
    },
};

pub fn read(object: &Value, reading: &mut Reading) {
    reading.template_digest = Some(template_digest(&object["spec"]["template"]));
    let counters = workload::replica_counters(object);
    let partition = object
        .int("/spec/updateStrategy/rollingUpdate/partition")
        .min(counters.desired)
        .max(0);
    reading.counters = Some(Counters {
        partition,
        ..counters
    });
}

pub fn facts(object: &Value) -> Value {
    json!({
        "revision": object["status"]["updateRevision"],
        "onDelete": object.text("/spec/updateStrategy/type") == "OnDelete",
        "ordered": object["spec"]["podManagementPolicy"] != "Parallel",
        "firstOrdinal": object.int("/spec/ordinals/start"),
    })
}

pub fn judge(case: &mut Case, seen: &Seen) -> Ruling {
    let counters = workload::counters(seen)?;
    let pods = workload::pods_of(case, &seen.reading.uid)?;
    let (new, old): (Vec<_>, Vec<_>) = pods
        .into_iter()
        .partition(|pod| pod.revision == seen.text("revision"));
    if !old.is_empty() && counters.updated < counters.current {
        if seen.is("onDelete") {
            trouble::examine(case, &new)?;
            return Ok(workload::not_replaced(
                &old,
                "the update strategy is OnDelete",
            ));
        }
        if counters.to_update() == 0 {
            return Ok(workload::not_replaced(
                &old,
                "the partition holds back every pod",
            ));
        }
    }
    let mut outcome = workload::judge(case, counters, &new)?;
    if outcome.verdict == Verdict::Pending
        && seen.is("ordered")
        && let Some(pod) = old
            .iter()
            .find(|pod| !pod.ready && is_due(pod, seen, counters))
    {
        let name = &pod.name;
        let summary =
            format!("no pod is replaced while the old pod {name} is not ready: delete pod {name}");
        outcome = Outcome::pending(BlockerCode::StuckBehindOldPod, summary)
            .at(name, None)
            .and([outcome]);
    }
    if counters.partition > 0 && !old.is_empty() {
        outcome.summary += &format!(
            "; the partition holds back {} of {}",
            counters.partition, counters.desired
        );
    }
    Ok(outcome)
}

/// A pod below the partition would come back as it was, so deleting it mends nothing.
fn is_due(pod: &Pod, seen: &Seen, counters: Counters) -> bool {
    let ordinal = pod
        .name
        .rsplit('-')
        .next()
        .and_then(|ordinal| ordinal.parse::<i64>().ok());
    ordinal.is_some_and(|ordinal| {
        ordinal.saturating_sub(seen.facts.int("/firstOrdinal")) >= counters.partition
    })
}
