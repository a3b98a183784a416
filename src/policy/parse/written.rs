//! A policy file's keys. `document::policy` has the checked form, which a lock embeds.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::text::{Located, Node};

pub type Text = Located<String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub schema: Option<Text>,
    pub tier: Option<Text>,
    pub gitops: bool,
    pub source: Option<Source>,
    pub objects: Option<Objects>,
    pub images: Option<Images>,
    pub approvals: Option<Located<Approvals>>,
    pub receipts: Option<Receipts>,
    pub requires: Vec<Located<Assertion>>,
    pub checks: Vec<Located<Assertion>>,
    pub absence: Option<Absence>,
    pub history: Option<History>,
    pub health_check_exprs: Vec<Located<HealthRule>>,
    pub ignore: Vec<Located<Ignore>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    pub require_clean_git: bool,
    pub files: Option<BTreeMap<String, Text>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Objects {
    pub only: Option<Vec<Text>>,
    pub namespaces: Option<Vec<Text>>,
    pub forbid_kinds: Vec<Text>,
    pub forbid_keys: Vec<Text>,
    pub service_accounts_without_credentials: bool,
    pub pod_security: Option<Text>,
    pub annotations: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Images {
    pub require_digest: Option<Located<bool>>,
    pub registries: Option<Vec<Text>>,
    pub roles: BTreeMap<String, Located<Role>>,
    pub fields: Vec<Located<ImageField>>,
    pub extra: Vec<Text>,
    pub ignore: Vec<Text>,
    pub strict: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageField {
    pub object: Option<Text>,
    pub paths: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub repository: Option<Text>,
    pub count: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approvals {
    pub required: Option<Text>,
    pub max_age: Option<Text>,
    pub signers: Option<Text>,
    #[serde(default)]
    pub separate: bool,
    pub operators: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipts {
    pub require: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Assertion {
    pub object: Option<Text>,
    pub none: Option<Text>,
    pub namespace: Option<Text>,
    pub path: Option<String>,
    pub equals: Option<Node>,
    pub at_least: Option<Node>,
    pub at_most: Option<Node>,
    pub condition: Option<Text>,
    pub max_restarts: Option<Text>,
    pub exists: Option<bool>,
    pub absent: Option<bool>,
    pub eventually: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Absence {
    pub interval: Option<Text>,
    pub selectors: Vec<Text>,
    pub probes: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    pub keep: Option<Text>,
    pub locks: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HealthRule {
    pub api_version: Option<Text>,
    pub kind: Option<Text>,
    pub in_progress: Option<Text>,
    pub failed: Option<Text>,
    pub current: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ignore {
    pub object: Option<Text>,
    pub paths: Vec<Text>,
    pub managers: Vec<Text>,
}
