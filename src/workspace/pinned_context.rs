//! A kubeconfig context together with what `init` pinned of it.

use std::collections::BTreeMap;

use super::{Settings, Workspace};
use crate::{
    document::{ClusterIdentity, Document, Pin, access::AccessPin},
    kubeconfig::Context,
    model::{Code, Digest, Error, Release, Result},
    process::PinnedProgram,
};

/// A pinned context, not yet contacted.
#[derive(Clone)]
pub struct PinnedContext {
    pub workspace: Workspace,
    pub namespace: String,
    pub context: Context,
    pub pin: Pin,
    pub concurrency: usize,
    /// A command file's own, in place of the workspace's copy.
    kubectl: Option<PinnedProgram>,
}

/// What a command file gives in place of flags, variables and the workspace's pin.
pub struct Given {
    pub workspace: Workspace,
    pub context: Context,
    pub kubectl: PinnedProgram,
    pub access: AccessPin,
    pub cluster: ClusterIdentity,
    pub probes: BTreeMap<String, Digest>,
    pub concurrency: usize,
}

impl PinnedContext {
    pub fn open(settings: &Settings) -> Result<Self> {
        let (workspace, context) = (settings.workspace()?, settings.context()?);
        let pin = workspace.pin(context.name())?.ok_or_else(|| {
            let aim = Settings {
                context: Some(context.name().into()),
                ..settings.clone()
            }
            .aim();
            Error::refused(
                Code::Unpinned,
                format!("context {} is not pinned in this workspace", context.name()),
            )
            .hint(format!("run `kubectl ceremony init{aim}`"))
        })?;
        Ok(Self {
            namespace: settings.namespace_in(&context),
            workspace,
            context,
            pin,
            concurrency: settings.concurrency,
            kubectl: None,
        })
    }

    pub fn given(given: Given) -> Self {
        let Given {
            workspace,
            context,
            kubectl,
            access,
            cluster,
            probes,
            concurrency,
        } = given;
        // This pin is never stored, and its kubectl is already verified.
        let pin = Pin {
            schema: Pin::SCHEMA.into(),
            context: context.name().into(),
            access,
            cluster,
            kubectl: kubectl.digest(),
            kubectl_fingerprint: String::new(),
            kubectl_version: String::new(),
            probes,
        };
        let namespace = Settings::default().namespace_in(&context);
        Self {
            workspace,
            namespace,
            context,
            pin,
            concurrency,
            kubectl: Some(kubectl),
        }
    }

    pub fn context_name(&self) -> &str {
        self.context.name()
    }

    pub fn release(&self, name: &str) -> Result<Release> {
        Release::new(name, &self.namespace)
    }

    pub fn executable(&self) -> Result<PinnedProgram> {
        if let Some(given) = &self.kubectl {
            return Ok(given.clone());
        }
        let Pin {
            kubectl,
            kubectl_fingerprint,
            ..
        } = &self.pin;
        PinnedProgram::verify_once(
            &self.workspace.program(*kubectl)?,
            kubectl,
            kubectl_fingerprint,
        )
    }
}
