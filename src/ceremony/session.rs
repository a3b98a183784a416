//! From a context's name to a connection with the pinned cluster, through the pinned kubectl.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::Observer;
use crate::{
    cluster::{Cluster, Rights, Stop},
    document::{Pin, step::Step},
    kubectl::{Context, Kubectl, PinnedKubectl, StepSink},
    model::{Error, Release, Result},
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

    pub(super) fn context(&self) -> Result<Context> {
        Context::load(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    pub(super) fn namespace_in(&self, context: &Context) -> String {
        self.namespace.as_deref().or(context.namespace()).unwrap_or("default").to_owned()
    }
}

/// A pinned context, not yet contacted.
pub struct Site {
    pub workspace: Workspace,
    pub namespace: String,
    context: Context,
    pin: Pin,
    concurrency: usize,
}

impl Site {
    pub fn open(settings: &Settings) -> Result<Self> {
        let (workspace, context) = (settings.workspace()?, settings.context()?);
        let pin = workspace.pin(context.name())?.ok_or_else(|| {
            let mut command = format!("kubectl ceremony init --context {}", context.name());
            let paths = [("kubeconfig", &settings.kubeconfig), ("dir", &settings.dir)];
            command.extend(
                paths.iter().filter_map(|(flag, path)| Some(format!(" --{flag} {}", path.as_ref()?.display()))),
            );
            Error::refused("unpinned", format!("context {} is not pinned in this workspace", context.name()))
                .hint(format!("run `{command}`"))
        })?;
        Ok(Self {
            namespace: settings.namespace_in(&context),
            workspace,
            context,
            pin,
            concurrency: settings.concurrency,
        })
    }

    pub fn context_name(&self) -> &str {
        self.context.name()
    }

    pub fn release(&self, name: &str) -> Result<Release> {
        Release::new(name, &self.namespace)
    }

    pub(super) fn executable(&self) -> Result<PinnedKubectl> {
        let Pin { kubectl, kubectl_fingerprint, .. } = &self.pin;
        PinnedKubectl::verify_quickly(&self.workspace.program(*kubectl)?, kubectl, kubectl_fingerprint)
    }

    pub fn connect<'a>(self, rights: Rights<'_>, observer: &'a dyn Observer, stop: &Stop) -> Result<Session<'a>> {
        let steps = Arc::new(Steps::default());
        let kubectl = Kubectl::new(self.executable()?, self.context, &self.pin.access, steps.clone())?;
        let cluster = Cluster::connect(kubectl, rights, self.concurrency, stop.clone())?;
        cluster.check_identity(&self.pin.cluster, FIRST_CONTACT)?;
        Ok(Session { workspace: self.workspace, pin: self.pin, cluster, steps, observer })
    }
}

pub struct Session<'a> {
    pub workspace: Workspace,
    pub pin: Pin,
    pub(super) cluster: Cluster,
    pub(super) steps: Arc<Steps>,
    pub observer: &'a dyn Observer,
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

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
