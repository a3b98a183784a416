//! Lock, plan, apply and audit, when all goes well and when a ceremony fails.

mod failures;
mod files;
mod refusals;
mod secrets;

use serde_json::json;

use crate::support::*;

fn app(value: &str) -> String {
    configmap("settings", value)
        + &secret("token", "s3cr3t-value")
        + &service("web")
        + &deployment("web", 0, value)
}

#[test]
fn a_release_is_locked_planned_applied_and_audited() {
    let lab = Lab::new();
    lab.write("app.yaml", app("1"));
    assert_eq!(
        lab.json("lock web -f app.yaml --version 1.0.0 --out web.lock")["objects"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    let (plan, requests) =
        lab.requests(|| lab.writes_nothing(|| lab.json("plan web.lock --out web.plan")));
    assert_eq!(
        plan["summary"],
        json!({"create": 4, "update": 0, "unchanged": 0, "retire": 0})
    );
    assert_eq!(
        requests
            .iter()
            .filter(|event| event["verb"] == "patch")
            .count(),
        4,
        "one dry run each"
    );

    let sum = std::process::Command::new("sha256sum")
        .arg(lab.path("web.plan"))
        .output()
        .unwrap()
        .stdout;
    let confirm = format!(
        "apply web.plan --confirm sha256:{}",
        String::from_utf8_lossy(&sum[..64])
    );
    let (receipt, writes) =
        lab.writes(|| lab.json(&format!("{confirm} --receipt first.json --reason why")));
    assert_eq!(
        (
            &receipt["outcome"],
            &receipt["generation"],
            &receipt["previous"]
        ),
        (&json!("verified"), &json!(1), &json!(null))
    );
    assert_eq!(receipt["actor"], lab.namespace);
    assert_eq!(receipt, lab.read_json("first.json"));
    assert_eq!(
        writes
            .iter()
            .filter(|write| !write.contains("/ceremony-web"))
            .count(),
        4,
        "{writes:?}"
    );
    let settings = lab.get("cm/settings");
    assert_eq!(settings["data"]["key"], "1");
    assert_eq!(
        (
            &settings["metadata"]["labels"],
            &settings["metadata"]["annotations"]
        ),
        (&json!(null), &json!(null))
    );

    lab.ok("audit first.json")
        .says("internal consistency only")
        .says("against its plan and lock");
    assert_eq!(
        lab.writes_nothing(|| lab.json(&confirm)),
        receipt,
        "repeating a committed apply returns its receipt"
    );
    assert_eq!(
        lab.writes_nothing(|| lab.json("deploy web -f app.yaml --version 1.0.0 --yes")),
        receipt
    );

    lab.ok(&format!("show {}", lab.plan(&app("2"), "--version 1.1.0")))
        .says(r#"~ .data.key: "1" -> "2""#)
        .says("restarts its pods");
    let (second, writes) = lab.writes(|| lab.json("deploy web -f app.yaml --version 1.1.0 --yes"));
    assert_eq!(
        second["previous"],
        lab.json("audit first.json")["receipts"][0]["digest"]
    );
    assert_eq!(
        writes
            .iter()
            .filter(|write| write.starts_with("patch"))
            .count(),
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
fn a_namespace_a_crd_and_its_resource_install_in_one_command() {
    let lab = Lab::new();
    let (home, group) = (
        format!("{}-new", lab.namespace),
        format!("{}.test", lab.namespace),
    );
    let release = |fields: &[&str], spec| {
        widget(&group, "one", spec) + &configmap("early", "1") + &crd(&group, fields)
    };
    lab.write("app.yaml", release(&["size"], "size: 1"));
    lab.refuses(
        &format!("deploy web -f app.yaml --yes -n {home}"),
        "no_namespace",
    )
    .says("--create-namespace");

    let plan = lab.writes_nothing(|| {
        lab.plan(
            &release(&["size"], "size: 1"),
            &format!("-n {home} --create-namespace"),
        )
    });
    lab.ok(&format!("show {plan}"))
        .says(&format!(
            "dry run deferred: namespace {home} does not exist yet"
        ))
        .says("is written first");
    assert_eq!(
        lab.json(&format!("apply {plan} --yes"))["outcome"],
        "verified"
    );
    assert_eq!(
        lab.json(&format!("deploy web -f app.yaml -n {home} --out again"))["summary"]["unchanged"],
        3
    );

    // A field that only the new schema knows.
    lab.deploy(
        &release(&["size", "depth"], "size: 1, depth: 2"),
        &format!("-n {home}"),
    )
    .exits(0);
    assert_eq!(
        lab.get(&format!("widgets.{group}/one -n {home}"))["spec"],
        json!({"size": 1, "depth": 2})
    );
}

#[test]
fn a_release_too_large_for_one_record_is_chunked_and_read_elsewhere() {
    let lab = Lab::new();
    // Image names reach the intent and the receipt, and digests do not compress.
    let image = |seed: usize| {
        let noise = |part| {
            format!(
                "{:x}",
                <sha2::Sha256 as sha2::Digest>::digest(format!("{seed} {part}"))
            )
        };
        format!(
            "{{name: c{seed}, image: r.invalid/{}}}",
            (0..60).map(noise).collect::<String>()
        )
    };
    let template = |index: usize| {
        let containers: Vec<String> = (index * 120..index * 120 + 120).map(image).collect();
        let template = format!("{{spec: {{containers: [{}]}}}}", containers.join(", "));
        format!(
            "---\n{{apiVersion: v1, kind: PodTemplate, metadata: {{name: t{index}}}, template: {template}}}\n"
        )
    };
    let receipt = lab
        .deploy(&(0..4).map(template).collect::<String>(), "-o json")
        .exits(0)
        .json();
    assert_eq!(
        lab.kubectl("get cm -l kubectl-ceremony/record=receipt -o name")
            .lines()
            .count(),
        2
    );
    let other = lab.elsewhere();
    other.ok("history web --export out");
    assert_eq!(other.read_json("out/000001.json"), receipt);
}

#[test]
fn stdin_and_folders_are_locked_and_bad_input_names_its_line() {
    let lab = Lab::new();
    lab.write("m/b.yml", configmap("b", "1"));
    lab.write("m/a.YAML", configmap("a", "1"));
    lab.write(
        "m/deep/c.json",
        r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#,
    );
    lab.write("m/notes.txt", "not a manifest");
    let names = |lock: serde_json::Value| {
        lock["objects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|object| object["metadata"]["name"].as_str().unwrap().to_owned())
            .collect::<String>()
    };
    assert_eq!(names(lab.json("lock web -f m")), "ab");
    assert_eq!(names(lab.json("lock web -f m -R")), "abc");
    let moved = format!("lock web -R -f {} -o json", lab.path("m").display());
    assert_eq!(
        lab.ok(&moved).stdout,
        lab.ok("lock web -f m -R -o json").stdout,
        "the same input gives the same bytes"
    );
    let mut piped = lab.command("lock web -f - -o json");
    piped.stdin(std::fs::File::open(lab.path("m/b.yml")).unwrap());
    assert_eq!(names(Running::start(piped).wait().exits(0).json()), "b");

    let bad = [
        (configmap("a", "1") + "kind: Secret\n", "app.yaml:6"),
        (configmap("a", "1") + &configmap("a", "2"), "app.yaml:7"),
        (configmap("ceremony-web", "1"), "app.yaml:2"),
        ("# nothing\n".into(), "app.yaml"),
    ];
    for (manifests, place) in bad {
        let (run, requests) = lab.requests(|| lab.deploy(&manifests, "-o json"));
        assert!(run.exits(2).says(place).json()["receipt"].is_null() && requests.is_empty());
    }
    assert_eq!(
        lab.run("deploy --no-such-flag -o json").exits(2).json()["error"]["code"],
        "usage"
    );
}
