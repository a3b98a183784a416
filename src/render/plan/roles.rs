//! A new role's rules, in as few lines as hold them all.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::Json;

/// A line for each set of verbs, such as `get, list on pods, apps/{deployments, replicasets}`.
pub fn rules(role: &Value) -> Vec<String> {
    let mut by_verbs: BTreeMap<String, BTreeMap<String, Vec<String>>> = BTreeMap::new();
    for rule in role.list("/rules") {
        let words = |field: &str| -> Vec<&str> {
            rule.list(field).iter().filter_map(Value::as_str).collect()
        };
        let mut verbs = words("/verbs");
        verbs.sort_unstable();
        let names = words("/resourceNames");
        let named = if names.is_empty() {
            String::new()
        } else {
            format!(" named {}", names.join(" or "))
        };
        let groups = by_verbs.entry(verbs.join(", ")).or_default();
        for group in words("/apiGroups") {
            let resources = words("/resources")
                .into_iter()
                .map(|resource| format!("{resource}{named}"));
            groups.entry(group.into()).or_default().extend(resources);
        }
        for url in words("/nonResourceURLs") {
            groups.entry(String::new()).or_default().push(url.into());
        }
    }
    let in_group =
        |(group, resources): (String, Vec<String>)| match (group.as_str(), &resources[..]) {
            ("", _) => resources.join(", "),
            (_, [only]) => format!("{group}/{only}"),
            _ => format!("{group}/{{{}}}", resources.join(", ")),
        };
    let line = |(verbs, groups): (String, BTreeMap<String, Vec<String>>)| {
        format!(
            "{verbs} on {}",
            groups
                .into_iter()
                .map(in_group)
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    by_verbs.into_iter().map(line).collect()
}
