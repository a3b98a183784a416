//! The same objects are the same lock, whichever files they come from.

use super::*;
use crate::approvals::{approved, policy, quorum_of};

/// With no completions to wait for, it succeeds without a pod.
fn hook(tag: &str) -> String {
    job("migrate", tag, "completions: 0,").replace(
        "{name: migrate}",
        "{name: migrate, annotations: {helm.sh/hook: pre-upgrade}}",
    )
}

/// Writes `app` in another order, under other names and with a comment, and returns the flags that read it.
fn rearranged(lab: &Lab, revision: &str) -> &'static str {
    lab.write(
        "z.yaml",
        format!("# merged\n{}", deployment("web", 0, revision)),
    );
    lab.write(
        "k8s/rest.yml",
        secret("s", &format!("hunter-{revision}")) + &configmap("a", revision),
    );
    "-f z.yaml -f k8s"
}

#[test]
fn a_retried_job_has_nothing_to_do_and_a_version_still_names_one_content() {
    let lab = Lab::new();
    lab.deploy(&app("1"), "--version 1.0.0").exits(0);
    let retry = lab.elsewhere();
    let files = rearranged(&retry, "1");
    retry
        .writes_nothing(|| retry.ok(&format!("deploy web {files} --version 1.0.0 --yes")))
        .says("Nothing to do");
    rearranged(&retry, "2");
    retry.refuses(
        &format!("deploy web {files} --version 1.0.0 --yes"),
        "version_reused",
    );

    // A repair from other files is no new lock to roll back from.
    rearranged(&retry, "1");
    lab.kubectl("delete cm/a");
    assert!(retry.json(&format!("deploy web {files} --version 1.0.0 --yes"))["rollback"].is_null());
    lab.writes_nothing(|| lab.deploy(&app("1"), "--version 1.0.0").exits(0));
}

#[test]
fn a_hook_that_has_run_does_not_run_again_for_another_file() {
    let lab = Lab::new();
    lab.deploy(&(configmap("a", "1") + &hook("1")), "").exits(0);
    let upgrade = configmap("a", "2") + &hook("2");
    lab.deploy(&upgrade, "").exits(0);
    let run = lab.uid("job/migrate");
    assert!(run.is_string());
    for comment in ["# retried", "# and again"] {
        lab.kubectl("delete cm/a");
        lab.deploy(&format!("{comment}\n{upgrade}"), "")
            .exits(0)
            .never_says("= skip");
        assert_eq!(lab.uid("job/migrate"), run);
    }
}

#[test]
fn a_plan_approved_on_a_pull_request_fits_the_lock_made_after_the_merge() {
    let lab = Lab::new();
    let flags = format!(
        "{} --version 1.0.0",
        policy(&lab, &quorum_of(&lab, 1, &["reviewer"]))
    );
    let plan = lab.plan(&app("1"), &flags);
    let apply = approved(&lab, &plan, &["reviewer"]);

    let merged = lab.elsewhere();
    for file in [&plan, &format!("{plan}.reviewer"), "policy.yaml"] {
        merged.write(file, lab.read(file));
    }
    merged.refuses(&apply, "lock_missing");
    merged.ok(&format!(
        "lock web {} {flags} --out other.lock",
        rearranged(&merged, "2")
    ));
    merged
        .refuses(&format!("{apply} --lock other.lock"), "lock_changed")
        .says("its objects or its policy differ");
    merged.ok(&format!(
        "lock web {} --version 1.0.0 --out lax.lock",
        rearranged(&merged, "1")
    ));
    merged.refuses(&format!("{apply} --lock lax.lock"), "lock_changed");

    merged.ok(&format!(
        "lock web {} {flags} --out web.lock",
        rearranged(&merged, "1")
    ));
    let receipt = merged.json(&format!("{apply} --lock web.lock"));
    let planned = &lab.read_json(&plan)["lock"];
    assert!(
        receipt["lock"]["digest"] != planned["digest"]
            && receipt["lock"]["content"] == planned["content"]
    );
    assert_eq!(password(&lab), "hunter-1");
    merged.writes_nothing(|| merged.ok(&format!("{apply} --lock web.lock")));

    // The auditor may be handed the pull request's lock.
    lab.ok("history web --export out");
    lab.ok(&format!("lock web -f app.yaml {flags} --out out/web.lock"));
    lab.ok("audit out").says("against its plan and lock");
}

#[test]
fn rollback_takes_the_same_lock_in_another_file() {
    let lab = Lab::new();
    let flag = policy(&lab, "history: {locks: workspace}");
    lab.deploy(&app("1"), flag).exits(0);
    lab.deploy(&app("2"), flag).exits(0);
    let other = lab.elsewhere();
    other.write("policy.yaml", lab.read("policy.yaml"));
    other.refuses("rollback web --yes", "lock_missing");
    other.ok(&format!(
        "lock web {} {flag} --out old.lock",
        rearranged(&other, "1")
    ));
    other.ok("rollback web --lock old.lock --yes");
    assert_eq!(password(&lab), "hunter-1");
}
