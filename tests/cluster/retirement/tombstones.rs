//! Tombstones, where the real garbage collector or the removal of a CRD has a part. The simulator has the other cases.

use serde_json::json;

use super::*;
use crate::recovery::faults::{kill_at, resume};

#[test]
fn a_repeated_retirement_waits_for_the_dependant_that_failed_the_first() {
    let lab = Lab::new();
    lab.write(
        "policy.yaml",
        "schema: ceremony/policy/v1\nabsence: {interval: 100ms}\n",
    );
    let deploy = |manifests: &str| {
        lab.deploy(
            manifests,
            "--policy policy.yaml --retire-removed --timeout 2s",
        )
    };
    lab.deploy(
        &(configmap("a", "1") + &deployment("web", 1, "1")),
        "--policy policy.yaml --no-wait",
    )
    .exits(0);
    wait_until("the pod exists", || {
        !lab.kubectl("get pods -o name").is_empty()
    });
    let pod = lab.kubectl("get pods -o name").trim().to_owned();
    let hold = |finalizers| {
        lab.kubectl(&format!(
            r#"patch {pod} --type merge -p {{"metadata":{{"finalizers":{finalizers}}}}}"#
        ))
    };
    hold(r#"["example.test/hold"]"#);
    deploy(&configmap("a", "1")).exits(4).says("Pod/web-");
    wait_until("only the pod is left", || {
        lab.kubectl("get deployments,replicasets -o name")
            .is_empty()
    });
    deploy(&configmap("a", "1")).exits(4).says("Pod/web-");
    lab.run("retire web deployment/web --yes --timeout 1s")
        .exits(4)
        .says("Pod/web-");
    hold("null");
    assert_eq!(
        lab.json("retire web deployment/web --yes")["absence"]["proved"],
        true
    );
}

#[test]
fn the_tombstone_of_a_resource_does_not_stop_a_resume_after_its_crd_has_gone() {
    let (relay, lab) = Relay::with_lab();
    let (group, label) = (format!("{}.test", lab.namespace), &lab.namespace);
    lab.deploy(&(crd(&group, &[]) + &widget(&group, "one", "")), "")
        .exits(0);
    // A CRD's retirement looks across the cluster, so the label is this test's own.
    let absence = format!("{{interval: 100ms, selectors: [test={label}]}}");
    lab.write(
        "policy.yaml",
        format!("schema: ceremony/policy/v1\nabsence: {absence}\n"),
    );
    lab.kubectl_with(
        "create -f -",
        &configmap(&format!("stray, labels: {{test: {label}}}"), "1"),
    );
    let without_it = lab.deploy(
        &crd(&group, &[]),
        "--policy policy.yaml --retire-removed --timeout 1s",
    );
    without_it.exits(4).says("matches selector");
    lab.kubectl("delete configmap stray");

    let name = format!("widgets.{group}");
    let definition = format!("crd/{name}");
    let retire = "retire web --all --allow-protected crd/* --yes";
    assert!(kill_at(&relay, &lab, retire, true, move |call| call
        .writes("DELETE", &name)));
    wait_until("the CRD has gone", || lab.get(&definition).is_null());
    let receipt = resume(&lab, "web");
    assert_eq!(
        (&receipt["absence"]["proved"], &receipt["inventory"]),
        (&json!(true), &json!([]))
    );
}
