//! A LoadBalancer Service must have an address.

use serde_json::Value;

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    model::Json,
    readiness::{outcome::Outcome, seen::Seen},
};

pub fn is_balanced(object: &Value) -> bool {
    object["spec"]["type"] == "LoadBalancer"
}

pub fn read(object: &Value, reading: &mut Reading) {
    let has = |addresses| !object.list(addresses).is_empty();
    // As for Helm, addresses that the manifest assigns count too.
    let addressed =
        !is_balanced(object) || has("/status/loadBalancer/ingress") || has("/spec/externalIPs");
    reading.state = addressed.then_some(State::Ready);
}

pub fn judge(seen: &Seen) -> Outcome {
    match seen.reading.state {
        Some(State::Ready) => Outcome::ready("it has an address"),
        _ => Outcome::pending(BlockerCode::NoAddress, "its load balancer has no address"),
    }
}
