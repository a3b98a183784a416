//! Lock, plan, apply and audit, when all goes well and when a ceremony fails.

use serde_json::json;

use crate::support::*;

fn app(value: &str) -> String {
    configmap("settings", value) + &secret("token", "s3cr3t-value") + &service("web") + &deployment("web", 0, value)
}

#[test]
fn a_release_is_locked_planned_applied_and_audited() {
    let lab = Lab::new();
    lab.write("app.yaml", app("1"));
    assert_eq!(lab.json("lock web -f app.yaml --version 1.0.0 --out web.lock")["objects"].as_array().unwrap().len(), 4);
    let (plan, requests) = lab.requests(|| lab.writes_nothing(|| lab.json("plan web.lock --out web.plan")));
    assert_eq!(plan["summary"], json!({"create": 4, "update": 0, "unchanged": 0, "retire": 0}));
    assert_eq!(requests.iter().filter(|event| event["verb"] == "patch").count(), 4, "one dry run each");

    let sum = std::process::Command::new("sha256sum").arg(lab.path("web.plan")).output().unwrap().stdout;
    let confirm = format!("apply web.plan --confirm sha256:{}", String::from_utf8_lossy(&sum[..64]));
    let (receipt, writes) = lab.writes(|| lab.json(&format!("{confirm} --receipt first.json --reason why")));
    assert_eq!(
        (&receipt["outcome"], &receipt["generation"], &receipt["previous"]),
        (&json!("verified"), &json!(1), &json!(null))
    );
    assert_eq!(receipt["actor"], lab.namespace);
    assert_eq!(receipt, lab.read_json("first.json"));
    assert_eq!(writes.iter().filter(|write| !write.contains("/ceremony-web")).count(), 4, "{writes:?}");
    let settings = lab.get("cm/settings");
    assert_eq!(settings["data"]["key"], "1");
    assert_eq!((&settings["metadata"]["labels"], &settings["metadata"]["annotations"]), (&json!(null), &json!(null)));

    lab.ok("audit first.json").says("internal consistency only").says("against its plan and lock");
    assert_eq!(lab.writes_nothing(|| lab.json(&confirm)), receipt, "repeating a committed apply returns its receipt");
    assert_eq!(lab.writes_nothing(|| lab.json("deploy web -f app.yaml --version 1.0.0 --yes")), receipt);

    lab.ok(&format!("show {}", lab.plan(&app("2"), "--version 1.1.0")))
        .says(r#"~ .data.key: "1" -> "2""#)
        .says("restarts its pods");
    let (second, writes) = lab.writes(|| lab.json("deploy web -f app.yaml --version 1.1.0 --yes"));
    assert_eq!(second["previous"], lab.json("audit first.json")["receipts"][0]["digest"]);
    assert_eq!(
        writes.iter().filter(|write| write.starts_with("patch")).count(),
        2,
        "unchanged objects are not written: {writes:?}"
    );
    let status = lab.json("status web");
    assert_eq!(
        (&status["generation"], &status["phase"], &status["version"]),
        (&json!(2), &json!("committed"), &json!("1.1.0"))
    );
    assert!(lab.files("tmp").is_empty(), "a scratch folder was left");
}

#[test]
fn a_write_whose_reply_is_lost_is_read_back_and_not_repeated() {
    let (relay, lab) = Relay::with_lab();
    relay.once(|call| call.writes("PATCH", "/configmaps/a"), || Reaction::LoseReply(Box::new(|| ())));
    let (run, writes) = lab.writes(|| lab.deploy(&(configmap("a", "1") + &configmap("b", "1")), "-o json"));
    assert_eq!(run.exits(0).json()["outcome"], "verified");
    assert_eq!(writes.iter().filter(|write| *write == "patch configmaps/a").count(), 1, "{writes:?}");
}
