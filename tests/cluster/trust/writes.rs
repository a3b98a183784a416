//! A write does no more than its plan showed, and leaves room for its own receipt.

use super::*;

fn quota(key: &str, limit: u32) -> String {
    format!(
        "---\napiVersion: v1\nkind: ResourceQuota\nmetadata: {{name: own}}\nspec: {{hard: {{{key}: {limit}}}}}\n"
    )
}

#[test]
fn a_release_whose_own_quota_leaves_no_room_for_its_records_is_refused_at_planning() {
    let lab = Lab::new();
    // Its own ConfigMap, the cluster's certificate, the head and the intent fit. The receipt does not.
    for key in ["configmaps", "count/configmaps"] {
        let tight = configmap("a", "1") + &quota(key, 4);
        lab.refuses(&deploy_line(&lab, &tight, "--out tight.plan"), "quota");
        lab.refuses(&deploy_line(&lab, &tight, "--yes"), "quota");
    }
    install(&lab, &(configmap("a", "1") + &quota("configmaps", 50)), "").exits(0);
}

#[test]
fn a_release_that_lowers_its_own_quota_below_its_records_is_refused_at_planning() {
    let lab = Lab::new();
    install(&lab, &quota("count/configmaps", 50), "").exits(0);
    lab.refuses(
        &deploy_line(&lab, &quota("count/configmaps", 4), "--out tight.plan"),
        "quota",
    );
    install(&lab, &quota("count/configmaps", 49), "").exits(0);
}

#[test]
fn a_quota_that_is_nearly_full_is_raised_by_a_deploy_and_a_full_one_by_the_hint() {
    let lab = Lab::new();
    let is_counted =
        |used: &str| lab.get("resourcequota/own")["status"]["used"]["configmaps"] == used;
    // The cluster's certificate, the head and two records.
    install(&lab, &quota("configmaps", 5), "").exits(0);
    wait_until("the quota has been counted", || is_counted("4"));
    install(&lab, &quota("configmaps", 6), "").exits(0);

    wait_until("the quota is full", || is_counted("6"));
    let deploy = deploy_line(&lab, &quota("configmaps", 50), "--force-conflicts --yes");
    let patch = quoted_in_hint(&lab.refuses(&deploy, "quota"), "kubectl patch ");
    lab.kubectl(&patch.replacen("kubectl ", "", 1).replace('\'', ""));
    wait_until("the patch is in force", || {
        lab.get("resourcequota/own")["status"]["hard"]["configmaps"] != "6"
    });
    lab.ok(&deploy);
}

/// Deploys a Widget. Returns its name, and manifests that also set its `weight` and a field that its CRD has yet to
/// gain, so that its dry run has to wait for the CRD's write.
fn about_to_defer(lab: &Lab) -> (String, String) {
    let group = format!("{}.test", lab.namespace);
    lab.deploy(
        &(crd(&group, &["size", "weight"]) + &widget(&group, "one", "size: 1")),
        "",
    )
    .exits(0);
    let next = crd(&group, &["size", "weight", "depth"])
        + &widget(&group, "one", "size: 1, weight: 1, depth: 1");
    (format!("widgets.{group}/one"), next)
}

fn set_weight(lab: &Lab, widget: &str) {
    lab.kubectl(&format!(
        r#"patch {widget} --field-manager rival --type merge -p {{"spec":{{"weight":9}}}}"#
    ));
}

#[test]
fn a_deferred_write_does_not_force_a_field_that_was_taken_after_the_plan() {
    let (relay, lab) = Relay::with_lab();
    let (widget, next) = about_to_defer(&lab);
    let (other, name) = (lab.clone(), widget.clone());
    after_planning(&relay, move || set_weight(&other, &name));
    let run = lab.deploy(&next, "--force-conflicts -o json");
    assert_eq!(
        lab.get(&widget)["spec"]["weight"],
        9,
        "the field was forced"
    );
    assert_eq!(run.exits(4).json()["error"]["code"], "stale_plan");

    // The next plan shows the field, and so may take it.
    let plan = lab.plan(&next, "--force-conflicts");
    lab.ok(&format!("show {plan}"))
        .says("takes .spec.weight from rival");
    lab.ok(&format!("apply {plan} --yes"));
    assert_eq!(lab.get(&widget)["spec"]["weight"], 1);
}

#[test]
fn the_plan_of_a_deferred_write_shows_the_fields_that_it_will_force() {
    let lab = Lab::new();
    let (widget, next) = about_to_defer(&lab);
    set_weight(&lab, &widget);
    let plan = lab.plan(&next, "--force-conflicts");
    let change = lab.read_json(&plan)["changes"][1].clone();
    assert!(change["deferred"].is_string(), "{change}");
    assert_eq!(
        change["forced"],
        json!([{"path": ".spec.weight", "manager": "rival"}])
    );

    lab.ok(&format!("apply {plan} --yes"));
    assert_eq!(lab.get(&widget)["spec"]["weight"], 1);
}
