//! A PodDisruptionBudget allows no eviction until its controller has counted for this generation.

use serde_json::{Value, json};

use crate::{
    document::rollout::BlockerCode,
    readiness::{
        conditions::{condition, explanation},
        outcome::Outcome,
        seen::Seen,
    },
};

pub fn facts(object: &Value) -> Value {
    let failure =
        condition(object, "DisruptionAllowed", "False").filter(|it| it["reason"] == "SyncFailed");
    json!({"failure": failure.map(explanation)})
}

pub fn judge(seen: &Seen) -> Outcome {
    let generation = seen.reading.generation;
    // After such a failure the controller does not record the generation either.
    if let Some(failure) = seen.facts["failure"].as_str() {
        return Outcome::unproved(
            BlockerCode::NotReady,
            "applied, but its controller cannot count its pods",
        )
        .because(failure);
    }
    match seen.reading.observed_generation {
        Some(observed) if observed >= generation => Outcome::ready("it is in force"),
        _ => Outcome::pending(
            BlockerCode::NotObserved,
            format!("its controller has not seen generation {generation}"),
        ),
    }
}
