//! What a reviewer and a nightly job are shown.

use serde_json::json;

use super::*;

#[test]
fn exit_code_markdown_and_summary_serve_a_pull_request_and_yes_logs_the_plan() {
    let lab = Lab::new();
    lab.deploy(&app("1"), "").exits(0);
    lab.ok("deploy web -f app.yaml --out same.plan --exit-code");
    lab.write("app.yaml", app("2"));
    let comment = lab
        .run("deploy web -f app.yaml --out web.plan --exit-code -o markdown")
        .exits(1)
        .never_says("hunter")
        .stdout;
    assert!(
        comment.starts_with("## Plan to deploy") && comment.contains("restarts its pods"),
        "{comment}"
    );
    assert_eq!(lab.ok("show web.plan -o markdown").stdout, comment);
    lab.ok("show web.plan --summary")
        .says("Deployment.apps/web (restarts pods)")
        .never_says(".data.key");
    lab.ok("lock web -f app.yaml --out web.lock");
    assert_eq!(
        lab.run("plan web.lock --exit-code -o json").exits(1).json()["schema"],
        "ceremony/plan/v1"
    );
    lab.run("deploy web -f app.yaml --yes -o markdown").exits(2);

    let applied = lab.ok("apply web.plan --yes -o json").never_says("hunter");
    assert!(
        applied.stderr.contains(r#".data.key: "1" -> "2""#),
        "{applied}"
    );
    assert_eq!(applied.json()["outcome"], "verified");
}

#[test]
fn a_plan_warns_of_variables_that_no_running_pod_will_see() {
    let reading = |name: &str, tag: &str, source: &str| {
        deployment(name, 0, tag).replace("{name: main,", &format!("{{name: main, {source},"))
    };
    let release = |value: &str, tag: &str| {
        configmap("a", value).replace("{key:", "{steady: same, key:")
            + &secret("s", value)
            + &reading("whole", "1", "envFrom: [{configMapRef: {name: a}}]")
            + &reading(
                "keyed",
                "1",
                "env: [{name: P, valueFrom: {secretKeyRef: {name: s, key: key}}}]",
            )
            + &reading(
                "other-key",
                "1",
                "env: [{name: S, valueFrom: {configMapKeyRef: {name: a, key: steady}}}]",
            )
            + &reading("restarted", tag, "envFrom: [{secretRef: {name: s}}]")
    };
    let lab = Lab::new();
    lab.deploy(&release("1", "1"), "")
        .exits(0)
        .never_says("will not restart");
    let warnings = lab.read_json(&lab.plan(&release("2", "2"), ""))["warnings"].take();
    let warned = |warning: &serde_json::Value| {
        warning
            .as_str()
            .unwrap()
            .replace(&format!("{}/", lab.namespace), "")
            .split(" as ")
            .next()
            .unwrap()
            .to_owned()
    };
    let warned: Vec<String> = warnings.as_array().unwrap().iter().map(warned).collect();
    assert_eq!(
        warned,
        [
            "Deployment.apps/whole reads ConfigMap/a",
            "Deployment.apps/keyed reads Secret/s"
        ]
    );
}

#[test]
fn strict_finds_what_people_added_and_remove_added_takes_it_away() {
    let lab = Lab::new();
    lab.deploy(&app("1"), "").exits(0);
    lab.kubectl("rollout restart deployment/web");
    lab.kubectl("label deployment/web tuned=yes --field-manager a-controller");
    lab.ok("verify web --strict");
    lab.kubectl("set env deployment/web DEBUG=1");
    lab.kubectl(r#"patch secret s -p {"stringData":{"extra":"swordfish"}}"#);
    lab.ok("verify web");
    lab.writes_nothing(|| lab.deploy(&app("1"), "").exits(0));
    lab.elsewhere()
        .run("verify web --strict")
        .exits(1)
        .says("DEBUG")
        .says("(by kubectl-set)")
        .says(".data.extra")
        .says("--remove-added")
        .never_says("c3dvcmRmaXNo");

    let plan = lab.plan(&app("1"), "--remove-added");
    lab.ok(&format!("show {plan}"))
        .says("DEBUG")
        .says("- .data.extra")
        .says("restarts its pods");
    lab.kubectl("set env deployment/web LATER=1");
    lab.refuses(&format!("apply {plan} --yes"), "stale_plan");
    lab.deploy(&app("1"), "--remove-added").exits(0);
    let live = lab.get("deployment/web");
    assert!(
        live["spec"]["template"]["spec"]["containers"][0]["env"].is_null(),
        "{live}"
    );
    assert!(
        live["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
            .is_string()
    );
    assert_eq!(live["metadata"]["labels"]["tuned"], "yes");
    assert_eq!(lab.get("secret/s")["data"], json!({"key": "aHVudGVyLTE="}));
    lab.ok("verify web --strict");
    lab.writes_nothing(|| lab.deploy(&app("1"), "--remove-added").exits(0));
}

#[test]
fn verify_takes_every_release_and_goes_on_past_a_broken_one() {
    let plane = Plane::private();
    let (lab, other) = (Lab::on(&plane), Lab::on(&plane));
    lab.ok("verify -A").says("No releases");
    lab.deploy(&configmap("a", "1"), "").exits(0);
    other.deploy(&configmap("a", "1"), "").exits(0);
    assert_eq!(
        lab.json("verify -A")["contexts"].as_array().unwrap().len(),
        2
    );

    other.kubectl(r#"patch cm/a -p {"data":{"key":"edited"}}"#);
    lab.ok("verify --all");
    lab.writes_nothing(|| lab.run("verify -A"))
        .exits(1)
        .says(&format!("{}/web: ", other.namespace))
        .says(r#""1" -> "edited""#);
    lab.kubectl(r#"patch cm/ceremony-web -p {"data":{"head.json":"garbage"}}"#);
    lab.run("verify -A")
        .exits(1)
        .says("head_damaged")
        .says("drifted");
    lab.run("verify --all").exits(3);
    other.demote();
    other.run("verify -A").exits(3);
}
