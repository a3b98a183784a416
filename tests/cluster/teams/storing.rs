//! Storing widens nobody's view of a Secret, and breaks no deploy that works without it.

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::*;
use crate::approvals::policy;

const NEEDS_THE_FILE: &str = "a rollback to it needs the file";

/// Leaves the user with what a deploy of `app` needs, and these rules.
fn restrict(lab: &Lab, more: serde_json::Value) {
    let mut rules = vec![
        json!({"apiGroups": ["", "apps"], "resources": ["configmaps", "deployments", "replicasets", "pods", "namespaces"], "verbs": ["*"]}),
    ];
    rules.extend(more.as_array().unwrap().iter().cloned());
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": lab.namespace}, "rules": rules});
    lab.kubectl_with("apply -f -", &role.to_string());
    lab.kubectl(&format!(
        "create clusterrolebinding {0} --clusterrole {0} --user {0}",
        lab.namespace
    ));
    lab.edit_kubeconfig(|config| config["users"][0]["user"]["as-groups"] = json!([]));
    let can = format!("auth can-i create configmaps --as {}", lab.namespace);
    wait_until("the role is in force", || {
        lab.try_kubectl(&can).code == Some(0)
    });
}

/// The deploy succeeds, writes no Secret of ours, and says why in its plan and its receipt.
#[track_caller]
fn deploys_without_storing(lab: &Lab, manifests: &str, flags: &str, why: &str) {
    let (run, writes) = lab.writes(|| lab.deploy(manifests, &format!("{flags} -o json")).exits(0));
    assert!(
        !writes
            .iter()
            .any(|write| write.contains("secrets/ceremony-")),
        "{writes:?}"
    );
    let storage = &run.json()["storage"];
    assert!(
        storage["lock"] == false && storage["whyNot"].as_str().unwrap().contains(why),
        "{storage}"
    );
    run.says(NEEDS_THE_FILE);
}

#[test]
fn no_secret_value_enters_a_configmap_and_a_reader_of_configmaps_gets_no_lock() {
    let lab = Lab::new();
    let flag = policy(&lab, "history: {keep: 1}");
    lab.deploy(&app("1"), flag).exits(0);
    lab.deploy(&app("2"), flag).exits(0);
    let all = lab.get("configmaps");
    let mut text = all.to_string();
    for item in all["items"].as_array().unwrap() {
        if let Some(packed) = item["binaryData"]["gzip"].as_str() {
            flate2::read::GzDecoder::new(&STANDARD.decode(packed).unwrap()[..])
                .read_to_string(&mut text)
                .unwrap();
        }
    }
    assert!(text.contains("ceremony/receipt/v1") && text.contains("counts"));
    assert!(!text.contains("hunter") && !text.contains("aHVudGVy"));
    let secrets = lab.kubectl("get secrets -l kubectl-ceremony/record=lock -o jsonpath={.items[0].type},{.items[0].immutable}");
    assert_eq!(secrets, "kubectl-ceremony/lock,true");

    let auditor = lab.elsewhere();
    restrict(&auditor, json!([]));
    auditor
        .refuses("manifests web", "lock_missing")
        .says("you may not read the Secrets");
    auditor
        .refuses("diff web", "plan_missing")
        .says("you may not read the Secrets");
    auditor
        .ok("history web --export out")
        .says("some plans were not exported");
}

#[test]
fn a_secret_for_another_namespace_is_stored_only_if_the_policy_says_so() {
    let (lab, other) = (Lab::new(), Lab::new());
    let far = secret("s", "hunter").replace(
        "{name: s}",
        &format!("{{name: s, namespace: {}}}", other.namespace),
    );
    lab.deploy(&far, "")
        .exits(0)
        .says(NEEDS_THE_FILE)
        .says("history.locks: cluster");
    assert_eq!(
        (stored(&lab, "lock"), stored(&lab, "plan")),
        (vec![], vec![1])
    );
    lab.deploy(&far, policy(&lab, "history: {locks: cluster}"))
        .exits(0)
        .never_says(NEEDS_THE_FILE);
    assert_eq!(stored(&lab, "lock"), [2]);
    deploys_without_storing(
        &lab,
        &far,
        policy(&lab, "history: {locks: workspace}"),
        "history.locks: workspace",
    );
}

#[test]
fn whoever_could_not_trim_or_see_the_quotas_stores_nothing() {
    let secrets = |verbs| json!({"apiGroups": [""], "resources": ["secrets"], "verbs": verbs});
    let quotas = json!({"apiGroups": [""], "resources": ["resourcequotas"], "verbs": ["list"]});
    let lab = Lab::new();
    restrict(
        &lab,
        json!([secrets(json!(["get", "list", "create", "patch"])), quotas]),
    );
    deploys_without_storing(&lab, &app("1"), "", "you may not delete Secrets");
    let lab = Lab::new();
    restrict(&lab, json!([secrets(json!(["*"]))]));
    deploys_without_storing(&lab, &app("1"), "", "you may not list ResourceQuotas");
}

#[test]
fn a_tight_quota_on_secrets_is_left_to_the_release() {
    let quota = |most| {
        format!(
            "---\n{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {{count/secrets: '{most}'}}}}}}\n"
        )
    };
    let lab = Lab::new();
    deploys_without_storing(
        &lab,
        &(configmap("a", "1") + &quota(5)),
        "",
        "quota q leaves room for 5",
    );
    let lab = Lab::new();
    lab.kubectl_with("apply -f -", &quota(1));
    wait_until("the quota is counted", || {
        !lab.get("quota/q")["status"]["used"].is_null()
    });
    deploys_without_storing(&lab, &app("1"), "", "quota q leaves room for 0");
    lab.kubectl_with("apply -f -", &quota(100));
    wait_until("the quota is raised", || {
        lab.get("quota/q")["status"]["hard"]["count/secrets"] == "100"
    });
    lab.deploy(&app("2"), "").exits(0);
    assert_eq!(stored(&lab, "lock"), [2]);
}

#[test]
fn a_refused_secret_does_not_stop_the_deploy_and_is_not_quoted() {
    let (relay, lab) = Relay::with_lab();
    relay.rule(|call| {
        if call.writes("POST", "/secrets") {
            Reaction::Refuse(422, "denied: H4sIAAAA")
        } else {
            Reaction::Pass
        }
    });
    lab.deploy(&app("1"), "")
        .exits(0)
        .says(NEEDS_THE_FILE)
        .says("status 422")
        .never_says("H4sI");
    assert!(stored(&lab, "lock").is_empty());
}

/// Deploys twice, and puts the data of the second generation's lock or plan in the first's. Returns the second's Secret.
fn swap_stored(lab: &Lab, record: &str) -> serde_json::Value {
    lab.deploy(&app("1"), "").exits(0);
    lab.deploy(&app("2"), "").exits(0);
    let of = |generation| {
        lab.get(&format!(
            "secrets -l kubectl-ceremony/record={record},kubectl-ceremony/generation={generation}"
        ))["items"][0]
            .take()
    };
    let (mut first, second) = (of(1), of(2));
    first["data"] = second["data"].clone();
    lab.kubectl_with("replace --force -f -", &first.to_string());
    second
}

#[test]
fn a_stored_plan_that_was_swapped_is_not_shown() {
    let lab = Lab::new();
    swap_stored(&lab, "plan");
    let other = lab.elsewhere();
    other.ok("diff web --generation 2");
    other.refuses("diff web --generation 1", "plan_missing");
}

#[test]
fn a_stored_lock_that_was_swapped_is_not_used() {
    let lab = Lab::new();
    let second = swap_stored(&lab, "lock");
    lab.elsewhere()
        .refuses("rollback web --yes", "lock_missing")
        .says("damaged");
    lab.write("export.yaml", second.to_string());
    lab.run("lock web -f export.yaml")
        .exits(2)
        .says("stored lock or plan");
}

#[test]
fn a_lock_larger_than_one_secret_is_chunked() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise = |index| {
        configmap(
            &format!("c{index}"),
            &(0..600_000)
                .map(|_| random.alphanumeric())
                .collect::<String>(),
        )
    };
    let manifests: String = (0..2).map(noise).collect();
    let lab = Lab::new();
    lab.deploy(&manifests, "").exits(0);
    assert_eq!(stored(&lab, "lock"), [1, 1]);
    assert!(lab.elsewhere().ok("manifests web").stdout.len() > 1_200_000);
}

#[test]
fn retiring_a_secret_names_the_locks_that_hold_it_and_retiring_all_purges_them() {
    let lab = Lab::new();
    let flag = policy(&lab, "absence: {interval: 200ms}");
    lab.deploy(&configmap("a", "1"), flag).exits(0);
    for revision in ["2", "3"] {
        lab.deploy(&(configmap("a", revision) + &secret("s", "hunter")), flag)
            .exits(0);
    }
    let run = lab
        .deploy(
            &configmap("a", "4"),
            &format!("{flag} --retire-removed --allow-protected secret/s"),
        )
        .exits(0)
        .says("generation(s) 2, 3 still hold");
    let purge = run
        .stderr
        .split('`')
        .find_map(|part| part.strip_prefix("kubectl delete"))
        .unwrap();
    lab.kubectl(&format!("delete{purge}"));
    assert_eq!(stored(&lab, "lock"), [1, 4]);

    lab.ok("retire web --all --yes")
        .says("2 lock(s) stored in the cluster are purged");
    assert!(stored(&lab, "lock").is_empty());
    assert_eq!(lab.elsewhere().audited_outcomes("web").len(), 5);
}

#[test]
fn a_skipped_hook_or_a_check_does_not_bring_another_namespaces_secret_home() {
    let (lab, other) = (Lab::new(), Lab::new());
    let hook = format!(
        "s, namespace: {}, annotations: {{helm.sh/hook: pre-upgrade}}",
        other.namespace
    );
    lab.deploy(&(configmap("a", "1") + &secret(&hook, "hunter")), "")
        .exits(0)
        .says("history.locks: cluster");

    other.kubectl("create secret generic db --from-literal key=hunter");
    let check = format!(
        "checks: [{{object: secret/db, namespace: {}, path: data.key, equals: aHVudGVy}}]",
        other.namespace
    );
    lab.deploy(&configmap("a", "2"), policy(&lab, &check))
        .exits(0)
        .says("what the policy expects of a Secret");
    assert!(stored(&lab, "lock").is_empty());
}

#[test]
fn a_fallback_that_is_not_stored_is_named_in_the_plan_and_can_be_brought() {
    let lab = Lab::new();
    let flag = policy(&lab, "history: {locks: workspace}");
    lab.deploy(&app("1"), flag).exits(0);
    let file = lab.files("workspace/locks").remove(0);

    let runner = lab.elsewhere();
    runner.write("app.yaml", app("2"));
    runner
        .ok("deploy web -f app.yaml --rollback-on-failure --out web.plan")
        .says("which is not stored in the cluster");
    let refusal = runner
        .refuses("apply web.plan --yes", "lock_missing")
        .json();
    let next = refusal["error"]["hint"].as_str().unwrap().split('`').nth(1);
    let next = next.unwrap().strip_prefix("kubectl ceremony ").unwrap();
    runner.ok(&next.replace("FILE", file.to_str().unwrap()));
    runner.ok("apply web.plan --yes");
}
