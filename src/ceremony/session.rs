//! From a context's name to a connection with the pinned cluster, through the pinned kubectl.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{Observer, unattended::Inputs};
use crate::{
    authority::quoted,
    cluster::{Cluster, Rights, Stop},
    document::{ClusterIdentity, Document, Pin, access::AccessPin, step::Step},
    kubectl::{Context, Kubectl, PinnedKubectl, StepSink},
    model::{Digest, Error, Release, Result, locked},
    workspace::Workspace,
};

/// An unreachable cluster should be reported in a moment, before anything has begun.
pub(super) const FIRST_CONTACT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub dir: Option<PathBuf>,
    pub concurrency: usize,
}

impl Settings {
    pub fn workspace(&self) -> Result<Workspace> {
        Workspace::open(self.dir.as_deref())
    }

    /// The flags that a suggested command needs, to reach the same cluster from the same workspace.
    pub fn aim(&self) -> String {
        let context = self.context.as_ref().map(PathBuf::from);
        let given = [("context", &context), ("kubeconfig", &self.kubeconfig), ("dir", &self.dir)];
        given.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", quoted(value.as_ref()?)))).collect()
    }

    pub(super) fn context(&self) -> Result<Context> {
        Context::load(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    pub(super) fn namespace_in(&self, context: &Context) -> String {
        self.namespace.as_deref().or(context.namespace()).unwrap_or("default").to_owned()
    }
}

/// A pinned context, not yet contacted.
#[derive(Clone)]
pub struct Site {
    pub workspace: Workspace,
    pub namespace: String,
    pub(super) context: Context,
    pub(super) pin: Pin,
    pub(super) concurrency: usize,
    /// A command file's own, in place of the workspace's copy.
    kubectl: Option<PinnedKubectl>,
}

/// What a command file gives in place of flags, variables and the workspace's pin.
pub(super) struct Given {
    pub workspace: Workspace,
    pub context: Context,
    pub kubectl: PinnedKubectl,
    pub access: AccessPin,
    pub cluster: ClusterIdentity,
    pub probes: BTreeMap<String, Digest>,
    pub concurrency: usize,
}

impl Site {
    pub fn open(settings: &Settings) -> Result<Self> {
        let (workspace, context) = (settings.workspace()?, settings.context()?);
        let pin = workspace.pin(context.name())?.ok_or_else(|| {
            let aim = Settings { context: Some(context.name().into()), ..settings.clone() }.aim();
            Error::refused("unpinned", format!("context {} is not pinned in this workspace", context.name()))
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

    pub(super) fn given(given: Given) -> Self {
        let Given { workspace, context, kubectl, access, cluster, probes, concurrency } = given;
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
        Self { workspace, namespace, context, pin, concurrency, kubectl: Some(kubectl) }
    }

    pub fn context_name(&self) -> &str {
        self.context.name()
    }

    pub fn release(&self, name: &str) -> Result<Release> {
        Release::new(name, &self.namespace)
    }

    pub(super) fn executable(&self) -> Result<PinnedKubectl> {
        if let Some(given) = &self.kubectl {
            return Ok(given.clone());
        }
        let Pin { kubectl, kubectl_fingerprint, .. } = &self.pin;
        PinnedKubectl::verify_quickly(&self.workspace.program(*kubectl)?, kubectl, kubectl_fingerprint)
    }

    pub fn connect<'a>(self, rights: Rights<'_>, observer: &'a dyn Observer, stop: &Stop) -> Result<Session<'a>> {
        let steps = Arc::new(Steps::default());
        let kubectl = Kubectl::new(self.executable()?, self.context, &self.pin.access, steps.clone())?;
        let cluster = Cluster::connect(kubectl, rights, self.concurrency, stop.clone())?;
        cluster.check_identity(&self.pin.cluster, FIRST_CONTACT)?;
        Ok(Session { workspace: self.workspace, pin: self.pin, cluster, steps, observer, inputs: Inputs::default() })
    }
}

pub struct Session<'a> {
    pub workspace: Workspace,
    pub pin: Pin,
    pub(super) cluster: Cluster,
    pub(super) steps: Arc<Steps>,
    pub observer: &'a dyn Observer,
    /// The files that a command file pins.
    pub(super) inputs: Inputs,
}

/// The children that have ended, until a journal takes them.
#[derive(Default)]
pub(super) struct Steps(Mutex<Vec<Step>>);

impl Steps {
    pub fn take(&self) -> Vec<Step> {
        std::mem::take(&mut locked(&self.0))
    }
}

impl StepSink for Steps {
    fn record(&self, step: Step) {
        locked(&self.0).push(step);
    }
}
