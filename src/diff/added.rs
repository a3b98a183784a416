//! Fields that people have added to an object with kubectl. They are not the release's, so a deploy leaves them alone.

use serde_json::Value;

use super::{
    fields::{FieldSet, managers},
    mask::masked_diff,
    path::{FieldPath, Segment},
    sharing::Sharing,
};
use crate::{
    document::FieldChange,
    model::{Json, LAST_APPLIED},
};

/// kubectl's own notes. They configure nothing, and removing `restartedAt` would restart the pods again.
const NOTES: [&str; 3] = [
    LAST_APPLIED,
    "kubectl.kubernetes.io/restartedAt",
    "kubernetes.io/change-cause",
];

/// What one kubectl command, such as `kubectl-set`, has added.
pub struct Added {
    pub manager: String,
    paths: Vec<FieldPath>,
}

impl Added {
    /// The fields as a diff, with Secret values masked.
    pub fn fields(&self, live: &Value) -> Vec<FieldChange> {
        let mut without = live.clone();
        self.paths.iter().for_each(|path| path.remove(&mut without));
        masked_diff(&without, live)
    }
}

/// `kubectl scale` writes a subresource. It does not count: manifests that leave out `replicas` leave it to others.
fn is_kubectl(entry: &Value) -> bool {
    let name = entry.text("/manager");
    (name == "kubectl" || name.starts_with("kubectl-")) && entry.text("/subresource").is_empty()
}

/// The fields that only kubectl manages, and that `locked` does not set. An edit of one that it sets is ordinary drift.
pub fn added(live: &Value, locked: &Value, sharing: &Sharing) -> Vec<Added> {
    if !managers(live).any(is_kubectl) {
        return Vec::new();
    }
    let others = FieldSet::of(
        live.list("/metadata/managedFields")
            .iter()
            .filter(|entry| !is_kubectl(entry)),
    );
    let is_theirs_alone = |path: &FieldPath| !others.reaches(path) && path.find(locked).is_none();
    let by = |entry: &Value| {
        let mut paths: Vec<FieldPath> = Vec::new();
        for leaf in FieldSet::of([entry]).claims() {
            let is_a_note = NOTES.iter().any(|note| leaf.ends_with(note));
            let is_ignored = sharing.allows(&leaf, entry.text("/manager"), live);
            if is_a_note || is_ignored || !is_theirs_alone(&leaf) || leaf.find(live).is_none() {
                continue;
            }
            // A whole item that was added to a list is one addition, and not one for each of its fields.
            let items = (1..leaf.0.len()).map(|length| FieldPath(leaf.0[..length].to_vec()));
            let mut items = items.filter(|path| matches!(path.0.last(), Some(Segment::Key(_))));
            let path = items.find(is_theirs_alone).unwrap_or_else(|| leaf.clone());
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        (!paths.is_empty()).then(|| Added {
            manager: entry.text("/manager").into(),
            paths,
        })
    };
    managers(live)
        .filter(|entry| is_kubectl(entry))
        .filter_map(by)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(manager: &str, subresource: &str, fields: Value) -> Vec<String> {
        let live = json!({
            "metadata": {
                "annotations": {"kubectl.kubernetes.io/restartedAt": "now"},
                "managedFields": [
                    {"manager": "ceremony:shop/web", "fieldsV1": {"f:spec": {"f:env": {"k:{\"name\":\"A\"}": {"f:name": {}}}}}},
                    {"manager": manager, "subresource": subresource, "fieldsV1": fields},
                ],
            },
            "spec": {"replicas": 2, "image": "edited", "env": [{"name": "A"}, {"name": "DEBUG", "value": "1"}]},
        });
        let locked = json!({"spec": {"image": "locked", "env": [{"name": "A"}]}});
        added(&live, &locked, &Sharing::default())
            .iter()
            .flat_map(|added| added.fields(&live))
            .map(|field| field.path)
            .collect()
    }

    #[test]
    fn only_what_a_person_added_counts() {
        let debug = json!({"f:spec": {"f:env": {"k:{\"name\":\"DEBUG\"}": {".": {}, "f:name": {}, "f:value": {}}}}});
        assert_eq!(
            found("kubectl-set", "", debug.clone()),
            [r#".spec.env[name="DEBUG"]"#]
        );
        assert!(found("istio-injector", "", debug).is_empty());
        assert!(found("kubectl", "scale", json!({"f:spec": {"f:replicas": {}}})).is_empty());
        assert!(found("kubectl-edit", "", json!({"f:spec": {"f:image": {}}})).is_empty());
        let restart = json!({"f:metadata": {"f:annotations": {".": {}, "f:kubectl.kubernetes.io/restartedAt": {}}}});
        assert!(found("kubectl-rollout", "", restart).is_empty());
    }
}
