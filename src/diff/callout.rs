//! What a reviewer should not miss in a diff.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{Json, ObjectId};

/// A plan stores its notes as text. These begin the ones that its summary counts.
pub const RESTARTS_PODS: &str = "restarts its pods";
pub const WIDENS_ACCESS: &str = "widens access";
pub const DROPS_VERSION: &str = "stops serving version";
pub const SETS_POD_SECURITY: &str = "sets pod security";
pub const REACHES_NODE: &str = "gives its pods access to their node";

/// `before` is null for a create.
pub fn callouts(id: &ObjectId, before: &Value, after: &Value) -> Vec<String> {
    let mut notes = Vec::new();
    let runs_pods = id.group == "apps"
        && ["Deployment", "StatefulSet", "DaemonSet"].contains(&id.kind.as_str());
    if runs_pods && !before.is_null() && before.at("/spec/template") != after.at("/spec/template") {
        notes.push(match after.text("/spec/updateStrategy/type") {
            "OnDelete" => "its pods keep running the old template until they are deleted".into(),
            _ => RESTARTS_PODS.into(),
        });
    }
    if id.group == "rbac.authorization.k8s.io" {
        let grants = new_grants(before, after);
        // A new role grants nothing until it is bound, so only its sweeping rules are called out.
        let notable = grants
            .iter()
            .filter(|grant| !before.is_null() || grant.contains('*') || grant.contains("secrets"));
        notes.extend(notable.map(|grant| format!("{WIDENS_ACCESS}: {grant}")));
        let bound = if before["roleRef"] == after["roleRef"] {
            before.list("/subjects")
        } else {
            &[]
        };
        let subjects = after
            .list("/subjects")
            .iter()
            .filter(|subject| !bound.contains(subject));
        let selectors = "/aggregationRule/clusterRoleSelectors";
        let gathers_more = after
            .list(selectors)
            .iter()
            .any(|selector| !before.list(selectors).contains(selector));
        notes.extend(
            gathers_more.then(|| format!("{WIDENS_ACCESS}: it gathers the rules of other roles")),
        );
        notes.extend(subjects.map(|subject| {
            let role = format!(
                "{} {}",
                after.text("/roleRef/kind"),
                after.text("/roleRef/name")
            );
            format!(
                "{WIDENS_ACCESS}: {} {} gets {role}",
                subject.text("/kind"),
                qualified_name(subject)
            )
        }));
    }
    // A later change of the label shows in the diff.
    if before.is_null()
        && let Some(level) = after.label("pod-security.kubernetes.io/enforce")
    {
        notes.push(format!("{SETS_POD_SECURITY} to {level}"));
    }
    if id.is_crd() {
        let served = served_versions(after);
        let dropped = served_versions(before)
            .into_iter()
            .filter(|version| !served.contains(version));
        notes.extend(dropped.map(|version| {
            format!("{DROPS_VERSION} {version}, so whatever still uses that will fail")
        }));
    }
    if id.group == "admissionregistration.k8s.io" {
        let is_new = |hook: &&Value| {
            before
                .list("/webhooks")
                .iter()
                .all(|old| old["name"] != hook["name"])
        };
        notes.extend(
            after
                .list("/webhooks")
                .iter()
                .filter(is_new)
                .map(intercepts),
        );
    }
    let had = node_access(id, before);
    let gained: Vec<String> = node_access(id, after)
        .into_iter()
        .filter(|access| !had.contains(access))
        .collect();
    if !gained.is_empty() {
        notes.push(format!("{REACHES_NODE}: {}", gained.join(", ")));
    }
    notes
}

fn served_versions(crd: &Value) -> Vec<&str> {
    let served = crd
        .list("/spec/versions")
        .iter()
        .filter(|version| version["served"] == true);
    served.map(|version| version.text("/name")).collect()
}

fn intercepts(webhook: &Value) -> String {
    let resources: BTreeSet<&str> = webhook
        .list("/rules")
        .iter()
        .flat_map(|rule| words(rule, "resources"))
        .collect();
    let when_down = if webhook["failurePolicy"] == "Ignore" {
        "pass"
    } else {
        "fail"
    };
    let receiver = match webhook.text("/clientConfig/url") {
        "" => qualified_name(webhook.at("/clientConfig/service")),
        url => url.into(),
    };
    format!(
        "intercepts writes to {}, which {when_down} while {receiver} is down",
        Vec::from_iter(resources).join(", ")
    )
}

fn qualified_name(reference: &Value) -> String {
    match (reference.text("/namespace"), reference.text("/name")) {
        ("", name) => name.into(),
        (namespace, name) => format!("{namespace}/{name}"),
    }
}

/// The pod spec of a built-in workload, or null.
pub fn pod_spec<'a>(id: &ObjectId, object: &'a Value) -> &'a Value {
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Pod") => object.at("/spec"),
        ("batch", "CronJob") => object.at("/spec/jobTemplate/spec/template/spec"),
        ("apps", _) | ("batch", "Job") => object.at("/spec/template/spec"),
        _ => &Value::Null,
    }
}

fn node_access(id: &ObjectId, object: &Value) -> Vec<String> {
    let pod = pod_spec(id, object);
    let shared = ["hostNetwork", "hostPID", "hostIPC"]
        .into_iter()
        .filter(|field| pod[field] == true);
    let privileged = (pod
        .list("/containers")
        .iter()
        .chain(pod.list("/initContainers")))
    .filter(|container| container.at("/securityContext/privileged") == true)
    .map(|container| format!("privileged container {}", container.text("/name")));
    let paths = pod
        .list("/volumes")
        .iter()
        .filter_map(|volume| volume.at("/hostPath/path").as_str());
    shared
        .map(String::from)
        .chain(privileged)
        .chain(paths.map(|path| format!("hostPath {path}")))
        .collect()
}

fn words<'a>(rule: &'a Value, field: &str) -> Vec<&'a str> {
    rule[field]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

/// For each rule of `after`, the verbs and resources that no rule of `before` allowed.
fn new_grants(before: &Value, after: &Value) -> Vec<String> {
    fn targets(rule: &Value) -> Vec<&str> {
        [words(rule, "resources"), words(rule, "nonResourceURLs")].concat()
    }
    let covers = |allowed: Vec<&str>, wanted: &str| {
        allowed.iter().any(|word| *word == "*" || *word == wanted)
    };
    let was_allowed = |rule: &Value, verb: &str, target: &str| {
        before.list("/rules").iter().any(|old| {
            let (old_names, names) = (words(old, "resourceNames"), words(rule, "resourceNames"));
            covers(words(old, "verbs"), verb)
                && covers(targets(old), target)
                && words(rule, "apiGroups")
                    .iter()
                    .all(|group| covers(words(old, "apiGroups"), group))
                && (old_names.is_empty()
                    || !names.is_empty() && names.iter().all(|name| old_names.contains(name)))
        })
    };
    let grant = |rule: &Value| {
        let (mut verbs, mut resources) = (words(rule, "verbs"), targets(rule));
        verbs.retain(|verb| {
            resources
                .iter()
                .any(|target| !was_allowed(rule, verb, target))
        });
        resources.retain(|target| verbs.iter().any(|verb| !was_allowed(rule, verb, target)));
        (!verbs.is_empty()).then(|| format!("{} on {}", verbs.join(", "), resources.join(", ")))
    };
    after.list("/rules").iter().filter_map(grant).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn another_role_for_the_same_subjects_is_called_out() {
        let id = ObjectId::new("rbac.authorization.k8s.io", "RoleBinding", "shop", "b");
        let binding = |role| json!({"roleRef": {"kind": "Role", "name": role}, "subjects": [{"kind": "User", "name": "u"}]});
        assert_eq!(
            callouts(&id, &binding("view"), &binding("admin")),
            ["widens access: User u gets Role admin"]
        );
    }

    #[test]
    fn only_new_rights_are_called_out() {
        let id = ObjectId::new("rbac.authorization.k8s.io", "Role", "shop", "reader");
        let role = |verbs: Value| json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]});
        assert_eq!(
            callouts(&id, &role(json!(["get"])), &role(json!(["get", "delete"]))),
            ["widens access: delete on pods"]
        );
        assert!(callouts(&id, &role(json!(["*"])), &role(json!(["get"]))).is_empty());
    }
}
