//! A health rule: how to tell from an object's own fields whether it works.

use serde::{Deserialize, Serialize};

use crate::model::{ObjectId, split_api_version};

/// CEL expressions over the object's top-level fields. The keys and their meaning are those of Flux.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HealthRule {
    /// Only its group is matched.
    pub api_version: String,
    /// Without it, the rule is for every kind of the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    pub current: String,
}

impl HealthRule {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// A rule that names the kind wins over one for its whole group.
    pub fn for_object<'a>(rules: &'a [Self], id: &ObjectId) -> Option<&'a Self> {
        // A receipt keeps what a rule read.
        if id.is_secret() {
            return None;
        }
        let in_group = || rules.iter().filter(|rule| rule.group() == id.group);
        in_group()
            .find(|rule| rule.kind.as_ref() == Some(&id.kind))
            .or_else(|| in_group().find(|rule| rule.kind.is_none()))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &String> {
        self.in_progress
            .iter()
            .chain(&self.failed)
            .chain([&self.current])
    }

    /// Whether it says that there is nothing to wait for, as of a kind that is only configuration.
    pub fn is_always_ready(&self) -> bool {
        self.in_progress.is_none() && self.failed.is_none() && self.current.trim() == "true"
    }
}
