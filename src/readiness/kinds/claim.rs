//! A PersistentVolumeClaim must be bound, unless its class binds only when a pod uses it.

use serde_json::{Value, json};

use crate::{
    document::rollout::{BlockerCode, Reading, State},
    model::Json,
    readiness::{case::Case, feed::Feed, outcome::Outcome, seen::Seen},
};

/// A namespace's admin may not read StorageClasses, but most claims bind within moments.
const BINDING: u64 = 3;

pub fn classes() -> Feed {
    Feed::new("storage.k8s.io", "StorageClass", "")
}

pub fn read(object: &Value, reading: &mut Reading) {
    reading.state = match object.text("/status/phase") {
        "Bound" => Some(State::Ready),
        "Lost" => Some(State::Failed),
        _ if object.text("/spec/storageClassName").is_empty()
            || !object.text("/spec/volumeName").is_empty() =>
        {
            None
        }
        _ if object
            .annotation("volume.kubernetes.io/selected-node")
            .is_some() =>
        {
            None
        }
        _ => Some(State::AwaitingConsumer),
    };
}

pub fn facts(object: &Value) -> Value {
    json!({"class": object["spec"]["storageClassName"]})
}

pub fn class_facts(class: &Value) -> Value {
    json!({"bindsLate": class["volumeBindingMode"] == "WaitForFirstConsumer"})
}

/// The claim alone shows only that no pod has asked for it. Its class says whether that is what it waits for.
pub fn may_await_consumer(seen: &Seen) -> bool {
    seen.reading.state == Some(State::AwaitingConsumer)
}

pub fn judge(case: &mut Case, seen: &Seen) -> Outcome {
    let unbound = Outcome::pending(BlockerCode::ClaimUnbound, "no volume is bound to it");
    match seen.reading.state {
        Some(State::Ready) => Outcome::ready("bound"),
        Some(State::Failed) => Outcome::violated(BlockerCode::ClaimLost, "its volume is lost"),
        Some(State::AwaitingConsumer) => {
            match case
                .round
                .store
                .need(&classes())
                .map(|all| all.named(seen.text("class")))
            {
                Ok(Some(class)) if class.is("bindsLate") => {
                    Outcome::ready("it will be bound when a pod first uses it")
                }
                Ok(Some(_)) => unbound,
                Ok(None) => unbound.because(&format!(
                    "StorageClass {} does not exist",
                    seen.text("class")
                )),
                Err(unread) => unread.once(case.lasted("class unread", BINDING)),
            }
        }
        _ => unbound,
    }
}
