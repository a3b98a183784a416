//! The recording, event by event. The first verdict other than `Pending` is the one that a ceremony acts on.

use std::collections::BTreeMap;

use super::*;

/// Each object's first verdict, or its last state, and the second of the recording that it came in.
fn replay(applied: &str, only: &[&str]) -> BTreeMap<String, (Evidence, u64)> {
    let writes: Vec<&Value> = RECORDING
        .iter()
        .filter(|line| line["type"] == applied)
        .collect();
    let start = writes[0].int("/ms");
    let is_chosen = |line: &&&Value| only.is_empty() || only.contains(&line["object"].name());
    let subjects = writes.iter().filter(is_chosen).map(|line| {
        let object = &line["object"];
        match recorded(object.name(), start - 1).first() {
            Some(before) if before["spec"] == object["spec"] => unchanged(before),
            before => written(before, object),
        }
    });
    let mut watch = Watch::of(Tracker::new(CEREMONY, true), subjects, &[]);
    for (group, kind) in [
        ("", "Pod"),
        ("apps", "ReplicaSet"),
        ("apps", "ControllerRevision"),
    ] {
        watch.tracker.observe(
            &Feed::new(group, kind, "default"),
            Event::Listed(Vec::new()),
        );
    }
    let mut events = RECORDING.iter().filter(|line| !is_write(line)).peekable();
    let mut results: BTreeMap<String, (Evidence, u64)> = BTreeMap::new();
    for ms in (start..start + 75_000).step_by(250) {
        while let Some(line) = events.next_if(|line| line.int("/ms") <= ms) {
            if line["type"] == "DELETED" {
                watch.delete(&line["object"])
            } else {
                watch.change(&line["object"])
            }
        }
        // The first apply took 13 s, and a ceremony judges only what it has written.
        if ms < 13_000 {
            continue;
        }
        watch.ms = ms.unsigned_abs();
        for evidence in watch.round(recorded_start() + Duration::from_millis(watch.ms)) {
            if results
                .get(&evidence.object.name)
                .is_none_or(|(earlier, _)| earlier.verdict == Pending)
            {
                results.insert(evidence.object.name.clone(), (evidence, watch.ms / 1000));
            }
        }
        for id in watch.tracker.wanted() {
            watch.tracker.exists(&id, id.name != "absent");
        }
    }
    results
}

#[track_caller]
fn check(results: &BTreeMap<String, (Evidence, u64)>, expected: &[(&str, Verdict, &str, &str)]) {
    for (name, verdict, code, words) in expected {
        let (evidence, _) = &results[*name];
        assert_eq!(
            (evidence.verdict, &*code_of(evidence)),
            (*verdict, *code),
            "{evidence:#?}"
        );
        assert!(evidence.summary.contains(words), "{evidence:#?}");
    }
}

#[test]
fn a_first_release() {
    let results = replay("APPLIED1", &[]);
    let ready = "1 of 1 updated pods are ready";
    check(
        &results,
        &[
            ("healthy", Ready, "", ready),
            ("set", Ready, "", ready),
            ("ondelete", Ready, "", ready),
            ("partition", Ready, "", "2 of 2 updated pods are ready"),
            ("daemon", Ready, "", ready),
            ("replicas", Ready, "", ready),
            ("pod", Ready, "", "ready"),
            ("passes", Ready, "", "completed"),
            ("zero", Ready, "", "no pods run"),
            ("nowhere", Ready, "", "no pods run"),
            ("suspended", Unproved, "suspended", "suspended"),
            ("never", Violated, "image_missing", "ErrImageNeverPull"),
            ("invalid", Violated, "image_invalid", "InvalidImageName"),
            ("pull", Violated, "image_pull_failed", "ErrImagePull"),
            ("nocmd", Violated, "cannot_start", "cannot start"),
            ("env", Violated, "config_missing", "Secret absent"),
            ("mount", Violated, "config_missing", "ConfigMap absent"),
            ("deadline", Violated, "progress_deadline_exceeded", "0 of 1"),
            ("fails", Violated, "job_failed", "failed"),
            ("pod-fails", Violated, "pod_failed", "failed"),
        ],
    );
    // The second pull failed in second 31.
    assert!((31..=32).contains(&results["pull"].1));
    for name in ["healthy", "set", "daemon", "replicas", "pod", "passes"] {
        let [running] = &results[name].0.images[..] else {
            panic!("{name} has one container")
        };
        assert_eq!(
            running.image,
            format!("localhost:1/busybox@{}", running.digests[0])
        );
    }
    assert!(job_finished(&results["passes"].0));
    assert!(!job_finished(&results["fails"].0) && !job_finished(&results["healthy"].0));
}

#[test]
fn an_upgrade() {
    let results = replay("APPLIED2", &[]);
    let ready = "1 of 1 updated pods are ready";
    check(
        &results,
        &[
            ("healthy", Ready, "", ready),
            ("set", Ready, "", ready),
            ("daemon", Ready, "", ready),
            ("partition", Ready, "", "the partition holds back 1 of 2"),
            // Mended, while the old pod still crashed and the old deadline was still exceeded.
            ("crash", Ready, "", ready),
            ("deadline", Ready, "", ready),
            // Its old pod stayed available throughout.
            ("unready", Violated, "progress_deadline_exceeded", "0 of 1"),
            ("paused", Unproved, "paused", "paused"),
            (
                "ondelete",
                Unproved,
                "pods_not_replaced",
                "applied, pods not replaced",
            ),
            (
                "daemon-ondelete",
                Unproved,
                "pods_not_replaced",
                "applied, pods not replaced",
            ),
            (
                "replicas",
                Unproved,
                "pods_not_replaced",
                "applied, pods not replaced",
            ),
            (
                "stuck",
                Pending,
                "stuck_behind_old_pod",
                "delete pod stuck-0",
            ),
        ],
    );
}

#[test]
fn a_crash_fails_at_once_unless_something_else_is_still_starting() {
    for (name, words) in [
        ("crash", "exit code 3"),
        ("init", "container setup"),
        ("stuck", "stuck-0"),
    ] {
        check(
            &replay("APPLIED1", &[name]),
            &[(name, Violated, "crash_loop", words)],
        );
    }
    // The kubelet first said CrashLoopBackOff in second 26.
    let alone = replay("APPLIED1", &["crash"])["crash"].1;
    assert!(alone <= 16);
    assert!(replay("APPLIED1", &[])["crash"].1 > alone + 10);

    // Unchanged, in a ceremony that wrote other things: its next restart came in second 100.
    let unchanged = replay("APPLIED2", &["init"]);
    check(
        &unchanged,
        &[("init", Violated, "crash_loop", "container setup")],
    );
    assert!((99..=101).contains(&unchanged["init"].1));
}
