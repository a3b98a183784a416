//! What admission would change in a new object, told apart from the defaults that the server gives everyone.

use serde_json::{Map, Value};

use super::{compare::content, mask::masked_diff_with, path::FieldPath};
use crate::{
    document::FieldChange,
    model::{Json, quantity},
};

/// Labels and annotations that the server itself sets.
const SERVERS_KEYS: [&str; 6] = [
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "deprecated.daemonset.template.generation",
    "job-name",
    "kubernetes.io/metadata.name",
];
/// Fields of a pod's spec, at any depth, that the server fills in from others or with a constant.
const POD_DEFAULTS: &str = "apiVersion defaultMode divisor enableServiceLinks expirationSeconds failureThreshold \
    hostPort imagePullPolicy path periodSeconds preemptionPolicy priority protocol pullPolicy scheme serviceAccount \
    serviceAccountName successThreshold terminationMessagePath terminationMessagePolicy timeoutSeconds volumeMode";
const POD_DEFAULT_VALUES: [(&str, &str); 4] = [
    ("dnsPolicy", "\"ClusterFirst\""),
    ("restartPolicy", "\"Always\""),
    ("schedulerName", "\"default-scheduler\""),
    ("terminationGracePeriodSeconds", "30"),
];
/// Outside a pod's spec, any other new field may be a default of its schema.
const CHOSEN_BY_ADMISSION: [&str; 3] =
    ["ingressClassName", "loadBalancerClass", "storageClassName"];

/// `returned` is the dry run's answer to `sent`.
pub fn admitted(sent: &Value, returned: &Value, masked: &[FieldPath]) -> Vec<FieldChange> {
    let (sent, returned) = (content(sent), content(returned));
    let has_pod_defaults = !sent.text("/apiVersion").contains('.');
    let place = Place {
        key: "",
        in_pod: false,
        has_pod_defaults,
    };
    masked_diff_with(&sent, &without_defaults(&sent, &returned, place), masked)
}

#[derive(Clone, Copy)]
struct Place<'a> {
    key: &'a str,
    in_pod: bool,
    /// A custom resource's pods may get any default from its schema.
    has_pod_defaults: bool,
}

/// `returned`, but as it was sent wherever the server would have done the same without admission.
fn without_defaults(sent: &Value, returned: &Value, place: Place<'_>) -> Value {
    match (sent, returned) {
        (Value::Object(sent), Value::Object(returned)) => fields(sent, returned, place).into(),
        (Value::Array(sent), Value::Array(returned)) => items(sent, returned, place).into(),
        _ if is_same_scalar(sent, returned) => sent.clone(),
        _ if is_zero(sent) && !is_notable(place.key, returned, Place { key: "", ..place }) => {
            sent.clone()
        }
        _ => returned.clone(),
    }
}

fn fields(
    sent: &Map<String, Value>,
    returned: &Map<String, Value>,
    mut place: Place<'_>,
) -> Map<String, Value> {
    place.in_pod |= place.has_pod_defaults && sent.contains_key("containers");
    let mut kept = Map::new();
    for (key, value) in returned {
        let below = Place { key, ..place };
        let empty = Value::Object(Map::new());
        let shown = match sent.get(key) {
            Some(ours) => Some(without_defaults(ours, value, below)),
            None if value.is_object()
                && ["annotations", "labels", "metadata"].contains(&&**key) =>
            {
                Some(without_defaults(&empty, value, below)).filter(|it| *it != empty)
            }
            None if place.in_pod && value.is_array() => {
                let added = without_defaults(&Value::Array(Vec::new()), value, below);
                Some(added).filter(|it| !is_zero(it))
            }
            None => is_notable(key, value, place).then(|| value.clone()),
        };
        kept.extend(shown.map(|value| (key.clone(), value)));
    }
    // The server does not write zero values back.
    let unwritten =
        (sent.iter()).filter(|(key, value)| is_zero(value) && !returned.contains_key(*key));
    kept.extend(unwritten.map(|(key, value)| (key.clone(), value.clone())));
    kept
}

fn items(sent: &[Value], returned: &[Value], place: Place<'_>) -> Vec<Value> {
    let mut unmatched: Vec<&Value> = sent.iter().collect();
    let mut kept = Vec::new();
    for item in returned {
        let is_twin = |ours: &&Value| match ours.get("name") {
            Some(name) => item.get("name") == Some(name),
            None => sent.len() == returned.len() || without_defaults(ours, item, place) == **ours,
        };
        match unmatched.iter().position(is_twin) {
            Some(index) => kept.push(without_defaults(unmatched.remove(index), item, place)),
            None if is_in_every_pod(item) || place.key == "finalizers" => {}
            None => kept.push(item.clone()),
        }
    }
    kept
}

/// For a field that was not sent. `parent` is the place of the map that holds it.
fn is_notable(key: &str, value: &Value, parent: Place<'_>) -> bool {
    if ["annotations", "labels"].contains(&parent.key) {
        return !SERVERS_KEYS.contains(&key);
    }
    if !parent.in_pod {
        return CHOSEN_BY_ADMISSION.contains(&key);
    }
    let is_default = POD_DEFAULTS.split_whitespace().any(|name| name == key)
        || POD_DEFAULT_VALUES.contains(&(key, &value.to_string()));
    !is_default && !is_zero(value)
}

/// The token and the tolerations that the server adds to a Pod.
fn is_in_every_pod(item: &Value) -> bool {
    item.text("/name").starts_with("kube-api-access-")
        || item.text("/key").starts_with("node.kubernetes.io/") && item["tolerationSeconds"] == 300
}

fn is_same_scalar(sent: &Value, returned: &Value) -> bool {
    sent == returned || quantity(sent).is_some() && quantity(sent) == quantity(returned)
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}
