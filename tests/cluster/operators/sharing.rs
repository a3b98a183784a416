//! Fields that the release sets and others then change.

use super::*;

fn edit(lab: &Lab, manager: &str, object: &str, patch: Value) {
    lab.kubectl(&format!(
        "patch {object} --field-manager {manager} -p '{patch}'"
    ));
}

/// With the lock, and from the receipt alone.
#[track_caller]
fn assert_drift(lab: &Lab, expected: bool) {
    lab.purge_stored();
    for lab in [lab, &lab.elsewhere()] {
        let report = lab.run("verify web --timeout 0s -o json").json()["contexts"][0].take();
        assert_eq!(report["drift"] != json!([]), expected, "{report:#}");
    }
}

#[track_caller]
fn conflicts(lab: &Lab, manifests: &str, flags: &str) -> Run {
    lab.write("app.yaml", manifests);
    lab.refuses(
        &format!("deploy web -f app.yaml --yes {flags}"),
        "field_conflict",
    )
}

fn sized(tag: &str, cpu: &str) -> String {
    let resources = format!("{{name: main, resources: {{requests: {{cpu: {cpu}}}}},");
    deployment("web", 0, tag).replace("{name: main,", &resources)
}

fn resized(cpu: &str) -> Value {
    let container = json!({"name": "main", "resources": {"requests": {"cpu": cpu}}});
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

fn cpu(lab: &Lab) -> Value {
    let pod = lab.get("deploy/web")["spec"]["template"]["spec"].take();
    pod["containers"][0]["resources"]["requests"]["cpu"].clone()
}

#[test]
fn an_ignored_path_is_anyones_until_the_manifests_change_it() {
    let lab = Lab::new();
    let flag = policy(
        &lab,
        "ignore: [{object: deploy/web, paths: [/spec/template/spec/containers/*/resources]}]",
    );
    lab.deploy(&sized("1", "100m"), flag).exits(0);
    edit(&lab, "someone", "deploy/web", resized("300m"));
    assert_drift(&lab, false);
    lab.writes_nothing(|| lab.deploy(&sized("1", "100m"), flag))
        .exits(0);

    let elsewhere = lab.elsewhere();
    elsewhere.write("policy.yaml", lab.read("policy.yaml"));
    elsewhere
        .deploy(&sized("2", "100m"), flag)
        .exits(0)
        .says("stays with the controller");
    assert_eq!(cpu(&lab), "300m");
    conflicts(&lab, &sized("2", "200m"), flag).says("managed by someone");
    conflicts(&lab, &sized("2", "100m"), "");
    lab.deploy(&sized("2", "200m"), &format!("{flag} --force-conflicts"))
        .exits(0);
    assert_eq!(cpu(&lab), "200m");

    // Where the release is the only owner, leaving the field out would delete it.
    let edited = lab
        .kubectl("get deploy/web -o json --show-managed-fields")
        .replace("200m", "400m");
    let mut edited: Value = serde_json::from_str(&edited).unwrap();
    let managers = edited["metadata"]["managedFields"].take();
    edit(&lab, "someone", "deploy/web", resized("400m"));
    let restore = json!({"metadata": {"managedFields": managers}});
    lab.kubectl(&format!(
        "patch deploy/web --type merge --patch-file {}",
        lab.write("patch", restore.to_string()).display()
    ));
    lab.deploy(&sized("3", "200m"), flag).exits(0);
    assert_eq!(cpu(&lab), "400m");
}

#[test]
fn an_ignored_manager_may_change_what_a_person_may_not() {
    let lab = Lab::new();
    let flag = policy(&lab, "ignore: [{managers: [rightsizer]}]");
    lab.deploy(&sized("1", "100m"), flag).exits(0);
    edit(&lab, "rightsizer", "deploy/web", resized("300m"));
    assert_drift(&lab, false);
    lab.deploy(&sized("2", "100m"), flag).exits(0);
    assert_eq!(cpu(&lab), "300m");

    edit(&lab, "kubectl-edit", "deploy/web", resized("900m"));
    assert_drift(&lab, true);
    conflicts(&lab, &sized("2", "100m"), flag).says("kubectl-edit");
}

#[test]
fn an_allowed_edit_of_the_pod_template_during_the_rollout_is_followed() {
    let lab = Lab::new();
    let flag = policy(&lab, "ignore: [{managers: [rightsizer]}]");
    let app =
        sized("1", "100m").replace("replicas: 0", "replicas: 1\n  strategy: {type: Recreate}");
    let deploy = start_deploy(&lab, &app, flag);
    wait_until("it has a pod", || {
        !lab.kubectl("get pods -o name").is_empty()
    });
    edit(&lab, "rightsizer", "deploy/web", resized("300m"));
    wait_until("the pod is replaced", || {
        lab.kubectl("get pods -o jsonpath={..requests.cpu}") == "300m"
    });
    play_kubelet(&lab, "web", 1, PodState::Ready, 0);
    assert_eq!(deploy.wait().exits(0).json()["outcome"], "verified");
}

#[test]
fn a_part_of_a_list_that_the_server_keeps_whole_can_be_ignored() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    let pools = "pools: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}, size: {";
    let definition = crd(&group, &["size"]).replace("size: {", pools);
    let app = |size: u32| {
        definition.clone()
            + &widget(
                &group,
                "w",
                &format!("size: {size}, pools: [{{name: a, count: 1, zone: x}}]"),
            )
    };
    let flag = policy(
        &lab,
        "ignore: [{object: 'widget/*', paths: [/spec/pools/*/count]}]",
    );
    lab.deploy(&app(1), flag).exits(0);
    let object = format!("widgets.{group}/w");
    let set = |count: u32, zone: &str| {
        let patch = json!({"spec": {"pools": [{"name": "a", "count": count, "zone": zone}]}});
        edit(&lab, "scaler", &format!("{object} --type merge"), patch);
    };
    set(5, "x");
    assert_drift(&lab, false);
    lab.deploy(&app(2), flag).exits(0);
    assert_eq!(lab.get(&object)["spec"]["pools"][0]["count"], 5);
    set(5, "y");
    assert_drift(&lab, true);
}

#[test]
fn a_rotated_secret_keeps_its_value_and_leaves_no_digest_of_it() {
    let lab = Lab::new();
    let flag = policy(&lab, "ignore: [{object: secret/s, paths: [/data/key]}]");
    let app = |value: &str| secret("s", "initial") + &configmap("a", value);
    let receipt = lab
        .deploy(&app("1"), &format!("{flag} -o json"))
        .exits(0)
        .json();
    let mut inventory = receipt["inventory"].as_array().unwrap().iter();
    let entry = inventory.find(|it| it["shared"].is_array()).unwrap();
    assert_eq!(entry["shared"], json!([{"path": ".data.key"}]));
    edit(
        &lab,
        "rotator",
        "secret/s",
        json!({"data": {"key": "cm90YXRlZA=="}}),
    );
    lab.deploy(&app("2"), flag).exits(0);
    assert_eq!(lab.get("secret/s")["data"]["key"], "cm90YXRlZA==");
}

#[test]
fn aks_and_istiod_may_edit_their_fields_of_a_webhook() {
    let lab = Lab::new();
    let app = |timeout: u32| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": lab.namespace}, "webhooks": [{
            "name": "a.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "failurePolicy": "Ignore", "timeoutSeconds": timeout, "namespaceSelector": {"matchLabels": {"a": "b"}},
            "clientConfig": {"service": {"namespace": lab.namespace, "name": "none"}},
        }]})
        .to_string()
    };
    let object = format!("validatingwebhookconfiguration/{}", lab.namespace);
    let set = |manager: &str, field: &str, value: Value| {
        edit(
            &lab,
            manager,
            &object,
            json!({"webhooks": [{"name": "a.example.test", field: value}]}),
        );
    };
    lab.deploy(&app(1), "").exits(0);
    let excluded =
        json!({"matchExpressions": [{"key": "control-plane", "operator": "DoesNotExist"}]});
    set("admissionsenforcer", "namespaceSelector", excluded);
    set("pilot-discovery", "failurePolicy", json!("Fail"));
    assert_drift(&lab, false);
    lab.deploy(&app(2), "").exits(0);
    let webhook = lab.get(&object)["webhooks"][0].take();
    assert!(
        webhook["failurePolicy"] == "Fail"
            && webhook["namespaceSelector"]["matchExpressions"].is_array()
    );

    set(
        "kubectl-edit",
        "namespaceSelector",
        json!({"matchLabels": {"a": "c"}}),
    );
    assert_drift(&lab, true);
}

fn select_revision(lab: &Lab, manager: &str, hash: &str) {
    let selector = json!({"spec": {"selector": {"rollouts-pod-template-hash": hash}}});
    edit(lab, manager, "service/web", selector);
}

#[test]
fn argo_rollouts_may_add_its_hash_to_a_selector() {
    let lab = Lab::new();
    lab.deploy(&service("web"), "").exits(0);
    select_revision(&lab, "rollouts-controller", "abc");
    assert_drift(&lab, false);
    let moved = service("web").replace("port: 80", "port: 81");
    lab.deploy(&moved, "").exits(0);

    let retargeted = moved.replace("app: web", "app: shop");
    conflicts(&lab, &retargeted, "");
    lab.deploy(&retargeted, "--force-conflicts").exits(0);
    lab.deploy(&retargeted.replace("81", "82"), "").exits(0);
    assert_eq!(
        lab.get("service/web")["spec"]["selector"],
        json!({"app": "shop", "rollouts-pod-template-hash": "abc"})
    );
    select_revision(&lab, "kubectl-edit", "def");
    assert_drift(&lab, true);
}

#[test]
fn a_receipt_of_the_released_build_is_replaced_if_it_takes_an_allowed_edit_for_drift() {
    let lab = Lab::new();
    lab.write("app.yaml", service("web"));
    let released = lab.command_of(
        &variable("RELEASED_BIN").join("kubectl-ceremony"),
        "deploy web -f app.yaml --yes",
    );
    Running::start(released).wait().exits(0);
    lab.writes_nothing(|| lab.deploy(&service("web"), ""))
        .exits(0);
    select_revision(&lab, "rollouts-controller", "abc");
    lab.deploy(&service("web"), "")
        .exits(0)
        .says("generation 2");
    assert_drift(&lab, false);
}

#[test]
fn keda_may_scale_to_zero_what_a_scaled_object_names() {
    let lab = Lab::new();
    let definition = crd("keda.sh", &["size"])
        .replace(
            "size: {type: integer}",
            "scaleTargetRef: {type: object, properties: {name: {type: string}}}",
        )
        .replace("Widget", "ScaledObject")
        .replace("widget", "scaledobject");
    lab.kubectl_with("create -f -", &definition);
    let scaler =
        widget("keda.sh", "web", "scaleTargetRef: {name: web}").replace("Widget", "ScaledObject");
    lab.kubectl("wait --for condition=Established crd/scaledobjects.keda.sh");
    lab.kubectl_with("create -f -", &scaler);
    let app = |tag| deployment("web", 2, tag) + &deployment("other", 2, "1");
    lab.deploy(&app("1"), "--no-wait").exits(0);

    // Neither KEDA nor kubectl leaves its name when it scales to zero.
    lab.kubectl("scale deploy/web --replicas 0");
    assert_drift(&lab, false);
    lab.deploy(&app("2"), "--no-wait").exits(0);
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 0);
    lab.kubectl("scale deploy/other --replicas 0");
    assert_drift(&lab, true);
}

#[test]
fn conflicts_can_be_forced_for_one_object_alone() {
    let lab = Lab::new();
    let app = configmap("a", "1") + &configmap("b", "1");
    lab.deploy(&app, "").exits(0);
    for name in ["cm/a", "cm/b"] {
        edit(&lab, "someone", name, json!({"data": {"key": "2"}}));
    }
    conflicts(&lab, &app, "--force-conflicts=cm/a")
        .says("ConfigMap/b")
        .never_says("ConfigMap/a");
    lab.deploy(
        &app,
        "--force-conflicts=cm/a --force-conflicts=configmap/b --force-conflicts=cm/c",
    )
    .exits(0)
    .says("--force-conflicts=cm/c forces nothing");
}

#[test]
fn an_ignored_field_keeps_its_value_through_adoption() {
    let lab = Lab::new();
    let flag = policy(
        &lab,
        "ignore: [{object: deploy/web, paths: [/spec/replicas]}]",
    );
    lab.kubectl_with("apply -f -", &deployment("web", 3, "1"));
    for flags in ["--adopt", ""] {
        lab.deploy(
            &deployment("web", 2, "1"),
            &format!("{flag} --no-wait {flags}"),
        )
        .exits(0);
        assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 3);
    }
}

#[test]
fn anothers_part_of_a_field_is_not_undone_without_force() {
    let lab = Lab::new();
    let flag = policy(
        &lab,
        "ignore: [{object: svc/web, paths: [/spec/selector/colour]}]",
    );
    let selecting = |app: &str, colour: &str| {
        service("web").replace("{app: web}", &format!("{{app: {app}, colour: {colour}}}"))
    };
    lab.deploy(&selecting("a", "blue"), flag).exits(0);
    edit(
        &lab,
        "switch",
        "svc/web",
        json!({"spec": {"selector": {"colour": "green"}}}),
    );
    let forced = format!("{flag} --force-conflicts");
    lab.deploy(&selecting("b", "blue"), &forced).exits(0);
    assert_eq!(
        lab.get("svc/web")["spec"]["selector"],
        json!({"app": "b", "colour": "green"})
    );
    conflicts(&lab, &selecting("b", "red"), flag).says(".spec.selector");
    lab.deploy(&selecting("b", "red"), &forced).exits(0);
    assert_eq!(lab.get("svc/web")["spec"]["selector"]["colour"], "red");
}
