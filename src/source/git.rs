//! What git says of a lock's inputs: the commit that they are from, and whether the tree is clean.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::{Component, Path, PathBuf},
};

use crate::{
    document::{Commit, Lock, Source},
    model::{Code, Digest, Error, Result, limits},
    policy::GitState,
    safe_fs::{self, Authority, hint_for},
};

/// What git printed, or `None` if it failed.
fn git(folder: &Path, args: &[&str]) -> std::io::Result<Option<String>> {
    let options = ["--no-optional-locks", "-c", "core.fsmonitor=false"];
    let command = duct::cmd("git", options.iter().chain(args)).dir(folder);
    let output = command
        .stdin_null()
        .stdout_capture()
        .stderr_null()
        .unchecked()
        .run()?;
    Ok(output.status.success().then(|| {
        String::from_utf8_lossy(&output.stdout)
            .trim_end_matches('\n')
            .to_owned()
    }))
}

/// For a policy that requires a clean tree. `None` when `folder` is in no repository with a commit.
pub fn state(folder: &Path, inputs: &[PathBuf]) -> Result<Option<GitState>> {
    let git = |folder: &Path, args: &[&str]| {
        git(folder, args).map_err(|cause| {
            Error::refused(
                Code::Policy,
                format!("source.requireCleanGit needs git, which did not run: {cause}"),
            )
            .hint(hint_for(&cause, "install git"))
        })
    };
    let (Some(commit), Some(top)) = (
        git(folder, &["rev-parse", "--verify", "HEAD"])?,
        git(folder, &["rev-parse", "--show-toplevel"])?,
    ) else {
        return Ok(None);
    };
    let top = Path::new(&top);
    let (Some(status), Some(tracked)) = (
        git(top, &["status", "--porcelain", "--untracked-files=all"])?,
        git(top, &["ls-files", "-z", "--recurse-submodules"])?,
    ) else {
        return Ok(None);
    };
    let mut dirty: Vec<String> = status
        .lines()
        .filter_map(|line| line.get(3..))
        .map(Into::into)
        .collect();
    dirty.sort();
    // An ignored file, or one from elsewhere, leaves the tree clean but is not in the commit.
    let tracked: HashSet<PathBuf> = tracked.split('\0').map(|name| top.join(name)).collect();
    let strays = (inputs.iter())
        .filter(|input| !tracked.contains(*input))
        .map(|input| {
            input
                .strip_prefix(top)
                .unwrap_or(input)
                .display()
                .to_string()
        })
        .filter(|input| !dirty.contains(input))
        .collect();
    Ok(Some(GitState {
        commit,
        dirty,
        strays,
    }))
}

/// The commit that is checked out at `place`, marked as dirty unless every source of the lock is a file of it.
pub fn commit(place: &Path, lock: &Lock) -> Option<Commit> {
    if let Some(id) = &lock.commit {
        return Some(Commit::found(id.clone(), false));
    }
    // Outside a repository, no program is started.
    let place = place.canonicalize().ok()?;
    let top = place
        .ancestors()
        .find(|folder| folder.join(".git").exists())?;
    let git = |args: &[&str]| git(top, args).ok().flatten();
    let id = git(&["rev-parse", "--verify", "HEAD"])?;
    let changed = git(&["diff", "--name-only", "--no-renames", "-z", "HEAD", "--"])?;
    let changed: HashSet<&str> = changed.split('\0').collect();
    let tracked = git(&["ls-files", "-z"])?;
    let mut committed: HashMap<&OsStr, Vec<&Path>> = HashMap::new();
    for path in tracked
        .split('\0')
        .filter(|path| !changed.contains(path))
        .map(Path::new)
    {
        committed
            .entry(path.file_name().unwrap_or_default())
            .or_default()
            .push(path);
    }
    let is_committed = |source: &Source| {
        // A source's name is relative to what `-f` or `-k` named, which the lock does not say.
        let end: PathBuf = Path::new(&source.name)
            .components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        let namesakes = committed.get(end.file_name().unwrap_or_default());
        namesakes
            .into_iter()
            .flatten()
            .filter(|path| path.ends_with(&end))
            .any(|path| {
                safe_fs::read(&top.join(path), Authority::Regular, limits::MANIFEST_BYTES)
                    .is_ok_and(|bytes| Digest::of(&bytes) == source.digest)
            })
    };
    Some(Commit::found(id, !lock.sources.iter().all(is_committed)))
}

/// For a lock that was made earlier, and may have nothing to do with the repository at `place`.
pub fn exact_commit(place: &Path, lock: &Lock) -> Option<Commit> {
    commit(place, lock).filter(|commit| !commit.dirty)
}
