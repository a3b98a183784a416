//! Manifests that are right, although a plain server-side apply rejects or misreads them.

use super::*;

fn container(lab: &Lab, deployment: &str) -> Value {
    lab.get(&format!("deploy/{deployment}"))["spec"]["template"]["spec"]["containers"][0].take()
}

#[test]
fn a_change_to_the_recreate_strategy_takes_one_deploy() {
    for recreate in ["v2", "v2-null"] {
        let lab = Lab::new();
        let version = |name: &str| case(&lab, &format!("recreate-strategy/{name}.yaml"));
        lab.deploy(&version("v1"), "--no-wait").exits(0);
        let uid = lab.uid("deploy/web");
        let file = lab.writes_nothing(|| lab.plan(&version(recreate), ""));
        lab.ok(&format!("apply {file} --yes --no-wait"))
            .says("- .spec.strategy.rollingUpdate");
        assert_eq!(
            lab.get("deploy/web")["spec"]["strategy"],
            json!({"type": "Recreate"})
        );
        assert_settled(&lab, &version(recreate));
        lab.ok("rollback web --yes --no-wait");
        assert_eq!(
            lab.get("deploy/web")["spec"]["strategy"]["type"],
            "RollingUpdate"
        );
        assert_eq!(lab.uid("deploy/web"), uid);
    }
}

#[test]
fn a_hotfix_that_contradicts_the_manifest_is_named_and_can_be_removed() {
    let lab = Lab::new();
    let version = |name: &str| case(&lab, &format!("env-hotfix-to-reference/{name}.yaml"));
    lab.deploy(&version("v1"), "").exits(0);
    script(&lab, "env-hotfix-to-reference/between.sh");
    lab.kubectl("set env deployment/mailer OTHER=stays");
    refusal(&lab, &version("v2"), "", "field_conflict")
        .says(".value is managed by kubectl-set")
        .says("--force-conflicts=")
        .never_says("correct the manifest");
    lab.deploy(&version("v2"), "--force-conflicts=deploy/mailer")
        .exits(0);
    assert_eq!(
        container(&lab, "mailer")["env"],
        json!([
            {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "mailer", "key": "mode"}}},
            {"name": "OTHER", "value": "stays"},
        ])
    );

    // The same goes for any two fields that exclude each other, and only the one in the way goes.
    let probe =
        json!({"name": "main", "readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 7}});
    let patch = json!({"spec": {"template": {"spec": {"containers": [probe]}}}});
    lab.kubectl(&format!("patch deploy/mailer -p '{patch}'"));
    let probed = version("v2") + "        readinessProbe: {exec: {command: [check]}}\n";
    refusal(&lab, &probed, "", "field_conflict").says("httpGet is managed by kubectl-patch");
    lab.deploy(&probed, "--force-conflicts").exits(0);
    let probe = container(&lab, "mailer")["readinessProbe"].take();
    assert!(probe["httpGet"].is_null() && probe["exec"].is_object() && probe["periodSeconds"] == 7);

    let wrong = probed.replace(
        "{exec: {command: [check]}}",
        "{exec: {command: [check]}, tcpSocket: {port: 1}}",
    );
    refusal(&lab, &wrong, "--force-conflicts", "rejected").says("correct the manifest");
}

#[test]
fn a_null_is_absent_unless_the_schema_takes_it() {
    let lab = Lab::new();
    let version = |name: &str| case(&lab, &format!("null-limit/{name}.yaml"));
    lab.deploy(&version("v1"), "").exits(0);
    lab.deploy(&version("v2"), "").exits(0);
    assert_eq!(
        container(&lab, "worker")["resources"]["limits"],
        json!({"memory": "64Mi"})
    );

    let group = format!("{}.example.test", lab.namespace);
    let definition = crd(&group, &["plain"]).replace(
        "plain: {",
        "maybe: {type: integer, nullable: true}, free: {type: object, x-kubernetes-preserve-unknown-fields: true}, plain: {",
    );
    let resource = |name| widget(&group, name, "plain: null, maybe: null, free: {key: null}");
    // The schema comes from the lock, and for another release from the server.
    lab.deploy(&(version("v2") + &definition + &resource("ours")), "")
        .exits(0);
    lab.write("other.yaml", resource("theirs"));
    wait_until("the schema is published", || {
        lab.try_kubectl(&format!("get --raw /openapi/v3/apis/{group}/v1"))
            .code
            == Some(0)
    });
    lab.ok("deploy other -f other.yaml --yes");
    for name in ["ours", "theirs"] {
        let spec = lab.get(&format!("widgets.{group}/{name}"))["spec"].take();
        assert_eq!(spec, json!({"maybe": null, "free": {"key": null}}));
    }
}

#[test]
fn an_immutable_field_is_known_however_the_refusal_is_worded() {
    let lab = Lab::new();
    let version = |name: &str| case(&lab, &format!("immutable-wording/{name}.yaml"));
    script(&lab, "immutable-wording/setup.sh");
    lab.deploy(&version("v1"), "").exits(0);
    wait_until("the policy is in force", || {
        let edit =
            r#"patch link/by-admission --type merge -p '{"spec":{"target":"z"}}' --dry-run=server"#;
        lab.try_kubectl(edit).code == Some(1)
    });
    let refused = refusal(&lab, &version("v2"), "", "immutable").says("--replace");
    refused
        .says("by-schema")
        .says("by-admission")
        .never_says("correct the manifest");
    lab.deploy(
        &version("v2"),
        "--replace link/by-schema --replace link/by-admission",
    )
    .exits(0);
    assert_eq!(lab.get("link/by-schema")["spec"]["zone"], "west");
    assert_eq!(lab.get("link/by-admission")["spec"]["target"], "b");
}

#[test]
fn retire_asks_for_the_group_of_a_kind_that_two_serve() {
    let lab = Lab::new();
    let groups = ["a", "b"].map(|name| format!("{name}.{}.example.test", lab.namespace));
    let both = groups
        .clone()
        .map(|group| crd(&group, &["size"]) + &widget(&group, "x", "size: 1"));
    lab.deploy(&both.concat(), "").exits(0);
    let run = lab.writes_nothing(|| lab.run("retire web widget/x --yes"));
    run.exits(2)
        .says(&format!("Widget.{}/x or Widget.{}/x", groups[0], groups[1]));
    lab.ok(&format!("retire web Widget.{}/x --yes", groups[1]));
    assert!(lab.get(&format!("widgets.{}/x", groups[0])).is_object());
    assert!(lab.get(&format!("widgets.{}/x", groups[1])).is_null());
}
