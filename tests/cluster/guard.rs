//! The guard, on a real API server. `other` is an admin of the namespace, and the lab's own user is the deployer.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

fn app(value: &str) -> String {
    configmap("a", value) + &secret("s", value) + &deployment("web", 0, value)
}

fn deployed() -> Lab {
    let lab = Lab::new();
    lab.deploy(&app("1"), "").exits(0);
    let robot = format!(
        "--serviceaccount {0}:robot --serviceaccount {0}:operator --serviceaccount elsewhere:operator",
        lab.namespace
    );
    lab.kubectl(&format!(
        "create rolebinding admins --clusterrole cluster-admin --user other {robot}"
    ));
    wait_until("the role is in force", || {
        lab.try_kubectl("auth can-i delete cm --as other").code == Some(0)
    });
    lab
}

fn state(lab: &Lab) -> serde_json::Value {
    lab.json("status web")["guard"].take()
}

#[test]
fn each_write_outside_a_ceremony_is_denied_and_nothing_else_is() {
    let lab = deployed();
    lab.deploy(&app("0"), "").exits(0);
    let namespace = &lab.namespace;
    let _guard = lab.guard(&format!(
        "--controller system:serviceaccount:{namespace}:operator --break-glass-group on-call"
    ));
    lab.write("changed.yaml", configmap("a", "2"));
    let record = |kind: &str| {
        lab.kubectl(&format!(
            "get {kind} -l kubectl-ceremony/generation -o name"
        ))
        .lines()
        .next()
        .unwrap()
        .to_owned()
    };
    let (receipt, lock) = (record("cm"), record("secret"));
    let denied = [
        r#"patch cm a -p {"data":{"key":"2"}}"#,
        "apply -f changed.yaml",
        "apply --server-side --force-conflicts -f changed.yaml",
        "replace -f changed.yaml",
        r#"patch cm a --type merge -p {"metadata":{"managedFields":[{}]}}"#,
        "rollout restart deployment web",
        "scale deployment web --replicas 3",
        "delete secret s",
        &format!("delete --raw /apis/apps/v1/namespaces/{namespace}/deployments"),
        "annotate cm ceremony-web x=y",
        "delete cm ceremony-web",
        &format!("label {receipt} kubectl-ceremony/record-"),
        &format!("delete {receipt}"),
        &format!("delete {lock}"),
        "create cm ceremony-web.forged.0",
        &format!("label namespace {namespace} x=y"),
        &format!("delete namespace {namespace} --wait=false"),
    ];
    for line in denied {
        lab.try_kubectl(&format!("{line} --as other"))
            .exits(1)
            .says(&format!("kubectl ceremony deploy web -n {namespace}"));
    }
    let deployer = format!("--as {namespace} --as-group system:masters");
    for user in [
        &format!("--as system:serviceaccount:{namespace}:robot"),
        &deployer,
    ] {
        for line in [denied[0], denied[6], denied[7]] {
            lab.try_kubectl(&format!("{line} {user}"))
                .exits(1)
                .says("ceremony-guard");
        }
    }
    // These name no field manager, or get a precondition from the server.
    for line in ["rollout undo deployment web", denied[16]] {
        lab.try_kubectl(&format!("{line} {deployer}"))
            .exits(1)
            .says("ceremony-guard");
    }
    // Nor is a ceremony open to whoever is no deployer.
    let other = lab.elsewhere();
    other.edit_kubeconfig(|config| config["users"][0]["user"]["as"] = json!("other"));
    other.plan(&app("2"), "");
    other
        .deploy(&app("2"), "")
        .exits(3)
        .says("only its deployers");
    lab.ok("verify web");

    for line in [
        "create deployment unrelated --image app --replicas 0 --as other",
        "scale deployment unrelated --replicas 1 --as other",
        "delete deployment unrelated --as other",
        "create cm ceremony-website --as other",
        "annotate cm a by=on-call --as other --as-group on-call",
        "annotate cm a from=elsewhere --as system:serviceaccount:elsewhere:operator",
        &format!("annotate cm a also=here --as system:serviceaccount:{namespace}:operator"),
        &format!("delete {lock} {deployer}"),
    ] {
        lab.kubectl(line);
    }
}

#[test]
fn every_ceremony_works_under_the_guard_also_once_that_is_made_anew() {
    let lab = deployed();
    drop(lab.guard(""));
    wait_until("the guard has gone", || {
        lab.try_kubectl("annotate cm a free=yes --overwrite --as other")
            .code
            == Some(0)
    });
    assert_eq!(state(&lab), "absent");
    let _guard = lab.guard("");

    lab.kubectl_with("apply -f -", &configmap("theirs", "1"));
    let more =
        |value| app(value) + &configmap("theirs", "1") + &job("task", value, "completions: 0,");
    lab.write(
        "policy.yaml",
        "{schema: ceremony/policy/v1, history: {keep: 2}, absence: {interval: 200ms}}",
    );
    lab.deploy(&more("2"), "--adopt --policy policy.yaml")
        .exits(0);
    lab.deploy(&more("3"), "--replace job/task --policy policy.yaml")
        .exits(0)
        .never_says("not trimmed");
    lab.ok("rollback web --replace job/task --yes");

    lab.write("waiting.yaml", "{schema: ceremony/policy/v1, checks: [{object: cm/go-ahead, exists: true, eventually: true}]}");
    lab.write("app.yaml", more("2").replace("key: \"2\"", "key: \"4\""));
    let running = lab.start("deploy web -f app.yaml --policy waiting.yaml --yes");
    wait_until("it has written", || lab.get("cm/a")["data"]["key"] == "4");
    running.signal(Signal::SIGKILL);
    running.wait();
    lab.kubectl("create cm go-ahead");
    lab.ok("resume web");

    lab.ok("retire web cm/theirs --orphan --yes");
    lab.kubectl("delete cm theirs --as other");
    // The garbage collector takes the Deployment's ReplicaSets, or this would not be proved.
    assert_eq!(
        lab.json("retire web --all --allow-protected secret/s --yes")["outcome"],
        "verified"
    );
}

#[test]
fn an_autoscaler_scales_what_a_person_may_not() {
    let lab = deployed();
    let scaler = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
        "spec": {"minReplicas": 2, "maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
    });
    lab.deploy(
        &(configmap("a", "1") + &secret("s", "1") + &deployment("web", 1, "1")),
        "--no-wait",
    )
    .exits(0);
    let _guard = lab.guard("");
    lab.kubectl_with("create -f -", &scaler.to_string());
    wait_until("it is scaled", || {
        lab.get("deployment/web")["spec"]["replicas"] == 2
    });
}

#[test]
fn status_and_doctor_say_what_the_guard_does() {
    let lab = deployed();
    let name = format!("ceremony-guard.{}.web", lab.namespace);
    lab.ok("status web").says("guard      none");
    let print = format!("guard web --deployer {}", lab.namespace);
    lab.kubectl_with(
        "apply -f -",
        &lab.writes_nothing(|| lab.ok(&format!("{print} --warn")))
            .stdout,
    );
    wait_until("it warns", || {
        lab.try_kubectl("annotate cm a tried=yes --overwrite --as other")
            .exits(0)
            .stderr
            .contains("kubectl ceremony deploy")
    });
    assert_eq!(state(&lab), "warns_only");

    let _guard = lab.guard("");
    lab.ok("doctor web").says("in force");
    lab.deploy(&(app("1") + &deployment("new", 0, "1")), "")
        .exits(0);
    assert_eq!(state(&lab), "outdated");
    lab.run("doctor web")
        .exits(1)
        .says("kubectl ceremony guard web");
    lab.kubectl_with("apply -f -", &lab.ok(&print).stdout);
    assert_eq!(state(&lab), "in_force");

    lab.kubectl(&format!(r#"patch validatingadmissionpolicy {name} --type json -p [{{"op":"replace","path":"/spec/validations/0/expression","value":"true"}}]"#));
    assert_eq!(state(&lab), "edited");
    lab.kubectl(&format!("delete validatingadmissionpolicybinding {name}"));
    assert_eq!(state(&lab), "unbound");
    lab.demote();
    lab.ok(&format!(
        "init --repin --kubectl {}",
        program("kubectl").display()
    ));
    assert_eq!(state(&lab), "unknown");
}
