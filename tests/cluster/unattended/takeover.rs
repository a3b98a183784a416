//! A namespace that QingLong manages becomes a release.

use serde_json::json;

use super::{
    prototype::{Script, running_version},
    *,
};

fn inventory(receipt: &Value, name: &str) -> Value {
    let entries = receipt["inventory"].as_array().unwrap();
    entries
        .iter()
        .find(|entry| entry["object"].as_str().unwrap().ends_with(name))
        .cloned()
        .unwrap_or_default()
}

#[test]
fn adoption_takes_the_committed_inventory_and_loses_nothing() {
    let (relay, lab) = Relay::with_lab();
    let script = Script::new(&lab);
    script.as_left_by("1-install", "3.0.0");
    let manifest = lab.read("q/3.0.0.yaml");
    lab.write(
        "app.yaml",
        manifest
            .split("---\n")
            .filter(|part| !part.contains("legacy"))
            .collect::<Vec<_>>()
            .join("---\n"),
    );
    let adopt = "deploy web -f app.yaml --adopt";
    lab.refuses(&format!("{adopt} --yes"), "object_removed")
        .says("ConfigMap/legacy");
    script.put_head("2-upgrade", false);
    lab.refuses(
        &format!("{adopt} --keep-removed --yes"),
        "qinglong_unfinished",
    );
    lab.write("other.yaml", configmap("other", "1"));
    assert!(
        lab.json("deploy other -f other.yaml --adopt --out other.plan")["predecessor"].is_null()
    );
    script.put_head("2-upgrade", true);
    lab.ok(&format!("{adopt} --keep-removed --out early.plan"));
    let head = script.put_head("3-rollback", true);
    lab.refuses("apply early.plan --yes", "stale_plan")
        .says("QingLong's head");

    // The inventory must outlive the process that read it.
    let (pid, victim) = std::sync::mpsc::channel();
    let kill = move || {
        nix::sys::signal::kill(victim.recv().unwrap(), nix::sys::signal::SIGKILL)
            .map(|()| Reaction::Drop)
            .unwrap()
    };
    relay.once(|call| call.writes("PATCH", "/ql3-worker"), kill);
    let first = lab.start(&format!("{adopt} --keep-removed --yes --no-wait"));
    pid.send(first.pid()).unwrap();
    assert_eq!(first.wait().code, None);
    let receipt = lab.json("resume web");
    assert_eq!(
        receipt["predecessor"]["deploymentDigest"],
        head["deploymentDigest"]
    );
    assert_eq!(inventory(&receipt, "/legacy")["state"], "kept");
    let worker = lab.get("deployment/ql3-worker");
    assert_eq!(worker["metadata"]["generation"], 1, "no pod restarts");
    assert!(
        !worker["metadata"]["managedFields"]
            .to_string()
            .contains("qinglong3-catalog-lock")
    );
    assert!(lab.json("retire web cm/legacy --yes")["predecessor"].is_null());
    assert!(lab.get("cm/legacy").is_null());
    assert_eq!(
        lab.audited_outcomes("web"),
        ["applied_unverified", "verified"]
    );
}

#[test]
fn its_command_files_carry_on_from_its_own_head_even_after_a_failure() {
    let (relay, lab) = Relay::with_lab();
    let script = Script::new(&lab);
    let head = script.as_left_by("1-install", "3.0.0");
    refused(
        run(
            &lab,
            &script.preflight(&script.request("install", "3.0.0", &Value::Null)),
        ),
        "unexpected_head",
    );
    let upgrade = script.request("upgrade", "3.1.0", &head);
    let apply = script.apply(&upgrade, &upgrade);
    relay.rule(|call| {
        if call.writes("PATCH", "/legacy") {
            Reaction::Refuse(403, "no")
        } else {
            Reaction::Pass
        }
    });
    let failed = run(&lab, &apply).exits(4).json()["receipt"].take();
    assert_eq!(
        failed["inventory"].as_array().unwrap().len(),
        6,
        "what was not adopted yet is not lost"
    );
    lab.run(&format!("audit {apply}.out --apply-command {apply}"))
        .exits(1)
        .says("outcome");
    relay.pass_all();
    let upgraded = script.transition("upgrade", "3.1.0", &head);
    assert_eq!(
        (
            &failed["predecessor"]["deploymentDigest"],
            running_version(&lab)
        ),
        (&head["deploymentDigest"], json!("3.1.0"))
    );
    script.transition("rollback", "3.0.0", &upgraded["deploymentHead"]);
    assert_eq!(
        running_version(&lab),
        "3.0.0",
        "that lock succeeded under QingLong only"
    );
}

#[test]
fn a_retirement_can_be_the_first_command_here() {
    let lab = Lab::unpinned(&Plane::shared());
    let script = Script::new(&lab);
    let retired = script.transition("retire", "3.0.0", &script.as_left_by("3-rollback", "3.0.0"));
    assert_eq!(
        (
            lab.get("cm/legacy"),
            retired["inventory"].as_array().unwrap().len()
        ),
        (Value::Null, 5)
    );
    let restored = script.transition("rollback", "3.0.0", &retired["deploymentHead"]);
    assert_eq!(inventory(&restored, "/legacy")["uid"], lab.uid("cm/legacy"));
    assert!(
        !lab.get("service/control")["metadata"]["managedFields"]
            .to_string()
            .contains("qinglong3-catalog-lock")
    );
}
