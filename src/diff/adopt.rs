//! Moving fields between managers: adoption and orphaning.
//!
//! Forcing conflicts does not adopt: the old manager would still co-own equal values, and a later removal would
//! remove nothing. So its entry is folded into ours, and the apply that follows prunes what the lock lacks.

use serde_json::{Map, Value, json};

use super::{
    fields::{FieldSet, managers},
    path::{FieldPath, Segment},
};
use crate::model::{Json, LAST_APPLIED};

const ORPHANED: &str = "ceremony-orphaned";
const DEPLOYERS: [&str; 7] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-replace",
    "before-first-apply",
    "helm",
    ORPHANED,
];

fn names<'a>(entries: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let names: std::collections::BTreeSet<&str> =
        entries.map(|entry| entry.text("/manager")).collect();
    names.into_iter().map(Into::into).collect()
}

fn on_the_object(entry: &&Value) -> bool {
    entry.text("/subresource").is_empty()
}

pub fn is_control_plane(entry: &Value) -> bool {
    [
        "kube-controller-manager",
        "kube-apiserver",
        "kube-scheduler",
        "kubelet",
        "k3s",
    ]
    .contains(&entry.text("/manager"))
}

/// kubectl would migrate these by itself, in a second write that no dry run shows.
pub fn client_side_managers(live: &Value) -> Vec<String> {
    let annotation = FieldPath::of(&["metadata", "annotations", LAST_APPLIED]);
    let owns_it = |entry: &&Value| {
        entry["operation"] == "Update" && FieldSet::of([*entry]).reaches(&annotation)
    };
    names(managers(live).filter(on_the_object).filter(owns_it))
}

/// Whoever deployed the object until now: the usual tools, and any manager of a field that the lock sets.
/// The control plane's own entries stay, since what they hold was never in a manifest.
pub fn adopted_managers(live: &Value, wanted: &Value, ours: &str) -> Vec<String> {
    let deployed = |entry: &&Value| {
        let name = entry.text("/manager");
        let overlaps = || {
            FieldSet::of([*entry])
                .claims()
                .iter()
                .any(|path| path.find(wanted).is_some())
        };
        name != ours && !is_control_plane(entry) && (DEPLOYERS.contains(&name) || overlaps())
    };
    let mut adopted = names(managers(live).filter(on_the_object).filter(deployed));
    adopted.extend(client_side_managers(live));
    adopted.sort();
    adopted.dedup();
    adopted
}

pub fn is_folded_away(entry: &Value, folded: &[String]) -> bool {
    on_the_object(&entry) && folded.iter().any(|name| entry["manager"] == name.as_str())
}

/// A Secret that was applied with `stringData` has its owner recorded there, and its keys stored in `data`.
fn stored_fields(object: &Value, entries: Vec<&Value>) -> Map<String, Value> {
    let mut fields = FieldSet::of(entries).0;
    let Some(keys) = (object["kind"] == "Secret")
        .then(|| fields.remove("f:stringData"))
        .flatten()
    else {
        return fields;
    };
    FieldSet::of([
        &json!({"fieldsV1": fields}),
        &json!({"fieldsV1": {"f:data": keys}}),
    ])
    .0
}

/// `managedFields` with the entries of `folded` merged into one Apply entry of ours.
pub fn fold_managers(live: &Value, folded: &[String], ours: &str) -> Value {
    let (merged, mut kept): (Vec<&Value>, Vec<&Value>) = live
        .list("/metadata/managedFields")
        .iter()
        .partition(|entry| is_folded_away(entry, folded) || entry["manager"] == ours);
    let entry = json!({
        "manager": ours, "operation": "Apply", "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1", "fieldsV1": stored_fields(live, merged),
    });
    kept.insert(0, &entry);
    kept.into_iter().cloned().collect()
}

/// `managedFields` with our entries under a name that any release may adopt from.
pub fn orphan_managers(live: &Value, ours: &str) -> Value {
    fold_managers(live, &[ours.to_owned()], ORPHANED)
}

/// What a forced dry run returned, less the fields that only the folded managers still hold.
pub fn without_abandoned(applied: &Value, folded: &[String]) -> Value {
    // Managers of the status count too: that is how a Deployment's controller holds its revision annotation.
    let (abandoned, staying): (Vec<&Value>, Vec<&Value>) = applied
        .list("/metadata/managedFields")
        .iter()
        .partition(|entry| is_folded_away(entry, folded));
    let mut pruned = applied.clone();
    prune(
        &stored_fields(applied, abandoned),
        &FieldSet::of(staying),
        &mut FieldPath::default(),
        &mut pruned,
    );
    pruned
}

fn prune(
    abandoned: &Map<String, Value>,
    staying: &FieldSet,
    path: &mut FieldPath,
    object: &mut Value,
) {
    for (key, below) in abandoned {
        let (Some(segment), Some(below)) = (Segment::parse(key), below.as_object()) else {
            continue;
        };
        // `metadata` holds the object's identity, which no manager lists.
        let identity = path.0.is_empty() && key == "f:metadata";
        path.0.push(segment);
        if staying.reaches(path) || identity {
            prune(below, staying, path, object);
        } else {
            path.remove(object);
        }
        path.0.pop();
    }
}
