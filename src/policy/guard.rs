//! The ValidatingAdmissionPolicy that keeps people from changing a release outside a ceremony.
//!
//! It takes no parameters. With the head as one, deleting and recreating the policy freezes the server's cache of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Json, Release};

pub const GUARD_API: &str = "admissionregistration.k8s.io/v1";
/// On the policy. It holds the `Guard`, so that a stored policy can be made again and compared.
const ANNOTATION: &str = "kubectl-ceremony/guard";
const CONTROL_PLANE: [&str; 4] = [
    "system:apiserver",
    "system:cloud-controller-manager",
    "system:kube-controller-manager",
    "system:kube-scheduler",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exempt {
    pub deployers: Vec<String>,
    pub deployer_groups: Vec<String>,
    pub controllers: Vec<String>,
    pub break_glass_groups: Vec<String>,
}

/// What a request does not show to be the release's, and the policy therefore has to name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Named {
    /// Those that hold its objects, and its home.
    pub namespaces: BTreeSet<String>,
    /// Each `GROUP/RESOURCE/NAMESPACE/NAME` that has a `scale` subresource.
    pub scalable: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guard {
    pub release: Release,
    pub exempt: Exempt,
    pub named: Named,
}

pub fn guard_name(release: &Release) -> String {
    format!("ceremony-guard.{}.{}", release.namespace, release.name)
}

impl Guard {
    /// The guard that a policy was printed for, if it still says what was printed.
    pub fn of(stored: &Value) -> Option<Self> {
        let guard: Self = serde_json::from_str(stored.annotation(ANNOTATION)?).ok()?;
        let (printed, mut spec) = (guard.policy()["spec"].take(), stored["spec"].clone());
        let constraints = spec.get_mut("matchConstraints")?.as_object_mut()?;
        // The server fills in selectors that match everything.
        constraints.retain(|_, value| *value != json!({}));
        (spec == printed).then_some(guard)
    }

    pub fn policy(&self) -> Value {
        let Release { name, namespace } = &self.release;
        let pairs = |all: Vec<(&str, String)>| -> Vec<Value> {
            all.into_iter()
                .map(|(name, expression)| json!({"name": name, "expression": expression}))
                .collect()
        };
        let message = format!(
            "this belongs to release {namespace}/{name}, which only its deployers change, in a ceremony: \
             run `kubectl ceremony deploy {name} -n {namespace}`, or `kubectl ceremony retire {name} -n {namespace}` to delete"
        );
        json!({
            "apiVersion": GUARD_API, "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": guard_name(&self.release), "annotations": {ANNOTATION: json!(self).to_string()}},
            "spec": {
                "failurePolicy": "Fail",
                "matchConstraints": {"matchPolicy": "Equivalent", "resourceRules": [
                    // `*` matches no subresource.
                    {"apiGroups": ["*"], "apiVersions": ["*"], "scope": "*", "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ["*"]},
                    {"apiGroups": ["*"], "apiVersions": ["*"], "scope": "*", "operations": ["UPDATE"], "resources": ["*/scale", "pods/ephemeralcontainers", "pods/resize"]},
                ]},
                "matchConditions": pairs(self.conditions()),
                "variables": pairs(self.variables()),
                "validations": [{
                    "expression": "!(variables.isItsObject || variables.isItsRecord || variables.isItsNamespace || variables.isItsScale) || \
                                   (variables.isDeployer && variables.isLikeACeremony)",
                    "message": message,
                    "reason": "Forbidden",
                }],
            },
        })
    }

    pub fn binding(&self, only_warns: bool) -> Value {
        let (name, actions) = (
            guard_name(&self.release),
            if only_warns {
                json!(["Warn", "Audit"])
            } else {
                json!(["Deny"])
            },
        );
        json!({
            "apiVersion": GUARD_API, "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": name},
            "spec": {"policyName": name, "validationActions": actions},
        })
    }

    /// A request that fails one of these is let through unseen.
    fn conditions(&self) -> Vec<(&'static str, String)> {
        let users: Vec<&str> = CONTROL_PLANE
            .into_iter()
            .chain(self.exempt.controllers.iter().map(String::as_str))
            .collect();
        let user = "request.userInfo.username";
        // A namespace's admin can act as its service accounts. Kubernetes' own controllers have theirs in kube-system.
        let own = self
            .named
            .namespaces
            .iter()
            .filter(|it| *it != "kube-system");
        let own: Vec<String> = own
            .map(|it| format!("system:serviceaccount:{it}:"))
            .collect();
        let is_a_service_account = format!("{user}.startsWith('system:serviceaccount:')");
        let is_the_release_s = format!("{}.exists(prefix, {user}.startsWith(prefix))", list(&own));
        // The release may have got this namespace since the guard was printed.
        let place = "request.?namespace.orValue('')";
        let is_local = format!(
            "{place} != 'kube-system' && {user}.startsWith('system:serviceaccount:' + {place} + ':')"
        );
        let is_from_elsewhere =
            format!("{is_a_service_account} && !{is_the_release_s} && !({is_local})");
        let is_controller = format!(
            "{user} in {} || {user}.startsWith('system:node:') || ({is_from_elsewhere} && !({}))",
            list(&users),
            self.is_deployer()
        );
        vec![
            ("is-no-dry-run", "!request.?dryRun.orValue(false)".into()),
            ("is-no-controller", format!("!({is_controller})")),
            (
                "is-no-break-glass",
                format!("!{}", is_in_a_group(&self.exempt.break_glass_groups)),
            ),
        ]
    }

    fn is_deployer(&self) -> String {
        format!(
            "request.userInfo.username in {} || {}",
            list(&self.exempt.deployers),
            is_in_a_group(&self.exempt.deployer_groups)
        )
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        let (release, named) = (&self.release, &self.named);
        let (home, head) = (json!(release.namespace), release.head_name());
        let is_managed = |object: &str| {
            let manager = json!(release.field_manager());
            format!(
                "({object} != null && {object}.?metadata.?managedFields.orValue([]).exists(entry, entry.?manager.orValue('') == {manager}))"
            )
        };
        let is_core = |resources: &str| {
            format!("request.resource.group == '' && request.resource.resource in {resources}")
        };
        vec![
            // A request that deletes a collection has no name.
            (
                "name",
                "(oldObject != null ? oldObject : object).?metadata.?name.orValue('')".into(),
            ),
            ("place", "request.?namespace.orValue('')".into()),
            (
                "isScale",
                "request.?subResource.orValue('') == 'scale'".into(),
            ),
            (
                "isItsObject",
                format!("{} || {}", is_managed("oldObject"), is_managed("object")),
            ),
            (
                "isItsRecord",
                format!(
                    "{} && variables.place == {home} && (variables.name.startsWith('{head}.') || variables.name == '{head}' && request.resource.resource == 'configmaps')",
                    is_core("['configmaps', 'secrets']")
                ),
            ),
            (
                "isItsNamespace",
                format!(
                    "{} && (request.operation == 'UPDATE' && variables.name == {home} || request.operation == 'DELETE' && variables.name in {})",
                    is_core("['namespaces']"),
                    list(&named.namespaces)
                ),
            ),
            (
                "isItsScale",
                format!(
                    "variables.isScale && request.resource.group + '/' + request.resource.resource + '/' + variables.place + '/' + variables.name in {}",
                    list(&named.scalable)
                ),
            ),
            ("isDeployer", self.is_deployer()),
            // The server itself adds a uid to the delete of a Namespace or a CRD. Stored locks are purged by hand.
            (
                "deletesLikeACeremony",
                "request.options.?preconditions.?resourceVersion.hasValue() || variables.isItsRecord && \
                 (request.options.?preconditions.?uid.hasValue() || request.resource.resource == 'secrets')".into(),
            ),
            (
                "onlyMovesOwnership",
                "oldObject != null && size(object) == size(oldObject) && \
                 object.all(key, key == 'metadata' || key in oldObject && object[key] == oldObject[key]) && \
                 size(object.metadata) <= size(oldObject.metadata) && \
                 oldObject.metadata.all(key, key == 'managedFields' || key in object.metadata && object.metadata[key] == oldObject.metadata[key])".into(),
            ),
            // A ceremony names its field manager, except for its records and when it moves ownership.
            (
                "writesLikeACeremony",
                format!(
                    "request.options.?fieldManager.hasValue() ? request.options.fieldManager.startsWith('{}') \
                     : variables.isItsRecord || variables.onlyMovesOwnership",
                    Release::MANAGER_PREFIX
                ),
            ),
            ("isLikeACeremony", "request.operation == 'DELETE' ? variables.deletesLikeACeremony : variables.writesLikeACeremony".into()),
        ]
    }
}

/// A JSON list of strings is one in CEL too, so no name can end its quotes.
fn list(names: &impl Serialize) -> String {
    json!(names).to_string()
}

fn is_in_a_group(groups: &[String]) -> String {
    format!(
        "request.userInfo.?groups.orValue([]).exists(group, group in {})",
        list(&groups)
    )
}
