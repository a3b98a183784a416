//! The global flags: which kubeconfig, context, namespace and workspace a command uses.

use std::path::PathBuf;

use super::Workspace;
use crate::{kubeconfig::Context, model::Result, safe_fs::quoted};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub dir: Option<PathBuf>,
    pub concurrency: usize,
    /// The private keys for encrypted locks.
    pub identities: Vec<PathBuf>,
}

impl Settings {
    pub fn workspace(&self) -> Result<Workspace> {
        let mut workspace = Workspace::open(self.dir.as_deref())?;
        workspace.identities.clone_from(&self.identities);
        Ok(workspace)
    }

    /// The flags that a suggested command needs, to reach the same cluster from the same workspace.
    pub fn aim(&self) -> String {
        self.aiming_flags().concat()
    }

    /// The same, one by one.
    pub fn aiming_flags(&self) -> Vec<String> {
        let context = self.context.as_ref().map(PathBuf::from);
        let given = [
            ("context", &context),
            ("kubeconfig", &self.kubeconfig),
            ("dir", &self.dir),
        ];
        given
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", quoted(value.as_ref()?))))
            .collect()
    }

    pub fn context(&self) -> Result<Context> {
        Context::load(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    pub fn namespace_in(&self, context: &Context) -> String {
        self.namespace
            .as_deref()
            .or(context.namespace())
            .unwrap_or("default")
            .to_owned()
    }
}
