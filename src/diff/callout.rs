//! What a reviewer should not miss in a diff.

use serde_json::Value;

use crate::model::{Json, ObjectId};

/// A plan stores its notes as text. These begin the ones that its summary counts.
pub const RESTARTS_PODS: &str = "restarts its pods";
pub const WIDENS_ACCESS: &str = "widens access";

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
                subject.text("/name")
            )
        }));
    }
    notes
}

/// For each rule of `after`, the verbs and resources that no rule of `before` allowed.
fn new_grants(before: &Value, after: &Value) -> Vec<String> {
    fn words<'a>(rule: &'a Value, field: &str) -> Vec<&'a str> {
        rule[field]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }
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
