//! A proof of absence that failed is not passed by asking again.

use serde_json::json;

use super::*;
use crate::recovery::faults::{kill_at, resume};

const BY_LABEL: &str = "schema: ceremony/policy/v1\nabsence: {interval: 100ms, selectors: [app=web]}\n";

fn held(name: &str) -> String {
    configmap(&format!("{name}, finalizers: [example.test/hold]"), "1")
}

fn release_hold(lab: &Lab, object: &str) {
    lab.kubectl(&format!(r#"patch {object} --type merge -p {{"metadata":{{"finalizers":null}}}}"#));
}

fn add_stray(lab: &Lab) {
    lab.kubectl_with("create -f -", &configmap("stray, labels: {app: web}", "1"));
}

#[test]
fn repeating_a_retirement_whose_pod_is_still_held_is_no_success() {
    let lab = Lab::new();
    install(&lab, &job("task", "1", ""), "--no-wait").exits(0);
    wait_until("the pod exists", || !lab.kubectl("get pods -o name").is_empty());
    let pod = lab.kubectl("get pods -o name").trim().to_owned();
    let hold = |finalizers| {
        lab.kubectl(&format!(r#"patch {pod} --type merge -p {{"metadata":{{"finalizers":{finalizers}}}}}"#))
    };
    hold(r#"["example.test/hold"]"#);
    lab.run("retire web --all --yes --timeout 1s").exits(4);
    lab.refuses("retire web --all --yes", "absence_unproved").says("Pod/task-");
    hold("null");
    wait_until("the pod is gone", || lab.get(&pod).is_null());
    lab.ok("retire web --all --yes");
}

#[test]
fn repeating_a_retirement_repeats_the_proof_that_failed() {
    let lab = Lab::new();
    lab.write("policy.yaml", "schema: ceremony/policy/v1\nabsence: {interval: 1s, selectors: [app=web]}\n");
    lab.deploy(&(configmap("a", "1") + &configmap("b", "1")), "--policy policy.yaml").exits(0);
    add_stray(&lab);
    for _ in 0..3 {
        lab.run("retire web --all --yes --timeout 2s").exits(4).says("ConfigMap/stray matches selector");
    }
    lab.kubectl("delete configmap stray");

    lab.kubectl("create configmap b");
    let verified = lab.run("verify web").exits(1);
    verified
        .says("ConfigMap/a was retired, but its absence is not proved")
        .says("ConfigMap/b was retired, but someone");
    lab.run("retire web cm/b --yes --timeout 2s").exits(4).says("came back").says("--orphan");
    lab.ok("retire web cm/b --yes --orphan");
    let receipt = lab.json("retire web --all --yes");
    assert_eq!((&receipt["absence"]["proved"], &receipt["inventory"]), (&json!(true), &json!([])));
    assert!(!lab.get("configmap/b").is_null());
    assert_eq!(lab.audited_outcomes("web").last().unwrap(), "verified");
}

#[test]
fn retrying_a_deploy_repeats_the_retirement_that_failed_and_a_later_release_is_not_held_up() {
    let lab = Lab::new();
    lab.write("policy.yaml", BY_LABEL);
    let deploy = |manifests: &str| lab.deploy(manifests, "--policy policy.yaml --retire-removed --timeout 2s");
    deploy(&(configmap("a", "1") + &held("held"))).exits(0);
    for _ in 0..2 {
        deploy(&configmap("a", "1")).exits(4).says("finalizer example.test/hold");
    }
    add_stray(&lab);
    release_hold(&lab, "cm/held");
    deploy(&configmap("a", "1")).exits(4).says("ConfigMap/stray matches selector");
    deploy(&configmap("a", "2")).exits(0).says("ConfigMap/held was retired, and no ceremony has proved");
}

#[test]
fn a_repeated_retirement_waits_for_the_dependant_that_failed_the_first() {
    let lab = Lab::new();
    lab.write("policy.yaml", "schema: ceremony/policy/v1\nabsence: {interval: 100ms}\n");
    let deploy = |manifests: &str| lab.deploy(manifests, "--policy policy.yaml --retire-removed --timeout 2s");
    lab.deploy(&(configmap("a", "1") + &deployment("web", 1, "1")), "--policy policy.yaml --no-wait").exits(0);
    wait_until("the pod exists", || !lab.kubectl("get pods -o name").is_empty());
    let pod = lab.kubectl("get pods -o name").trim().to_owned();
    let hold = |finalizers| {
        lab.kubectl(&format!(r#"patch {pod} --type merge -p {{"metadata":{{"finalizers":{finalizers}}}}}"#))
    };
    hold(r#"["example.test/hold"]"#);
    deploy(&configmap("a", "1")).exits(4).says("Pod/web-");
    wait_until("only the pod is left", || lab.kubectl("get deployments,replicasets -o name").is_empty());
    deploy(&configmap("a", "1")).exits(4).says("Pod/web-");
    lab.run("retire web deployment/web --yes --timeout 1s").exits(4).says("Pod/web-");
    hold("null");
    assert_eq!(lab.json("retire web deployment/web --yes")["absence"]["proved"], true);
}

#[test]
fn the_proof_that_a_lock_asked_for_stays_owed_whatever_comes_between() {
    let lab = Lab::new();
    lab.deploy(&(configmap("a", "1") + &configmap("b", "1") + &configmap("c", "1")), "").exits(0);
    add_stray(&lab);
    lab.write("policy.yaml", BY_LABEL);
    let without_c = || {
        lab.deploy(&(configmap("a", "1") + &configmap("b", "1")), "--policy policy.yaml --retire-removed --timeout 1s")
    };
    without_c().exits(4).says("ConfigMap/stray matches selector");
    // The release still stands on the first lock, which has no policy.
    lab.run("retire web cm/c --yes --timeout 3s").exits(4).says("ConfigMap/stray matches selector");
    lab.ok("retire web cm/b --yes");
    without_c().exits(4).says("ConfigMap/stray matches selector");
    lab.kubectl("delete configmap stray");
    without_c().exits(0);
}

#[test]
fn a_retry_is_held_up_only_by_what_its_own_lock_retired() {
    let lab = Lab::new();
    lab.deploy(&(configmap("a", "1") + &configmap("b", "1") + &held("held")), "").exits(0);
    let deploy = |manifests: &str, more: &str| lab.deploy(manifests, &format!("--retire-removed {more}"));
    let second = configmap("a", "2") + &configmap("b", "1");
    deploy(&second, "--timeout 1s").exits(4).says("finalizer example.test/hold");
    lab.ok("retire web cm/b --yes");
    deploy(&second, "--timeout 1s").exits(4).says("finalizer example.test/hold");

    // A third lock fails for a reason of its own, and is tried again.
    let check = "{object: cm/gate, exists: true}";
    lab.write("policy.yaml", format!("schema: ceremony/policy/v1\nchecks: [{check}]\n"));
    let third = configmap("a", "3") + &configmap("b", "1");
    deploy(&third, "--policy policy.yaml --timeout 1s").exits(4).says("gate");
    lab.kubectl("create configmap gate");
    deploy(&third, "--policy policy.yaml --timeout 3s").exits(0).says("still terminating");
}

#[test]
fn an_object_that_someone_else_had_begun_to_delete_owes_the_proof_too() {
    let lab = Lab::new();
    lab.write("policy.yaml", BY_LABEL);
    let deploy = |manifests: &str| lab.deploy(manifests, "--policy policy.yaml --retire-removed --timeout 1s");
    deploy(&(configmap("a", "1") + &held("held"))).exits(0);
    add_stray(&lab);
    lab.kubectl("delete cm/held --wait=false");
    deploy(&configmap("a", "1")).exits(4).says("finalizer example.test/hold");
    release_hold(&lab, "cm/held");
    deploy(&configmap("a", "1")).exits(4).says("ConfigMap/stray matches selector").says("only once proved absent");
    let unproved = lab.deploy(&configmap("a", "1"), "--policy policy.yaml --retire-removed --no-wait");
    unproved.exits(0).says("1 object(s) were not retired");
}

#[test]
fn a_rebuilt_head_still_owes_the_proof_of_the_ceremony_that_was_cut_short() {
    let (relay, lab) = Relay::with_lab();
    lab.deploy(&(configmap("a", "1") + &configmap("b", "1")), "").exits(0);
    add_stray(&lab);
    lab.write("policy.yaml", BY_LABEL);
    lab.write("app.yaml", configmap("a", "1"));
    let deploy = "deploy web -f app.yaml --policy policy.yaml --retire-removed --timeout 1s --yes";
    assert!(kill_at(&relay, &lab, deploy, true, |call| call.writes("DELETE", "/configmaps/b")));
    lab.kubectl("delete cm/ceremony-web");
    lab.ok("rebuild web");
    lab.run(deploy).exits(4).says("ConfigMap/stray matches selector");
}

#[test]
fn a_dependant_that_turned_up_late_is_waited_for_and_a_403_does_not_hide_it() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &held("owner"), "").exits(0);
    let owner = lab.get("cm/owner");
    let running = lab.start("retire web cm/owner --yes --timeout 8s");
    wait_until("it is being deleted", || !lab.get("cm/owner")["metadata"]["deletionTimestamp"].is_null());
    lab.kubectl_with("create -f -", &owned_by(&secret("late, finalizers: [example.test/hold]", "1"), &owner));
    release_hold(&lab, "cm/owner");
    running.wait().exits(4).says("Secret/late");

    lab.run("retire web cm/owner --yes --timeout 1s").exits(4).says("Secret/late");
    relay.rule(|call| if call.path.contains("/secrets") { Reaction::Refuse(403, "forbidden") } else { Reaction::Pass });
    lab.run("retire web cm/owner --yes --timeout 1s").exits(4).says("cannot list secrets");
    relay.pass_all();
    release_hold(&lab, "secret/late");
    assert_eq!(lab.json("retire web cm/owner --yes")["inventory"], json!([]));
}

/// Leaves `widget/one` gone but owing a proof that `cm/stray` fails, and returns its group.
fn owing_resource(lab: &Lab, more: &str) -> String {
    let (group, label) = (format!("{}.test", lab.namespace), &lab.namespace);
    let app = crd(&group, &[]) + more;
    lab.deploy(&(app.clone() + &widget(&group, "one", "")), "").exits(0);
    // A CRD's retirement looks across the cluster, so the label is this test's own.
    lab.write("policy.yaml", BY_LABEL.replace("app=web", &format!("test={label}")));
    lab.kubectl_with("create -f -", &configmap(&format!("stray, labels: {{test: {label}}}"), "1"));
    lab.deploy(&app, "--policy policy.yaml --retire-removed --timeout 1s").exits(4).says("matches selector");
    group
}

const RETIRE_ALL: &str = "retire web --all --allow-protected crd/* --yes";

#[test]
fn the_proof_that_a_resource_owes_outlives_its_crd() {
    let lab = Lab::new();
    owing_resource(&lab, &held("held"));
    let failing = || lab.run(&format!("{RETIRE_ALL} --timeout 6s -o json")).exits(4);
    let receipt = failing().says("finalizer example.test/hold").json()["receipt"].clone();
    assert_eq!(receipt["absence"]["proved"], false, "the resource's proof is not that of the rest");
    release_hold(&lab, "cm/held");
    failing().says("ConfigMap/stray matches selector");
    failing().says("ConfigMap/stray matches selector");
    lab.kubectl("delete configmap stray");
    assert_eq!(lab.json(RETIRE_ALL)["inventory"], json!([]));
}

#[test]
fn a_resource_that_owes_a_proof_does_not_stop_a_resume_after_its_crd_has_gone() {
    let (relay, lab) = Relay::with_lab();
    let name = format!("widgets.{}", owing_resource(&lab, ""));
    lab.kubectl("delete configmap stray");
    let definition = format!("crd/{name}");
    assert!(kill_at(&relay, &lab, RETIRE_ALL, true, move |call| call.writes("DELETE", &name)));
    wait_until("the CRD has gone", || lab.get(&definition).is_null());
    let receipt = resume(&lab, "web");
    assert_eq!((&receipt["absence"]["proved"], &receipt["inventory"]), (&json!(true), &json!([])));
}
