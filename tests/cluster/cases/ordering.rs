//! Objects that need one another, listed in the wrong order.

use super::*;

#[test]
fn namespaces_and_crds_go_first_and_webhooks_last() {
    let lab = Lab::new();
    let contents = case(&lab, "namespace-and-contents/v1.yaml").replace("dataa", "data");
    let rest = case(&lab, "crd-and-cr/v1.yaml") + &contents;
    let manifests = case(&lab, "webhook-in-release/v1.yaml") + &rest;
    let (file, plan) = plan(&lab, &manifests, "");
    assert!(
        change(&plan, "/one")["deferred"]
            .as_str()
            .unwrap()
            .contains("CustomResourceDefinition")
    );
    assert!(
        change(&plan, "/early")["deferred"]
            .as_str()
            .unwrap()
            .contains("does not exist yet")
    );
    let (_, writes) = lab.writes(|| lab.ok(&format!("apply {file} --yes")));
    let webhook = format!("{}c35", lab.namespace);
    assert_eq!(applied(&writes).last(), Some(&&*webhook));
    assert_settled(&lab, &manifests);

    let is_guarded = || {
        lab.try_kubectl("label cm/guarded probe=1 --dry-run=server")
            .code
            != Some(0)
    };
    wait_until("the webhook is in force", is_guarded);
    refusal(
        &lab,
        &manifests.replacen("a: \"1\"", "a: \"2\"", 1),
        "",
        "server_unavailable",
    )
    .says("failed calling webhook");
    lab.kubectl(&format!("delete validatingwebhookconfiguration/{webhook}"));
}

#[test]
fn a_write_is_tried_again_until_its_webhook_answers() {
    let (relay, lab) = Relay::with_lab();
    let not_yet = || Reaction::Refuse(500, "Internal error occurred: failed calling webhook");
    let refused = relay.once(|call| call.writes("PATCH", "/configmaps/guarded"), not_yet);
    lab.deploy(&configmap("guarded", "1"), "").exits(0);
    assert!(refused.load(std::sync::atomic::Ordering::SeqCst));
    assert_eq!(lab.get("cm/guarded")["data"]["key"], "1");
}

#[test]
fn a_resource_may_use_a_field_that_its_crd_gains_in_the_same_release() {
    let lab = Lab::new();
    let group = format!("{}.example.test", lab.namespace);
    lab.deploy(
        &(crd(&group, &["size"]) + &widget(&group, "one", "size: 1")),
        "",
    )
    .exits(0);
    let next = widget(&group, "one", "size: 2, weight: 3") + &crd(&group, &["size", "weight"]);
    let (file, plan) = plan(&lab, &next, "");
    assert_eq!(
        each(&change(&plan, "/one")["diff"], "path"),
        [".spec.size", ".spec.weight"]
    );
    lab.ok(&format!("apply {file} --yes"));
    assert_eq!(
        lab.get(&format!("widgets.{group}/one"))["spec"],
        json!({"size": 2, "weight": 3})
    );
}
