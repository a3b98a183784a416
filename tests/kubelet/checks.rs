//! Every assertion of the example policy, holding and broken.

use serde_json::{Value, json};

use crate::{rollouts::*, support::*, workloads::*};

/// The example's assertions, with `own` for the names that tests would otherwise share.
fn example_assertions(own: &str) -> String {
    let example = include_str!("../../src/policy/tests/example.yaml");
    let assertions =
        &example[example.find("requires:").unwrap()..example.find("absence:").unwrap()];
    format!("schema: ceremony/policy/v1\n{assertions}")
        .replace("storageclass/fast", &format!("storageclass/{own}"))
        .replace("vault/deployment", &format!("{own}-vault/deployment"))
        .replace("configmap/network", &format!("configmap/{own}"))
        .replace("shop-vault", &format!("{own}-empty"))
}

fn storage_class(name: &str, provisioner: &str) -> String {
    format!(
        "apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {{name: {name}}}\nprovisioner: {provisioner}"
    )
}

fn states(checks: &Value) -> Vec<&str> {
    checks
        .as_array()
        .unwrap()
        .iter()
        .map(|check| check["state"].as_str().unwrap())
        .collect()
}

#[test]
fn each_assertion_of_the_example_policy_can_hold_and_can_break() {
    let lab = lab();
    let own = &lab.namespace;
    lab.write("policy.yaml", example_assertions(own));
    let budget = "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\n\
                  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}\n";
    let autoscaler = |name: &str| {
        format!(
            "---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{name: {name}}}\n\
             spec: {{maxReplicas: 2, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: {name}}}}}\n"
        )
    };
    let app =
        web("until [ -e /tmp/stop ]; do sleep 0.2; done").yaml() + budget + &autoscaler("web");
    lab.write("app.yaml", &app);

    lab.kubectl(&format!("create namespace {own}-vault"));
    lab.kubectl(&format!("create namespace {own}-empty"));
    lab.kubectl_with("create -f -", &storage_class(own, "example.com/tape"));
    let vault = |replicas: u32| {
        let vault = Workload::new("Deployment", "vault", SERVE).spec("replicas", json!(replicas));
        lab.kubectl_with(&format!("-n {own}-vault apply -f -"), &vault.yaml());
    };
    vault(0);
    let refusal = lab.refuses(
        "deploy web -f app.yaml --policy policy.yaml --yes",
        "policy",
    );
    refusal
        .says("2 problems")
        .says("example.com/tape")
        .says("has no /status/readyReplicas");

    vault(1);
    lab.kubectl_with(
        "replace --force -f -",
        &storage_class(own, "example.com/ssd"),
    );
    lab.kubectl(&format!(
        "-n kube-system create configmap {own} --from-literal enforce-policy=true"
    ));
    lab.kubectl(&format!(
        "-n {own}-vault rollout status deployment/vault --timeout 100s"
    ));
    let mut deploy = start_deploy(&lab, &app, "--policy policy.yaml");
    // There is no metrics server, so the test reports for the autoscaler, whose controller keeps disagreeing.
    let scaling = |status: &str| {
        let condition = json!({"type": "ScalingActive", "status": status});
        let patch = json!({"status": {"desiredReplicas": 1, "conditions": [condition]}});
        lab.try_kubectl(&format!(
            "patch hpa web --subresource status --type merge -p '{patch}'"
        ))
    };
    wait_until("the deploy has ended", || {
        scaling("True");
        std::thread::sleep(std::time::Duration::from_secs(1));
        deploy.has_ended()
    });
    assert_eq!(
        states(&deploy.wait().exits(0).json()["checks"]),
        ["holds"; 8]
    );

    lab.try_kubectl("exec deployment/web -- touch /tmp/stop");
    let restarts = "get pods -o jsonpath={.items[0].status.containerStatuses[0].restartCount}";
    wait_until("the container has restarted", || {
        lab.kubectl(restarts) == "1"
    });
    lab.kubectl(r#"patch pdb web -p '{"spec":{"maxUnavailable":0}}'"#);
    lab.kubectl("wait pdb/web --for jsonpath={.status.observedGeneration}=2");
    lab.kubectl(r#"patch hpa web -p '{"spec":{"scaleTargetRef":{"name":"other"}}}'"#);
    scaling("False").exits(0);
    lab.kubectl_with("create -f -", &autoscaler("batch"));
    lab.kubectl(&format!(
        r#"-n kube-system patch cm {own} -p '{{"data":{{"enforce-policy":"false"}}}}'"#
    ));
    lab.kubectl_with(
        &format!("-n {own}-empty create -f -"),
        &Workload::new("Pod", "stray", "true")
            .spec("restartPolicy", json!("Never"))
            .yaml(),
    );
    let run = lab
        .run("verify web -o json")
        .exits(1)
        .says("restarts 1: web-")
        .says("found stray")
        .never_says("not be read");
    let (violated, pending) = ("violated", "pending");
    assert_eq!(
        states(&run.json()["contexts"][0]["checks"]),
        [
            violated, violated, pending, violated, pending, violated, violated, violated
        ]
    );

    let receipt = failed(
        &start_deploy(&lab, &app, "--policy policy.yaml --force-conflicts").wait(),
        "check_failed",
    );
    assert_eq!(
        (
            &*verdict(&receipt, "Deployment.apps/web"),
            states(&receipt["checks"])[0]
        ),
        ("ready", violated)
    );
}
