//! A connection to the pinned cluster, with everything else that a command needs in order to use it.

use std::{sync::Arc, time::Duration};

use super::{Inheritance, Observer, Request};
use crate::{
    cluster::{Cluster, Rights, Stop},
    document::{Entry, Pin},
    kubectl::Kubectl,
    model::{Release, Result},
    process::StepLog,
    workspace::{Inputs, PinnedContext, Workspace},
};

/// An unreachable cluster should be reported in a moment, before anything has begun.
pub const FIRST_CONTACT: Duration = Duration::from_secs(3);

/// Looks for another tool's release that a plan with `--adopt` takes over. It is given the release's inventory.
pub type FindInheritance =
    fn(&Cluster, &Release, &[Entry], Request<'_>) -> Result<Option<Inheritance>>;

pub struct Session<'a> {
    pub workspace: Workspace,
    pub pin: Pin,
    pub cluster: Cluster,
    pub steps: Arc<StepLog>,
    pub observer: &'a dyn Observer,
    /// The files that a command file pins.
    pub inputs: Inputs,
    pub find_inheritance: FindInheritance,
}

impl<'a> Session<'a> {
    pub fn connect(
        context: PinnedContext,
        rights: Rights<'_>,
        observer: &'a dyn Observer,
        stop: &Stop,
        find_inheritance: FindInheritance,
    ) -> Result<Self> {
        let steps = Arc::new(StepLog::default());
        let kubectl = Kubectl::new(
            context.executable()?,
            context.context,
            &context.pin.access,
            steps.clone(),
        )?;
        let cluster =
            Cluster::connect(Box::new(kubectl), rights, context.concurrency, stop.clone())?;
        cluster.check_identity(&context.pin.cluster, FIRST_CONTACT)?;
        let PinnedContext { workspace, pin, .. } = context;
        Ok(Self {
            workspace,
            pin,
            cluster,
            steps,
            observer,
            inputs: Inputs::default(),
            find_inheritance,
        })
    }
}
