//! A Deployment's new pods are those of the ReplicaSet that has its pod template.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Counters, Reading, State, Verdict},
    model::Json,
    readiness::{
        case::Case,
        conditions::{condition, explanation, time},
        feed::Feed,
        outcome::{Outcome, Ruling},
        seen::{Seen, template_digest},
        workload,
    },
};

pub fn replica_sets(namespace: &str) -> Feed {
    Feed::new("apps", "ReplicaSet", namespace)
}

pub fn read(object: &Value, reading: &mut Reading) {
    reading.template_digest = Some(template_digest(&object["spec"]["template"]));
    reading.counters = Some(Counters {
        unavailable: object.int("/status/unavailableReplicas"),
        ..workload::replica_counters(object)
    });
    if let Some(stalled) = condition(object, "Progressing", "False")
        .filter(|it| it["reason"] == "ProgressDeadlineExceeded")
    {
        (reading.state, reading.since) = (Some(State::Stalled), time(&stalled["lastUpdateTime"]));
    }
}

pub fn facts(object: &Value) -> Value {
    json!({"paused": object["spec"]["paused"], "refused": condition(object, "ReplicaFailure", "True").map(explanation)})
}

pub fn judge(case: &mut Case, seen: &Seen) -> Ruling {
    if seen.is("paused") {
        return Ok(Outcome::unproved(
            BlockerCode::Paused,
            "applied, but paused: nothing rolls out until it is resumed",
        ));
    }
    let counters = workload::counters(seen)?;
    let (Ok(outcome) | Err(outcome)) = judge_pods(case, seen, counters);
    // The condition carries no generation, and outlives the rollout that it was about.
    let leftover = case.round.ceremony_wrote && case.is_leftover(&seen.reading);
    let stalled = seen.reading.state == Some(State::Stalled) && !leftover && !counters.converged();
    let refused = seen.facts["refused"]
        .as_str()
        .map(super::replica_set::refused);
    Ok(match outcome.verdict {
        Verdict::Pending | Verdict::Unproved
            if stalled
                && outcome
                    .blockers
                    .iter()
                    .all(|it| it.code != BlockerCode::NotReadYet) =>
        {
            let summary = format!(
                "its progress deadline was exceeded (ProgressDeadlineExceeded): {}",
                outcome.summary
            );
            Outcome::violated(BlockerCode::ProgressDeadlineExceeded, summary)
                .and(refused)
                .and([outcome])
        }
        Verdict::Pending => outcome.and(refused),
        _ => outcome,
    })
}

fn judge_pods(case: &mut Case, seen: &Seen, counters: Counters) -> Ruling {
    // The revision annotation will not do: under Recreate it names the old ReplicaSet until the old pods are gone.
    let sets = case
        .round
        .store
        .need(&replica_sets(case.namespace()))?
        .owned_by(&seen.reading.uid);
    let mut new = Vec::new();
    for set in sets.filter(|set| set.reading.template_digest == seen.reading.template_digest) {
        new.extend(workload::pods_of(case, &set.reading.uid)?);
    }
    workload::judge(case, counters, &new)
}
