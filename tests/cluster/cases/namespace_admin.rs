//! A user whose rights end at one namespace.

use super::*;

#[test]
fn admin_on_one_namespace_is_enough_for_every_command() {
    let lab = Lab::unpinned(&Plane::shared());
    lab.demote();
    let lab = lab.pinned_through_launcher();
    let app = |value| {
        configmap("settings", value) + &secret("token", value) + &deployment("web", 0, value)
    };
    lab.kubectl_with("apply -f -", &app("1"));
    lab.deploy(&(app("1") + &service("web")), "--adopt")
        .exits(0);
    lab.ok(&format!(
        "apply {} --yes",
        lab.plan(&app("2"), "--retire-removed")
    ));
    for line in [
        "status",
        "status web",
        "verify web",
        "rollback web --yes",
        "resume web",
    ] {
        lab.ok(line);
    }
    refusal(
        &lab,
        &crd("denied.example.test", &[]),
        "--keep-removed",
        "forbidden",
    )
    .says("customresourcedefinitions");
    let elsewhere = configmap("a, namespace: default", "1");
    refusal(&lab, &elsewhere, "--keep-removed", "forbidden")
        .says("configmaps")
        .says("default");
    lab.ok("retire web --all --allow-protected secret/token --yes");
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 4]);
}

#[test]
fn each_missing_permission_is_named_by_the_plan() {
    let lab = Lab::unpinned(&Plane::shared());
    let grant = |role: &str, verbs: &str, resource: &str| {
        let user = &lab.namespace;
        lab.kubectl(&format!(
            "create role {role} --verb={verbs} --resource={resource}"
        ));
        lab.kubectl(&format!(
            "create rolebinding {role} --role {role} --user {user}"
        ));
        let can = format!(
            "auth can-i {} {resource} --as {user}",
            verbs.split(',').next().unwrap()
        );
        wait_until("the role is in force", || {
            lab.try_kubectl(&can).code == Some(0)
        });
    };
    grant("home", "get", "namespaces");
    grant("head", "get,list,create", "configmaps");
    grant("web", "get,create,patch", "deployments");
    grant("look", "get", "services");
    lab.edit_kubeconfig(|config| config["users"][0]["user"]["as-groups"] = json!([]));
    lab.ok(&format!("init --kubectl {}", program("kubectl").display()));
    refusal(
        &lab,
        &(deployment("web", 1, "1") + &service("web")),
        "",
        "forbidden",
    )
    .says(r#"cannot patch resource \"services\""#)
    .says("may not update configmaps");

    grant("renew", "update", "configmaps");
    let shown = lab.ok(&format!(
        "show {}",
        lab.plan(&deployment("web", 1, "1"), "")
    ));
    shown
        .says("may not list deployments.apps")
        .says("may not list pods")
        .says("may not list replicasets.apps");
}
