//! A Job must be seen to complete. It may delete itself afterwards.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Reading, State, Verdict},
    model::Json,
    readiness::{
        case::Case,
        conditions::{condition, explanation, time},
        feed::Feed,
        outcome::{Outcome, Ruling},
        pods::{self, Activity, Pod},
        seen::Seen,
        trouble,
    },
};

/// How long a Job that has ended waits for its pods to be listed, for their digests and exit codes.
const POD_LISTING: u64 = 2;

fn failure(object: &Value) -> Option<&Value> {
    condition(object, "Failed", "True").or_else(|| condition(object, "FailureTarget", "True"))
}

pub fn read(object: &Value, reading: &mut Reading) {
    let failed = failure(object).map(|condition| (State::Failed, condition));
    if let Some((state, condition)) =
        failed.or_else(|| Some((State::Complete, condition(object, "Complete", "True")?)))
    {
        (reading.state, reading.since) = (Some(state), time(&condition["lastTransitionTime"]));
    }
}

pub fn facts(object: &Value) -> Value {
    json!({
        "suspended": object["spec"]["suspend"],
        "completions": object["spec"]["completions"].as_i64().unwrap_or(1),
        "succeeded": object.int("/status/succeeded"),
        "failure": failure(object).map(explanation),
    })
}

pub fn vanished() -> Outcome {
    Outcome::unproved(
        BlockerCode::JobVanished,
        "it vanished without being seen to end, so its outcome is unknown",
    )
}

pub fn judge(case: &mut Case, seen: &Seen) -> Ruling {
    let store = case.round.store;
    let listed = store.need(&Feed::pods(case.namespace()));
    let owned = listed
        .iter()
        .flat_map(|all| all.owned_by(&seen.reading.uid));
    let pods: Vec<&Pod> = owned.filter_map(|seen| seen.pod.as_deref()).collect();
    let images = pods::images(&pods);
    if !images.is_empty() {
        case.memory.images = images;
    }
    let Some(state) = seen.reading.state else {
        if seen.is("suspended") {
            return Ok(Outcome::unproved(
                BlockerCode::Suspended,
                "applied, but suspended: it does not run until it is resumed",
            ));
        }
        listed?;
        let waiting = trouble::examine(case, &pods)?;
        let (done, wanted) = (seen.facts.int("/succeeded"), seen.facts.int("/completions"));
        return Ok(Outcome::pending(
            BlockerCode::JobRunning,
            format!("{done} of {wanted} pods have completed"),
        )
        .and(waiting));
    };
    let outcome = match state {
        State::Complete => Outcome::ready("completed"),
        _ => Outcome::violated(BlockerCode::JobFailed, "it failed")
            .because(seen.text("failure"))
            .and(pods.iter().filter_map(|pod| exit_of(pod))),
    };
    let gone = store
        .heard(&Feed::of(&case.subject.id))
        .is_some_and(|jobs| jobs.is_gone(&seen.reading.uid));
    match listed {
        Err(unlisted)
            if unlisted.verdict == Verdict::Pending
                && !gone
                && !seen.is("suspended")
                && !case.lasted("listing pods", POD_LISTING) =>
        {
            Ok(unlisted)
        }
        _ => Ok(outcome.running(case.memory.images.clone())),
    }
}

/// The first container that ended badly, so that its logs can be shown.
pub fn exit_of(pod: &Pod) -> Option<Outcome> {
    pod.containers.iter().find_map(|container| {
        let exit = match &container.activity {
            Activity::Exited(exit) => Some(exit),
            _ => container.last_exit.as_ref(),
        };
        let exit = exit.filter(|exit| exit.code != 0)?;
        let summary = format!(
            "container {} of pod {} exited with code {} ({})",
            container.name, pod.name, exit.code, exit.reason
        );
        Some(
            Outcome::violated(BlockerCode::ContainerExited, summary)
                .at(&pod.name, Some(&container.name)),
        )
    })
}
