//! An object, reduced to what a verdict can depend on.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{kinds::Kind, pods::Pod};
use crate::{
    document::rollout::Reading,
    model::{Digest, Json, ObjectId},
};

pub fn reading(ceremony: &str, sequence: u64, at: Timestamp, object: &Value) -> Reading {
    Reading { ceremony: ceremony.into(), sequence, at, ..unstamped(Kind::of(&ObjectId::of(object)), object) }
}

fn unstamped(kind: Kind, object: &Value) -> Reading {
    let mut reading = Reading {
        ceremony: String::new(),
        sequence: 0,
        at: Timestamp::UNIX_EPOCH,
        uid: object.uid().into(),
        generation: object.int("/metadata/generation"),
        observed_generation: object["status"]["observedGeneration"].as_i64(),
        template_digest: None,
        counters: None,
        state: None,
        since: None,
    };
    kind.read(object, &mut reading);
    reading
}

#[derive(Debug)]
pub struct Seen {
    /// The uid of its controller.
    pub owner: Option<String>,
    pub terminating: bool,
    /// Not yet bound to a ceremony or a time.
    pub reading: Reading,
    /// The few fields that the kind's rule asks for.
    pub facts: Value,
    pub pod: Option<Box<Pod>>,
}

impl Seen {
    pub fn of(kind: Kind, object: &Value) -> Self {
        let controller = object.list("/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true);
        Self {
            owner: controller.map(|owner| owner.text("/uid").into()),
            terminating: object.is_terminating(),
            reading: unstamped(kind, object),
            facts: kind.facts(object),
            pod: (kind == Kind::Pod).then(|| Box::new(Pod::of(object))),
        }
    }

    pub fn text(&self, fact: &str) -> &str {
        self.facts[fact].as_str().unwrap_or_default()
    }

    pub fn is(&self, fact: &str) -> bool {
        self.facts[fact] == true
    }
}

/// The same for a workload and for the ReplicaSet or ControllerRevision that was made from it.
pub fn template_digest(template: &Value) -> Digest {
    let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.remove("pod-template-hash");
    Digest::of_json(&json!([labels, template["metadata"]["annotations"], template["spec"]]))
}

/// The condition of this type, if it has this status.
pub fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    object.condition(kind).filter(|condition| condition["status"] == status)
}

/// A condition's reason and message.
pub fn explanation(condition: &Value) -> String {
    match (condition.text("/reason"), condition.text("/message")) {
        ("", text) | (text, "") => text.into(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

pub fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
