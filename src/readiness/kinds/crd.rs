//! A CustomResourceDefinition must be established, under the names that it asks for.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    readiness::{
        case::Case,
        conditions::{condition, explanation},
        outcome::Outcome,
        seen::Seen,
    },
};

/// A refusal of the old names stands until the server has looked at the new ones.
const RENAMING: u64 = 2;

pub fn read(object: &Value, reading: &mut Reading) {
    reading.state = match condition(object, "NamesAccepted", "False") {
        Some(_) => Some(State::Failed),
        None => condition(object, "Established", "True").map(|_| State::Ready),
    };
}

pub fn facts(object: &Value) -> Value {
    json!({"conflict": condition(object, "NamesAccepted", "False").map(explanation)})
}

pub fn judge(case: &mut Case, seen: &Seen) -> Outcome {
    match seen.reading.state {
        Some(State::Ready) => Outcome::ready("established"),
        Some(_) => Outcome::violated(BlockerCode::NamesRefused, "its names are not accepted")
            .because(seen.text("conflict"))
            .once(case.lasted("names refused", RENAMING)),
        None => Outcome::pending(BlockerCode::NotEstablished, "it is not established"),
    }
}
