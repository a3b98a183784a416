//! What plans and receipts say of the project that a release belongs to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Gate, is_default};
use crate::model::Digest;

/// A release's place in a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Membership {
    pub environment: String,
    /// All of the project's releases. They tell it from another project with an environment of the same name.
    pub releases: Vec<String>,
    /// Only for a lock that `deploy --env` made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deploy: Option<ProjectDeploy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProjectDeploy {
    /// The digest of the inputs of every plan in the same deploy. `rollback --env` takes back one revision.
    pub revision: Digest,
    /// The same for this release's plans alone.
    pub release_revision: Digest,
    /// For a chart that looks nothing up, the digest of all that its lock was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_from: Option<Digest>,
    pub candidate: Candidate,
    /// The gate that the project file asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Gate>,
}

/// What is promoted: the part of a release that is the same in every environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub version: Option<String>,
    pub images: Vec<String>,
    /// The digest of the inputs that the environments share, without Secret values.
    pub shared: Digest,
    /// A short digest of each part of those inputs, to say which of them differ.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parts: BTreeMap<String, String>,
}

impl Membership {
    pub fn candidate(&self) -> Option<&Candidate> {
        self.deploy.as_ref().map(|deploy| &deploy.candidate)
    }
}
