//! Work that was not done, or not proved, is no success.

use super::*;
use crate::recovery::faults::kill_at;

fn refuse_deletes(relay: &Relay) {
    relay.rule(|call| {
        if call.writes("DELETE", "") {
            Reaction::Refuse(403, "not today")
        } else {
            Reaction::Pass
        }
    });
}

#[test]
fn a_timeout_shorter_than_the_interval_still_gives_the_proof_its_time() {
    let lab = Lab::new();
    lab.deploy(&configmap("a", "1"), "").exits(0);
    let receipt = lab.json("retire web --all --yes --timeout 1s");
    proved_absent(&receipt);
    assert_eq!(receipt["absence"]["intervalMillis"], 2000);
    assert!(lab.get("cm/a").is_null());
}

#[test]
fn repeating_a_failed_retirement_of_what_has_gone_since_gives_a_new_receipt_with_a_proof() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &configmap("a", "1"), "").exits(0);
    let other = lab.clone();
    relay.once(
        |call| call.writes("DELETE", "/configmaps/a"),
        move || {
            other.kubectl("delete cm/a");
            Reaction::Refuse(403, "not today")
        },
    );
    lab.run("retire web --all --yes").exits(4);
    proved_absent(&lab.json("retire web --all --yes"));
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "verified"]
    );
}

#[test]
fn repeating_an_aborted_retirement_gives_the_proof_that_was_cut_short() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &configmap("a", "1"), "").exits(0);
    assert!(kill_at(
        &relay,
        &lab,
        "retire web --all --yes",
        true,
        |call| call.writes("DELETE", "/configmaps/a")
    ));
    lab.ok("abort web --reason killed");
    proved_absent(&lab.json("retire web --all --yes"));
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "aborted", "verified"]
    );
}

#[test]
fn an_unchanged_deploy_after_a_failed_retirement_gives_a_new_receipt() {
    let (relay, lab) = Relay::with_lab();
    install(&lab, &configmap("a", "1"), "").exits(0);
    refuse_deletes(&relay);
    lab.run("retire web cm/a --yes").exits(4);
    let receipt = install(&lab, &configmap("a", "1"), "-o json")
        .exits(0)
        .json();
    assert_eq!(
        (&receipt["outcome"], &receipt["generation"]),
        (&json!("verified"), &json!(3))
    );
    lab.writes_nothing(|| install(&lab, &configmap("a", "1"), ""))
        .exits(0);
}

#[test]
fn abort_with_nothing_unfinished_after_a_failure_is_no_success() {
    let lab = Lab::new();
    lab.deploy(&deployment("web", 1, "1"), "--timeout 1s")
        .exits(4);
    lab.writes_nothing(|| lab.run("abort web --reason tidying"))
        .exits(4);
}

/// Deletes the release's Deployment by hand and leaves its pod running. `retire` must not pass until that has gone.
#[track_caller]
fn an_orphaned_pod_fails(lab: &Lab, retire: &str) {
    lab.write(
        "policy.yaml",
        "schema: ceremony/policy/v1\nabsence: {interval: 100ms, selectors: [app=web]}\n",
    );
    lab.deploy(
        &(configmap("a", "1") + &deployment("web", 1, "1")),
        "--policy policy.yaml --no-wait",
    )
    .exits(0);
    let pods = || lab.kubectl("get pods -o name");
    wait_until("the pod exists", || !pods().is_empty());
    lab.kubectl("delete deployment/web --cascade=orphan");

    lab.write("app.yaml", configmap("a", "1"));
    let pod = pods().trim().replace("pod/", "Pod/");
    lab.run(&format!("{retire} --yes --timeout 1s"))
        .exits(4)
        .says(&pod);
    lab.run(&format!("{retire} --yes --timeout 1s"))
        .exits(4)
        .says(&pod);
    lab.kubectl("delete replicasets --all");
    proved_absent(&lab.json(&format!("{retire} --yes")));
    assert_eq!(pods(), "");
}

#[test]
fn retiring_what_was_deleted_by_hand_still_looks_for_its_pods() {
    an_orphaned_pod_fails(&Lab::new(), "retire web deployment/web");
}

#[test]
fn a_deploy_that_retires_what_was_deleted_by_hand_still_looks_for_its_pods() {
    an_orphaned_pod_fails(
        &Lab::new(),
        "deploy web -f app.yaml --policy policy.yaml --retire-removed",
    );
}

#[test]
fn retiring_everything_looks_for_pods_even_when_every_object_was_deleted_by_hand() {
    let lab = Lab::new();
    lab.write(
        "policy.yaml",
        "schema: ceremony/policy/v1\nabsence: {interval: 100ms, selectors: [app=web]}\n",
    );
    lab.deploy(&deployment("web", 1, "1"), "--policy policy.yaml --no-wait")
        .exits(0);
    wait_until("the pod exists", || {
        !lab.kubectl("get pods -o name").is_empty()
    });
    lab.kubectl("delete deployment/web --cascade=orphan");
    lab.run("retire web --all --yes --timeout 1s")
        .exits(4)
        .says("Pod/web-");
    lab.kubectl("delete replicasets --all");
    proved_absent(&lab.json("retire web --all --yes"));
}

#[test]
fn a_delete_that_waits_for_an_unproved_rollout_fails_the_deploy_and_sets_off_no_rollback() {
    let lab = Lab::new();
    let group = format!("{}.test", lab.namespace);
    install(&lab, &(configmap("a", "1") + &configmap("old", "1")), "").exits(0);
    let silent = configmap("a", "2") + &crd_with_status(&group) + &widget(&group, "one", "");
    let (run, writes) = lab.writes(|| {
        install(
            &lab,
            &silent,
            "--retire-removed --rollback-on-failure -o json",
        )
    });
    let run = run.exits(4);
    assert_eq!(run.json()["error"]["code"], "not_retired", "{run}");
    assert!(
        !writes.iter().any(|write| write.starts_with("delete ")),
        "{writes:?}"
    );
    assert!(
        run.json()["rollback"].is_null() && lab.get("cm/a")["data"]["key"] == "2",
        "it rolled back"
    );

    proved_absent(&lab.json(&hinted_retirement(&run)));
    assert!(lab.get("cm/old").is_null() && exists(&lab, "cm/a"));
    assert_eq!(lab.audited_outcomes("web").len(), 3);
}

#[test]
fn a_dependant_in_another_namespace_is_still_waited_for_after_a_later_release() {
    let lab = Lab::new();
    let annex = format!("{}-annex", lab.namespace);
    lab.kubectl(&format!("create namespace {annex}"));
    let owner = with_metadata(&configmap("owner", "1"), &format!("namespace: {annex}"));
    install(&lab, &(configmap("a", "1") + &owner), "").exits(0);
    let child = owned_by(
        &held(&configmap("child", "1")),
        &lab.get(&format!("cm/owner -n {annex}")),
    );
    lab.kubectl_with(&format!("create -n {annex} -f -"), &child);
    lab.run(&format!("retire web {annex}/cm/owner --yes --timeout 1s"))
        .exits(4)
        .says("ConfigMap/child");
    install(&lab, &configmap("a", "2"), "").exits(0);

    lab.run("retire web --all --yes --timeout 1s")
        .exits(4)
        .says(&format!("{annex}/ConfigMap/child"));
    release_hold(&lab, &format!("cm/child -n {annex}"));
    proved_absent(&lab.json("retire web --all --yes"));
}

#[test]
fn a_deploy_that_failed_half_written_does_not_verify() {
    let lab = Lab::new();
    lab.deploy(&configmap("a", "1"), "").exits(0);
    lab.kubectl("create quota tight --hard services=1");
    wait_until("the quota is in force", || {
        lab.get("quota/tight")["status"]["used"]["services"] == "0"
    });
    let second = configmap("a", "2") + &service("one") + &service("two");
    lab.deploy(&second, "").exits(4).says("quota");
    assert_eq!(lab.get("cm/a")["data"]["key"], "2");
    lab.run("verify web").exits(1);
    lab.elsewhere().run("verify web").exits(1);

    lab.kubectl("delete quota tight");
    lab.deploy(&second, "").exits(0);
    lab.ok("verify web");
}

#[test]
fn a_retiring_object_that_has_come_back_does_not_verify() {
    let lab = Lab::new();
    install(
        &lab,
        &(configmap("a", "1") + &held(&configmap("old", "1"))),
        "",
    )
    .exits(0);
    lab.run("retire web cm/old --yes --timeout 1s").exits(4);
    release_hold(&lab, "cm/old");
    lab.kubectl("create configmap old");
    lab.run("verify web").exits(1).says("ConfigMap/old");

    lab.kubectl("delete cm/old");
    proved_absent(&lab.json("retire web cm/old --yes"));
    lab.ok("verify web");
}
