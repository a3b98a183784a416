//! Feeds that lag, lead or fail, and objects that others change or delete.

use super::*;

fn at_generation(object: &Value, generation: i64) -> Value {
    edited(
        &edited(object, "/metadata/generation", json!(generation)),
        "/status/observedGeneration",
        json!(generation),
    )
}

#[test]
fn only_the_feeds_that_are_needed_are_asked_for() {
    let kinds = |name: &str| -> Vec<String> {
        Watch::created(&recorded(name, FIRST))
            .tracker
            .feeds()
            .into_iter()
            .map(|feed| feed.kind)
            .collect()
    };
    assert_eq!(kinds("zero"), ["Deployment"]);
    assert_eq!(kinds("nowhere"), ["DaemonSet"]);
    assert_eq!(kinds("healthy"), ["Pod", "Deployment", "ReplicaSet"]);
}

#[test]
fn a_feed_that_lags_behind_the_write_is_pending() {
    let (old, new) = (recorded("healthy", FIRST), recorded("healthy", SECOND));
    let mut watch = Watch::new(written(Some(&old[0]), &new[0]), &old);
    watch.expect(60, Pending, "not_read_yet");
    watch.change(&edited(&new[0], "/status", old[0]["status"].clone()));
    watch.expect(60, Pending, "not_observed");
    watch.list(&new);
    watch.expect(3, Ready, "");

    let mut watch = Watch::new(written(None, &old[0]), &[]);
    watch.expect(19, Pending, "missing");
    watch.expect(1, Violated, "missing");
}

#[test]
fn an_unreadable_feed_is_unproved_until_it_is_listed_again() {
    let objects = recorded("healthy", FIRST);
    for object in &objects {
        let mut watch = Watch::created(&objects);
        watch.expect(3, Ready, "");
        watch
            .tracker
            .observe(&feed_of(object), Event::Unavailable("403 Forbidden".into()));
        assert!(
            watch.expect(0, Unproved, "unreadable").blockers[0]
                .message
                .ends_with("403 Forbidden")
        );
        watch.list(&objects);
        watch.expect(3, Ready, "");
    }
}

#[test]
fn deleting_or_recreating_the_object_is_a_violation() {
    let objects = recorded("healthy", FIRST);
    let mut watch = Watch::created(&objects);
    watch.change(&edited(
        &objects[0],
        "/metadata/deletionTimestamp",
        json!("2030-01-01T00:00:00Z"),
    ));
    watch.expect(0, Violated, "terminating");
    watch.delete(&objects[0]);
    watch.expect(0, Violated, "missing");
    let mut watch = Watch::created(&objects);
    watch.list(&[edited(&objects[0], "/metadata/uid", json!("another"))]);
    watch.expect(0, Violated, "uid_changed");
}

#[test]
fn scaling_is_fine_but_another_pod_template_is_not_ours() {
    let (old, new) = (recorded("healthy", FIRST), recorded("healthy", SECOND));
    let mut watch = Watch::created(&old);
    watch.change(&at_generation(&old[0], 2));
    watch.expect(3, Ready, "");
    watch.list(&new);
    watch.expect(0, Violated, "superseded");
    Watch::new(unchanged(&old[0]), &new).expect(3, Unproved, "superseded");
}

#[test]
fn a_generation_that_no_feed_showed_is_known_only_from_the_write() {
    let mut objects = recorded("healthy", FIRST);
    let ours = objects[0].clone();
    objects[0] = at_generation(&ours, 2);
    let mut watch = Watch::new(written(None, &ours), &objects);
    watch.expect(3, Unproved, "generation_unseen");
    watch.tracker.wrote(&crate::readiness::reading(
        Rules::default(),
        "",
        0,
        jiff::Timestamp::UNIX_EPOCH,
        &ours,
    ));
    watch.expect(0, Ready, "");
}

#[test]
fn a_job_that_was_gone_before_it_was_tracked_is_judged_by_its_last_state() {
    for (name, verdict, code) in [("passes", Ready, ""), ("fails", Violated, "job_failed")] {
        let mut lines = RECORDING
            .iter()
            .filter(|line| line["object"].name() == name);
        let (first, last) = (
            &lines.next().unwrap()["object"],
            &lines.next_back().unwrap()["object"],
        );
        let mut watch = Watch::of(Tracker::new(CEREMONY, true), [], &[]);
        watch.delete(last);
        watch.tracker.track(written(None, first));
        watch.expect(0, verdict, code);
        watch.list(&[edited(first, "/metadata/uid", json!("the next run"))]);
        watch.expect(0, verdict, code);

        let mut watch = Watch::created(std::slice::from_ref(first));
        watch.expect(0, Pending, "job_running");
        watch.list(&[]);
        assert!(!job_finished(&watch.expect(0, Unproved, "job_vanished")));

        let mut watch = Watch::new(written(None, first), &[]);
        watch.expect(4, Pending, "job_vanished");
        watch.expect(1, Unproved, "job_vanished");
    }
}

#[test]
fn what_an_audit_would_reject_is_not_called_ready() {
    let objects = recorded("healthy", FIRST);
    Watch::new(written(Some(&objects[0]), &objects[0]), &objects).expect(
        3,
        Unproved,
        "evidence_incomplete",
    );
}

#[test]
fn not_waiting_proves_nothing() {
    let object = &recorded("healthy", FIRST)[0];
    let evidence = not_awaited(
        &written(None, object),
        reading(Rules::default(), CEREMONY, 2, Timestamp::MAX, object),
    );
    assert_eq!(
        (evidence.verdict, &*code_of(&evidence)),
        (Unproved, "not_awaited")
    );
    assert_eq!(audit(&evidence, CEREMONY), [""; 0]);
}

#[test]
fn a_replaced_job_is_not_judged_by_the_one_before_it() {
    let finished = &RECORDING
        .iter()
        .rfind(|line| line["object"].name() == "passes")
        .unwrap()["object"];
    let ours = edited(finished, "/metadata/uid", json!("the replacement"));
    let mut watch = Watch::new(written(None, &ours), std::slice::from_ref(finished));
    watch.expect(19, Pending, "uid_changed");
    assert!(!job_finished(&watch.expect(1, Violated, "uid_changed")));
}
