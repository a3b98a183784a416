//! The policy that a lock embeds, and the part of it that receipts carry forward.

mod assertion;
mod gate;
mod health;
mod history;
mod ignore;
mod path;
mod span;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Not,
};

use serde::{Deserialize, Serialize};

pub use assertion::{Assertion, Expectation, Finding, FindingState, Test, WrittenAssertion};
pub use gate::{EarlierCluster, Gate};
pub use health::HealthRule;
pub use history::{History, Keep, LockPlace};
pub use ignore::Ignore;
pub use path::FieldPath;
pub use span::Span;

use crate::model::{Digest, ObjectRef, word};

/// What a release may contain, who must approve it, and what must be true of the cluster before and after.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    #[cfg_attr(test, schemars(extend("const" = Policy::SCHEMA)))]
    pub schema: String,
    /// `production` needs image digests, `--version` and an approval, and forbids `--no-wait`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// Changes belong to a reconciler, so a ceremony needs `--break-glass`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub gitops: bool,
    /// Where the manifests must come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceRules>,
    /// What the release may contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<ObjectRules>,
    /// Which images it may run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<ImageRules>,
    /// Who must approve a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvals: Option<ApprovalRules>,
    /// What each receipt must have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipts: Option<ReceiptRules>,
    /// What must hold at `plan`, and again before the first write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Assertion>,
    /// What must hold after the rollout, and at `verify`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Assertion>,
    /// Widens the proof that retired objects are gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<Absence>,
    /// What the cluster keeps of each generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// How to tell whether a custom resource works.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_check_exprs: Vec<HealthRule>,
    /// Fields that are set at creation, and then left to whoever changes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<Ignore>,
}

impl Policy {
    pub const SCHEMA: &str = "ceremony/policy/v1";

    pub fn governance(&self) -> Governance {
        Governance {
            approvals: self.approvals.clone(),
            receipts: self.receipts.clone(),
            tier: self.tier,
            gitops: self.gitops,
            after: None,
        }
    }

    pub fn history_of(policy: Option<&Self>) -> History {
        policy
            .and_then(|policy| policy.history.clone())
            .unwrap_or_default()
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
            receipts: None,
            requires: Vec::new(),
            checks: Vec::new(),
            absence: None,
            history: None,
            health_check_exprs: Vec::new(),
            ignore: Vec::new(),
        }
    }
}

/// Ordered by strictness. Only production implies rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceRules {
    /// The inputs come from a Git repository with nothing uncommitted.
    #[serde(skip_serializing_if = "Not::not")]
    pub require_clean_git: bool,
    /// By path below the policy file's folder, without `.` or `..` segments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<BTreeMap<String, Digest>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectRules {
    /// The release has exactly these objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<ObjectRef>>,
    /// Every object is in one of these namespaces, or is one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// No object is of these kinds. A kind without a group is forbidden in every group.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_kinds: Vec<String>,
    /// No object has these keys, at any depth.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid_keys: Vec<String>,
    /// No ServiceAccount mounts its token or names a Secret.
    #[serde(skip_serializing_if = "Not::not")]
    pub service_accounts_without_credentials: bool,
    /// Every Namespace enforces this level or a stricter one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,
    /// Every object with a pod spec, and each pod template, has these annotations, with one value for each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<String>,
}

/// The Pod Security Standards, ordered by strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ImageRules {
    /// Every image has a digest.
    #[serde(skip_serializing_if = "Not::not")]
    pub require_digest: bool,
    /// Every image is below one of these paths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registries: Option<Vec<String>>,
    /// Repositories that must be in use, each under a name of your choice.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, ImageRole>,
    /// Fields that hold an image, besides those that are known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<ImageField>,
    /// Images that the release needs and no object names, such as an operator's default.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra: Vec<String>,
    /// Text that only looks like an image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// These rules bind images outside pod specs too, and what looks like an image must be covered.
    #[serde(skip_serializing_if = "Not::not")]
    pub strict: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ImageField {
    /// The name `*` stands for the whole kind. Without this key, the paths hold for every object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    /// JSON pointers, in which `*` stands for any key or item.
    #[cfg_attr(test, schemars(length(min = 1)))]
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImageRole {
    /// Without a tag or digest.
    pub repository: String,
    /// Without a count, any number of uses but none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApprovalRules {
    /// How many different people must approve. A policy file may leave it out for 1.
    pub required: u32,
    /// How old an approval may be when the ceremony starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_age: Option<Span>,
    /// The text of an OpenSSH allowed_signers file.
    pub signers: String,
    /// Whoever applies a plan does not count as its approver, and signs its receipt with a listed key.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub separate: bool,
    /// In the same form as `signers`, those who may apply and not approve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operators: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReceiptRules {
    pub require: BTreeSet<Requirement>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Requirement {
    Signature,
    Reason,
    Ticket,
}

impl Requirement {
    pub const ALL: [Self; 3] = [Self::Signature, Self::Reason, Self::Ticket];
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&word(self))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Absence {
    /// The time between two sweeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
    /// Label selectors that nothing may match any more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<String>,
    /// Programs, pinned by `init --probe`, that must agree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
}

impl Absence {
    /// Asks for what `other` asks for as well.
    pub fn widen(&mut self, other: &Self) {
        self.interval = self.interval.max(other.interval);
        for (mine, theirs) in [
            (&mut self.selectors, &other.selectors),
            (&mut self.probes, &other.probes),
        ] {
            let new: Vec<String> = theirs
                .iter()
                .filter(|it| !mine.contains(it))
                .cloned()
                .collect();
            mine.extend(new);
        }
    }
}

/// The rules that outlive their lock: each receipt hands them to the next ceremony.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Governance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals: Option<ApprovalRules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipts: Option<ReceiptRules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(skip_serializing_if = "Not::not")]
    pub gitops: bool,
    /// The promotion gate. It comes from a project file, and not from a policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Gate>,
}

impl Governance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_production(&self) -> bool {
        self.tier == Some(Tier::Production)
    }
}
