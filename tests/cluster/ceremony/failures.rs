//! Ceremonies that begin and then fail: there is a receipt, it is true, and the head is free.

use serde_json::{Value, json};

use crate::support::*;

fn outcome_of<'a>(receipt: &'a Value, name: &str) -> &'a Value {
    &receipt["objects"]
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["object"].as_str().unwrap().ends_with(name))
        .unwrap()["outcome"]
}

#[test]
fn a_deferred_check_that_fails_leaves_a_receipt_and_a_corrected_release_deploys() {
    let lab = Lab::new();
    let group = format!("{}.test", lab.namespace);
    let release =
        |spec| crd(&group, &["size"]) + &configmap("a", "1") + &widget(&group, "one", spec);
    let failed = lab
        .deploy(
            &release("sizee: 1"),
            "--version 1.0.0 --receipt failed.json -o json",
        )
        .exits(4)
        .says("sizee")
        .json();
    let receipt = &failed["receipt"];
    assert_eq!(
        (&receipt["outcome"], receipt),
        (&json!("failed"), &lab.read_json("failed.json"))
    );
    assert_eq!(
        (outcome_of(receipt, "/a"), outcome_of(receipt, "/one")),
        (&json!("confirmed_applied"), &json!("confirmed_no_write"))
    );
    assert_eq!(lab.json("status web")["phase"], "failed");
    lab.deploy(&release("size: 1"), "--version 1.0.0").exits(0);
    assert_eq!(lab.audited_outcomes("web"), ["failed", "verified"]);
}

#[test]
fn a_rollout_that_was_not_proved_is_never_nothing_to_do() {
    let lab = Lab::new();
    let app = deployment("web", 1, "1") + &job("task", "1", "");
    assert_eq!(
        lab.deploy(&app, "--no-wait -o json").exits(0).json()["outcome"],
        "applied_unverified"
    );
    let (run, writes) = lab.writes(|| lab.deploy(&app, "--timeout 1s -o json"));
    assert_eq!(
        run.exits(4)
            .says("Deployment.apps/web")
            .says("Job.batch/task")
            .json()["error"]["code"],
        "rollout_timeout"
    );
    assert!(
        writes.iter().all(|write| write.contains("/ceremony-web")),
        "{writes:?}"
    );
    assert_eq!(
        lab.audited_outcomes("web"),
        ["applied_unverified", "failed"]
    );
}

#[test]
fn preconditions_stop_a_write_to_an_object_that_moved_after_it_was_read() {
    let (relay, lab) = Relay::with_lab();
    let meanwhile = |name: &'static str, commands: &'static [&'static str]| {
        let lab = lab.clone();
        relay.once(
            move |call| call.writes("PATCH", name),
            move || {
                commands
                    .iter()
                    .for_each(|command| drop(lab.kubectl(command)));
                Reaction::Pass
            },
        )
    };
    meanwhile("/a", &["create configmap a --from-literal theirs=1"]);
    let failed = lab
        .deploy(&configmap("a", "1"), "-o json")
        .exits(4)
        .says("created by someone else")
        .json();
    assert_eq!(
        (
            outcome_of(&failed["receipt"], "/a"),
            &failed["receipt"]["inventory"]
        ),
        (&json!("confirmed_no_write"), &json!([]))
    );
    assert_eq!(lab.get("cm/a")["data"], json!({"theirs": "1"}));

    lab.deploy(&configmap("b", "1"), "").exits(0);
    meanwhile("/b", &["label cm/b team=other"]);
    lab.deploy(&configmap("b", "2"), "").exits(0);
    meanwhile("/b", &["delete cm/b"]);
    lab.deploy(&configmap("b", "3"), "")
        .exits(4)
        .says("was deleted");
    assert!(lab.get("cm/b").is_null(), "an update created it again");
}

#[test]
fn success_needs_the_read_back_to_agree_with_the_write() {
    let (relay, lab) = Relay::with_lab();
    let meddler = lab.clone();
    relay.once(
        |call| call.writes("PATCH", "/deployments/web"),
        move || {
            meddler.kubectl(
                r#"patch secret/token --field-manager meddler -p {"stringData":{"key":"other"}}"#,
            );
            Reaction::Pass
        },
    );
    let run = lab
        .deploy(
            &(secret("token", "value") + &deployment("web", 0, "1")),
            "-o json",
        )
        .exits(4)
        .says("meddler");
    assert_eq!(run.json()["error"]["code"], "read_back_differs");
}

#[test]
fn audit_finds_an_edited_or_malformed_receipt() {
    let lab = Lab::new();
    lab.deploy(&configmap("a", "1"), "--receipt r/good.json")
        .exits(2);
    lab.deploy(
        &configmap("a", "1"),
        "--no-wait --reason honest --receipt good.json",
    )
    .exits(0);
    let (good, digest) = (
        lab.read("good.json"),
        lab.json("status web")["receipt"]
            .as_str()
            .unwrap()
            .to_owned(),
    );
    lab.ok(&format!("audit good.json --expect {digest}"))
        .says("--expect");
    lab.run(&format!(
        "audit good.json --expect sha256:{}",
        "0".repeat(64)
    ))
    .exits(1);
    lab.run("audit missing.json").exits(2);
    let edits = [
        (good.replace("honest", "edited"), "seal"),
        (good.replace("applied_unverified", "verified"), "`unproved`"),
        (good.replace("--server-side", "--server-sidf"), "argv"),
        (
            good.replace("\"actor\"", "\"extra\": 1, \"actor\""),
            "extra",
        ),
        (good.replace('\n', "\r\n"), "line ends"),
        (good[..good.len() / 2].into(), "not a ceremony document"),
    ];
    for (text, finding) in edits {
        lab.write("edited.json", text);
        lab.run("audit edited.json").exits(1).says(finding);
    }
}

#[test]
fn a_refusal_that_only_the_write_meets_keeps_its_words() {
    let (relay, lab) = Relay::with_lab();
    relay.rule(|call| match call.writes("PATCH", "/configmaps/a") {
        true => Reaction::Refuse(403, "denied the request: [owner-label] is missing"),
        false => Reaction::Pass,
    });
    lab.deploy(&configmap("a", "1"), "")
        .exits(4)
        .says("[owner-label] is missing");
}
