//! The policy that a lock embeds, and the part of it that receipts carry forward.

mod assertion;
mod path;
mod span;

use std::{collections::BTreeMap, fmt, ops::Not};

use serde::{Deserialize, Serialize};

pub use assertion::{Assertion, Expectation, Finding, FindingState, Test, WrittenAssertion};
pub use path::FieldPath;
pub use span::Span;

use crate::model::{Digest, ObjectRef};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub schema: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub gitops: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceRules>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<ObjectRules>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<ImageRules>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvals: Option<ApprovalRules>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Assertion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Assertion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<Absence>,
}

impl Policy {
    pub const SCHEMA: &str = "ceremony/policy/v1";

    pub fn governance(&self) -> Governance {
        Governance { approvals: self.approvals.clone(), tier: self.tier, gitops: self.gitops }
    }

    pub fn is_production(&self) -> bool {
        self.tier == Some(Tier::Production)
    }
}

impl Default for Policy {
    /// The policy that asks for nothing.
    fn default() -> Self {
        Self {
            schema: Self::SCHEMA.into(),
            tier: None,
            gitops: false,
            source: None,
            objects: None,
            images: None,
            approvals: None,
            requires: Vec::new(),
            checks: Vec::new(),
            absence: None,
        }
    }
}

/// Ordered by strictness. Only production implies rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Development,
    Staging,
    Production,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Development, Self::Staging, Self::Production];
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Development => "development",
            Self::Staging => "staging",
            Self::Production => "production",
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceRules {
    #[serde(skip_serializing_if = "Not::not")]
    pub require_clean_git: bool,
    /// By path below the policy file's folder, without `.` or `..` segments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<BTreeMap<String, Digest>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectRules {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<ObjectRef>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_kinds: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_keys: Vec<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub service_accounts_without_credentials: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<String>,
}

/// The Pod Security Standards, ordered by strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PodSecurity {
    Privileged,
    Baseline,
    Restricted,
}

impl PodSecurity {
    pub const ALL: [Self; 3] = [Self::Privileged, Self::Baseline, Self::Restricted];
}

impl fmt::Display for PodSecurity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ImageRules {
    #[serde(skip_serializing_if = "Not::not")]
    pub require_digest: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registries: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, ImageRole>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImageRole {
    pub repository: String,
    /// Without a count, any number of uses but none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApprovalRules {
    pub required: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_age: Option<Span>,
    /// The text of an OpenSSH allowed_signers file.
    pub signers: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Absence {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
}

/// The rules that outlive their lock: each receipt hands them to the next ceremony.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Governance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals: Option<ApprovalRules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(skip_serializing_if = "Not::not")]
    pub gitops: bool,
}

impl Governance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_production(&self) -> bool {
        self.tier == Some(Tier::Production)
    }
}
