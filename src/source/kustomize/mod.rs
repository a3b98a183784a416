//! `-k DIR`: the pinned kubectl's kustomize, once everything that it would read is known to be local.

mod mirror;
mod references;
mod walk;

use std::{path::Path, sync::Arc, time::Duration};

use self::{
    mirror::{Content, with_mirror},
    walk::Local,
};
use super::{
    files::Input,
    sops::{Decrypted, Sops},
};
use crate::{
    kubectl::Kubectl,
    model::{Code, Error, Result},
    process::{Invocation, StepLog, Unmasked},
    workspace::{PinnedContext, Settings},
};

const DEADLINE: Duration = Duration::from_secs(600);

pub struct Built {
    pub manifests: Vec<u8>,
    /// Each file that went into the build.
    pub inputs: Vec<Input>,
    /// If some were encrypted, what the build gives with other values in their place.
    pub altered: Option<Result<Vec<u8>>>,
}

/// `settings` choose the pin, and so the kubectl. The cluster is not contacted.
pub fn build(folder: &Path, settings: &Settings, sops: &Sops<'_>) -> Result<Built> {
    let (root, Local { inputs, links }) = walk::local_inputs(folder)?;
    let executable =
        PinnedContext::open(settings).and_then(|pinned_context| pinned_context.executable());
    let executable = executable.map_err(|error| error.about("-k runs the pinned kubectl"))?;
    let kubectl = Kubectl::offline(executable, Arc::new(StepLog::default()))?;
    let decrypted: Vec<Option<Decrypted>> = inputs
        .iter()
        .map(|input| sops.decrypt(input))
        .collect::<Result<_>>()?;
    if decrypted.iter().all(Option::is_none) {
        return Ok(Built {
            manifests: run(&kubectl, folder, &root)?,
            inputs,
            altered: None,
        });
    }
    let build_with = |piped: fn(&Decrypted) -> &[u8]| {
        let mut files = Vec::new();
        for (input, decrypted) in inputs.iter().zip(&decrypted) {
            let content = decrypted
                .as_ref()
                .map_or(Content::Copied(&input.bytes), |it| {
                    Content::Piped(piped(it))
                });
            let path = input
                .path
                .as_deref()
                .filter(|path| files.iter().all(|(other, _)| other != path));
            files.extend(path.map(|path| (path, content)));
        }
        with_mirror(&files, &links, |place| run(&kubectl, folder, &place(&root)))
    };
    let (manifests, altered) = (
        build_with(|it| &it.plain)?,
        Some(build_with(|it| &it.altered)),
    );
    Ok(Built {
        manifests,
        inputs,
        altered,
    })
}

/// `folder` is how the user named `root`.
fn run(kubectl: &Kubectl, folder: &Path, root: &Path) -> Result<Vec<u8>> {
    let finished = kubectl.run(Invocation {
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
