//! An APIService must be available.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    model::Json,
    readiness::{
        conditions::{condition, explanation},
        outcome::Outcome,
        seen::Seen,
    },
};

pub fn read(object: &Value, reading: &mut Reading) {
    reading.state = condition(object, "Available", "True").map(|_| State::Ready);
}

pub fn facts(object: &Value) -> Value {
    json!({"why": object.condition("Available").map(explanation)})
}

pub fn judge(seen: &Seen) -> Outcome {
    match seen.reading.state {
        Some(State::Ready) => Outcome::ready("available"),
        _ => Outcome::pending(BlockerCode::NotAvailable, "it is not available")
            .because(seen.text("why")),
    }
}
