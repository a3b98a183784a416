//! Exit 0 means gone, with everything that hung from it, and still gone a moment later.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::*;

#[test]
fn dependants_are_gone_before_exit_0() {
    let lab = Lab::new();
    install(&lab, &(deployment("web", 2, "1") + &job("task", "1", "") + &service("web")), "--no-wait").exits(0);
    let pods = || lab.kubectl("get pods -o name");
    wait_until("the pods exist", || pods().lines().count() == 3);
    // A grandchild that outlives both of its owners.
    let slow = pods().lines().find(|pod| pod.contains("web")).unwrap().to_owned();
    lab.kubectl(&format!(r#"patch {slow} -p {{"metadata":{{"finalizers":["example.test/slow"]}}}}"#));

    let mut running = lab.start("retire web --all --yes -o json");
    let journal = || std::fs::read_to_string(lab.files("workspace/journals").pop().unwrap()).unwrap();
    wait_until("three sweeps have seen it", || {
        journal().matches("held by finalizer example.test/slow").count() >= 3 || running.has_ended()
    });
    assert!(!running.has_ended(), "{}", running.wait());
    lab.kubectl(&format!(r#"patch {slow} --type merge -p {{"metadata":{{"finalizers":null}}}}"#));
    let receipt = running.wait().exits(0).json();
    assert_eq!(lab.kubectl("get pods,replicasets,endpoints,endpointslices -o name"), "");
    assert_eq!((&receipt["absence"]["proved"], &receipt["inventory"]), (&json!(true), &json!([])));
}

#[test]
fn a_finalizer_ends_in_exit_4_with_its_name_and_does_not_block_the_next_release() {
    let lab = Lab::new();
    let held = configmap("held", "1").replace("name: held", "name: held, finalizers: [example.test/hold]");
    install(&lab, &(configmap("a", "1") + &held), "").exits(0);
    lab.run("retire web cm/held --yes --timeout 1s").exits(4).says("finalizer example.test/hold");
    assert_eq!(lab.get("cm/held")["metadata"]["finalizers"], json!(["example.test/hold"]));
    install(&lab, &(configmap("a", "2") + &held), "").exits(3).says("is being deleted, held by example.test/hold");
    install(&lab, &configmap("a", "2"), "").exits(0).says("still terminating");
    lab.kubectl(r#"patch cm/held --type merge -p {"metadata":{"finalizers":null}}"#);
    assert_eq!(
        install(&lab, &configmap("a", "3"), "-o json").exits(0).json()["inventory"].as_array().unwrap().len(),
        1
    );
    assert_eq!(lab.audited_outcomes("web"), ["verified", "failed", "verified", "verified"]);
}

#[test]
fn an_object_that_comes_back_between_the_sweeps_fails_the_proof() {
    let lab = Lab::new();
    lab.write("policy.yaml", "schema: ceremony/policy/v1\nabsence: {interval: 5s}\n");
    lab.deploy(&configmap("a", "1"), "--policy policy.yaml").exits(0);
    let running = lab.start("retire web cm/a --yes --timeout 12s -o json");
    let journal = || std::fs::read_to_string(lab.files("workspace/journals").pop().unwrap()).unwrap();
    wait_until("the first sweep is clean", || journal().contains(r#""obstacles":0"#));
    lab.kubectl("create configmap a --from-literal key=1 --field-manager reconciler");
    let absence = running.wait().exits(4).says("came back").json()["receipt"]["absence"].clone();
    assert_eq!(
        (&absence["returned"][0]["uid"], &absence["returned"][0]["manager"]),
        (&lab.uid("cm/a"), &json!("reconciler"))
    );
    assert_eq!((&absence["proved"], &absence["sweeps"][0]["obstacles"]), (&json!(false), &json!(0)));
}

#[test]
fn a_403_or_a_dead_server_is_never_absence() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &(configmap("a", "1") + &configmap("b", "1") + &deployment("web", 0, "1")), "").exits(0);
    let after_the_delete = |react: fn(&Call) -> Reaction| {
        let deleted = AtomicBool::new(false);
        relay.rule(
            move |call| if deleted.fetch_or(call.writes("DELETE", ""), SeqCst) { react(call) } else { Reaction::Pass },
        );
    };
    after_the_delete(|call| {
        if call.path.ends_with("/configmaps/a") {
            Reaction::Refuse(403, "no longer yours to read")
        } else {
            Reaction::Pass
        }
    });
    lab.run("retire web cm/a --yes --timeout 1s").exits(4).says("ConfigMap/a cannot be read");
    after_the_delete(
        |call| if call.path.contains("/pods") { Reaction::Refuse(403, "forbidden") } else { Reaction::Pass },
    );
    lab.run("retire web deployment/web --yes --timeout 1s").exits(4).says("cannot list pods");
    after_the_delete(|_| Reaction::Drop);
    lab.run("retire web cm/b --yes").exits(5).says("cannot be reached");
    relay.pass_all();
    assert_eq!(lab.json("resume web")["absence"]["proved"], true);
}

#[test]
fn a_dead_api_service_is_never_absence_and_does_not_stop_other_retirements() {
    let (relay, lab) = Relay::on(&Plane::private());
    let group = "dead.test";
    install(
        &lab,
        &(crd(group, &[]) + &widget(group, "one", "") + &widget(group, "two", "") + &configmap("a", "1")),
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
    let run = lab.run("retire web widget/one --yes --timeout 2s -o json").exits(4);
    assert_ne!(run.json()["receipt"]["absence"]["proved"], true);
    lab.writes_nothing(|| lab.run("retire web widget/two --yes")).exits(3).says("dead.test");
    let receipt = lab.json("retire web cm/a --yes");
    assert!(receipt["absence"]["unlisted"].to_string().contains(group), "{receipt}");
    assert!(receipt["inventory"].to_string().contains("Widget.dead.test/two"));
}
