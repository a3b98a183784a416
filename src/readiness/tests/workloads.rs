//! Recorded workloads, in situations that the recording does not hold.

use super::*;

const CONTAINER: &str = "/status/containerStatuses/0";

fn with_container(pod: &Value, field: &str, value: Value) -> Value {
    edited(pod, &format!("{CONTAINER}/{field}"), value)
}

fn running_job() -> Vec<Value> {
    let job = recorded("suspended", FIRST).remove(0);
    let pod = recorded("crash", FIRST).remove(2);
    let owners = json!([{"uid": job.uid(), "controller": true}]);
    vec![
        edited(&job, "/spec/suspend", json!(false)),
        edited(&pod, "/metadata/ownerReferences", owners),
    ]
}

#[test]
fn written_pods_must_stay_ready_and_a_restart_begins_the_wait_again() {
    let objects = recorded("healthy", FIRST);
    let mut watch = Watch::created(&objects);
    watch.expect(2, Pending, "settling");
    watch.change(&with_container(&objects[2], "restartCount", json!(1)));
    watch.expect(2, Pending, "settling");
    watch.expect(1, Ready, "");
}

#[test]
fn unchanged_pods_are_ready_at_once_unless_they_have_restarted() {
    let mut objects = recorded("healthy", FIRST);
    Watch::new(unchanged(&objects[0]), &objects).expect(0, Ready, "");
    objects[2] = with_container(&objects[2], "restartCount", json!(4));
    Watch::new(unchanged(&objects[0]), &objects).expect(0, Pending, "settling");
    Watch::of(
        Tracker::for_inspection(),
        [unchanged(&objects[0])],
        &objects,
    )
    .expect(0, Ready, "");
}

#[test]
fn a_container_that_died_young_must_outlive_its_last_run() {
    let mut objects = recorded("healthy", FIRST);
    let started: Timestamp = objects[2]
        .text(&format!("{CONTAINER}/state/running/startedAt"))
        .parse()
        .unwrap();
    let run = json!({"exitCode": 1, "startedAt": started - Duration::from_secs(10), "finishedAt": started});
    objects[2] = with_container(&objects[2], "lastState", json!({"terminated": run}));
    objects[2] = with_container(&objects[2], "restartCount", json!(1));
    let mut watch = Watch::new(unchanged(&objects[0]), &objects);
    for (second, verdict) in [(0, Pending), (9, Pending), (13, Ready)] {
        watch.ms = second * 1000;
        assert_eq!(
            watch.round(started + Duration::from_secs(second))[0].verdict,
            verdict,
            "second {second}"
        );
    }
}

#[test]
fn the_same_broken_release_fails_again() {
    for (name, code) in [
        ("crash", "crash_loop"),
        ("never", "image_missing"),
        ("deadline", "progress_deadline_exceeded"),
    ] {
        let objects = recorded(name, FIRST);
        Watch::new(unchanged(&objects[0]), &objects).expect(0, Violated, code);
    }
}

#[test]
fn an_old_failure_waits_when_the_ceremony_wrote_something_else() {
    for name in ["crash", "deadline", "nocmd"] {
        let objects = recorded(name, FIRST);
        Watch::of(
            Tracker::new(CEREMONY, true),
            [unchanged(&objects[0])],
            &objects,
        )
        .expect(60, Pending, "pods_not_ready");
    }
}

#[test]
fn counters_and_old_pods_do_not_prove_a_new_revision() {
    for name in ["healthy", "set", "daemon"] {
        let (old, new) = (recorded(name, FIRST), recorded(name, SECOND));
        let mut objects: Vec<Value> = new
            .iter()
            .filter(|object| object["kind"] != "Pod")
            .cloned()
            .collect();
        objects.extend(old.last().cloned());
        let mut watch = Watch::new(written(Some(&old[0]), &new[0]), &objects);
        watch.expect(5, Pending, "pods_unseen");
        watch.expect(5, Unproved, "pods_unseen");
    }
}

#[test]
fn a_daemon_set_that_is_rolled_back_keeps_the_pods_of_the_equal_revision() {
    let mut objects = recorded("daemon", FIRST);
    objects[0]["metadata"]["annotations"]["deprecated.daemonset.template.generation"] = json!("3");
    Watch::created(&objects).expect(3, Ready, "");
}

#[test]
fn old_pods_stay_unproved_when_the_release_is_deployed_again() {
    for name in ["replicas", "ondelete", "daemon-ondelete"] {
        let objects = recorded(name, SECOND);
        Watch::new(unchanged(&objects[0]), &objects).expect(0, Unproved, "pods_not_replaced");
    }
}

#[test]
fn a_partition_that_holds_back_every_pod_proves_nothing() {
    let mut objects = recorded("ondelete", SECOND);
    objects[0]["spec"]["updateStrategy"] =
        json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 7}});
    assert!(
        Watch::created(&objects)
            .expect(0, Unproved, "pods_not_replaced")
            .summary
            .contains("partition")
    );
}

#[test]
fn an_evicted_pod_is_no_failure() {
    let mut objects = recorded("healthy", FIRST);
    let crashed = recorded("crash", FIRST).remove(2);
    let mut evicted = edited(
        &crashed,
        "/metadata/ownerReferences",
        objects[2]["metadata"]["ownerReferences"].clone(),
    );
    (evicted["status"]["phase"], evicted["status"]["reason"]) = (json!("Failed"), json!("Evicted"));
    objects.push(evicted);
    Watch::created(&objects).expect(3, Ready, "");
}

#[test]
fn ready_pods_without_a_digest_are_unproved() {
    let mut objects = recorded("healthy", FIRST);
    objects[2] = with_container(&objects[2], "imageID", json!(""));
    let mut watch = Watch::created(&objects);
    watch.expect(2, Pending, "image_digest_missing");
    watch.expect(1, Unproved, "image_digest_missing");
}

#[test]
fn an_image_that_is_not_found_fails_at_once_and_other_pulls_get_time() {
    let pulling = |message: &str| {
        let mut objects = recorded("pull", FIRST);
        let state = json!({"waiting": {"reason": "ImagePullBackOff", "message": message}});
        objects[2] = with_container(&objects[2], "state", state);
        Watch::created(&objects)
    };
    pulling("failed to resolve reference \"localhost:1/a:1\": localhost:1/a:1: not found").expect(
        0,
        Violated,
        "image_missing",
    );
    pulling("pull QPS exceeded").expect(100, Pending, "pods_not_ready");
    let mut watch = pulling("connection refused");
    watch.expect(39, Pending, "pods_not_ready");
    watch.expect(1, Violated, "image_pull_failed");
}

#[test]
fn missing_config_waits_for_a_job_that_may_create_it() {
    for (name, kind) in [("mount", "ConfigMap"), ("env", "Secret")] {
        let (mut objects, job) = (recorded(name, FIRST), running_job().remove(0));
        objects.push(job.clone());
        let subjects = [written(None, &objects[0]), written(None, &job)];
        let mut watch = Watch::of(Tracker::new(CEREMONY, true), subjects, &objects);
        let id = ObjectId::new("", kind, "default", "absent");
        watch.after(2);
        watch.tracker.exists(
            &ObjectId::new("", "ConfigMap", "default", "kube-root-ca.crt"),
            true,
        );
        assert_eq!(watch.tracker.wanted(), std::slice::from_ref(&id));
        watch.tracker.exists(&id, false);
        watch.expect(60, Pending, "pods_not_ready");
        watch.change(&edited(
            &job,
            "/status/conditions",
            json!([{"type": "Complete", "status": "True"}]),
        ));
        watch.expect(4, Pending, "pods_not_ready");
        watch.expect(2, Violated, "config_missing");
        watch.tracker.exists(&id, true);
        watch.expect(60, Pending, "pods_not_ready");
    }
}

#[test]
fn an_optional_mount_is_not_looked_up() {
    let mut objects = recorded("mount", FIRST);
    objects[2] = edited(
        &objects[2],
        "/spec/volumes/0/configMap/optional",
        json!(true),
    );
    let mut watch = Watch::created(&objects);
    watch.after(2);
    assert_eq!(
        watch.tracker.wanted(),
        [ObjectId::new(
            "",
            "ConfigMap",
            "default",
            "kube-root-ca.crt"
        )]
    );
}

#[test]
fn a_jobs_crashing_pod_is_left_to_its_backoff_limit() {
    let evidence = Watch::created(&running_job()).expect(60, Pending, "job_running");
    assert_eq!(
        evidence.blockers[1].code,
        crate::document::rollout::BlockerCode::CrashLoop
    );
}

#[test]
fn a_pod_with_a_new_image_is_pending_until_it_restarts() {
    let old = recorded("pod", FIRST).remove(0);
    let new = edited(
        &edited(&old, "/spec/containers/0/image", json!("localhost:1/b")),
        "/metadata/generation",
        json!(2),
    );
    let mut watch = Watch::new(written(Some(&old), &new), std::slice::from_ref(&new));
    watch.expect(10, Pending, "not_observed");
    watch.change(&with_container(
        &new,
        "state",
        json!({"running": {"startedAt": "2030-01-01T00:00:00Z"}}),
    ));
    watch.expect(3, Ready, "");
}

#[test]
fn termination_messages_are_left_out_and_other_text_can_be_redacted() {
    let mut objects = recorded("crash", FIRST);
    let exit = json!({"terminated": {"exitCode": 1, "reason": "Error", "message": "hunter2"}});
    objects[2] = with_container(
        &with_container(&objects[2], "state", exit.clone()),
        "lastState",
        exit,
    );
    assert!(
        !json!(Watch::created(&objects).expect(0, Violated, "crash_loop"))
            .to_string()
            .contains("hunter2")
    );

    let waiting =
        json!({"waiting": {"reason": "RunContainerError", "message": "bad value hunter2"}});
    objects[2] = with_container(&objects[2], "state", waiting);
    let mut evidence = Watch::created(&objects).expect(0, Violated, "cannot_start");
    assert!(json!(evidence).to_string().contains("hunter2"));
    evidence
        .texts_mut()
        .for_each(|text| *text = text.replace("hunter2", "***"));
    assert!(!json!(evidence).to_string().contains("hunter2"));
}

#[test]
fn thousands_of_deployments_are_each_judged_by_their_own_pods() {
    let (good, bad) = (recorded("healthy", FIRST), recorded("never", FIRST));
    let mut objects = Vec::new();
    for index in 0..4000 {
        for mut object in if index == 1234 {
            bad.clone()
        } else {
            good.clone()
        } {
            for pointer in [
                "/metadata/name",
                "/metadata/uid",
                "/metadata/ownerReferences/0/uid",
            ] {
                if let Some(Value::String(text)) = object.pointer_mut(pointer) {
                    *text += &format!("-{index}");
                }
            }
            objects.push(object);
        }
    }
    let mut watch = Watch::of(
        Tracker::new(CEREMONY, false),
        objects.iter().step_by(3).map(unchanged),
        &objects,
    );
    let all = watch.round(Timestamp::MAX);
    assert_eq!(
        all.iter()
            .filter(|evidence| evidence.verdict == Ready)
            .count(),
        3999
    );
    assert_eq!(all[1234].verdict, Violated);
}
