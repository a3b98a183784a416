//! What is trimmed, and what is left of it.

use serde_json::json;

use super::*;
use crate::approvals::{approved, policy, quorum_of, signer};

#[test]
fn history_begins_at_generation_1_after_100_deploys() {
    let lab = Lab::new();
    let flag = policy(&lab, &quorum_of(&lab, 1, &["reviewer"]));
    signer(&lab, "operator", "operator");
    let plan = lab.plan(&configmap("a", "1"), &format!("{flag} --commit abc123"));
    lab.ok(&format!(
        "{} --ticket OPS-1 --reason first --sign-key operator",
        approved(&lab, &plan, &["reviewer"])
    ));
    lab.ok(&approved(
        &lab,
        &lab.plan(&configmap("a", "2"), ""),
        &["reviewer"],
    ));
    for revision in 3..=100 {
        lab.deploy(&configmap("a", &revision.to_string()), "")
            .exits(0);
    }
    assert_eq!(stored(&lab, "lock"), Vec::from_iter(91..=100));
    assert_eq!(stored(&lab, "plan"), Vec::from_iter(81..=100));

    let fresh = lab.elsewhere();
    let listed = fresh.json("history web")["generations"].take();
    let listed = listed.as_array().unwrap();
    assert!(
        listed
            .iter()
            .map(|each| each["generation"].as_u64().unwrap())
            .eq(1..=100)
    );
    assert_eq!(
        listed
            .iter()
            .filter(|each| each["summaryOnly"] == true)
            .count(),
        80
    );
    assert!(listed[0]["signer"].as_str().unwrap().starts_with("SHA256:"));
    assert_eq!(
        listed[0]["counts"],
        json!({"created": 1, "updated": 0, "retired": 0, "objects": 1})
    );
    let table = fresh.ok("history web").says("unsigned summary").stdout;
    let first: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(
        [&first[..1], &first[6..]].concat(),
        [
            "1*",
            "abc123",
            "(claimed)",
            "reviewer@example.com",
            "OPS-1",
            "first"
        ]
    );

    let packed = lab.kubectl("get cm ceremony-web.summaries.0 -o jsonpath={.binaryData.gzip}");
    assert!(packed.len() * 3 / 4 < 80 * 400, "{}", packed.len());
    fresh
        .ok("history web --export out")
        .says("generations 1 to 80 are");
    assert_eq!(
        fresh.json("audit out")["receipts"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
    fresh
        .refuses("rollback web --to 50 --yes", "lock_missing")
        .says("trimmed");
    fresh
        .refuses("diff web --generation 50", "plan_missing")
        .says("trimmed with its receipt");
}

#[test]
fn the_policy_says_how_many_receipts_are_kept_and_a_plan_warns_of_keeping_fewer() {
    let lab = Lab::new();
    let receipts = || {
        lab.kubectl("get cm -l kubectl-ceremony/record=receipt -o name")
            .lines()
            .count()
    };
    let flag = policy(&lab, "history: {keep: 400d}");
    for revision in ["1", "2", "3"] {
        lab.deploy(&configmap("a", revision), flag)
            .exits(0)
            .never_says("history.keep changes");
    }
    assert_eq!(receipts(), 3);
    lab.deploy(&configmap("a", "4"), policy(&lab, "history: {keep: 2}"))
        .exits(0)
        .says("history.keep changes from 9600h to 2");
    assert_eq!((receipts(), stored(&lab, "plan")), (2, vec![3, 4]));
    assert_eq!(
        lab.elsewhere().json("rollback web --to 1 --yes")["outcome"],
        "verified"
    );
    lab.deploy(&configmap("a", "5"), policy(&lab, "history: {keep: 6m}"))
        .exits(2)
        .says("`m` stands for minutes");
}

#[test]
fn a_receipt_stays_until_its_summary_is_stored() {
    let (relay, lab) = Relay::with_lab();
    let flag = policy(&lab, "history: {keep: 1}");
    lab.deploy(&configmap("a", "1"), flag).exits(0);
    relay.rule(|call| {
        if call.is_write() && call.body.contains(".summaries.") {
            Reaction::Refuse(409, "a rival")
        } else {
            Reaction::Pass
        }
    });
    lab.deploy(&configmap("a", "2"), flag)
        .exits(0)
        .says("old records were not trimmed");
    assert_eq!(lab.elsewhere().audited_outcomes("web").len(), 2);
    relay.rule(|_| Reaction::Pass);
    lab.deploy(&configmap("a", "3"), flag).exits(0);
    assert_eq!(
        lab.elsewhere().json("history web")["generations"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn one_generation_without_a_summary_hides_no_earlier_one() {
    let lab = Lab::new();
    let flag = policy(&lab, "history: {keep: 2}");
    for revision in ["1", "2", "3"] {
        lab.deploy(&configmap("a", revision), flag).exits(0);
    }
    lab.kubectl("delete cm -l kubectl-ceremony/record=receipt,kubectl-ceremony/generation=2");
    let other = lab.elsewhere();
    other
        .ok("history web")
        .says("generation 2 is neither in the cluster")
        .says("1*");
    other.ok("manifests web --generation 1");
}
