//! What `lock` checks apart from images, and the `source` rules among it.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{assertions::some_of, object_rules, violation::violation};
use crate::{
    document::policy::Policy,
    model::{Digest, Error},
};

pub struct LockFacts<'a> {
    pub objects: &'a [Value],
    pub version: Option<&'a str>,
    /// Each input's path below the policy file's folder (none for a pipe or a file elsewhere), name and digest.
    pub inputs: &'a [(Option<String>, String, Digest)],
    /// The inputs that came through a pipe.
    pub pipes: &'a [String],
    /// None when the inputs are in no Git repository.
    pub git: Option<&'a GitState>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitState {
    pub commit: String,
    /// Paths that differ from the commit.
    pub dirty: Vec<String>,
    /// Inputs that git ignores, or that are outside the repository.
    pub strays: Vec<String>,
}

pub fn check_lock(policy: &Policy, facts: &LockFacts) -> Vec<Error> {
    let mut problems = Vec::new();
    if policy.is_production()
        && facts
            .version
            .is_none_or(|version| version.trim().is_empty())
    {
        problems.push(
            violation("the release", "has no version", "tier: production").hint("pass --version"),
        );
    }
    if let Some(source) = &policy.source {
        problems.extend(source.require_clean_git.then(|| clean_git(facts)).flatten());
        problems.extend(source.files.iter().flat_map(|pinned| files(pinned, facts)));
    }
    problems.extend(
        policy
            .objects
            .iter()
            .flat_map(|rules| object_rules::check(rules, facts.objects)),
    );
    problems
}

fn clean_git(facts: &LockFacts) -> Option<Error> {
    const COMMIT: &str = "commit the inputs, then lock again";
    let (problem, hint) = match facts.git {
        _ if !facts.pipes.is_empty() => (
            format!(
                "has input from a pipe, which no commit can vouch for: {}",
                some_of(facts.pipes.to_vec())
            ),
            "commit the rendered manifests and pass them with -f, or commit a kustomization and pass it with -k",
        ),
        None => ("is not a commit of a Git repository".into(), COMMIT),
        Some(git) if !git.dirty.is_empty() => (
            format!("has uncommitted changes: {}", some_of(git.dirty.clone())),
            "commit the inputs; move other files, such as plans, out of the checkout or have git ignore them; then lock again",
        ),
        Some(git) if !git.strays.is_empty() => (
            format!(
                "has inputs that git ignores, or that are outside the policy's repository: {}",
                some_of(git.strays.clone())
            ),
            "add them to that repository and commit them, then lock again",
        ),
        Some(_) => return None,
    };
    Some(violation("the source", problem, "source.requireCleanGit").hint(hint))
}

fn files(pinned: &BTreeMap<String, Digest>, facts: &LockFacts) -> Vec<Error> {
    const RULE: &str = "source.files";
    let mut problems = Vec::new();
    for (path, name, digest) in facts.inputs {
        let problem = match path.as_ref().map(|path| pinned.get(path)) {
            Some(Some(expected)) if expected == digest => continue,
            Some(Some(expected)) => format!("has digest {digest}, not {expected}"),
            Some(None) => "is an input, but is not listed".into(),
            None => "is not a file in the policy file's folder".into(),
        };
        problems.push(violation(name, problem, RULE));
    }
    let read: HashSet<&String> = facts
        .inputs
        .iter()
        .filter_map(|(path, ..)| path.as_ref())
        .collect();
    let unread = pinned.keys().filter(|path| !read.contains(path));
    problems.extend(unread.map(|path| violation(path, "is listed, but is not an input", RULE)));
    problems
}
