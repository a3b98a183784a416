//! Whether a live object is still the release's to delete.

use serde_json::{Value, json};

use crate::{
    diff::{self, FieldPath, FieldSet},
    document::Entry,
    model::{Digest, Json, Release},
};

/// The field managers of tools that keep an inventory of their own.
const DEPLOY_TOOLS: [&str; 7] = [
    "helm",
    "helm-controller",
    "kustomize-controller",
    "argocd-controller",
    "kapp",
    "fleetagent",
    "Terraform",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Custody {
    Ours,
    /// People's edits with kubectl have taken or removed every field that the release set.
    EditedAway,
    /// Another release or tool, named here, has taken it over.
    Taken(String),
}

pub fn custody(entry: &Entry, live: &Value, release: &Release) -> Custody {
    if let Some(rival) = rival(live, release, entry.locked.from_helm) {
        return Custody::Taken(rival);
    }
    // An object that sets no field has no manager to lose.
    let had_fields = entry.owned != Digest::of_json(&json!({}));
    if !had_fields || diff::owning_release(live, &release.field_manager()).is_some() {
        return Custody::Ours;
    }
    match diff::managers(live).find(|manager| !is_edit(manager) && holds_content(manager)) {
        Some(taker) => Custody::Taken(format!("field manager {}", taker.text("/manager"))),
        None => Custody::EditedAway,
    }
}

/// Another release or deploy tool that manages the object too, and would miss it.
fn rival(live: &Value, release: &Release, is_from_helm: bool) -> Option<String> {
    let owner = diff::owning_release(live, &release.field_manager());
    if let Some(other) = owner.filter(|owner| *owner != release.to_string()) {
        return Some(format!("release {other}"));
    }
    // These tools also put a finalizer and a status on their own resources, such as a HelmRelease.
    let deploys_it = |manager: &&Value| {
        DEPLOY_TOOLS.contains(&manager.text("/manager"))
            && !(is_from_helm && manager["manager"] == "helm")
            && holds_more_than(manager, &["metadata", "finalizers"])
    };
    diff::managers(live)
        .find(deploys_it)
        .map(|manager| manager.text("/manager").into())
}

/// `kubectl patch`, `edit`, `set` and the like. `kubectl apply` is how a script deploys, so it is not among them.
fn is_edit(manager: &Value) -> bool {
    let name = manager.text("/manager");
    manager["operation"] == "Update"
        && name.starts_with("kubectl")
        && name != "kubectl-client-side-apply"
}

/// A controller that only adds a label, an annotation or a finalizer has not taken the object over.
fn holds_content(manager: &Value) -> bool {
    let applies =
        manager["operation"] == "Apply" || manager["manager"] == "kubectl-client-side-apply";
    applies || holds_more_than(manager, &["metadata"])
}

/// Whether it manages anything but the status and what is under `path`.
fn holds_more_than(manager: &Value, path: &[&str]) -> bool {
    let harmless = [FieldPath::of(&["status"]), FieldPath::of(path)];
    FieldSet::of([manager])
        .claims()
        .iter()
        .any(|field| !harmless.iter().any(|path| field.starts_with(path)))
}

/// Whether the object asks Helm never to delete it. Helm trims the value and ignores its case.
pub fn is_marked_to_keep(live: &Value) -> bool {
    live.annotation("helm.sh/resource-policy")
        .is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// What a reviewer saw of an object that is to go: not what controllers add and take away in the meantime.
pub fn reviewed_content(live: &Value) -> Digest {
    let mut content = diff::masked(&diff::content(live));
    for field in [
        "finalizers",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
    ] {
        FieldPath::of(&["metadata", field]).remove(&mut content);
    }
    if diff::managers(live).any(|entry| entry["subresource"] == "scale") {
        FieldPath::of(&["spec", "replicas"]).remove(&mut content);
    }
    Digest::of_json(&content)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ObjectId;

    const US: &str = "ceremony:shop/web";

    fn manager(name: &str, operation: &str) -> Value {
        json!({"manager": name, "operation": operation, "fieldsV1": {"f:data": {"f:key": {}}}})
    }

    fn custody_with(managers: &[Value]) -> Custody {
        let object = |managers: &[Value]| json!({"data": {"key": "1"}, "metadata": {"managedFields": managers}});
        let id = ObjectId::new("", "ConfigMap", "shop", "a");
        let entry = diff::entry(
            &id,
            &object(&[manager(US, "Apply")]),
            US,
            Default::default(),
        );
        custody(
            &entry,
            &object(managers),
            &Release::new("web", "shop").unwrap(),
        )
    }

    #[test]
    fn an_edit_is_drift_and_a_tool_that_took_over_is_not() {
        let annotator = json!({"manager": "reloader", "operation": "Update",
            "fieldsV1": {"f:metadata": {"f:annotations": {"f:seen": {}}}}});
        assert_eq!(
            custody_with(&[manager(US, "Apply"), manager("operator", "Apply")]),
            Custody::Ours
        );
        assert_eq!(
            custody_with(&[manager("kubectl-patch", "Update"), annotator]),
            Custody::EditedAway
        );
        assert_eq!(custody_with(&[]), Custody::EditedAway);
        for taker in [
            manager("kubectl", "Apply"),
            manager("kubectl-client-side-apply", "Update"),
            manager("x", "Update"),
        ] {
            assert!(matches!(
                custody_with(&[manager("kubectl-edit", "Update"), taker]),
                Custody::Taken(_)
            ));
        }
    }

    #[test]
    fn sharing_it_with_another_release_or_deploy_tool_is_enough_to_lose_it() {
        let shared_with = |name| custody_with(&[manager(US, "Apply"), manager(name, "Apply")]);
        assert_eq!(shared_with("helm"), Custody::Taken("helm".into()));
        assert_eq!(
            shared_with("ceremony:shop/db"),
            Custody::Taken("release shop/db".into())
        );
    }

    #[test]
    fn a_deploy_tool_that_only_reconciles_its_own_resource_has_not_taken_it() {
        let reconciler = json!({"manager": "helm-controller", "operation": "Update", "fieldsV1": {
    "f:metadata": {"f:finalizers": {".": {}, "v:\"finalizers.fluxcd.io\"": {}}}, "f:status": {"f:phase": {}}}});
        assert_eq!(
            custody_with(&[manager(US, "Apply"), reconciler]),
            Custody::Ours
        );
    }

    #[test]
    fn the_keep_annotation_is_read_as_helm_reads_it() {
        let keeps = |value| {
            is_marked_to_keep(
                &json!({"metadata": {"annotations": {"helm.sh/resource-policy": value}}}),
            )
        };
        assert!(
            keeps("keep") && keeps(" Keep") && keeps("KEEP\n") && !keeps("keeper") && !keeps("")
        );
    }
}
