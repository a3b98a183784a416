//! Rollouts that succeed, and those that can honestly be called neither good nor bad.

use serde_json::json;

use crate::{rollouts::*, support::wait_until, workloads::*};

#[test]
fn every_kind_of_workload_is_verified_with_the_digest_that_it_runs() {
    let lab = lab();
    let kinds = [
        ("StatefulSet", "db"),
        ("DaemonSet", "agent"),
        ("ReplicaSet", "set"),
        ("Pod", "solo"),
    ];
    let app = web(SERVE).spec("replicas", json!(2)).yaml()
        + &kinds
            .map(|(kind, name)| Workload::new(kind, name, SERVE).yaml())
            .concat()
        + &Workload::new("Job", "task", "true").yaml();
    let receipt = start_deploy(&lab, &app, "--receipt receipt.json")
        .wait()
        .exits(0)
        .json();
    assert_eq!(receipt["outcome"], "verified", "{:#}", receipt["unproved"]);
    let (image, names) = (image(), ["/web", "/db", "/agent", "/set", "/solo", "/task"]);
    let digest = image.split_once('@').unwrap().1;
    for name in names {
        assert_eq!(verdict(&receipt, name), "ready");
        let running = json!([{"container": "main", "image": image, "digests": [digest]}]);
        assert_eq!(rollout(&receipt, name)["images"], running, "{name}");
    }
    assert_eq!(
        rollout(&receipt, "/web")["after"]["counters"],
        json!({"desired": 2, "current": 2, "updated": 2, "ready": 2, "available": 2, "unavailable": 0})
    );
    lab.ok("audit receipt.json");
    lab.ok("show receipt.json")
        .says(&format!("main runs {digest}"));

    lab.kubectl("delete job task");
    lab.writes_nothing(|| lab.ok("verify web")).says("5/5");
}

#[test]
fn recreate_a_daemon_set_and_a_partition_are_proved_on_the_pods_that_they_replace() {
    let lab = lab();
    let app = |version: u32, partition: u32| {
        let script = format!("echo {version}; {SERVE}");
        let db = Workload::new("StatefulSet", "db", &script).spec("replicas", json!(2));
        web(&script)
            .spec("strategy", json!({"type": "Recreate"}))
            .yaml()
            + &Workload::new("DaemonSet", "agent", &script).yaml()
            + &db
                .spec(
                    "updateStrategy",
                    json!({"rollingUpdate": {"partition": partition}}),
                )
                .yaml()
    };
    start_deploy(&lab, &app(1, 0), "").wait().exits(0);
    let receipt = start_deploy(&lab, &app(2, 1), "").wait().exits(0).json();
    assert_eq!(receipt["outcome"], "verified", "{:#}", receipt["unproved"]);
    assert_eq!(
        rollout(&receipt, "/db")["summary"],
        "1 of 1 updated pods are ready; the partition holds back 1 of 2"
    );
    let logs = ["deployment/web", "daemonset/agent", "db-1", "db-0"]
        .map(|of| lab.kubectl(&format!("logs {of}")));
    assert_eq!(logs, ["2\n", "2\n", "2\n", "1\n"]);
}

#[test]
fn on_delete_is_reported_as_applied_with_pods_not_replaced() {
    let lab = lab();
    let app = |version: u32| {
        let indent = "\n        ";
        let runnable = format!(
            "{}{indent}imagePullPolicy: Never{indent}workingDir: /v{version}",
            image()
        );
        case(&format!("ondelete/v{version}.yaml"))
            .replace(&format!("registry.invalid/app:{version}"), &runnable)
    };
    assert_eq!(
        start_deploy(&lab, &app(1), "").wait().exits(0).json()["outcome"],
        "verified"
    );
    let receipt = start_deploy(&lab, &app(2), "")
        .wait()
        .exits(0)
        .says("applied, pods not replaced")
        .json();
    assert_eq!(receipt["outcome"], "applied_unverified");
    assert_eq!(
        [verdict(&receipt, "/db"), verdict(&receipt, "/agent")],
        ["unproved pods_not_replaced"; 2]
    );

    // kubectl's own wait can miss a pod that comes back under its name, and then never ends.
    let uids = || lab.kubectl("get pods -o jsonpath={.items[*].metadata.uid}");
    let old = uids();
    lab.kubectl("delete pods --all --wait=false");
    wait_until("the old pods have gone", || {
        uids().split_whitespace().all(|uid| !old.contains(uid))
    });
    assert_eq!(
        start_deploy(&lab, &app(2), "").wait().exits(0).json()["outcome"],
        "verified"
    );
}

#[test]
fn pods_roll_out_and_are_retired_under_a_guard() {
    let lab = lab();
    let app = |version: u32| {
        web(&format!("echo {version}; {SERVE}")).yaml()
            + &Workload::new("Pod", &format!("solo-{version}"), SERVE).yaml()
    };
    start_deploy(&lab, &app(1), "").wait().exits(0);
    let _guard = lab.guard("");
    let receipt = start_deploy(&lab, &app(2), "--retire-removed")
        .wait()
        .exits(0)
        .json();
    assert_eq!(
        (&receipt["outcome"], verdict(&receipt, "/web")),
        (&json!("verified"), "ready".into())
    );
    assert!(lab.get("pod/solo-1").is_null());
    lab.try_kubectl("delete pod solo-2")
        .exits(1)
        .says("ceremony-guard");
}
