//! The `exec` entry of a kubeconfig's user, which names a credential helper.

use serde::{Deserialize, Serialize};

use super::file::Entry;
use crate::model::Result;

pub(super) const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";
pub(super) const API_VERSIONS: [&str; 2] = [
    "client.authentication.k8s.io/v1",
    "client.authentication.k8s.io/v1beta1",
];

/// A kubeconfig's `exec`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Exec {
    pub api_version: String,
    pub command: String,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<Variable>>,
    pub install_hint: Option<String>,
    pub provide_cluster_info: Option<bool>,
    pub interactive_mode: Option<Interactive>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Variable {
    pub name: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Interactive {
    Never,
    IfAvailable,
    Always,
}

impl Exec {
    pub fn read(user: &Entry) -> Result<Option<Self>> {
        let Some(mut exec) = user.field::<Option<Self>>("exec")? else {
            return Ok(None);
        };
        if !API_VERSIONS.contains(&exec.api_version.as_str()) {
            return Err(user.invalid(&format!(
                "`exec.apiVersion` must be {}",
                API_VERSIONS.join(" or ")
            )));
        }
        if exec.command.contains('/') {
            exec.command = user.resolve(&exec.command).to_string_lossy().into_owned();
        }
        Ok(Some(exec))
    }
}
