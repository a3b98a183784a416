//! How a ceremony ended, in a word.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Verified,
    AppliedUnverified,
    Failed,
    Aborted,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Verified | Self::AppliedUnverified)
    }
}
