//! The commit in the receipt.

use std::fs::File;

use serde_json::json;

use super::*;
use crate::approvals::{policy, tool};

fn git(lab: &Lab, line: &str) -> String {
    let line = format!("-c user.name=ci -c user.email=ci@example.com {line}");
    Running::start(tool(lab, "git", &line.split(' ').collect::<Vec<_>>()))
        .wait()
        .exits(0)
        .stdout
        .trim()
        .into()
}

fn commit(lab: &Lab, revision: &str) -> String {
    lab.write(".gitignore", "*\n");
    lab.write("k8s/app.yaml", configmap("a", revision));
    git(lab, "init -q");
    git(lab, "add -f k8s policy.yaml");
    git(lab, "commit -q --allow-empty -m change");
    git(lab, "rev-parse HEAD")
}

#[test]
fn it_is_found_from_git_or_claimed_and_a_rollback_names_the_earlier_one() {
    let lab = Lab::new();
    policy(&lab, "tier: staging");
    let first = commit(&lab, "1");
    assert_eq!(
        lab.json("deploy web -f k8s --yes")["commit"],
        json!({"id": first})
    );
    lab.write("k8s/app.yaml", configmap("a", "edited"));
    assert_eq!(
        lab.json("deploy web -f k8s --yes")["commit"],
        json!({"id": first, "dirty": true})
    );
    assert_eq!(
        lab.elsewhere().json("rollback web --yes")["commit"],
        json!({"id": first})
    );
    assert_eq!(
        lab.json("deploy web -f k8s --yes --commit f00d")["commit"],
        json!({"id": "f00d", "claimed": true})
    );

    commit(&lab, "2");
    lab.ok("deploy web -f k8s --out web.plan");
    let merge = commit(&lab, "2");
    assert_eq!(
        lab.json("apply web.plan --yes")["commit"],
        json!({"id": merge})
    );

    // This checkout says nothing of a lock from other files.
    let other = lab.elsewhere();
    other.write("app.yaml", configmap("a", "3"));
    other.ok(&format!(
        "lock web -f app.yaml --out {}",
        lab.path("far.lock").display()
    ));
    lab.ok("plan far.lock --out far.plan");
    assert!(lab.json("apply far.plan --yes")["commit"].is_null());
}

#[test]
fn require_clean_git_refuses_a_pipe_and_an_ignored_file_with_their_true_causes() {
    let lab = Lab::new();
    let flag = policy(&lab, "source: {requireCleanGit: true}");
    commit(&lab, "1");
    lab.ok(&format!("lock web -f k8s {flag}"));
    let mut piped = lab.command(&format!("lock web -f - {flag}"));
    piped.stdin(File::open(lab.path("k8s/app.yaml")).unwrap());
    Running::start(piped)
        .wait()
        .exits(3)
        .says("input from a pipe")
        .never_says("uncommitted");
    lab.write("rendered.yaml", configmap("a", "1"));
    lab.run(&format!("lock web -f rendered.yaml {flag}"))
        .exits(3)
        .says("git ignores")
        .never_says("uncommitted");
}
