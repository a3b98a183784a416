//! A bare Pod must be ready or have succeeded. Nothing replaces it, so an eviction is a failure too.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    model::{Digest, Json},
    readiness::{
        case::Case,
        conditions::{condition, explanation, time},
        outcome::{Outcome, Ruling},
        pods,
        seen::Seen,
        trouble, workload,
    },
};

pub fn read(object: &Value, reading: &mut Reading) {
    let images = object
        .list("/spec/containers")
        .iter()
        .map(|container| container["image"].clone());
    reading.template_digest = Some(Digest::of_json(&images.collect()));
    reading.state = match object.text("/status/phase") {
        "Succeeded" => Some(State::Complete),
        "Failed" => Some(State::Failed),
        // What comes after a Helm hook waits for it to end.
        _ if object.annotation("helm.sh/hook").is_some() => None,
        _ => condition(object, "Ready", "True").map(|_| State::Ready),
    };
    let statuses = object.list("/status/containerStatuses").iter();
    reading.since = statuses
        .filter_map(|status| time(status.at("/state/running/startedAt")))
        .max();
}

pub fn facts(object: &Value) -> Value {
    match object.text("/status/phase") {
        "Failed" => json!({"failure": explanation(&object["status"])}),
        _ => Value::Null,
    }
}

pub fn judge(case: &mut Case, seen: &Seen) -> Ruling {
    let Some(pod) = seen.pod.as_deref() else {
        return Ok(Outcome::pending(BlockerCode::NotReadYet, "reading the pod"));
    };
    let new_image = case
        .subject
        .before
        .as_ref()
        .is_some_and(|it| it.template_digest != seen.reading.template_digest);
    // Until the kubelet restarts the container, the status is that of the old image.
    let stale = new_image && case.is_leftover(&seen.reading);
    Ok(match seen.reading.state {
        Some(State::Failed) => {
            let failed = Outcome::violated(BlockerCode::PodFailed, "it failed")
                .because(seen.text("failure"));
            failed.at(&pod.name, None).and(super::job::exit_of(pod))
        }
        Some(State::Complete) if stale => Outcome::unproved(
            BlockerCode::PodsNotReplaced,
            "it ended before its image changed",
        ),
        Some(State::Complete) => Outcome::ready("completed").running(pods::images(&[pod])),
        Some(_) if stale => {
            Outcome::pending(BlockerCode::NotObserved, "it still runs the old image")
        }
        Some(_) => workload::prove(case, &[pod], "the pod is ready".into()),
        None => {
            let mut waiting = trouble::examine(case, &[pod])?;
            waiting.pop().unwrap_or_else(|| {
                Outcome::pending(BlockerCode::PodNotReady, "the pod is not ready")
            })
        }
    })
}
