//! What a plan does to one object.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    Adopt,
    Replace,
    Delete,
    Orphan,
}

impl Action {
    /// Whether it makes a new object, with a new uid.
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Replace)
    }
}
