//! `-k DIR`: the pinned kubectl's kustomize, once everything that it would read is known to be local.

mod references;
mod walk;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::files::Input;
use crate::{
    kubectl::Kubectl,
    model::{Code, Error, Result},
    process::{Invocation, StepLog, Unmasked},
    workspace::{PinnedContext, Settings},
};

const DEADLINE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub struct Kustomization {
    pub folder: PathBuf,
    /// They choose the pin, and so the kubectl. The cluster is not contacted.
    pub settings: Settings,
}

/// Hands each file that goes into the build to `visit`, and returns the manifests.
pub fn build(kustomization: &Kustomization, visit: &mut dyn FnMut(Input)) -> Result<Vec<u8>> {
    let Kustomization { folder, settings } = kustomization;
    let root = walk::local_inputs(folder, visit)?;
    let executable =
        PinnedContext::open(settings).and_then(|pinned_context| pinned_context.executable());
    let executable = executable.map_err(|error| error.about("-k runs the pinned kubectl"))?;
    let finished = Kubectl::offline(executable, Arc::new(StepLog::default()))?.run(Invocation {
        purpose: "kustomize",
        args: vec!["kustomize".into(), root.display().to_string()],
        stdin: &[],
        deadline: DEADLINE,
        mask: &Unmasked,
        cancel: None,
    })?;
    match finished.status {
        Some(0) => Ok(finished.stdout),
        Some(_) => Err(failure(
            folder,
            &cause(&String::from_utf8_lossy(&finished.stderr)),
        )),
        None => Err(failure(
            folder,
            "it took too long, or its output is past the limit for manifests",
        )),
    }
}

fn failure(folder: &Path, cause: &str) -> Error {
    Error::input(
        Code::KustomizeFailed,
        format!("kustomize cannot build {}: {cause}", folder.display()),
    )
    .hint(format!(
        "`kubectl kustomize {}` prints the whole message",
        folder.display()
    ))
}

/// kustomize quotes the patches and literals that it cannot use, and those may be a Secret's.
fn cause(stderr: &str) -> String {
    let line = stderr
        .lines()
        .find_map(|line| line.strip_prefix("error: "))
        .unwrap_or("it gave no reason");
    let quotes = [
        "literal source",
        "patch:",
        "patch from",
        "patch `",
        "map[",
        "{",
        "`",
        "\\n",
        "invalid utf8",
    ];
    let end = quotes
        .iter()
        .filter_map(|sign| Some(line.find(sign)? + sign.len()))
        .min();
    match end.and_then(|end| line.get(..end)) {
        Some(start) => format!("{start} …"),
        None => line.into(),
    }
}
