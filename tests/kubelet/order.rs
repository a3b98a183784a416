//! A migration that must complete before a Deployment is written.

use serde_json::json;

use crate::{rollouts::*, support::*, workloads::*};

#[test]
fn a_deployment_is_written_only_after_its_migration_has_completed() {
    let lab = lab();
    let app = |script: &str| {
        let job = Workload::new("Job", "migrate", script)
            .main("envFrom", json!([{"configMapRef": {"name": "db"}}]));
        web(SERVE).yaml() + &ordered(-1, &job.yaml()) + &configmap("db", "42")
    };
    // The second time the Job is unchanged, and has failed all the same.
    for _ in 0..2 {
        let (run, writes) =
            lab.writes(|| start_deploy(&lab, &app("echo no table $key; exit 1"), "").wait());
        let receipt = failed(
            &run.says("no table 42").says("--replace job/"),
            "rollout_failed",
        );
        assert_eq!(
            verdict(&receipt, "/migrate"),
            "violated job_failed container_exited"
        );
        assert!(
            !writes.iter().any(|write| write.contains("deployments")),
            "{writes:?}"
        );
    }

    let gated = app("until [ -e /tmp/go ]; do sleep 0.2; done");
    let deploy = start_deploy(&lab, &gated, "--replace job/migrate");
    let exec = |command: &str| {
        lab.try_kubectl(&format!("exec job/migrate -- {command}"))
            .code
            == Some(0)
    };
    wait_until("the migration runs", || exec("true"));
    assert!(lab.get("deployment/web").is_null());
    exec("touch /tmp/go");
    assert_eq!(deploy.wait().exits(0).json()["outcome"], "verified");
    let (job, web) = (lab.get("job/migrate"), lab.get("deployment/web"));
    assert!(
        job["status"]["completionTime"].as_str().unwrap()
            <= web["metadata"]["creationTimestamp"].as_str().unwrap()
    );
}

#[test]
fn a_job_that_deletes_itself_at_once_is_proved_and_not_run_again() {
    let lab = lab();
    let app = Workload::new("Job", "task", "true")
        .spec("ttlSecondsAfterFinished", json!(0))
        .yaml();
    assert_eq!(
        start_deploy(&lab, &app, "").wait().exits(0).json()["outcome"],
        "verified"
    );
    wait_until("it is gone", || lab.get("job/task").is_null());
    lab.ok("verify web");
    lab.writes_nothing(|| lab.deploy(&app, ""))
        .exits(0)
        .says("Nothing to do");
}
