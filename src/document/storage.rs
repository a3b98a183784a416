//! Whether a ceremony's plan and lock are stored in the cluster.

use serde::{Deserialize, Serialize};

/// Whether the plan and the lock are stored in the cluster, where other machines can fetch them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    pub plan: bool,
    /// False for a retirement, which has none.
    pub lock: bool,
    /// Why one of them is not. A rollback to a lock that is not stored needs its file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_not: Option<String>,
}

impl Storage {
    pub fn neither(why_not: impl Into<String>) -> Self {
        Self {
            plan: false,
            lock: false,
            why_not: Some(why_not.into()),
        }
    }
}
