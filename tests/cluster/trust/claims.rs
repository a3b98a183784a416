//! The claims that a StatefulSet's retention policy deletes are named, and need their own permission.

use super::*;

/// `retention` is the inside of its `persistentVolumeClaimRetentionPolicy`.
fn stateful_set(replicas: u32, retention: &str) -> String {
    deployment("db", replicas, "1").replace("kind: Deployment", "kind: StatefulSet")
        + &format!(
            "  serviceName: db
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {{{retention}}}
  volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {CLAIM_SPEC}}}]
"
        )
}

const SCALED: &str = "whenScaled: Delete";

/// No pod ever runs here, so no deploy waits for one.
fn with_claims(replicas: u32, retention: &str) -> Lab {
    let lab = Lab::new();
    install(&lab, &stateful_set(replicas, retention), "--no-wait").exits(0);
    wait_until("every pod has been made", || {
        lab.kubectl("get pods -o name").lines().count() == replicas as usize
    });
    lab
}

fn claim_id(lab: &Lab, ordinal: u32) -> String {
    format!("{}/PersistentVolumeClaim/data-db-{ordinal}", lab.namespace)
}

#[test]
fn scaling_down_needs_permission_for_each_claim_that_goes_and_the_plan_names_them() {
    let lab = with_claims(3, SCALED);
    let going = [claim_id(&lab, 1), claim_id(&lab, 2)];
    let deploy = deploy_line(&lab, &stateful_set(1, SCALED), "");
    lab.refuses(&format!("{deploy} --no-wait --yes"), "protected")
        .says(&going[0])
        .says(&going[1]);

    let deploy = format!("{deploy} --allow-protected {}", going[0]);
    let refusal = lab
        .refuses(&format!("{deploy} --no-wait --yes"), "protected")
        .says(&going[1]);
    let deploy = format!("{deploy} {}", quoted_in_hint(&refusal, "--allow-protected"));
    lab.ok(&format!("{deploy} --out smaller.plan"))
        .says("data-db-1")
        .says("data-db-2")
        .never_says("data-db-0");
    let named = lab.read_json("smaller.plan")["changes"][0]["deletesClaims"].clone();
    assert_eq!(named.as_array().map(Vec::len), Some(2), "{named}");
    assert!(
        going.iter().all(|id| named.to_string().contains(id)),
        "{named}"
    );

    lab.ok("apply smaller.plan --no-wait --yes");
    wait_until("the named claims are deleted", || {
        !exists(&lab, "pvc/data-db-1") && !exists(&lab, "pvc/data-db-2")
    });
    assert!(exists(&lab, "pvc/data-db-0"));
}

#[test]
fn scaling_down_needs_permission_when_the_same_deploy_brings_the_policy_that_deletes() {
    let lab = with_claims(2, "whenScaled: Retain");
    let retaining = lab.read_json(&lab.plan(&stateful_set(1, "whenScaled: Retain"), ""));
    assert!(
        retaining["changes"][0]["deletesClaims"].is_null(),
        "{retaining}"
    );

    let deploy = deploy_line(&lab, &stateful_set(1, SCALED), "--no-wait --yes");
    let refusal = lab.refuses(&deploy, "protected").says(&claim_id(&lab, 1));
    lab.ok(&format!(
        "{deploy} {}",
        quoted_in_hint(&refusal, "--allow-protected")
    ));
}

#[test]
fn retiring_a_stateful_set_needs_permission_for_a_claim_that_it_does_not_own_yet() {
    let lab = with_claims(0, "whenDeleted: Delete");
    // The controller puts its reference on a claim only when it sees to the claim's pod, and there is none yet.
    lab.kubectl_with(
        "create -f -",
        &with_metadata(&claim("data-db-0"), "labels: {app: db}"),
    );
    let refusal = lab
        .refuses("retire web --all --out all.plan", "protected")
        .says(&claim_id(&lab, 0));
    assert!(lab.get("pvc/data-db-0")["metadata"]["ownerReferences"].is_null());

    let permission = quoted_in_hint(&refusal, "--allow-protected");
    lab.ok(&format!("retire web --all --out all.plan {permission}"))
        .says("data-db-0");
    assert!(
        lab.read_json("all.plan")["retirements"][0]["staying"].is_null(),
        "the plan says that the claim stays"
    );
    lab.kubectl("scale statefulset/db --replicas 1");
    wait_until("the claim has its owner", || {
        lab.get("pvc/data-db-0")["metadata"]["ownerReferences"].is_array()
    });
    proved_absent(&lab.json(&format!("retire web --all --yes {permission}")));
    assert!(lab.get("pvc/data-db-0").is_null());
}

#[test]
fn creating_a_stateful_set_over_surplus_pods_needs_permission_for_their_claims() {
    let lab = with_claims(2, SCALED);
    lab.kubectl("delete statefulset/db --cascade=orphan");
    let deploy = deploy_line(&lab, &stateful_set(1, SCALED), "--no-wait --yes");
    let refusal = lab
        .refuses(&deploy, "protected")
        .says(&claim_id(&lab, 1))
        .never_says("data-db-0");
    lab.ok(&format!(
        "{deploy} {}",
        quoted_in_hint(&refusal, "--allow-protected")
    ));
    wait_until("the named claim is deleted", || {
        !exists(&lab, "pvc/data-db-1")
    });
    assert!(exists(&lab, "pvc/data-db-0"));
}

#[test]
fn a_stateful_set_that_deletes_its_claims_is_not_retired_while_they_cannot_be_listed() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &stateful_set(1, "whenDeleted: Delete"), "--no-wait").exits(0);
    relay.rule(|call| {
        if call.path.contains("/persistentvolumeclaims") {
            Reaction::Refuse(403, "forbidden")
        } else {
            Reaction::Pass
        }
    });
    lab.refuses("retire web --all --yes", "forbidden")
        .says("cannot list persistentvolumeclaims");
}
