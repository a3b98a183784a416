//! An audit accepts whatever was judged, and rejects it once it is edited.

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};

use super::*;

#[test]
fn each_gap_in_stored_evidence_is_found() {
    let (old, new) = (recorded("healthy", FIRST), recorded("healthy", SECOND));
    let evidence = Watch::new(written(Some(&old[0]), &new[0]), &new).expect(3, Ready, "");
    let stored = json!(evidence);
    assert_eq!(
        serde_json::from_value::<Evidence>(stored.clone()).unwrap(),
        evidence
    );
    assert!(serde_json::from_value::<Evidence>(edited(&stored, "/after/extra", json!(1))).is_err());
    for (pointer, value, finding) in [
        ("/before/ceremony", json!("theirs"), "another ceremony's"),
        ("/after/ceremony", json!("theirs"), "another ceremony's"),
        ("/after/sequence", json!(1), "out of order"),
        ("/after", Value::Null, "no read-back"),
        ("/after/uid", json!("another"), "same uid"),
        ("/before/uid", json!("another"), "same uid"),
        ("/before/generation", json!(2), "did not advance"),
        ("/after/generation", json!(1), "older generation"),
        ("/after/observedGeneration", json!(1), "not observed"),
        (
            "/after/templateDigest",
            stored["before"]["templateDigest"].clone(),
            "pod template",
        ),
        ("/after/counters", Value::Null, "counters"),
        ("/after/counters/current", json!(2), "counters"),
        ("/after/counters/updated", json!(0), "counters"),
        ("/after/counters/ready", json!(0), "counters"),
        ("/after/counters/available", json!(0), "counters"),
        ("/after/counters/unavailable", json!(1), "counters"),
        ("/after/counters/partition", json!(1), "counters"),
        ("/images", json!([]), "image digests"),
        ("/images/0/digests", json!([]), "image digests"),
        (
            "/blockers",
            json!([{"code": "a", "message": "b"}]),
            "despite a blocker",
        ),
        ("/verdict", json!("unproved"), "no blocker"),
        (
            "/object",
            json!("default/Job.batch/healthy"),
            "does not show it ready",
        ),
    ] {
        let findings = audit(
            &serde_json::from_value(edited(&stored, pointer, value)).unwrap(),
            CEREMONY,
        );
        assert!(
            matches!(&findings[..], [only] if only.contains(finding)),
            "{pointer}: {findings:?}"
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    /// Recorded events in any order, among relists, failures and absurd counters. `Watch::round` audits.
    #[test]
    fn whatever_is_judged_passes_the_audit(
        write: Index,
        steps in prop::collection::vec((0..12u8, any::<Index>(), 0..5u64), 1..25),
    ) {
        let writes: Vec<&Value> = RECORDING.iter().filter(|line| is_write(line)).collect();
        let line = write.get(&writes);
        let (ours, name) = (&line["object"], line["object"].name());
        let subject = match recorded(name, line.int("/ms") - 1).first() {
            Some(before) if before["spec"] == ours["spec"] => unchanged(before),
            before => written(before, ours),
        };
        let states = RECORDING.iter().map(|line| &line["object"]);
        let states: Vec<&Value> = states.filter(|it| belongs_to(it, name)).collect();
        let mut watch = Watch::new(subject, &recorded(name, line.int("/ms") + FIRST));
        let (first, second) = (recorded(name, FIRST), recorded(name, SECOND));
        for (action, pick, seconds) in steps {
            let object = *pick.get(&states);
            match action {
                0 => watch.delete(object),
                1 => watch.tracker.observe(&feed_of(object), Event::Unavailable("403".into())),
                2 => watch.list(&first),
                3 | 4 => watch.list(&second),
                5 => watch.change(&edited(object, "/status", json!({"observedGeneration": 9, "replicas": i64::MIN}))),
                _ => watch.change(object),
            }
            let evidence = watch.after(seconds);
            // A rule that had to be overruled would pass the audit too, and so hide its mistake.
            prop_assert_ne!(code_of(&evidence), "evidence_incomplete", "{:#?}", evidence);
        }
    }
}
