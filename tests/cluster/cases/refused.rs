//! What cannot be applied is found before the first write.

use super::*;

#[test]
fn ambiguous_manifests_are_refused_when_locking() {
    let lab = Lab::new();
    for (file, cause) in [
        (
            "generate-name/v1.yaml",
            "app.yaml:2: the Job has no metadata.name",
        ),
        ("lists/nested.yaml", "a List inside a List"),
        (
            "null-labels/bad.yaml",
            "\"scrape\" in annotations is not a string",
        ),
        ("object-twice/v1.yaml", "defined twice"),
    ] {
        lab.deploy(&case(&lab, file), "").exits(2).says(cause);
    }
    let twice = configmap("a", "1") + &configmap(&format!("a, namespace: {}", lab.namespace), "2");
    lab.writes_nothing(|| lab.deploy(&twice, ""))
        .exits(2)
        .says("are both");
}

#[test]
fn one_plan_reports_all_that_the_server_rejects() {
    let lab = Lab::new();
    let files = [
        "duplicate-env/v1.yaml",
        "yaml11-scalars/bad.yaml",
        "namespace-and-contents/v1.yaml",
    ];
    refusal(
        &lab,
        &files.map(|file| case(&lab, file)).concat(),
        "",
        "rejected",
    )
    .says("3 problems")
    .says("duplicate entries for key")
    .says(".data.enabled")
    .says(".dataa");
}

#[test]
fn immutable_changes_are_refused_and_replaced_only_on_request() {
    let lab = Lab::new();
    let version = |v: &str| {
        [
            "immutable-fields",
            "service-allocations",
            "statefulset-claims",
        ]
        .map(|name| case(&lab, &format!("{name}/{v}.yaml")))
        .concat()
    };
    lab.deploy(&version("v1"), "--no-wait").exits(0);
    let objects = [
        "job/migrate",
        "deploy/web",
        "cm/frozen",
        "rolebinding/bind",
        "secret/typed",
        "svc/web",
        "sts/db",
    ];
    let uids = || {
        lab.kubectl(&format!(
            "get {} -o jsonpath={{.items[*].metadata.uid}}",
            objects.join(" ")
        ))
    };
    wait_until("the claim is made", || !lab.get("pvc/data-db-0").is_null());
    let (before, claim) = (uids(), lab.uid("pvc/data-db-0"));
    refusal(&lab, &version("v2"), "--force-conflicts", "immutable")
        .says("7 problems")
        .never_says("example-");

    let flags = objects
        .map(|object| format!("--replace {object} "))
        .concat();
    refusal(&lab, &version("v2"), &flags, "protected").says("Secret/typed");
    let file = lab.plan(
        &version("v2"),
        &format!("{flags} --allow-protected secret/typed"),
    );
    lab.ok(&format!("show {file}"))
        .says("7 to replace")
        .says("stays: ")
        .says("PersistentVolumeClaim/data-db-0");
    lab.ok(&format!("apply {file} --yes --no-wait"));
    assert!(uids().split(' ').all(|uid| !before.contains(uid)));
    assert_eq!(lab.uid("pvc/data-db-0"), claim);
    assert_settled(&lab, &version("v2"));
}

#[test]
fn a_terminating_object_is_never_converged_and_keeps_its_finalizer() {
    let lab = Lab::new();
    let held = case(&lab, "stuck-finalizer/v1.yaml");
    lab.deploy(&held, "").exits(0);
    lab.kubectl("delete cm/held --wait=false");
    refusal(&lab, &held, "", "terminating").says("example.test/hold");
    refusal(
        &lab,
        &held.replace("finalizers: [example.test/hold]", ""),
        "",
        "terminating",
    );
    assert_eq!(each(&drift(&lab), "drift"), ["terminating"]);
    lab.run("retire web cm/held --yes --timeout 1s")
        .exits(4)
        .says("example.test/hold");
    assert_eq!(
        lab.get("cm/held")["metadata"]["finalizers"],
        json!(["example.test/hold"])
    );
}

#[test]
fn a_dead_api_service_stops_only_its_own_kinds_and_proves_no_absence() {
    let lab = Lab::on(&Plane::private());
    let group = format!("{}c23.example.test", lab.namespace);
    let (unrelated, widget) = (
        case(&lab, "broken-discovery/v1.yaml"),
        case(&lab, "broken-discovery/served.yaml"),
    );
    lab.kubectl_with("create -f -", &crd(&group, &["size"]));
    lab.kubectl(&format!(
        "wait --for=condition=Established crd/widgets.{group}"
    ));
    lab.deploy(&format!("{unrelated}{widget}"), "").exits(0);
    // The CRD's own APIService is taken from the server, which would otherwise restore it.
    let unmanaged = json!({"metadata": {"labels": null}, "spec": {"groupPriorityMinimum": 100, "versionPriority": 10}});
    lab.kubectl(&format!(
        "patch apiservice/v1.{group} --type=merge -p {unmanaged}"
    ));
    script(&lab, "broken-discovery/setup.sh");
    let is_down = || {
        lab.run("deploy web -f app.yaml --yes --no-wait")
            .stderr
            .contains("does not answer")
    };
    wait_until("the group is unavailable", is_down);

    refusal(&lab, &unrelated, "--retire-removed", "api_unavailable");
    lab.run("verify web").exits(1).says("does not answer");
    lab.write("other.yaml", configmap("other", "1"));
    lab.ok("deploy other -f other.yaml --yes");
}
