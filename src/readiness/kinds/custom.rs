//! A custom resource is judged by `observedGeneration` and its `Ready`, `Available` and `Stalled` conditions.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    model::Json,
    readiness::{
        case::Case,
        conditions::{condition, explanation, time},
        outcome::Outcome,
        seen::Seen,
    },
};

/// How long a controller has to say something.
const SILENCE: u64 = 3;

/// The condition that decides, bad news first, and the state that it means. No state means "not yet".
fn deciding(object: &Value) -> Option<(&Value, Option<State>)> {
    let positive = || {
        ["Ready", "Available"]
            .into_iter()
            .filter_map(|kind| object.condition(kind))
    };
    let stalled =
        condition(object, "Stalled", "True").map(|stalled| (stalled, Some(State::Stalled)));
    stalled
        .or_else(|| Some((positive().find(|it| it["status"] != "True")?, None)))
        .or_else(|| Some((condition(object, "Reconciling", "True")?, None)))
        .or_else(|| Some((positive().next()?, Some(State::Ready))))
}

pub fn read(object: &Value, reading: &mut Reading) {
    let (condition, state) = deciding(object).unwrap_or((&Value::Null, None));
    let observed = [&object["status"], condition].map(|report| &report["observedGeneration"]);
    // Some controllers write it as a string.
    reading.observed_generation = observed
        .iter()
        .filter_map(|it| it.as_i64().or_else(|| it.as_str()?.parse().ok()))
        .min();
    (reading.state, reading.since) = (state, time(&condition["lastTransitionTime"]));
}

pub fn facts(object: &Value) -> Value {
    deciding(object).map_or(
        Value::Null,
        |(it, _)| json!({"condition": it["type"], "why": explanation(it)}),
    )
}

pub fn judge(case: &mut Case, seen: &Seen) -> Outcome {
    let Reading {
        generation,
        observed_generation,
        state,
        ..
    } = seen.reading;
    if observed_generation.is_some_and(|observed| observed < generation) {
        return Outcome::pending(
            BlockerCode::NotObserved,
            format!("its controller has not seen generation {generation}"),
        );
    }
    let leftover = observed_generation.is_none()
        && case.subject.spec_changed
        && case.is_leftover(&seen.reading);
    match (state, seen.text("condition")) {
        (_, "") => Outcome::unproved(
            BlockerCode::NoStatus,
            "applied, but it reports no Ready or Available condition",
        )
        .once(case.lasted("silent", SILENCE)),
        (Some(State::Ready), name) if leftover => Outcome::unproved(
            BlockerCode::NotObserved,
            format!("applied, but its {name} condition is from before the change"),
        )
        .once(case.lasted("leftover", SILENCE)),
        (Some(State::Ready), name) => Outcome::ready(format!("it reports {name}")),
        (Some(_), _) => Outcome::violated(BlockerCode::Stalled, "it reports Stalled")
            .because(seen.text("why"))
            .once(!leftover || case.lasted("stalled", SILENCE)),
        (None, "Reconciling") => {
            Outcome::pending(BlockerCode::NotReady, "it is reconciling").because(seen.text("why"))
        }
        (None, name) => Outcome::pending(BlockerCode::NotReady, format!("it is not {name}"))
            .because(seen.text("why")),
    }
}
