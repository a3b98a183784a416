//! CI deploys from runners that are thrown away, and the person on call has an empty workspace.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::recovery::faults::kill_at;

fn forget_everything(lab: &Lab) {
    for folder in ["locks", "plans", "receipts", "journals"] {
        std::fs::remove_dir_all(lab.path(&format!("workspace/{folder}"))).ok();
    }
}

/// Revision 4 has written its ConfigMap and its Secret, and not its Deployment.
fn killed_at_night(relay: &Relay, lab: &Lab) {
    lab.write("app.yaml", app("4"));
    let line = "deploy web -f app.yaml --yes --version 4.0.0 --lease 3";
    assert!(kill_at(relay, lab, line, false, |call: &Call| call
        .writes("PATCH", "/deployments/web")));
    forget_everything(lab);
}

fn three_deploys() -> (Relay, Arc<Lab>) {
    let (relay, lab) = Relay::with_lab();
    for revision in ["1", "2", "3"] {
        lab.elsewhere()
            .deploy(&app(revision), &format!("--version {revision}.0.0"))
            .exits(0);
    }
    (relay, lab)
}

#[test]
fn the_person_on_call_sees_resumes_and_rolls_back_what_four_runners_did() {
    let (relay, runner) = three_deploys();
    killed_at_night(&relay, &runner);

    let lab = runner.elsewhere();
    lab.ok("status web")
        .says("is running or has died")
        .says("kubectl ceremony diff web")
        .says("to generation 3");
    lab.ok("diff web --from 3")
        .says(r#".data.key: "3" -> "4""#)
        .says("has not succeeded");
    lab.ok("manifests web --generation 4").says("app:4");
    lab.writes_nothing(|| lab.ok("diff web"))
        .says("unfinished: deploy")
        .says(r#".data.key: "3" -> "4""#)
        .says("(secret, new value)")
        .never_says("hunter");
    lab.refuses("rollback web --yes", "head_held");
    let resumed = lab.json("resume web");
    assert_eq!(
        (&resumed["outcome"], &resumed["storage"]),
        (&json!("verified"), &json!({"plan": true, "lock": true}))
    );
    assert_eq!(password(&lab), "hunter-4");

    assert_eq!(lab.json("rollback web --yes")["lock"]["version"], "3.0.0");
    assert_eq!(password(&lab), "hunter-3");
    assert_eq!(
        lab.elsewhere().json("rollback web --to 1 --yes")["lock"]["version"],
        "1.0.0"
    );
    assert_eq!(password(&lab), "hunter-1");

    let auditor = lab.elsewhere();
    auditor.ok("history web --export out");
    assert_eq!(auditor.files("out/plans").len(), 6);
    assert_eq!(
        auditor
            .ok("audit out")
            .stdout
            .matches("against its plan")
            .count(),
        6
    );
}

#[test]
fn take_over_aborts_a_cancelled_job_and_never_a_running_one() {
    let (relay, lab) = Relay::with_lab();
    lab.deploy(&app("1"), "--take-over").exits(0);
    killed_at_night(&relay, &lab);
    let retry = lab.elsewhere();
    retry.write("app.yaml", app("5"));
    retry
        .refuses("deploy web -f app.yaml --yes", "head_held")
        .says("--take-over");
    retry
        .ok("deploy web -f app.yaml --yes --take-over")
        .says("aborted ceremony");
    assert_eq!(
        retry.audited_outcomes("web"),
        ["verified", "aborted", "verified"]
    );
    retry
        .ok("diff web --generation 2")
        .says("Deployment.apps/web was not done");

    retry.write(
        "waits.yaml",
        deployment("web", 1, "6") + &configmap("a", "6") + &secret("s", "6"),
    );
    let mut running = retry.start("deploy web -f waits.yaml --yes --lease 6");
    wait_until("it holds the head", || {
        lab.get("cm/a")["data"]["key"] == "6"
    });
    lab.elsewhere()
        .deploy(&app("7"), "--take-over")
        .exits(3)
        .says("is still running");
    assert!(!running.has_ended());
}

#[test]
fn verify_diff_manifests_and_rollback_on_failure_need_no_file() {
    let first = Lab::new();
    first
        .deploy(&(app("1") + &configmap("gone", "on")), "")
        .exits(0);
    first
        .elsewhere()
        .deploy(&(app("2") + &configmap("new", "1")), "--keep-removed")
        .exits(0);

    let lab = first.elsewhere();
    lab.ok("diff web --from 1 --to 2")
        .says("- remove ConfigMap/gone")
        .says("+ create ConfigMap/new")
        .says("restarts its pods")
        .never_says("hunter");
    lab.ok("manifests web")
        .says("(secret)")
        .never_says("aHVudGVy");
    lab.write(
        "first.yaml",
        lab.ok("manifests web --generation 1 --show-secrets").stdout,
    );
    assert_eq!(
        lab.kubectl("patch --local --type=merge -p {} -f first.yaml -o jsonpath={.data.key},"),
        "1,aHVudGVyLTE=,,on,"
    );
    lab.refuses("diff web --generation 9", "unknown_generation");

    lab.kubectl(r#"patch secret s -p {"stringData":{"key":"edited"}}"#);
    first
        .elsewhere()
        .run("verify web")
        .exits(1)
        .says(r#".data.key (by kubectl-patch): "(secret, old value)" -> "(secret, new value)""#)
        .never_says("hunter");

    let broken = configmap("a", "3")
        + &configmap("new", "1")
        + &secret("s", "hunter-3")
        + &deployment("web", 1, "3");
    lab.kubectl("delete secret s");
    first
        .elsewhere()
        .deploy(&broken, "--rollback-on-failure --timeout 3s")
        .exits(4)
        .says("verified: rollback");
    assert_eq!(password(&lab), "hunter-2");
}

#[test]
fn a_lock_is_found_where_a_later_generation_stored_it_from_another_file() {
    let first = Lab::new();
    first.deploy(&app("1"), "").exits(0);
    first.deploy(&app("2"), "").exits(0);
    first.purge_stored();
    let commented = format!("# the same objects\n{}", app("1"));
    first.elsewhere().deploy(&commented, "").exits(0);
    first
        .elsewhere()
        .ok("manifests web --generation 1")
        .says("app:1");
    first
        .elsewhere()
        .refuses("rollback web --to 2 --yes", "lock_missing")
        .says("generation 2");
}

#[test]
fn a_namespace_admin_is_told_how_to_share_an_administrators_cluster_uid_and_plan() {
    let admin = Lab::unpinned(&Plane::private()).pinned();
    let plan = admin.path(&admin.plan(&app("1"), ""));
    admin.ok("lock web -f app.yaml --out web.lock");
    let uid = admin.uid("namespace/kube-system");
    let lab = admin.elsewhere();
    lab.demote();
    let init = format!("init --repin --kubectl {}", program("kubectl").display());
    lab.ok(&init);
    let apply = format!(
        "apply {} --lock {} --yes",
        plan.display(),
        admin.path("web.lock").display()
    );
    let checked = format!("{init} --cluster-uid {}", uid.as_str().unwrap());
    lab.run(&checked).exits(3).says("kubectl create role");
    let refusal = lab.refuses(&apply, "wrong_cluster").json();
    for line in refusal["error"]["hint"].as_str().unwrap().lines().skip(1) {
        lab.kubectl(&line.replace("kubectl ", "").replace("USER", &lab.namespace));
    }
    wait_until("the role is in force", || lab.run(&apply).code == Some(0));
    lab.ok(&checked);
}
