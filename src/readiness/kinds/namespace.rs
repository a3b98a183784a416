//! A Namespace must be active.

use serde_json::Value;

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    readiness::{outcome::Outcome, seen::Seen},
};

pub fn read(object: &Value, reading: &mut Reading) {
    reading.state = (object["status"]["phase"] == "Active").then_some(State::Ready);
}

pub fn judge(seen: &Seen) -> Outcome {
    match seen.reading.state {
        Some(State::Ready) => Outcome::ready("active"),
        _ => Outcome::pending(BlockerCode::NotActive, "it is not active"),
    }
}
