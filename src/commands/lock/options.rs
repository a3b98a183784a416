//! What a lock is made from.

use std::{path::PathBuf, sync::Arc};

use crate::{
    bundle::Platform,
    process::StepLog,
    source::helm::{ChartSource, RegistryAccess, ValueSources},
    workspace::Settings,
};

#[derive(Clone, Default)]
pub struct LockOptions {
    pub files: Vec<PathBuf>,
    pub recursive: bool,
    pub kustomization: Option<PathBuf>,
    pub chart: Option<ChartOptions>,
    pub version: Option<String>,
    pub policy: Option<PathBuf>,
    pub images: Option<PathBuf>,
    /// The images file serves other releases too.
    pub shares_images: bool,
    pub pinning: Option<Pinning>,
    /// The lock is made only for a look at its objects as they are written, so neither `policy` nor `images` applies.
    pub only_to_look: bool,
    /// The predecessor's lock report of the one file.
    pub report: Option<PathBuf>,
    /// They choose the pins. `None` where no program may run.
    pub settings: Option<Settings>,
    /// The programs that have run, for the receipt.
    pub steps: Arc<StepLog>,
}

/// `--pin-images`
#[derive(Clone)]
pub struct Pinning {
    pub access: RegistryAccess,
    pub platform: Option<Platform>,
}

#[derive(Clone, Default)]
pub struct ChartOptions {
    pub source: ChartSource,
    pub values: ValueSources,
    pub skip_crds: bool,
    /// These two are for `lock`, which has no cluster to ask.
    pub capabilities: Option<PathBuf>,
    pub is_upgrade: bool,
}
