//! The released build leaves a release in each state, and today's build carries it on in the same workspace.

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

const QUICK: &str = "{schema: ceremony/policy/v1, absence: {interval: 200ms}}";
const WAITING: &str =
    "{schema: ceremony/policy/v1, checks: [{object: cm/go-ahead, exists: true, eventually: true}]}";
const DEPLOY: &str = "deploy web -f app.yaml --policy policy.yaml";

static RELEASED: LazyLock<PathBuf> = LazyLock::new(|| {
    let released = variable("RELEASED_BIN").join("kubectl-ceremony");
    let today = assert_cmd::cargo::cargo_bin!("kubectl-ceremony");
    assert!(
        fs::read(&released).unwrap() != fs::read(today).unwrap(),
        "RELEASED_BIN holds the build under test"
    );
    released
});

fn start_released(lab: &Lab, line: &str) -> Running {
    Running::start(lab.command_of(&RELEASED, line))
}

#[track_caller]
fn released(lab: &Lab, line: &str) -> Run {
    start_released(lab, line).wait().exits(0)
}

fn write_release(lab: &Lab, manifests: &str, policy: &str) {
    lab.write("app.yaml", manifests);
    lab.write("policy.yaml", policy);
}

/// A lab that the released build has pinned, and in which it has installed these manifests.
fn installed(manifests: &str) -> Lab {
    let lab = Lab::unpinned(&Plane::shared());
    lab.with_launcher_of(&program("kubectl"), || {
        released(&lab, "init --kubectl launcher")
    });
    write_release(&lab, manifests, QUICK);
    released(&lab, &format!("{DEPLOY} --yes"));
    lab
}

fn app(value: &str) -> String {
    configmap("a", value) + &secret("s", value) + &service("web") + &deployment("web", 0, value)
}

fn value(lab: &Lab) -> Value {
    lab.get("cm/a")["data"]["key"].take()
}

/// Each entry of the inventory, without its namespace.
fn inventory(receipt: &Value) -> Vec<&str> {
    let entries = receipt["inventory"].as_array().unwrap();
    entries
        .iter()
        .map(|entry| entry["object"].as_str().unwrap().split_once('/').unwrap().1)
        .collect()
}

fn deletes(writes: &[String]) -> Vec<&str> {
    writes
        .iter()
        .filter_map(|write| write.strip_prefix("delete "))
        .collect()
}

/// The Deployment has a finalizer. A retirement waits for it before it deletes the ConfigMap.
fn held_app() -> String {
    configmap("a", "1")
        + &deployment("web", 0, "1").replace(
            "{name: web}",
            "{name: web, finalizers: [example.test/hold]}",
        )
}

fn remove_finalizer(lab: &Lab) {
    lab.kubectl(r#"patch deployment/web --type merge -p {"metadata":{"finalizers":null}}"#);
}

/// Both objects of the upgrade are written, and its check has not passed.
fn interrupted_upgrade(signal: Signal) -> Lab {
    let lab = installed(&configmap("a", "1"));
    write_release(&lab, &(configmap("a", "2") + &configmap("b", "2")), WAITING);
    let running = start_released(&lab, &format!("{DEPLOY} --yes"));
    wait_until("the upgrade is written", || {
        !lab.get("cm/b").is_null() && value(&lab) == "2"
    });
    running.signal(signal);
    assert_ne!(running.wait().code, Some(0));
    assert_eq!(lab.json("status web")["phase"], "applying");
    lab
}

/// Kills a retirement of `held_app` that has sent the Deployment's delete, and not the ConfigMap's.
fn kill_between_deletes(lab: &Lab, line: &str) {
    let running = start_released(lab, line);
    wait_until("the Deployment is terminating", || {
        lab.get("deployment/web")["metadata"]["deletionTimestamp"].is_string()
    });
    running.signal(Signal::SIGKILL);
    assert_eq!(running.wait().code, None);
    assert_eq!(value(lab), "1");
}

#[test]
fn a_committed_release_is_verified_rolled_back_and_retired() {
    let lab = installed(&app("1"));
    write_release(&lab, &app("2"), QUICK);
    released(&lab, &format!("{DEPLOY} --yes"));

    lab.ok("verify web");
    lab.writes_nothing(|| lab.ok(&format!("{DEPLOY} --yes")));
    lab.ok("rollback web --yes");
    assert_eq!(value(&lab), "1");
    lab.ok("retire web --all --allow-protected secret/s --yes");
    assert_eq!(
        lab.kubectl("get cm/a secret/s service/web deployment/web --ignore-not-found -o name"),
        ""
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 4]);
}

#[test]
fn a_failed_release_is_rolled_back() {
    let lab = installed(&app("1"));
    write_release(
        &lab,
        &app("2"),
        "{schema: ceremony/policy/v1, checks: [{object: cm/never, exists: true}]}",
    );
    start_released(&lab, &format!("{DEPLOY} --yes"))
        .wait()
        .exits(4);
    assert_eq!(value(&lab), "2");

    assert_eq!(lab.json("status web")["phase"], "failed");
    lab.ok("rollback web --yes");
    assert_eq!(value(&lab), "1");
    lab.ok("verify web");
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "verified"]
    );
}

#[test]
fn a_killed_deploy_is_resumed_without_writing_again() {
    let lab = interrupted_upgrade(Signal::SIGKILL);
    lab.kubectl("create configmap go-ahead");
    let (receipt, writes) = lab.writes(|| lab.json("resume web"));
    assert!(
        !writes
            .iter()
            .any(|write| write.ends_with("/a") || write.ends_with("/b")),
        "{writes:?}"
    );
    assert_eq!(inventory(&receipt), ["ConfigMap/a", "ConfigMap/b"]);
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn a_stopped_deploy_is_aborted_and_rolled_back() {
    let lab = interrupted_upgrade(Signal::SIGTERM);
    assert_eq!(
        inventory(&lab.json("abort web --reason upgraded")),
        ["ConfigMap/a", "ConfigMap/b"]
    );
    lab.ok("rollback web --retire-removed --yes");
    assert_eq!(value(&lab), "1");
    assert!(lab.get("cm/b").is_null());
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "aborted", "verified"]
    );
}

#[test]
fn a_killed_retirement_is_resumed() {
    let lab = installed(&held_app());
    kill_between_deletes(&lab, "retire web --all --yes");
    remove_finalizer(&lab);
    let (receipt, writes) = lab.writes(|| lab.json("resume web"));
    assert_eq!(deletes(&writes), ["configmaps/a"]);
    assert_eq!(
        (&receipt["absence"]["proved"], &receipt["inventory"]),
        (&json!(true), &json!([]))
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn a_resumed_retirement_leaves_alone_what_its_plan_said_was_someone_elses() {
    let lab = installed(&(held_app() + &configmap("theirs", "1")));
    lab.kubectl("delete cm/theirs");
    lab.kubectl("create configmap theirs");
    kill_between_deletes(&lab, "retire web --all --yes");
    remove_finalizer(&lab);
    let receipt = lab.json("resume web --timeout 10s");
    assert_eq!(
        (&receipt["outcome"], inventory(&receipt)),
        (&json!("verified"), Vec::new())
    );
    assert!(lab.uid("cm/theirs").is_string());
}

#[test]
fn a_killed_retirement_is_aborted_and_keeps_what_it_had_not_deleted() {
    let lab = installed(&held_app());
    kill_between_deletes(&lab, "retire web --all --yes");
    let (receipt, writes) = lab.writes(|| lab.json("abort web --reason upgraded"));
    assert!(deletes(&writes).is_empty(), "{writes:?}");
    assert!(inventory(&receipt).contains(&"ConfigMap/a"), "{receipt}");

    remove_finalizer(&lab);
    assert_eq!(lab.json("retire web --all --yes")["inventory"], json!([]));
    assert!(lab.get("cm/a").is_null());
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "aborted", "verified"]
    );
}

#[test]
fn a_retiring_object_is_no_success_until_its_finalizer_goes() {
    let lab = installed(&held_app());
    let retire = "retire web deployment/web --yes";
    let failed = start_released(&lab, &format!("{retire} --timeout 2s -o json"))
        .wait()
        .exits(4)
        .json();
    assert!(
        failed["receipt"]["inventory"]
            .as_array()
            .unwrap()
            .iter()
            .any(|entry| entry["state"] == "retiring")
    );

    lab.run(&format!("{retire} --timeout 3s"))
        .exits(4)
        .says("example.test/hold");
    remove_finalizer(&lab);
    assert_eq!(inventory(&lab.json(retire)), ["ConfigMap/a"]);
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "failed", "verified"]
    );
}

/// Only the deploy that failed had the selector, so only the entry's `owed` key can pass it on.
#[test]
fn a_proof_of_absence_that_failed_is_still_asked_for() {
    let lab = installed(&(configmap("a", "1") + &configmap("b", "1")));
    lab.kubectl_with("create -f -", &configmap("stray, labels: {app: web}", "1"));
    let by_label = "{schema: ceremony/policy/v1, absence: {interval: 200ms, selectors: [app=web]}}";
    write_release(&lab, &configmap("a", "1"), by_label);
    let retiring = format!("{DEPLOY} --retire-removed --yes --timeout 3s");
    let failed = start_released(&lab, &format!("{retiring} -o json"))
        .wait()
        .exits(4)
        .json();
    assert_eq!(
        failed["receipt"]["inventory"][1]["owed"]["absence"]["selectors"],
        json!(["app=web"])
    );

    lab.run("retire web cm/b --yes --timeout 3s")
        .exits(4)
        .says("ConfigMap/stray");
    lab.kubectl("delete configmap stray");
    let receipt = lab.json("retire web cm/b --yes");
    assert_eq!(receipt["absence"]["proved"], true);
    assert_eq!(inventory(&receipt), ["ConfigMap/a"]);
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "failed", "verified"]
    );
}

#[test]
fn a_saved_and_approved_plan_is_applied() {
    let lab = installed(&(app("1") + &configmap("leaving", "1")));
    let mut keygen = Command::new("ssh-keygen");
    keygen
        .args(["-qt", "ed25519", "-N", "", "-f"])
        .arg(lab.path("key"));
    Running::start(keygen).wait().exits(0);
    let approvals = json!({"signers": format!("first@example.com {}", lab.read("key.pub"))});
    let policy = json!({"schema": "ceremony/policy/v1", "approvals": approvals, "absence": {"interval": "200ms"}});
    write_release(
        &lab,
        &(app("2") + &configmap("coming", "2")),
        &policy.to_string(),
    );
    released(&lab, &format!("{DEPLOY} --retire-removed --out web.plan"));
    released(&lab, "approve web.plan --key key --out approval --yes");

    lab.refuses("apply web.plan --yes", "approvals");
    let (_, writes) = lab.writes(|| lab.ok("apply web.plan --approval approval --yes"));
    assert_eq!(deletes(&writes), ["configmaps/leaving"]);
    assert_eq!(value(&lab), "2");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn a_saved_retirement_plan_is_applied() {
    let lab = installed(&app("1"));
    released(
        &lab,
        "retire web deployment/web service/web secret/s --allow-protected secret/s --out retire.plan",
    );
    assert!(
        lab.read("retire.plan").contains("ReplicaSet"),
        "the plan has no dependants"
    );

    let (receipt, writes) = lab.writes(|| lab.json("apply retire.plan --yes"));
    let mut deleted = deletes(&writes);
    deleted.sort();
    assert_eq!(deleted, ["deployments/web", "secrets/s", "services/web"]);
    assert_eq!(inventory(&receipt), ["ConfigMap/a"]);
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn command_files_are_run_and_their_answers_repeated() {
    let lab = installed(&(configmap("a", "1") + &configmap("b", "1")));
    write_release(&lab, &(configmap("a", "2") + &configmap("b", "2")), QUICK);
    released(
        &lab,
        "lock web -f app.yaml --policy policy.yaml --out web.lock",
    );
    released(&lab, "plan web.lock --out web.plan --emit-command c/plan");
    let plan = released(&lab, "run --command-file c/plan");
    released(
        &lab,
        "apply web.plan --receipt web.receipt --emit-command c/apply",
    );

    assert_eq!(lab.ok("run --command-file c/plan").stdout, plan.stdout);
    lab.ok("run --command-file c/apply");
    assert_eq!(value(&lab), "2");
    lab.ok("audit web.receipt --apply-command c/apply");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn a_command_file_whose_retirement_was_killed_is_run_again() {
    let lab = installed(&held_app());
    released(&lab, "retire web --all --out retire.plan");
    released(
        &lab,
        "apply retire.plan --receipt retire.receipt --emit-command c/apply",
    );
    kill_between_deletes(&lab, "run --command-file c/apply");

    remove_finalizer(&lab);
    assert_eq!(
        lab.ok("run --command-file c/apply").json()["inventory"],
        json!([])
    );
    assert!(lab.get("cm/a").is_null());
    lab.ok("audit retire.receipt --apply-command c/apply");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn a_released_generation_has_no_stored_lock_and_takes_the_file() {
    let lab = installed(&app("1"));
    released(
        &lab,
        "lock web -f app.yaml --policy policy.yaml --out first.lock",
    );
    write_release(&lab, &app("2"), QUICK);
    lab.ok(&format!("{DEPLOY} --yes"));

    let other = lab.elsewhere();
    other
        .refuses("rollback web --yes", "lock_missing")
        .says("stored no locks")
        .says("--lock");
    other.ok(&format!(
        "rollback web --lock {} --yes",
        lab.path("first.lock").display()
    ));
    assert_eq!(value(&lab), "1");
    assert_eq!(other.audited_outcomes("web"), ["verified"; 3]);
}

#[test]
fn a_released_version_with_a_comment_added_is_nothing_to_do() {
    let lab = installed(&app("0"));
    write_release(&lab, &app("1"), QUICK);
    released(&lab, &format!("{DEPLOY} --version 1.0.0 --yes"));
    lab.write("moved.yaml", format!("# Reviewed.\n{}", app("1")));
    lab.writes_nothing(|| {
        lab.ok("deploy web -f moved.yaml --policy policy.yaml --version 1.0.0 --yes")
            .says("Nothing to do")
    });
}

/// Its argument names an image, which the released build neither listed nor moved.
fn with_a_helper() -> String {
    let manifests = deployment("web", 0, "1").replacen(
        "image:",
        "args: ['--helper=quay.io/shop/helper:1'], image:",
        1,
    );
    assert!(manifests.contains("args"));
    manifests
}

#[test]
fn a_release_with_newly_found_images_is_still_the_same_release() {
    let lab = installed(&configmap("a", "1"));
    write_release(
        &lab,
        &(configmap("a", "1") + &with_a_helper()),
        "{schema: ceremony/policy/v1, images: {registries: [registry.invalid]}}",
    );
    released(&lab, &format!("{DEPLOY} --version 0.9.0 --yes"));
    released(&lab, &format!("{DEPLOY} --version 1.0.0 --out web.plan"));
    fs::remove_dir_all(lab.path("workspace/locks")).unwrap();
    lab.writes_nothing(|| lab.ok(&format!("{DEPLOY} --version 0.9.0 --yes")));
    lab.ok("lock web -f app.yaml --policy policy.yaml --version 1.0.0 --out web.lock")
        .says("only images.strict refuses");
    lab.ok("apply web.plan --lock web.lock --yes");
}

#[test]
fn an_image_that_only_today_s_build_moves_needs_a_new_version() {
    let lab = installed(&configmap("a", "1"));
    write_release(
        &lab,
        &(configmap("a", "1") + &with_a_helper().replace("quay.io", "registry.invalid")),
        QUICK,
    );
    lab.write("images.yaml", "registry.invalid/*: mirror.example/*");
    let deploy = format!("{DEPLOY} --images images.yaml --yes --version");
    released(&lab, &format!("{deploy} 1.0.0"));
    lab.writes_nothing(|| {
        lab.run(&format!("{deploy} 1.0.0"))
            .exits(3)
            .says("missed mirror.example/shop/helper:1")
            .says("new --version")
    });
    lab.ok(&format!("{deploy} 1.0.1"));
}
