//! The built-in rules, which are data in `table.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{document::policy::HealthRule, model::ObjectId};

/// A policy's rule, but for several kinds. A group that starts with `*` stands for all that end like it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    group: String,
    kinds: Vec<String>,
    in_progress: Option<String>,
    failed: Option<String>,
    current: String,
}

pub(super) static RULES: LazyLock<Vec<HealthRule>> = LazyLock::new(|| {
    // A test reads the table, so this cannot fail in a build that was tested.
    let entries: Vec<Entry> = serde_yaml::from_str(include_str!("table.yaml")).unwrap_or_default();
    let mut rules = Vec::new();
    for entry in entries {
        rules.extend(entry.kinds.iter().map(|kind| HealthRule {
            api_version: format!("{}/*", entry.group),
            kind: Some(kind.clone()),
            in_progress: entry.in_progress.clone(),
            failed: entry.failed.clone(),
            current: entry.current.clone(),
        }));
    }
    rules
});

pub fn built_in(id: &ObjectId) -> Option<&'static HealthRule> {
    let in_group = |rule: &HealthRule| match rule.group().strip_prefix('*') {
        Some(ending) => id.group.ends_with(ending),
        None => id.group == rule.group(),
    };
    RULES
        .iter()
        .find(|rule| rule.kind.as_ref() == Some(&id.kind) && in_group(rule))
}
