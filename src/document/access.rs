//! How a context reaches its server.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::model::Digest;

/// Holds no credentials, so they can rotate without breaking it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessPin {
    pub server: String,
    /// `None` when the system's authorities are trusted.
    pub ca: Option<Digest>,
    /// The server is not authenticated: `insecure-skip-tls-verify`, or plain HTTP beyond loopback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls_server_name: Option<String>,
    /// Without its user and password.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// `HTTPS_PROXY` and its kin, without users and passwords.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub proxy_env: BTreeMap<String, String>,
    /// `SSL_CERT_FILE` and `SSL_CERT_DIR`, where the system's authorities are trusted. What they hold may change.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub authorities_env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helper: Option<HelperPin>,
}

/// An `exec` credential helper. The pin covers this one file: not its interpreter, its libraries,
/// the programs that it starts, its configuration, or the values of its variables.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HelperPin {
    /// As the kubeconfig names it.
    pub command: String,
    pub path: PathBuf,
    pub digest: Digest,
    /// A digest, because arguments can hold credentials.
    pub args_digest: Digest,
    /// The variables that the kubeconfig sets for it.
    pub env: BTreeSet<String>,
    /// The caller's variables that it may see.
    pub inherited_env: BTreeSet<String>,
}
