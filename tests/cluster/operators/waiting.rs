//! Verdicts that would be wrong if they came at first sight.

use super::*;

#[test]
fn a_raised_minimum_is_waited_for() {
    let lab = Lab::new();
    let version = |name: &str| case(&format!("autoscaler-minimum-raised/{name}.yaml"));
    let install = start_deploy(&lab, &version("v1"), "");
    play_kubelet(&lab, "feed", 1, PodState::Ready, 0);
    assert_eq!(install.wait().exits(0).json()["outcome"], "verified");

    let receipt = failed(
        &lab.deploy(&version("v2"), "--timeout 2s -o json"),
        "rollout_timeout",
    );
    let verdicts = ["Deployment.apps/feed", "autoscaling/feed"].map(|id| verdict(&receipt, id));
    assert!(
        verdicts.iter().any(|it| it.starts_with("pending")),
        "{verdicts:?}"
    );
    let again = start_deploy(&lab, &version("v2"), "");
    play_kubelet(&lab, "feed", 4, PodState::Ready, 0);
    let receipt = again.wait().exits(0).json();
    assert_eq!(
        rollout(&receipt, "Deployment.apps/feed")["after"]["counters"]["available"],
        4
    );
}

#[test]
fn a_crash_loop_is_waited_out_while_the_database_starts() {
    let lab = Lab::new();
    let app = case("crash-until-database/v1.yaml");
    let mut deploy = start_deploy(&lab, &app, "");
    play_kubelet(&lab, "site", 1, PodState::Crashing, 1);
    play_kubelet(&lab, "db", 1, PodState::Ready, 0);
    // Long enough for the database to be proved, so that the site is the last one left.
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert!(!deploy.has_ended());
    play_kubelet(&lab, "site", 1, PodState::Ready, 2);
    assert_eq!(deploy.wait().exits(0).json()["outcome"], "verified");

    // With nothing else starting, there is nothing to wait for.
    play_kubelet(&lab, "site", 1, PodState::Crashing, 3);
    failed(&lab.deploy(&app, "--version 2 -o json"), "rollout_failed");
}

#[test]
fn a_budget_has_to_be_observed_and_external_addresses_count() {
    let lab = Lab::new();
    let budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b},
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}\n";
    let balancer = service("outer").replace(
        "spec: {",
        "spec: {type: LoadBalancer, externalIPs: [192.0.2.7], ",
    );
    let receipt = lab.deploy(&(balancer + budget), "-o json").exits(0).json();
    assert_eq!(receipt["outcome"], "verified");
    assert_eq!(
        rollout(&receipt, "policy/b")["after"]["observedGeneration"],
        1
    );
}
