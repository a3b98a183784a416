//! What git says of a lock's inputs, for a policy that requires a clean tree.

use std::path::{Path, PathBuf};

use crate::{
    model::{Code, Error, Result},
    policy::GitState,
    safe_fs::hint_for,
};

/// `None` when `folder` is in no repository with a commit.
pub fn state(folder: &Path, inputs: &[PathBuf]) -> Result<Option<GitState>> {
    let git = |folder: &Path, args: &[&str]| -> Result<Option<String>> {
        let command = duct::cmd("git", ["--no-optional-locks"].iter().chain(args)).dir(folder);
        let output = command
            .stdin_null()
            .stdout_capture()
            .stderr_null()
            .unchecked()
            .run()
            .map_err(|cause| {
                Error::refused(
                    Code::Policy,
                    format!("source.requireCleanGit needs git, which did not run: {cause}"),
                )
                .hint(hint_for(&cause, "install git"))
            })?;
        Ok(output.status.success().then(|| {
            String::from_utf8_lossy(&output.stdout)
                .trim_end_matches('\n')
                .to_owned()
        }))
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
    // An ignored file, or one from elsewhere, leaves the tree clean but is not in the commit.
    let tracked: std::collections::HashSet<PathBuf> =
        tracked.split('\0').map(|name| top.join(name)).collect();
    let strays = inputs.iter().filter(|input| !tracked.contains(*input));
    dirty.extend(strays.map(|input| {
        input
            .strip_prefix(top)
            .unwrap_or(input)
            .display()
            .to_string()
    }));
    dirty.sort();
    dirty.dedup();
    Ok(Some(GitState { commit, dirty }))
}
