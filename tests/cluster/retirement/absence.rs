//! Exit 0 means gone, with everything that hung from it, and still gone a moment later.

use serde_json::json;

use super::*;

#[test]
fn dependants_are_gone_before_exit_0() {
    let lab = Lab::new();
    install(
        &lab,
        &(deployment("web", 2, "1") + &job("task", "1", "") + &service("web")),
        "--no-wait",
    )
    .exits(0);
    let pods = || lab.kubectl("get pods -o name");
    wait_until("the pods exist", || pods().lines().count() == 3);
    // A grandchild that outlives both of its owners.
    let slow = pods()
        .lines()
        .find(|pod| pod.contains("web"))
        .unwrap()
        .to_owned();
    lab.kubectl(&format!(
        r#"patch {slow} -p {{"metadata":{{"finalizers":["example.test/slow"]}}}}"#
    ));

    let mut running = lab.start("retire web --all --yes -o json");
    let journal =
        || std::fs::read_to_string(lab.files("workspace/journals").pop().unwrap()).unwrap();
    wait_until("three sweeps have seen it", || {
        journal()
            .matches("held by finalizer example.test/slow")
            .count()
            >= 3
            || running.has_ended()
    });
    assert!(!running.has_ended(), "{}", running.wait());
    lab.kubectl(&format!(
        r#"patch {slow} --type merge -p {{"metadata":{{"finalizers":null}}}}"#
    ));
    let receipt = running.wait().exits(0).json();
    assert_eq!(
        lab.kubectl("get pods,replicasets,endpoints,endpointslices -o name"),
        ""
    );
    assert_eq!(
        (&receipt["absence"]["proved"], &receipt["inventory"]),
        (&json!(true), &json!([]))
    );
}

#[test]
fn a_dead_api_service_is_never_absence_and_does_not_stop_other_retirements() {
    let (relay, lab) = Relay::on(&Plane::private());
    let group = "dead.test";
    install(
        &lab,
        &(crd(group, &[])
            + &widget(group, "one", "")
            + &widget(group, "two", "")
            + &configmap("a", "1")),
        "",
    )
    .exits(0);
    // The group is handed to a Service that does not exist, just as the object is deleted.
    let other = lab.clone();
    relay.once(|call| call.writes("DELETE", "/widgets/one"), || {
        Reaction::LoseReply(Box::new(move || {
            let patch = r#"{"metadata":{"labels":null},"spec":{"insecureSkipTLSVerify":true,"service":{"namespace":"default","name":"absent"}}}"#;
            other.kubectl(&format!("patch apiservice/v1.dead.test --type merge -p {patch}"));
            wait_until("the group is down", || other.try_kubectl("get --raw /apis/dead.test/v1").code != Some(0));
        }))
    });
    let run = lab
        .run("retire web widget/one --yes --timeout 2s -o json")
        .exits(4);
    assert_ne!(run.json()["receipt"]["absence"]["proved"], true);
    lab.writes_nothing(|| lab.run("retire web widget/two --yes"))
        .exits(3)
        .says("dead.test");
    let receipt = lab.json("retire web cm/a --yes");
    assert!(
        receipt["absence"]["unlisted"].to_string().contains(group),
        "{receipt}"
    );
    assert!(
        receipt["inventory"]
            .to_string()
            .contains("Widget.dead.test/two")
    );
}
