//! Health rules, from the policy to the audit.

use super::*;

fn rule(group: &str) -> String {
    format!(
        "healthCheckExprs:
- apiVersion: {group}/v9
  kind: Widget
  failed: status.store.health == 'lost'
  current: status.store.health == 'fine' && status.store.note != ''"
    )
}

#[test]
fn the_policys_rule_decides_and_audit_judges_again_what_it_read() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    let (flag, object) = (policy(&lab, &rule(&group)), format!("widgets.{group}/w"));
    let app =
        |size| crd_with_status(&group) + &secret("s", "hunter-2") + &widget(&group, "w", size);
    let silent = lab.deploy(&app("size: 1"), &format!("{flag} --timeout 4s -o json"));
    assert_eq!(
        verdict(&failed(&silent, "rollout_timeout"), "/w"),
        "pending not_ready"
    );
    silent.says("the object has no `status` yet");

    let store = json!({"health": "fine", "note": "uses hunter-2", "token": "unread"});
    report(
        &lab,
        &object,
        json!({"store": store, "conditions": [{"type": "Ready", "status": "False"}]}),
    );
    let run = lab.deploy(&app("size: 1"), &format!("{flag} -o json --receipt r.json"));
    let receipt = run.exits(0).json();
    assert_eq!(receipt["outcome"], "verified");
    assert_eq!(
        rollout(&receipt, "/w")["health"]["read"],
        json!({"status": {"store": {"health": "fine", "note": "uses (secret)"}}})
    );
    lab.ok("audit r.json");
    lab.elsewhere().ok("verify web");
    lab.write(
        "edited.json",
        lab.read("r.json").replace(r#""fine""#, r#""poor""#),
    );
    lab.run("audit edited.json")
        .exits(1)
        .says("what its health rule read does not show it ready");

    // What it reported of the old spec proves nothing of the new one.
    let stale = lab
        .deploy(&app("size: 2"), &format!("{flag} -o json"))
        .exits(0)
        .json();
    assert_eq!(verdict(&stale, "/w"), "unproved not_observed");
    report(&lab, &object, json!({"store": {"health": "lost"}}));
    lab.run("verify web")
        .exits(1)
        .says("it has failed by the policy's rule");
    failed(
        &lab.deploy(&app("size: 2"), &format!("{flag} -o json")),
        "rollout_failed",
    );
}

#[test]
fn a_repeat_writes_a_receipt_only_if_it_proves_something_new() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    let app = crd_with_status(&group) + &widget(&group, "w", "size: 1");
    lab.deploy(&app, "")
        .exits(0)
        .says("applied_unverified")
        .says("1 of 2 objects");
    lab.writes_nothing(|| lab.deploy(&app, ""))
        .exits(0)
        .says("not proved");

    let object = format!("widgets.{group}/w");
    report(&lab, &object, json!({"phase": "Failed"}));
    lab.deploy(&app, "--timeout 1s")
        .exits(4)
        .says("status.phase tells of a failure");
    report(
        &lab,
        &object,
        json!({"phase": "Ready", "observedGeneration": 1}),
    );
    lab.deploy(&app, "").exits(0).says("2 of 2 objects");
    assert_eq!(
        lab.audited_outcomes("web"),
        ["applied_unverified", "failed", "verified"]
    );
}

#[test]
fn configuration_is_ready_once_read_back_so_what_left_is_retired() {
    let lab = Lab::new();
    let definition = crd_with_status("monitoring.coreos.com")
        .replace("Widget", "ServiceMonitor")
        .replace("widget", "servicemonitor");
    let monitor =
        widget("monitoring.coreos.com", "m", "size: 1").replace("Widget", "ServiceMonitor");
    let app = definition + &monitor;
    lab.deploy(&(app.clone() + &configmap("old", "1")), "")
        .exits(0);
    let receipt = lab.deploy(&app, "--retire-removed -o json").exits(0).json();
    assert_eq!(receipt["outcome"], "verified");
    assert!(lab.get("cm/old").is_null());
}

#[test]
fn health_tries_a_rule_without_a_cluster() {
    let lab = Lab::new();
    let flag = policy(&lab, &rule("example.test"));
    let saved = widget("example.test", "w", "") + "status: {store: {health: lost}}\n";
    lab.write("w.yaml", saved);
    let judged = |flags: &str| lab.json(&format!("health -f w.yaml {flags}"))["objects"][0].take();
    assert_eq!(judged(flag)["verdict"], "violated");
    assert_eq!(judged("")["rule"], "generic");
    lab.write("w.yaml", deployment("web", 1, "1"));
    lab.run("health -f w.yaml")
        .exits(2)
        .says("`verify` judges the built-in kinds");
}

#[test]
fn verify_goes_by_the_rule_that_failed_the_deploy_and_by_any_bad_news() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    let app = crd_with_status(&group).replace("    subresources: {status: {}}\n", "")
        + &widget(&group, "w", "size: 1");
    let misspelt = policy(&lab, &rule(&group).replace("Widget", "Widgets"));
    lab.deploy(&app, misspelt).exits(0).says("has no such kind");
    let set = |ready: &str| {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}});
        lab.kubectl(&format!("patch widgets.{group}/w --type merge -p {status}"))
    };
    set("False");
    lab.run("verify web").exits(1).says("it is not Ready");
    set("True");
    lab.ok("verify web");
    lab.deploy(
        &app,
        &format!("{} --timeout 1s", policy(&lab, &rule(&group))),
    )
    .exits(4);
    lab.run("verify web").exits(1).says("by the policy's rule");
}
