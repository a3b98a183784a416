//! Everything that `lock` checks, and the `source` rules among it.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{assertions::some_of, image_rules, object_rules, violation::violation};
use crate::{
    document::policy::Policy,
    model::{Digest, Error},
};

pub struct LockFacts<'a> {
    pub objects: &'a [Value],
    pub version: Option<&'a str>,
    /// Each input's path below the policy file's folder (none for a pipe or a file elsewhere), name and digest.
    pub inputs: &'a [(Option<String>, String, Digest)],
    /// None when the inputs are in no Git repository.
    pub git: Option<&'a GitState>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitState {
    pub commit: String,
    /// Paths that differ from the commit.
    pub dirty: Vec<String>,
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
        problems.extend(
            source
                .require_clean_git
                .then(|| clean_git(facts.git))
                .flatten(),
        );
        problems.extend(source.files.iter().flat_map(|pinned| files(pinned, facts)));
    }
    problems.extend(
        policy
            .objects
            .iter()
            .flat_map(|rules| object_rules::check(rules, facts.objects)),
    );
    problems.extend(image_rules::check(policy, facts.objects));
    problems
}

fn clean_git(git: Option<&GitState>) -> Option<Error> {
    let problem = match git {
        Some(git) if git.dirty.is_empty() => return None,
        Some(git) => format!("has uncommitted changes: {}", some_of(git.dirty.clone())),
        None => "is not a commit of a Git repository".into(),
    };
    Some(
        violation("the source", problem, "source.requireCleanGit")
            .hint("commit the inputs, then lock again"),
    )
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
