//! What a receipt keeps of a rollout, and what `audit` makes of it.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::rollouts::*;
use crate::support::*;

/// Audits `receipt` after an edit, with a seal that fits the edit.
fn audit_resealed(lab: &Lab, receipt: &Value, edit: impl FnOnce(&mut Value)) -> Run {
    let (mut receipt, zeros) = (receipt.clone(), "0".repeat(64));
    edit(&mut receipt);
    receipt["seal"] = json!(format!("sha256:{zeros}"));
    let text = receipt.to_string();
    lab.write(
        "edited/receipt.json",
        text.replace(&zeros, &format!("{:x}", Sha256::digest(&text))),
    );
    lab.run("audit edited/receipt.json --dir empty")
        .never_says("its seal")
}

#[test]
fn read_backs_are_bound_to_their_ceremony_and_audited_again() {
    let lab = Lab::new();
    let deploy = |tag, flags| {
        lab.deploy(&deployment("web", 0, tag), &format!("-o json {flags}"))
            .exits(0)
            .json()
    };
    let (first, second) = (deploy("1", ""), deploy("2", ""));
    let third = deploy(
        "3",
        "--ticket CHG-7 --trace-id 4bf92f35 --run-id 1234 --receipt third.json",
    );
    assert_eq!(
        third["remarks"],
        json!({"ticket": "CHG-7", "traceId": "4bf92f35", "runId": "1234"})
    );
    lab.ok("show third.json").says("CHG-7").says("4bf92f35");

    assert!(rollout(&first, "/web")["before"].is_null());
    let (before, after) = (
        &rollout(&third, "/web")["before"],
        &rollout(&third, "/web")["after"],
    );
    assert_eq!(
        [&before["ceremony"], &after["ceremony"]],
        [&third["ceremony"]; 2]
    );
    assert_eq!(
        [&before["uid"], &after["uid"]],
        [&lab.uid("deployment/web"); 2]
    );
    assert_eq!(
        [
            &before["generation"],
            &after["generation"],
            &after["observedGeneration"]
        ],
        [2, 3, 3]
    );
    assert!(before["sequence"].as_u64() < after["sequence"].as_u64());

    audit_resealed(&lab, &third, |_| ()).exits(0);
    let earlier = rollout(&second, "/web");
    for (pointer, value, finding) in [
        (
            "",
            earlier.clone(),
            "the read-back after the write is another ceremony's",
        ),
        (
            "/before",
            earlier["after"].clone(),
            "the read-back before the write is another ceremony's",
        ),
        (
            "/before/sequence",
            json!(1_000_000),
            "the read-backs are out of order",
        ),
        (
            "/after/uid",
            json!("another"),
            "the read-backs are not of the same uid",
        ),
        (
            "/before/generation",
            json!(3),
            "the spec changed, but the generation did not advance",
        ),
        (
            "/after/observedGeneration",
            json!(2),
            "the generation was not observed",
        ),
        (
            "/after/counters/unavailable",
            json!(1),
            "the counters fall short",
        ),
        (
            "/after",
            json!(null),
            "there is no read-back after the write",
        ),
    ] {
        let edit =
            |receipt: &mut Value| *receipt["rollouts"][0].pointer_mut(pointer).unwrap() = value;
        audit_resealed(&lab, &third, edit)
            .exits(1)
            .says(&format!("Deployment.apps/web: {finding}"));
    }
    audit_resealed(&lab, &third, |receipt| receipt["rollouts"] = json!([]))
        .exits(1)
        .says("no evidence of its rollout");
}

#[test]
fn a_wait_is_a_watch_and_prints_only_what_changes() {
    let lab = Lab::unpinned(&Plane::shared());
    lab.demote();
    lab.ok(&format!(
        "init -n {} --kubectl {}",
        lab.namespace,
        program("kubectl").display()
    ));
    let (run, requests) = lab.requests(|| lab.deploy(&deployment("web", 1, "1"), "--timeout 4s"));
    let run = run
        .exits(4)
        .says("0 of 1 updated pods are ready (gave up after 4s)");
    let line = format!(
        "{}/Deployment.apps/web: 0 of 1 updated pods are ready",
        lab.namespace
    );
    assert_eq!(
        run.stderr
            .lines()
            .filter(|printed| *printed == line)
            .count(),
        1,
        "{run}"
    );
    assert!(!run.stderr.contains('\x1b'), "{run}");
    let lists = requests
        .iter()
        .filter(|event| event["verb"] == "list" && event["objectRef"]["resource"] == "pods");
    assert_eq!(lists.count(), 1);

    let twice = lab.run("verify web --context lab --context lab").exits(1);
    twice.says(&format!(
        "lab: {}/Deployment.apps/web is not ready:",
        lab.namespace
    ));
}
