//! When a policy's `requires` and `checks` are asked.

use super::rollouts::*;
use crate::support::*;

fn policy(lab: &Lab, rules: &str) -> &'static str {
    lab.write(
        "policy.yaml",
        format!("schema: ceremony/policy/v1\n{rules}\n"),
    );
    "--policy policy.yaml"
}

fn set_gate(lab: &Lab, value: &str) {
    lab.kubectl_with("apply -f -", &configmap("gate", value));
}

#[test]
fn requirements_are_asked_at_plan_and_again_at_apply() {
    let lab = Lab::new();
    let flags = policy(
        &lab,
        "requires: [{object: cm/gate, path: data.key, equals: open}]",
    );
    lab.write("app.yaml", configmap("settings", "1"));
    lab.refuses(
        &format!("deploy web -f app.yaml --out never.plan {flags}"),
        "policy",
    )
    .says("does not exist");

    set_gate(&lab, "open");
    let apply = format!(
        "apply {} --yes",
        lab.plan(&configmap("settings", "1"), flags)
    );
    set_gate(&lab, "shut");
    lab.refuses(&apply, "policy").says("shut");
    set_gate(&lab, "open");
    lab.ok(&apply);
}

#[test]
fn a_check_fails_at_once_unless_it_may_hold_eventually() {
    let (lab, app) = (Lab::new(), configmap("settings", "1"));
    let check = |more| {
        policy(
            &lab,
            &format!("checks: [{{object: cm/gate, path: data.key, equals: open{more}}}]"),
        )
    };
    set_gate(&lab, "shut");
    let at_once = failed(&start_deploy(&lab, &app, check("")).wait(), "check_failed");
    assert_eq!(at_once["checks"][0]["state"], "violated");

    let flags = check(", eventually: true");
    let run = lab
        .deploy(&app, &format!("{flags} --timeout 3s -o json"))
        .says("waiting until");
    assert_eq!(
        failed(&run, "check_failed")["checks"][0]["state"],
        "pending"
    );

    let offset = std::fs::metadata(lab.plane.audit_log()).unwrap().len();
    let deploy = start_deploy(&lab, &app, flags);
    let gate = format!("/namespaces/{}/configmaps/gate", lab.namespace);
    wait_until("it has found the gate shut twice", || {
        lab.plane.events(offset, &gate).len() >= 2
    });
    set_gate(&lab, "open");
    assert_eq!(deploy.wait().exits(0).json()["checks"][0]["state"], "holds");

    // The policy stands in the cluster, so a workstation without the lock checks it too.
    let elsewhere = lab.elsewhere();
    elsewhere.ok("verify web").says("1/1");
    set_gate(&lab, "shut");
    elsewhere
        .run("verify web --timeout 1s")
        .exits(1)
        .says("check failed")
        .says(r#"data.key is "shut""#);
}
