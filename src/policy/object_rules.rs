//! The `objects` rules.

use serde_json::Value;

use super::{
    kinds::{Kinds, Spelling},
    only,
    violation::violation,
};
use crate::{
    document::policy::{ObjectRules, PodSecurity, Policy},
    model::{Error, Json, ObjectId, pointer_segment, visit_maps},
};

pub fn check(rules: &ObjectRules, objects: &[Value]) -> Vec<Error> {
    let kinds = Kinds::with_definitions_in(objects);
    let ids: Vec<ObjectId> = objects.iter().map(ObjectId::of).collect();
    let forbidden: Vec<Spelling> = rules
        .forbid_kinds
        .iter()
        .map(|kind| Spelling::new(kind))
        .collect();
    let mut problems = rules
        .only
        .as_ref()
        .map(|only| only::check(only, &ids, &kinds))
        .unwrap_or_default();
    for (id, object) in ids.iter().zip(objects) {
        if let Some(allowed) = &rules.namespaces {
            problems.extend(namespace(allowed, id, kinds.is_cluster_scoped(id)));
        }
        if forbidden.iter().any(|spelling| kinds.spells(spelling, id)) {
            problems.push(violation(
                id,
                format!("/kind is {}, which is forbidden", id.kind),
                "objects.forbidKinds",
            ));
        }
        if !rules.forbid_keys.is_empty() {
            problems.extend(forbidden_keys(&rules.forbid_keys, id, object));
        }
        if rules.service_accounts_without_credentials && id.is("", "ServiceAccount") {
            problems.extend(credentials(id, object));
        }
        if let Some(level) = rules.pod_security
            && id.is_namespace()
        {
            problems.extend(pod_security(level, id, object));
        }
    }
    problems.extend(
        rules
            .annotations
            .iter()
            .flat_map(|key| annotation(key, &ids, objects)),
    );
    problems
}

/// The rules about namespaces again, now that each identity has its real scope and namespace.
pub fn check_placement(policy: &Policy, ids: &[ObjectId]) -> Vec<Error> {
    let Some(rules) = &policy.objects else {
        return Vec::new();
    };
    let mut problems = rules
        .only
        .as_ref()
        .map(|only| only::check_placement(only, ids))
        .unwrap_or_default();
    if let Some(allowed) = &rules.namespaces {
        problems.extend(
            ids.iter()
                .filter_map(|id| namespace(allowed, id, id.namespace.is_empty())),
        );
    }
    problems
}

fn namespace(allowed: &[String], id: &ObjectId, cluster_scoped: bool) -> Option<Error> {
    let (path, name) = match id {
        _ if id.is_namespace() => ("/metadata/name", &id.name),
        _ if cluster_scoped => {
            return Some(violation(id, "is cluster-scoped", "objects.namespaces"));
        }
        _ => ("/metadata/namespace", &id.namespace),
    };
    (!name.is_empty() && !allowed.contains(name)).then(|| {
        violation(
            id,
            format!("{path} is {name}, not {}", allowed.join(" or ")),
            "objects.namespaces",
        )
    })
}

fn forbidden_keys(keys: &[String], id: &ObjectId, object: &Value) -> Vec<Error> {
    let mut found = Vec::new();
    visit_maps(object, &mut |pointer, value| {
        let present = keys.iter().filter(|key| value.get(key).is_some());
        found.extend(
            present.map(|key| format!("{pointer}/{} is a forbidden key", pointer_segment(key))),
        );
    });
    // Locking has already folded stringData into data, where it would slip past the rule.
    let forbids = |name| keys.iter().any(|key| key == name);
    if id.is_secret() && object.get("data").is_some() && forbids("stringData") && !forbids("data") {
        found.push("/data is where a Secret's forbidden stringData is kept".into());
    }
    found
        .into_iter()
        .map(|problem| violation(id, problem, "objects.forbidKeys"))
        .collect()
}

fn credentials(id: &ObjectId, account: &Value) -> Vec<Error> {
    let mounted = account.at("/automountServiceAccountToken") != false;
    let lists = ["/secrets", "/imagePullSecrets"]
        .into_iter()
        .filter(|path| !account.list(path).is_empty());
    let problems = mounted
        .then(|| "/automountServiceAccountToken must be false".to_owned())
        .into_iter();
    let problems = problems.chain(lists.map(|path| format!("{path} must be empty")));
    problems
        .map(|problem| violation(id, problem, "objects.serviceAccountsWithoutCredentials"))
        .collect()
}

fn pod_security(least: PodSecurity, id: &ObjectId, namespace: &Value) -> Option<Error> {
    const LABEL: &str = "pod-security.kubernetes.io/enforce";
    let enforced = namespace.label(LABEL).unwrap_or("missing");
    if PodSecurity::ALL
        .iter()
        .any(|level| *level >= least && level.to_string() == enforced)
    {
        return None;
    }
    let problem = format!(
        "/metadata/labels/{} is {enforced}, not {least}",
        pointer_segment(LABEL)
    );
    Some(violation(id, problem, "objects.podSecurity"))
}

fn annotation(key: &str, ids: &[ObjectId], objects: &[Value]) -> Vec<Error> {
    let mut first: Option<(&str, &ObjectId)> = None;
    let mut problems = Vec::new();
    for (id, object) in ids.iter().zip(objects) {
        for (pointer, holder) in workload_and_templates(object) {
            let problem = match holder.annotation(key).filter(|value| !value.is_empty()) {
                None => "is missing or empty".to_owned(),
                Some(value) => match *first.get_or_insert((value, id)) {
                    (expected, _) if expected == value => continue,
                    (expected, other) => format!("is {value:?}, but {other} has {expected:?}"),
                },
            };
            let problem = format!(
                "{pointer}/metadata/annotations/{} {problem}",
                pointer_segment(key)
            );
            problems.push(violation(id, problem, "objects.annotations"));
        }
    }
    problems
}

/// A workload is anything with a pod spec, so custom resources count too.
fn workload_and_templates(object: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    visit_maps(object, &mut |pointer, value| {
        if value
            .get("spec")
            .and_then(|spec| spec.get("containers"))
            .is_some_and(Value::is_array)
        {
            found.push((pointer.to_owned(), value));
        }
    });
    if found
        .first()
        .is_some_and(|(pointer, _)| !pointer.is_empty())
    {
        found.insert(0, (String::new(), object));
    }
    found
}
