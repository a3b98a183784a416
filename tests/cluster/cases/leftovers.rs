//! What exports and Helm leave behind.

use serde_json::json;

use crate::support::*;

#[test]
fn an_export_and_a_secret_from_string_data_are_adopted_and_then_upgraded() {
    let lab = Lab::new();
    lab.kubectl_with("create -f -", &deployment("web", 0, "1"));
    lab.kubectl_with(
        "apply --server-side --field-manager helm -f -",
        &secret("token", "value").replace("{key", "{old: x, key"),
    );
    wait_until("it has a revision", || {
        lab.get("deployment/web")["metadata"]["annotations"].is_object()
    });
    let export = lab.kubectl("get deployment/web -o yaml") + &secret("token", "value");
    let plan = lab.plan(&export, "--adopt");
    lab.ok(&format!("show {plan}")).says("- .data.old");
    lab.ok(&format!("apply {plan} --yes"));
    assert_eq!(lab.get("secret/token")["data"], json!({"key": "dmFsdWU="}));
    lab.deploy(&export.replace("app:1", "app:2"), "").exits(0);
    lab.ok("verify web");
}

#[test]
fn helms_old_hook_run_is_not_adopted_and_what_it_keeps_is_protected() {
    let lab = Lab::new();
    let annotated = |manifest: String, annotation: &str| {
        manifest.replacen(
            "metadata: {",
            &format!("metadata: {{annotations: {{{annotation}}}, "),
            1,
        )
    };
    let hook = annotated(
        job("migrate", "1", ""),
        "helm.sh/hook: 'pre-install,pre-upgrade'",
    );
    lab.kubectl_with("apply --server-side --field-manager helm -f -", &hook);
    lab.write(
        "chart.yaml",
        "Pulled: registry.invalid/chart:1\nDigest: sha256:00\n".to_owned()
            + &hook
            + &configmap("a", "1"),
    );
    lab.refuses("deploy web -f chart.yaml --adopt --yes", "foreign_object")
        .says("delete that run");

    lab.deploy(
        &annotated(configmap("kept", "1"), "helm.sh/resource-policy: keep"),
        "",
    )
    .exits(0);
    lab.refuses("retire web --all --yes", "protected")
        .says("its chart says to keep it");
    lab.ok("retire web --all --allow-protected cm/kept --out allowed.plan");
}
