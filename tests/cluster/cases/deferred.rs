//! A dry run is put off only where the release itself removes the cause, and the plan names that cause.

use super::*;
use crate::verification::rollouts::{ordered, start_deploy};

fn deferral<'a>(plan: &'a Value, object: &str) -> &'a str {
    change(plan, object)["deferred"].as_str().unwrap()
}

fn quota(services: u32) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: budget}}, spec: {{hard: {{services: {services}}}}}}}\n"
    )
}

fn await_counted(lab: &Lab, services: &str) {
    wait_until("the quota is counted", || {
        lab.get("quota/budget")["status"]["used"]["services"] == services
    });
}

#[test]
fn a_quota_that_the_release_raises_is_waited_for() {
    let lab = Lab::new();
    let version = |name: &str| case(&lab, &format!("quota-raised-with-its-use/{name}.yaml"));
    lab.deploy(&version("v1"), "").exits(0);
    await_counted(&lab, "1");
    let (file, planned) = plan(&lab, &version("v2"), "");
    assert!(deferral(&planned, "Service/back").contains("ResourceQuota/budget"));
    assert_eq!(
        lab.json(&format!("apply {file} --yes"))["outcome"],
        "verified"
    );

    // Without annotations they are in one stage. A quota that is raised too little is no excuse.
    let three = service("front") + &service("back") + &service("third");
    await_counted(&lab, "2");
    refusal(&lab, &(quota(2) + &three), "", "rejected").says("exceeded quota");
    refusal(
        &lab,
        &(quota(3) + &three + &service("fourth")),
        "",
        "rejected",
    );
    lab.deploy(&(quota(3) + &three), "").exits(0);
    await_counted(&lab, "3");
    let renamed = quota(3) + &three.replace("third", "fourth");
    refusal(&lab, &renamed, "--retire-removed", "rejected").says("first make room with");
}

#[test]
fn a_limit_range_defers_only_what_it_will_allow() {
    let lab = Lab::new();
    let range = |most: &str| {
        let limits = json!([{"type": "PersistentVolumeClaim", "max": {"storage": most}}]);
        format!(
            "---\n{}\n",
            json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "sizes"}, "spec": {"limits": limits}})
        )
    };
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: big},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}\n";
    lab.deploy(&range("2Gi"), "").exits(0);
    lab.write("claim.yaml", claim);
    wait_until("the range is in force", || {
        lab.try_kubectl("create --dry-run=server -f claim.yaml")
            .code
            != Some(0)
    });
    refusal(&lab, &(range("3Gi") + claim), "", "rejected");
    let planned = plan(&lab, &(range("5Gi") + claim), "").1;
    assert!(deferral(&planned, "PersistentVolumeClaim/big").contains("LimitRange/sizes"));
}

/// A policy that holds this lab's ConfigMaps to `rule`, and its binding.
fn admission_policy(lab: &Lab, rule: &str, action: &str) -> String {
    let (version, name) = ("admissionregistration.k8s.io/v1", &lab.namespace);
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]);
    let policy = json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": {
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "ours", "expression": format!("request.namespace == '{name}' && request.name.startsWith('guarded')")}],
        "validations": [{"expression": rule, "message": "not so"}],
    }});
    let binding = json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name},
        "spec": {"policyName": name, "validationActions": [action]}});
    format!("---\n{policy}\n---\n{binding}\n")
}

fn await_admission(lab: &Lab) {
    wait_until("the policy is in force", || {
        let probe =
            lab.try_kubectl("create configmap guarded-probe --from-literal key=0 --dry-run=server");
        probe.stderr.contains("not so")
    });
}

#[test]
fn an_admission_policy_that_the_release_relaxes_is_written_first() {
    let lab = Lab::new();
    let strict = admission_policy(&lab, "object.data.key == '1'", "Deny");
    lab.deploy(&strict, "").exits(0);
    await_admission(&lab);
    let wanted = configmap("guarded", "2");
    let relabelled = strict.replace(r#""metadata":{"#, r#""metadata":{"labels":{"v":"2"},"#);
    refusal(&lab, &(relabelled + &wanted), "", "rejected").says("not so");

    let relaxed = admission_policy(&lab, "object.data.key != '0'", "Deny") + &wanted;
    let (file, planned) = plan(&lab, &relaxed, "");
    assert!(deferral(&planned, "ConfigMap/guarded").contains("ValidatingAdmissionPolicy"));
    let (_, writes) = lab.writes(|| lab.ok(&format!("apply {file} --yes")));
    assert_eq!(applied(&writes), [&lab.namespace, "guarded"]);
}

#[test]
fn the_warnings_of_a_deferred_dry_run_are_shown() {
    let lab = Lab::new();
    let namespace = format!("{}-new", lab.namespace);
    let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
    let guarded = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}});
    let workload = deployment(&format!("web, namespace: {namespace}"), 0, "1")
        .replace(&format!("app: web, namespace: {namespace}"), "app: web");
    lab.deploy(&format!("{guarded}\n{workload}"), "")
        .exits(0)
        .says("Deployment.apps/web: would violate PodSecurity");
}

#[test]
fn a_kind_that_the_releases_operator_installs_is_waited_for() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    let (operator, resource) = (
        deployment("operator", 1, "1"),
        widget(&group, "w", "size: 1"),
    );
    refusal(&lab, &(operator.clone() + &resource), "", "unknown_kind");

    let app = ordered(-1, &operator) + &resource;
    assert!(deferral(&plan(&lab, &app, "").1, "/w").contains("Deployment.apps/operator"));
    let deploy = start_deploy(&lab, &app, "");
    play_kubelet(&lab, "operator", 1, PodState::Ready, 0);
    lab.kubectl_with("create -f -", &crd(&group, &["size"]));
    assert_eq!(deploy.wait().exits(0).json()["outcome"], "verified");
    assert_eq!(lab.get(&format!("widgets.{group}/w"))["spec"]["size"], 1);
}

#[test]
fn a_webhook_that_the_release_repairs_is_waited_for() {
    let lab = Lab::new();
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": lab.namespace},
        "webhooks": [{
            "name": "down.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 1,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
            // No such port, so the server fails before it dials anything.
            "clientConfig": {"service": {"namespace": lab.namespace, "name": "hook", "port": 9}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["serviceaccounts"]}],
        }],
    });
    let release =
        |tag: &str| format!("{webhook}\n") + &service("hook") + &deployment("hook", 0, tag);
    lab.deploy(&release("1"), "").exits(0);
    wait_until("the webhook is in force", || {
        lab.try_kubectl("create serviceaccount probe --dry-run=server")
            .code
            == Some(1)
    });
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n";
    let planned = plan(&lab, &(release("2") + account), "").1;
    assert!(deferral(&planned, "ServiceAccount/robot").contains("Deployment.apps/hook"));
    lab.kubectl(&format!(
        "delete validatingwebhookconfiguration {}",
        lab.namespace
    ));
}

#[test]
fn a_new_namespaces_default_account_is_taken_over() {
    let lab = Lab::new();
    let tenant = format!("{}-tenant", lab.namespace);
    let app = case(&lab, "default-service-account/v1.yaml").replace("tenant-blue", &tenant);
    lab.deploy(&app, "").exits(0).says("it is taken over");
    let account = format!("serviceaccount/default -n {tenant}");
    assert_eq!(
        lab.get(&account)["imagePullSecrets"][0]["name"],
        "mirror-login"
    );
    assert_settled(&lab, &app);
    lab.refuses(
        &format!("retire web {tenant}/sa/default --yes"),
        "protected",
    )
    .says("would make it again");
    lab.ok(&format!(
        "retire web --all --yes --timeout 60s --allow-protected namespace/{tenant}"
    ));

    // In a namespace that is not the release's, others may rely on it as it is.
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: a}]}";
    wait_until("it is there", || !lab.get("sa/default").is_null());
    refusal(&lab, account, "--create-namespace", "foreign_object");
}

#[test]
fn a_node_port_goes_from_one_service_to_another() {
    let lab = Lab::new();
    let version = |name: &str| case(&lab, &format!("renamed-port-holder/{name}.yaml"));
    // The server chooses the port, since other labs share it.
    lab.deploy(&version("v1").replace(", nodePort: 30871", ""), "")
        .exits(0);
    let port = lab.get("service/door-old")["spec"]["ports"][0]["nodePort"].to_string();
    let renamed = version("v2").replace("30871", &port);
    let refused = refusal(&lab, &renamed, "--retire-removed", "rejected").says("Service/door-old");
    let hint = refused.json()["error"]["hint"].take();
    let retire = hint.as_str().unwrap().split('`').nth(1).unwrap();
    lab.ok(&format!(
        "{} --yes",
        retire.trim_start_matches("kubectl ceremony ")
    ));
    lab.deploy(&renamed, "").exits(0);

    let given_up = renamed
        .replace("NodePort", "ClusterIP")
        .replace(&format!(", nodePort: {port}"), "");
    let heir = renamed
        .split("---\n")
        .last()
        .unwrap()
        .replace("door-new", "door-next");
    lab.deploy(&format!("{given_up}---\n{heir}"), "")
        .exits(0)
        .says("gives up what this takes");
}

#[test]
fn a_resource_too_large_for_etcd_is_announced_and_written_first() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    let definition = crd(&group, &["text"]).replace("integer", "string");
    lab.deploy(&definition, "").exits(0);
    let large = widget(&group, "large", &format!("text: {}", "x".repeat(1_700_000)));
    lab.deploy(&(definition + &configmap("a", "1") + &large), "")
        .exits(4)
        .says("takes 1.7 MB, and etcd stores at most 1.5 MiB");
    assert!(lab.get("cm/a").is_null());
}
