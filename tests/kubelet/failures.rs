//! Rollouts that fail. `rollout_failed` comes before the deadline, and `rollout_timeout` at it.

use serde_json::json;

use crate::{rollouts::*, support::*, workloads::*};

/// Deploys, and expects this blocker to end the ceremony without waiting for the deadline.
#[track_caller]
fn fails_early(lab: &Lab, app: &str, blocker: &str) -> Run {
    let run = start_deploy(lab, app, "").wait();
    assert_eq!(
        verdict(&failed(&run, "rollout_failed"), "/web"),
        format!("violated {blocker}"),
        "{run}"
    );
    run
}

#[test]
fn available_old_pods_do_not_pass_for_a_revision_whose_probe_fails() {
    let lab = lab();
    start_deploy(&lab, &web(SERVE).yaml(), "").wait().exits(0);
    let probe = json!({"periodSeconds": 1, "exec": {"command": ["sh", "-c", "echo cache is $((6*7))% warm; exit 1"]}});
    let unready = web(SERVE).main("readinessProbe", probe).yaml();
    let receipt = failed(
        &lab.deploy(&unready, "--timeout 6s -o json"),
        "rollout_timeout",
    );
    assert_eq!(
        rollout(&receipt, "/web")["summary"],
        "0 of 1 updated pods are ready"
    );
    assert_eq!(
        rollout(&receipt, "/web")["after"]["counters"]["available"],
        1,
        "the old pod still serves"
    );

    wait_until("the probe has run", || {
        lab.kubectl("get events").contains("42% warm")
    });
    let run = lab
        .deploy(&unready, "--timeout 1s -o json")
        .says("Readiness probe failed: cache is 42% warm");
    assert_eq!(
        verdict(&failed(&run, "rollout_timeout"), "/web"),
        "pending pods_not_ready pod_not_ready"
    );
    lab.run("verify web")
        .exits(1)
        .says("not ready")
        .says("42% warm");
}

#[test]
fn a_crash_loop_fails_with_its_logs_and_fails_again_until_it_is_fixed() {
    let lab = lab();
    let token = secret("token", "s3cr3t-value");
    let env =
        json!([{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "key"}}}]);
    let crashing = web(r"printf 'error %s with %s \033[2J\n' $((6*7)) $TOKEN; exit 3")
        .main("env", env)
        .main("terminationMessagePolicy", json!("FallbackToLogsOnError"));
    let broken = token.clone() + &crashing.yaml();
    for _ in 0..2 {
        let run = fails_early(&lab, &broken, "crash_loop")
            .says("exit code 3")
            .never_says("s3cr3t")
            .never_says("\x1b");
        assert!(
            run.stderr.contains("  pod        web-") && run.stderr.contains("  container  main"),
            "{run}"
        );
        assert!(
            run.stderr.contains("error 42 with (secret)") && !run.stdout.contains("error 42"),
            "{run}"
        );
    }
    // The stored lock tells another machine which values to mask.
    lab.elsewhere()
        .run("verify web")
        .says("error 42 with (secret)")
        .never_says("s3cr3t");
    lab.purge_stored();
    lab.elsewhere()
        .run("verify web")
        .says("logs are withheld")
        .never_says("s3cr3t");

    let receipt = start_deploy(&lab, &(token + &web(SERVE).yaml()), "")
        .wait()
        .exits(0)
        .json();
    assert_eq!(
        rollout(&receipt, "/web")["before"]["counters"]["current"],
        1,
        "the old pod was still there"
    );
    assert_eq!(
        lab.audited_outcomes("web"),
        ["failed", "failed", "verified"]
    );
    for file in ["workspace/receipts", "workspace/journals"]
        .iter()
        .flat_map(|folder| lab.files(folder))
    {
        assert!(
            !std::fs::read_to_string(&file).unwrap().contains("error 42"),
            "{file:?} holds a log line"
        );
    }
}

#[test]
fn a_crashing_init_container_is_named() {
    let app = web(SERVE).pod(
        "initContainers",
        json!([container("prepare", "echo step $((6*7)) failed; exit 7")]),
    );
    fails_early(&lab(), &app.yaml(), "crash_loop")
        .says("container prepare")
        .says("exit code 7")
        .says("step 42 failed");
}

#[test]
fn a_missing_image_fails_early_whether_or_not_it_may_be_pulled() {
    let (lab, absent) = (lab(), || {
        web(SERVE).main("image", json!("localhost:1/absent:1"))
    });
    fails_early(&lab, &absent().yaml(), "image_missing")
        .says("ErrImageNeverPull")
        .says("localhost:1/absent:1");
    let pulled = absent().main("imagePullPolicy", json!("Always"));
    fails_early(&lab, &pulled.yaml(), "image_pull_failed").says("connection refused");
}

#[test]
fn a_missing_config_map_or_secret_is_named() {
    let lab = lab();
    let from_map = web(SERVE).main("envFrom", json!([{"configMapRef": {"name": "settings"}}]));
    fails_early(&lab, &from_map.yaml(), "config_missing")
        .says("needs ConfigMap settings, which does not exist");
    let mounted = web(SERVE)
        .pod(
            "volumes",
            json!([{"name": "token", "secret": {"secretName": "token"}}]),
        )
        .main(
            "volumeMounts",
            json!([{"name": "token", "mountPath": "/token"}]),
        );
    fails_early(&lab, &mounted.yaml(), "config_missing")
        .says("needs Secret token, which does not exist");
}

#[test]
fn a_pod_without_a_node_is_awaited_and_the_scheduler_is_quoted() {
    let lab = lab();
    let app = web(SERVE)
        .pod("nodeSelector", json!({"example.test/absent": "true"}))
        .yaml();
    lab.deploy(&app, "--no-wait")
        .exits(0)
        .says("applied_unverified");
    wait_until("the scheduler has tried", || {
        lab.kubectl("get events").contains("FailedScheduling")
    });
    let receipt = failed(
        &lab.deploy(&app, "--timeout 2s -o json")
            .says("didn't match"),
        "rollout_timeout",
    );
    assert_eq!(
        verdict(&receipt, "/web"),
        "pending pods_not_ready unschedulable"
    );
}
