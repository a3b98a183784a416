//! A CustomResourceDefinition must be established, under the names that it asks for.

use serde_json::{Value, json};

use crate::{
    document::rollout::{Reading, State},
    readiness::{
        outcome::Outcome,
        seen::{Seen, condition, explanation},
    },
};

pub fn read(object: &Value, reading: &mut Reading) {
    reading.state = match condition(object, "NamesAccepted", "False") {
        Some(_) => Some(State::Failed),
        None => condition(object, "Established", "True").map(|_| State::Ready),
    };
}

pub fn facts(object: &Value) -> Value {
    json!({"conflict": condition(object, "NamesAccepted", "False").map(explanation)})
}

pub fn judge(seen: &Seen) -> Outcome {
    match seen.reading.state {
        Some(State::Ready) => Outcome::ready("established"),
        Some(_) => Outcome::violated("names_refused", "its names are not accepted").because(seen.text("conflict")),
        None => Outcome::pending("not_established", "it is not established"),
    }
}
