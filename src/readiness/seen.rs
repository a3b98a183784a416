//! An object, reduced to what a verdict can depend on.

use serde_json::{Value, json};

use super::{health::Assessment, pods::Pod};
use crate::{document::rollout::Reading, model::Digest};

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
    pub health: Option<Box<Assessment>>,
}

impl Seen {
    pub fn text(&self, fact: &str) -> &str {
        self.facts[fact].as_str().unwrap_or_default()
    }

    pub fn is(&self, fact: &str) -> bool {
        self.facts[fact] == true
    }
}

/// The same for a workload and for the ReplicaSet or ControllerRevision that was made from it.
pub fn template_digest(template: &Value) -> Digest {
    let mut labels = template["metadata"]["labels"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    labels.remove("pod-template-hash");
    Digest::of_json(&json!([
        labels,
        template["metadata"]["annotations"],
        template["spec"]
    ]))
}
