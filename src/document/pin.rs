//! What a workspace remembers of a context.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Document, access::AccessPin};
use crate::model::Digest;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pin {
    pub schema: String,
    pub context: String,
    pub access: AccessPin,
    pub cluster: ClusterIdentity,
    pub kubectl: Digest,
    /// A second, faster hash of the same bytes.
    pub kubectl_fingerprint: String,
    pub kubectl_version: String,
    /// Absence probes, by the name that a policy calls them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub probes: BTreeMap<String, Digest>,
}

impl Document for Pin {
    const SCHEMA: &'static str = "ceremony/pin/v1";
    const NOUN: &'static str = "pin";
}

impl Pin {
    pub fn target(&self) -> Target {
        Target {
            context: self.context.clone(),
            server: self.access.server.clone(),
            cluster: self.cluster.clone(),
        }
    }
}

/// A cluster is known by the uid of `kube-system` or, for users who may not read that, of their own namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ClusterIdentity {
    pub namespace: String,
    pub uid: String,
}

/// Where a plan or a ceremony is aimed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub context: String,
    pub server: String,
    pub cluster: ClusterIdentity,
}

/// A program other than kubectl, such as helm. It is pinned for the whole workspace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolPin {
    pub schema: String,
    pub name: String,
    pub digest: Digest,
    /// A second, faster hash of the same bytes.
    pub fingerprint: String,
    pub version: String,
    /// The variables that it may see, beyond its usual ones.
    pub env: BTreeSet<String>,
}

impl Document for ToolPin {
    const SCHEMA: &'static str = "ceremony/tool/v1";
    const NOUN: &'static str = "tool";
}
