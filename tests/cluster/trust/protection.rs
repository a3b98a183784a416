//! What goes along with a retired object needs the same permission as if it were named.

use super::*;

fn kept(manifest: &str) -> String {
    with_metadata(manifest, "annotations: {helm.sh/resource-policy: keep}")
}

/// `retire` is refused for the sake of `id`, and succeeds with the permission that the refusal names.
#[track_caller]
fn needs_its_own_permission(lab: &Lab, retire: &str, id: &str) {
    let refusal = lab.refuses(retire, "protected").says(id);
    let permission = quoted_in_hint(&refusal, "--allow-protected");
    proved_absent(&lab.json(&format!("{retire} {permission}")));
}

/// Deploys a second namespace, and returns its name.
fn install_annex(lab: &Lab) -> String {
    let annex = format!("{}-annex", lab.namespace);
    install(lab, &(configmap("a", "1") + &namespace(&annex)), "").exits(0);
    annex
}

#[test]
fn a_namespace_is_not_retired_while_an_api_service_is_down() {
    let lab = Lab::on(&Plane::private());
    let annex = install_annex(&lab);
    let retire = format!("retire web ns/{annex} --allow-protected ns/{annex}");
    lab.ok(&format!("{retire} --out earlier.plan"));
    let dead = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.test}, spec: \
                {group: dead.test, version: v1, groupPriorityMinimum: 100, versionPriority: 100, \
                insecureSkipTLSVerify: true, service: {namespace: default, name: absent}}}";
    lab.kubectl_with("create -f -", &format!("---\n{dead}\n"));
    // kubectl shows the aggregated discovery document only in its log.
    let is_down = || {
        lab.try_kubectl("api-versions -v=10")
            .stderr
            .contains("dead.test")
    };
    wait_until("discovery reports the group as down", is_down);

    let without_it = deploy_line(
        &lab,
        &configmap("a", "1"),
        "--retire-removed --allow-protected ns/*",
    );
    for line in [&retire, &without_it] {
        lab.refuses(&format!("{line} --yes --timeout 2s"), "forbidden")
            .says("dead.test");
    }
    lab.writes_nothing(|| lab.run("apply earlier.plan --yes --timeout 2s"))
        .exits(3)
        .says("dead.test");

    lab.kubectl("delete apiservice v1.dead.test");
    wait_until("discovery is whole again", || !is_down());
    proved_absent(&lab.json(&format!("{retire} --yes")));
}

#[test]
fn a_claim_inside_a_retired_namespace_needs_its_own_permission() {
    let lab = Lab::new();
    let annex = install_annex(&lab);
    lab.kubectl_with(&format!("create -n {annex} -f -"), &claim("data"));
    let retire = format!("retire web ns/{annex} --allow-protected ns/{annex} --yes");
    needs_its_own_permission(
        &lab,
        &retire,
        &format!("{annex}/PersistentVolumeClaim/data"),
    );
    assert!(lab.get(&format!("ns/{annex}")).is_null());
}

#[test]
fn a_kept_object_inside_a_namespace_that_left_the_manifests_needs_its_own_permission() {
    let lab = Lab::new();
    let annex = install_annex(&lab);
    lab.kubectl_with(
        &format!("create -n {annex} -f -"),
        &kept(&configmap("precious", "1")),
    );
    let deploy = deploy_line(
        &lab,
        &configmap("a", "1"),
        "--retire-removed --allow-protected ns/* --yes",
    );
    needs_its_own_permission(&lab, &deploy, &format!("{annex}/ConfigMap/precious"));
    assert!(lab.get(&format!("ns/{annex}")).is_null());
}

#[test]
fn a_kept_resource_of_a_retired_crd_needs_its_own_permission() {
    let lab = Lab::new();
    let group = format!("{}.test", lab.namespace);
    install(&lab, &crd(&group, &[]), "").exits(0);
    lab.kubectl_with("create -f -", &kept(&widget(&group, "precious", "")));
    let retire = "retire web --all --allow-protected crd/* --yes";
    needs_its_own_permission(&lab, retire, &format!("Widget.{group}/precious"));
    assert!(lab.get(&format!("crd/widgets.{group}")).is_null());
}

#[test]
fn a_kept_object_that_hangs_from_a_retired_owner_needs_its_own_permission() {
    let lab = Lab::new();
    install(&lab, &configmap("owner", "1"), "").exits(0);
    lab.kubectl_with(
        "create -f -",
        &owned_by(&configmap("child", "1"), &lab.get("cm/owner")),
    );
    lab.kubectl_with(
        "create -f -",
        &owned_by(&kept(&configmap("precious", "1")), &lab.get("cm/child")),
    );
    needs_its_own_permission(&lab, "retire web cm/owner --yes", "ConfigMap/precious");
    assert!(lab.get("cm/precious").is_null());
}

#[test]
fn a_dependant_that_is_marked_to_be_kept_after_the_review_stops_the_saved_plan() {
    let lab = Lab::new();
    install(&lab, &configmap("owner", "1"), "").exits(0);
    lab.kubectl_with(
        "create -f -",
        &owned_by(&configmap("precious", "1"), &lab.get("cm/owner")),
    );
    lab.ok("retire web cm/owner --out owner.plan");
    lab.kubectl("annotate cm/precious helm.sh/resource-policy=keep");
    lab.writes_nothing(|| lab.run("apply owner.plan --yes"))
        .exits(3)
        .says("ConfigMap/precious");
}

#[test]
fn a_dependant_that_is_marked_to_be_kept_just_before_the_delete_stops_it() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &configmap("owner", "1"), "").exits(0);
    lab.kubectl_with(
        "create -f -",
        &owned_by(&configmap("precious", "1"), &lab.get("cm/owner")),
    );
    let other = lab.clone();
    after_planning(&relay, move || {
        drop(other.kubectl("annotate cm/precious helm.sh/resource-policy=keep"))
    });
    let (run, writes) = lab.writes(|| lab.run("retire web cm/owner --yes"));
    assert!(
        !writes.contains(&"delete configmaps/owner".into()),
        "{writes:?}"
    );
    run.exits(4).says("ConfigMap/precious");
    needs_its_own_permission(&lab, "retire web cm/owner --yes", "ConfigMap/precious");
}

#[test]
fn the_keep_annotation_is_trimmed_and_read_in_any_case_as_helm_does() {
    let lab = Lab::new();
    let precious = with_metadata(
        &configmap("precious", "1"),
        r#"annotations: {helm.sh/resource-policy: " Keep"}"#,
    );
    install(&lab, &precious, "").exits(0);
    needs_its_own_permission(&lab, "retire web cm/precious --yes", "ConfigMap/precious");
}

#[test]
fn a_plan_that_deletes_warns_of_an_empty_file_among_its_inputs() {
    let lab = Lab::new();
    install(&lab, &(configmap("a", "1") + &configmap("b", "1")), "").exits(0);
    std::fs::create_dir(lab.path("out")).unwrap();
    lab.write("out/a.yaml", configmap("a", "1"));
    lab.write("out/b.yaml", "");
    lab.ok("deploy web -f out --retire-removed --out retiring.plan")
        .says("b.yaml is empty");
    lab.ok("deploy web -f out --keep-removed --out keeping.plan")
        .never_says("is empty");
}
