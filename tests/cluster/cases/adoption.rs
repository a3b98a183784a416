//! Taking over what other tools deployed, and taking back what they changed.

use super::*;

/// `extra` is a field in each object that a later version drops.
fn app(name: &str, extra: bool) -> String {
    let (settings, web) = (configmap(name, "1"), deployment(name, 1, "1"));
    let objects = match extra {
        true => {
            settings.replace("\"1\"}", "\"1\", extra: x}")
                + &web.replace("main,", "main, env: [{name: EXTRA}],")
        }
        false => settings + &web,
    };
    objects + &service(name) + &secret(name, "s3cr3t-value")
}

#[test]
fn adoption_restarts_nothing_and_a_later_removal_really_removes() {
    let lab = Lab::new();
    let tools = [
        ("applied", "apply", "kubectl-client-side-apply"),
        ("created", "create", "kubectl-create"),
        (
            "synced",
            "apply --server-side --field-manager=syncer",
            "syncer",
        ),
    ];
    for (name, command, _) in tools {
        lab.kubectl_with(&format!("{command} -f -"), &app(name, true));
    }
    lab.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
    );
    lab.write("chart/templates/app.yaml", app("charted", true));
    let seed = configmap("seed, annotations: {helm.sh/hook: pre-install}", "1");
    lab.write("chart/templates/seed.yaml", &seed);
    helm(&lab, "install old chart");
    lab.kubectl("delete cm/seed");
    lab.kubectl("rollout restart deploy/applied");
    let all = |extra| {
        ["applied", "created", "synced", "charted"]
            .map(|name| app(name, extra))
            .concat()
            + &seed
    };
    let running =
        || lab.kubectl("get deploy,svc -o jsonpath={.items[*].metadata.uid}{.items[*].spec}");
    let before = running();

    refusal(&lab, &all(true), "", "foreign_object")
        .says("16 problems")
        .says("--adopt");
    let (file, plan) = plan(&lab, &all(true), "--adopt");
    assert_eq!(
        each(&plan["changes"], "action"),
        ["adopt"; 16],
        "the install hook has had its turn"
    );
    for (name, _, manager) in tools.into_iter().chain([("charted", "", "helm")]) {
        assert_eq!(
            change(&plan, &format!("Deployment.apps/{name}"))["takesOver"],
            json!([manager])
        );
    }
    lab.ok(&format!("show {file}"))
        .says("16 to adopt")
        .says("helm uninstall old")
        .never_says("restart");
    assert!(!lab.read(&file).contains("s3cr3t") && !lab.read(&file).contains("czNjcjN0"));
    lab.ok(&format!("apply {file} --yes --no-wait"));
    assert_eq!(running(), before);
    assert_settled(&lab, &all(true));

    lab.deploy(&all(false), "--no-wait").exits(0);
    let left = lab
        .kubectl("get cm,deploy,secret applied created synced charted -o json")
        .to_lowercase();
    for gone in ["extra", "last-applied", "meta.helm.sh"] {
        assert!(!left.contains(gone), "{gone} is still there: {left}");
    }
    assert!(left.contains("restartedat"));
}

#[test]
fn the_plan_lists_what_the_old_tool_set_and_the_manifests_lack() {
    let lab = Lab::new();
    script(&lab, "client-side-migration/setup.sh");
    let manifests = case(&lab, "client-side-migration/v1.yaml");
    let (file, plan) = plan(&lab, &manifests, "--adopt");
    for name in ["/same", "/changed", "/created"] {
        let removal = json!({"path": ".data.old", "before": "x"});
        assert!(
            change(&plan, name)["diff"]
                .as_array()
                .unwrap()
                .contains(&removal),
            "{plan:#}"
        );
    }
    lab.ok(&format!("apply {file} --yes"));
    let data = lab.kubectl("get cm same changed created -o jsonpath={.items[*].data}");
    assert_eq!(data, r#"{"a":"1"} {"a":"2"} {"a":"1"}"#);
    lab.refuses("deploy other -f app.yaml --adopt --yes", "foreign_object")
        .says("belongs to release");
}

#[test]
fn a_plain_apply_or_edit_is_drift_and_is_mended_as_planned() {
    let lab = Lab::new();
    let manifests = configmap("settings", "1") + &deployment("web", 0, "1");
    lab.deploy(&manifests, "").exits(0);
    lab.kubectl_with(
        "apply -f -",
        &configmap("settings", "2").replace("\"2\"}", "\"2\", stray: x}"),
    );
    let edit = format!(
        "KUBE_EDITOR='sed -i s/app:1/app:9/' {} edit deploy/web",
        program("kubectl").display()
    );
    shell(&lab, &edit).exits(0);
    lab.run("verify web")
        .exits(1)
        .says("kubectl-client-side-apply")
        .says("kubectl-edit");
    refusal(&lab, &manifests, "", "field_conflict").says("--force-conflicts");

    let (file, plan) = plan(&lab, &manifests, "--force-conflicts");
    assert_eq!(
        each(&change(&plan, "/settings")["diff"], "path")[..2],
        [".data.key", ".data.stray"]
    );
    assert_eq!(
        each(&change(&plan, "/web")["diff"], "after"),
        ["registry.invalid/app:1"]
    );
    lab.ok(&format!("apply {file} --yes"));
    assert_eq!(lab.get("cm/settings")["data"], json!({"key": "1"}));
    assert_settled(&lab, &manifests);

    // This one changes no value, but leaves kubectl a migration to make on the next write.
    lab.kubectl_with("apply -f -", &configmap("settings", "1"));
    lab.deploy(&manifests.replace("\"1\"", "\"3\""), "")
        .exits(0);
    assert_eq!(
        each(
            &lab.get("cm/settings")["metadata"]["managedFields"],
            "operation"
        ),
        ["Apply"]
    );
}
