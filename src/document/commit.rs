//! The Git commit that a ceremony's manifests came from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::is_default;

/// With neither mark, git showed that every source of the lock is a file of this commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub id: String,
    /// It was given with `--commit`, and nothing checked it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claimed: bool,
    /// It was checked out, but some input was edited, is not in it, or came through a pipe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dirty: bool,
}

impl Commit {
    pub fn found(id: String, dirty: bool) -> Self {
        Self {
            id,
            claimed: false,
            dirty,
        }
    }

    pub fn claimed(id: String) -> Self {
        Self {
            id,
            claimed: true,
            dirty: false,
        }
    }
}

/// A precision, as in `{:.12}`, shortens the id.
impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.id)?;
        if self.claimed {
            f.write_str(" (claimed)")?;
        }
        if self.dirty {
            f.write_str(" (dirty)")?;
        }
        Ok(())
    }
}
