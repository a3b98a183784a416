//! What a dry run cannot show: fields that stay, and fields that are rightly somebody else's.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

/// `webhook.py`, admitting this lab's namespace for as long as it lives.
struct Webhook<'a> {
    lab: &'a Lab,
    _server: Running,
}

impl<'a> Webhook<'a> {
    fn start(lab: &'a Lab) -> Self {
        let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook";
        shell(
            lab,
            &format!("{request} -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate"),
        )
        .exits(0);
        let mut python = Command::new("python3");
        python.arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/cluster/cases/webhook.py"
        ));
        python
            .args(["certificate", "key"].map(|name| lab.path(name)))
            .arg(lab.write("port", ""));
        let webhook = Self {
            lab,
            _server: Running::start(python),
        };
        wait_until("the webhook listens", || lab.read("port").ends_with('\n'));
        let url = format!("https://127.0.0.1:{}/", lab.read("port").trim());
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": lab.namespace},
            "webhooks": [{
                "name": "mutate.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "timeoutSeconds": 30,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
                "clientConfig": {"url": url, "caBundle": STANDARD.encode(lab.read("certificate"))},
                "rules": [{
                    "apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"],
                    "resources": ["deployments", "configmaps", "secrets"],
                }],
            }],
        });
        lab.kubectl_with("create -f -", &configuration.to_string());
        let probe = "create configmap probe --dry-run=server -o json";
        wait_until("the webhook is in force", || {
            lab.kubectl(probe).contains("example.test/request")
        });
        webhook
    }
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        self.lab.try_kubectl(&format!(
            "delete mutatingwebhookconfiguration/{}",
            self.lab.namespace
        ));
    }
}

#[test]
fn a_release_settles_under_a_mutating_webhook() {
    let lab = Lab::new();
    let _webhook = Webhook::start(&lab);
    let app = |tag: &str| {
        deployment("web", 0, tag)
            + "      tolerations: [{key: own, operator: Exists}]\n"
            + &secret("token", "s3cr3t-value")
    };
    lab.deploy(&app("1"), "").exits(0);
    assert_settled(&lab, &app("1"));

    let (file, plan) = plan(&lab, &app("2"), "");
    assert_eq!(
        plan["summary"]["update"], 1,
        "a stamp alone does not change the Secret: {plan:#}"
    );
    let diff = &change(&plan, "/web")["diff"];
    assert_eq!(
        each(diff, "after"),
        ["mirror.invalid/registry.invalid/app:2"]
    );
    lab.ok(&format!("show {file}"))
        .says("also sets .metadata.annotations.example.test/request");
    lab.ok(&format!("apply {file} --yes"));
    assert_eq!(
        each(
            &lab.get("deploy/web")["spec"]["template"]["spec"]["containers"],
            "name"
        ),
        ["main", "sidecar"]
    );

    lab.kubectl("annotate deploy/web secret/token team=shop");
    assert_settled(&lab, &app("2"));
    lab.ok("verify web");
}

#[test]
fn a_field_that_leaves_the_manifests_and_stays_is_named() {
    let lab = Lab::new();
    let settings =
        |more: &str| configmap("settings", "1").replace("\"1\"}", &format!("\"1\"{more}}}"));
    let before = settings(", shared: x, taken: x, ours: x") + &deployment("web", 0, "1");
    lab.deploy(&(before + "      serviceAccountName: old\n"), "")
        .exits(0);
    let theirs = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {shared: x, taken: z}}";
    lab.kubectl_with(
        "apply --server-side --force-conflicts --field-manager=other -f -",
        &format!("---\n{theirs}"),
    );

    let after = settings("") + &deployment("web", 0, "1");
    let (file, plan) = plan(&lab, &after, "");
    assert_eq!(
        each(&plan["retained"], "path"),
        [
            ".data.shared",
            ".data.taken",
            ".spec.template.spec.serviceAccountName"
        ]
    );
    lab.ok(&format!("apply {file} --yes"))
        .says("will stay: other manages it")
        .says("twin field");
    assert_eq!(
        lab.get("cm/settings")["data"],
        json!({"key": "1", "shared": "x", "taken": "z"})
    );
    assert_eq!(
        lab.get("deploy/web")["spec"]["template"]["spec"]["serviceAccountName"],
        "old"
    );
    assert_settled(&lab, &after);
}

#[test]
fn aggregated_rules_and_injected_bundles_stay_with_their_controllers() {
    let lab = Lab::new();
    let name = &lab.namespace;
    let app = |label: &str| {
        let head = format!(
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name}"
        );
        format!(
            "---\n{head}, labels: {{v: {label}}}}}
aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{into: {name}}}}}]}}
rules: []
---\n{head}-part, labels: {{into: {name}}}}}
rules: [{{apiGroups: [''], resources: [pods], verbs: [get]}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {name}, labels: {{v: {label}}}}}
webhooks:
- name: none.example.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {{caBundle: Cg==, service: {{namespace: {name}, name: absent}}}}
"
        )
    };
    lab.deploy(&app("a"), "").exits(0);
    let (role, webhook) = (
        format!("clusterrole/{name}"),
        format!("validatingwebhookconfiguration/{name}"),
    );
    wait_until("the rules are aggregated", || {
        lab.get(&role)["rules"][0].is_object()
    });
    let inject =
        r#"[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":"cmVhbA=="}]"#;
    lab.kubectl(&format!(
        "patch {webhook} --field-manager=cainjector --type=json -p {inject}"
    ));
    assert_settled(&lab, &app("a"));

    lab.deploy(&app("b"), "").exits(0);
    assert_eq!(lab.get(&role)["rules"][0]["verbs"], json!(["get"]));
    assert_eq!(
        lab.get(&webhook)["webhooks"][0]["clientConfig"]["caBundle"],
        "cmVhbA=="
    );
    assert_settled(&lab, &app("b"));
}

#[test]
fn replicas_stay_with_the_autoscaler_until_the_manifests_change_them() {
    let lab = Lab::new();
    let (first, second) = (
        case(&lab, "hpa-replicas/v1.yaml"),
        case(&lab, "hpa-replicas/v2.yaml"),
    );
    let replicas = |name: &str| lab.get(&format!("deploy/{name}"))["spec"]["replicas"].clone();
    lab.deploy(&first, "--no-wait").exits(0);
    wait_until("the autoscaler has scaled", || replicas("web") == 3);
    assert_settled(&lab, &first);
    lab.deploy(&first.replace("app:1", "app:2"), "--no-wait")
        .exits(0);
    assert_eq!(replicas("web"), 3);
    refusal(
        &lab,
        &first.replace("replicas: 1", "replicas: 2"),
        "",
        "field_conflict",
    )
    .says("(through scale)");

    let file = lab.plan(&second, "");
    lab.ok(&format!("show {file}"))
        .says("~ .spec.replicas: 4 -> 1");
    lab.ok(&format!("apply {file} --yes --no-wait"));
    assert_eq!([replicas("web"), replicas("plain")], [3, 1]);
}

#[test]
fn a_create_shows_what_admission_changes_and_is_held_to_that() {
    let lab = Lab::new();
    let pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main, image: x,
        resources: {limits: {cpu: 1000m}, requests: {cpu: 0.5}}, livenessProbe: {httpGet: {port: 80}}}]}}\n";
    wait_until("pods are admitted", || !lab.get("sa/default").is_null());
    let app = deployment("web", 0, "1") + &job("task", "1", "") + &service("web") + pod;
    let (before, planned) = plan(&lab, &app, "");
    for change in planned["changes"].as_array().unwrap() {
        assert_eq!(change["admitted"], json!([]), "defaults are not admission");
    }

    let _webhook = Webhook::start(&lab);
    lab.refuses(&format!("apply {before} --yes --no-wait"), "stale_plan")
        .says("changed differently by admission");
    let after = lab.plan(&app, "");
    lab.ok(&format!("apply {after} --yes --no-wait"))
        .says("! admission changes it:")
        .says(r#""registry.invalid/app:1" -> "mirror.invalid/registry.invalid/app:1""#)
        .says(r#"+ .spec.template.spec.containers[name="sidecar"]"#)
        .says("+ .spec.template.spec.tolerations")
        .says("(differs each time)");
}
