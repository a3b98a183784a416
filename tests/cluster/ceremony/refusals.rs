//! Each refusal leaves the cluster untouched, by the API server's own audit log.

use serde_json::json;

use crate::support::*;

#[test]
fn another_cluster_is_refused() {
    let (mut relay, lab) = Relay::with_lab();
    let plan = lab.plan(&configmap("a", "1"), "");
    let other = Lab::on(&Plane::private());

    // The plan is carried to a workstation that has pinned the other cluster.
    other.write("carried.plan", lab.read(&plan));
    other.write("app.yaml", lab.read("app.yaml"));
    other.ok("lock web -f app.yaml");
    other.refuses("apply carried.plan --yes", "wrong_cluster");

    // The same context name comes to mean another server.
    other.write("kubeconfig", other.kubeconfig_for(&lab.plane).to_string());
    other
        .refuses("deploy web -f app.yaml --yes", "pin_mismatch")
        .says("--repin");

    // The same address comes to lead to another cluster.
    relay.aim_at(&other, &other.plane);
    other.writes_nothing(|| lab.refuses(&format!("apply {plan} --yes"), "wrong_cluster"));
}

#[test]
fn an_unpinned_context_and_a_changed_kubectl_are_refused() {
    let lab = Lab::unpinned(&Plane::shared());
    lab.write("app.yaml", configmap("a", "1"));
    lab.refuses("deploy web -f app.yaml --yes", "unpinned")
        .says("kubectl ceremony init --context lab");
    let real = program("kubectl");
    lab.refuses(
        &format!(
            "init --kubectl {} --kubectl-digest sha256:{}",
            real.display(),
            "0".repeat(64)
        ),
        "kubectl_changed",
    );
    lab.refuses(
        &format!("init --kubectl {} --cluster-uid other", real.display()),
        "wrong_cluster",
    );

    // Bytes after the end of a program do not stop it from running.
    let (lab, altered) = (
        lab.pinned(),
        [std::fs::read(&real).unwrap(), b"x".to_vec()].concat(),
    );
    let plan = lab.plan(&configmap("a", "1"), "");
    let copy = lab.files("workspace/programs").remove(0);
    let set_mode = |path: &std::path::Path, mode| {
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap()
    };
    set_mode(&copy, 0o700);
    std::fs::write(&copy, &altered).unwrap();
    let (_, requests) =
        lab.requests(|| lab.refuses(&format!("apply {plan} --yes"), "kubectl_changed"));
    assert!(requests.is_empty(), "the changed kubectl ran");

    set_mode(&lab.write("other-kubectl", &altered), 0o700);
    lab.refuses("init --kubectl other-kubectl", "pin_mismatch");
    lab.ok("init --kubectl other-kubectl --repin");
    lab.refuses(&format!("apply {plan} --yes"), "kubectl_changed");
}

#[test]
fn a_changed_lock_an_edited_plan_and_a_wrong_or_missing_confirmation_are_refused() {
    let lab = Lab::new();
    lab.write("app.yaml", configmap("a", "reviewed"));
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.ok("plan web.lock --out web.plan");
    lab.write(
        "changed.lock",
        lab.read("web.lock").replace("reviewed", "slipped in"),
    );
    lab.refuses("apply web.plan --lock changed.lock --yes", "lock_changed");
    lab.write(
        "harmless.plan",
        lab.read("web.plan").replace("reviewed", "harmless"),
    );
    lab.refuses("apply harmless.plan --yes", "stale_plan");
    lab.refuses(
        &format!("apply web.plan --yes --confirm sha256:{}", "0".repeat(64)),
        "wrong_confirmation",
    );
    lab.refuses("apply web.plan", "confirmation_needed");
    lab.writes_nothing(|| lab.run("apply web.plan --yes --receipt web.lock"))
        .exits(2)
        .says("web.lock");

    let kept = lab.files("workspace/locks").remove(0);
    std::fs::write(kept, lab.read("changed.lock")).unwrap();
    lab.refuses("apply web.plan --yes", "document_changed");
}

#[test]
fn a_plan_is_stale_when_its_changes_or_its_head_have_moved_but_not_for_others_fields() {
    let lab = Lab::new();
    let app = |value| configmap("a", value) + &configmap("b", "1") + &deployment("web", 0, value);
    lab.deploy(&app("1"), "").exits(0);
    let (plan, rival) = (
        lab.plan(&app("2"), "--force-conflicts"),
        lab.plan(&app("3"), ""),
    );
    let apply = format!("apply {plan} --yes");

    let ours = format!(
        "apply --server-side --force-conflicts --field-manager ceremony:{}/web -f -",
        lab.namespace
    );
    for name in ["a", "b"] {
        lab.kubectl(&format!(
            r#"patch cm/{name} -p {{"data":{{"key":"edited"}}}}"#
        ));
        lab.refuses(&apply, "stale_plan")
            .says(&format!("ConfigMap/{name}"));
        lab.kubectl_with(&ours, &configmap(name, "1"));
    }
    lab.kubectl("label cm/a deployment/web team=other");
    lab.kubectl(r#"patch deployment/web --subresource status -p {"status":{"collisionCount":1}}"#);
    lab.ok(&apply);
    assert_eq!(
        lab.get("cm/a")["metadata"]["labels"],
        json!({"team": "other"})
    );
    lab.refuses(&format!("apply {rival} --yes"), "stale_plan")
        .says("generation 1");

    let plan = lab.plan(&app("4"), "");
    lab.kubectl("delete cm/a");
    lab.kubectl_with(&ours, &configmap("a", "2"));
    lab.refuses(&format!("apply {plan} --yes"), "stale_plan");
}

#[test]
fn what_is_not_chosen_is_refused_and_every_problem_is_reported() {
    let lab = Lab::new();
    let app = |value| configmap("a", value) + &configmap("b", "1");
    lab.deploy(&app("1"), "--version 2.0.0").exits(0);
    lab.kubectl("create configmap theirs --from-literal key=1");
    let refuses = |manifests: &str, flags: &str, code| {
        lab.write("next.yaml", manifests);
        lab.refuses(&format!("deploy {flags} -f next.yaml --yes"), code)
    };
    refuses(
        &(app("2") + &configmap("theirs", "1")),
        "web",
        "foreign_object",
    )
    .says("ConfigMap/theirs")
    .says("--adopt");
    refuses(&configmap("a", "1"), "other --adopt", "foreign_object")
        .says(&format!("belongs to release {}/web", lab.namespace));
    refuses(&configmap("a", "2"), "web", "object_removed")
        .says("ConfigMap/b")
        .says("--keep-removed");
    refuses(&app("2"), "web --version 1.9.0", "version_down").says("kubectl ceremony rollback web");
    refuses(&app("2"), "web --version 2.0.0", "version_reused");

    let invalid = deployment("web", 0, "1").replace("replicas: 0", "replicas: -1");
    refuses(&(app("2") + &invalid), "web", "rejected")
        .says("Deployment.apps/web: spec.replicas")
        .says("greater than or equal to 0");
    let misspelt = configmap("c", "1").replace("data: {key", "dataa: {key");
    refuses(
        &(configmap("a", "2") + &invalid + &misspelt),
        "web",
        "rejected",
    )
    .says("3 problems")
    .says("dataa");

    lab.kubectl(r#"patch cm/a --field-manager editor -p {"data":{"key":"edited"}}"#);
    refuses(&app("2"), "web", "field_conflict")
        .says(".data.key is managed by editor")
        .says("--force-conflicts");
    lab.deploy(&configmap("a", "2"), "--force-conflicts --keep-removed")
        .exits(0);
    assert_eq!(
        (
            &lab.get("cm/a")["data"]["key"],
            &lab.get("cm/b")["data"]["key"]
        ),
        (&json!("2"), &json!("1"))
    );
    lab.deploy(&configmap("a", "3"), "--retire-removed")
        .exits(0);
    assert!(
        lab.uid("cm/b").is_string(),
        "only `retire` deletes what was kept"
    );
}

#[test]
fn a_quota_with_no_room_for_the_receipt_is_refused() {
    let lab = Lab::new();
    lab.kubectl("create quota tight --hard configmaps=4");
    wait_until("the quota counts", || {
        lab.get("quota/tight")["status"]["used"]["configmaps"] == "1"
    });
    lab.write("app.yaml", configmap("a", "1"));
    lab.refuses("deploy web -f app.yaml --yes", "quota")
        .says("room for 3");
}
