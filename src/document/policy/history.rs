//! How much of a release's history the cluster keeps.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// How many generations keep their receipt and plan, or for how long. The default is 20.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Keep>,
    /// `cluster` stores a lock even if it has Secrets for other namespaces. `workspace` stores no lock and no plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locks: Option<LockPlace>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Keep {
    Generations(#[cfg_attr(test, schemars(range(min = 1)))] u32),
    For(Span),
}

impl Default for Keep {
    fn default() -> Self {
        Self::Generations(20)
    }
}

impl fmt::Display for Keep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generations(count) => count.fmt(f),
            Self::For(span) => span.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum LockPlace {
    Cluster,
    Workspace,
}

impl LockPlace {
    pub const ALL: [Self; 2] = [Self::Cluster, Self::Workspace];
}

impl fmt::Display for LockPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster => "cluster",
            Self::Workspace => "workspace",
        })
    }
}
