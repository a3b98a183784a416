//! QingLong's releases, receipts and command files.

use serde_json::json;

use super::{
    prototype::{SAMPLES, Script, running_version},
    *,
};

#[test]
fn its_releases_lock_and_its_receipts_audit_from_anywhere() {
    let lab = Lab::unpinned(&Plane::shared());
    let pair = |manifest: &str, report: &str| {
        format!(
            "lock -f {SAMPLES}/release-{manifest}/manifest.yaml --qinglong-report {SAMPLES}/release-{report}/lock.json"
        )
    };
    let lock = lab.json(&pair("3.1.0", "3.1.0"));
    assert_eq!(
        (
            &lock["version"],
            &lock["policy"]["images"]["roles"]["worker"]["count"]
        ),
        (&json!("3.1.0"), &json!(1))
    );
    refused(
        lab.run(&(pair("3.0.0", "3.1.0") + " -o json")),
        "qinglong_mismatch",
    );

    for step in ["1-install", "2-upgrade", "3-rollback", "4-retire"] {
        let read = |name: &str| fs::read_to_string(format!("{SAMPLES}/{step}/{name}")).unwrap();
        let (receipt, command) = (format!("moved/{step}.json"), format!("{step}.command"));
        lab.write(&receipt, read("receipt.json"));
        lab.write(&command, read("apply.command.json"));
        let audit = lab.json(&format!("audit {receipt} --apply-command {command}"));
        let theirs: serde_json::Map<String, Value> =
            serde_json::from_str(&read("audit.result.json")).unwrap();
        theirs
            .iter()
            .for_each(|(key, value)| assert_eq!(audit[key], *value, "{step}: {key}"));
        lab.ok(&format!("show {receipt}"))
            .says(theirs["deploymentDigest"].as_str().unwrap());
        lab.write(
            "edited.json",
            read("receipt.json").replace("ql3-worker", "ql3-workers"),
        );
        lab.run("audit edited.json").exits(1).says("edited");
    }
    assert_eq!(
        lab.read_json("moved/2-upgrade.json")["lock"],
        lock["qinglong"]
    );
    assert_eq!(
        lab.json("audit moved")["receipts"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    lab.run("audit moved/2-upgrade.json --apply-command 3-rollback.command")
        .exits(1)
        .says("did not make it");
    lab.run(&format!(
        "audit moved/2-upgrade.json --expect {}",
        digest("another")
    ))
    .exits(1)
    .says("not the expected");
}

#[test]
fn install_upgrade_rollback_and_retirement_run_from_its_command_files() {
    let lab = Lab::unpinned(&Plane::shared());
    let script = Script::new(&lab);
    let install = script.request("install", "3.0.0", &Value::Null);
    lab.kubectl("create configmap legacy --from-literal mode=theirs");
    refused(run(&lab, &script.preflight(&install)), "foreign_object");
    lab.kubectl("delete configmap legacy");
    let apply = script.apply(&install, &install);
    let installed = script.finish(&apply);
    assert_eq!(
        lab.writes_nothing(|| run(&lab, &apply)).exits(0).json(),
        installed
    );
    assert_eq!(
        lab.read_json(&format!("{apply}.out"))["schema"],
        "ceremony/receipt/v1"
    );

    let upgraded = script.transition("upgrade", "3.1.0", &installed["deploymentHead"]);
    assert_eq!(running_version(&lab), "3.1.0");
    lab.writes_nothing(|| {
        let preflight = |request: Value| run(&lab, &script.preflight(&request));
        refused(
            preflight(script.request("rollback", "3.0.0", &installed["deploymentHead"])),
            "unexpected_head",
        );
        refused(
            preflight(script.request("upgrade", "3.0.0", &upgraded["deploymentHead"])),
            "qinglong_transition",
        );
    });
    let head =
        script.transition("rollback", "3.0.0", &upgraded["deploymentHead"])["deploymentHead"]
            .take();
    assert_eq!(running_version(&lab), "3.0.0");

    let retire = script.request("retire", "3.0.0", &head);
    let apply = script.apply(&retire, &retire);
    let command = lab.read_json(&apply);
    lab.writes_nothing(|| {
        let wrong = json!(digest("another"));
        for (pointer, value, code, named) in [
            (
                "/preflight/expectedDigest",
                wrong.clone(),
                "input_changed",
                "the preflight",
            ),
            (
                "/lockedManifest/expectedDigest",
                wrong.clone(),
                "input_changed",
                "the locked manifest",
            ),
            (
                "/lockReport/expectedDigest",
                wrong.clone(),
                "input_changed",
                "the lock report",
            ),
            (
                "/kubectl/expectedDigest",
                wrong.clone(),
                "input_changed",
                "the kubectl",
            ),
            (
                "/curl/expectedDigest",
                wrong.clone(),
                "input_changed",
                "the curl",
            ),
            (
                "/kubeconfig/expectedDigest",
                wrong.clone(),
                "input_changed",
                "the kubeconfig",
            ),
            (
                "/expectedHead/stateDigest",
                wrong,
                "unexpected_head",
                "expectedHead",
            ),
            (
                "/expectedClusterUid",
                command["request"]["mutationId"].clone(),
                "command_mismatch",
                "cluster",
            ),
            (
                "/targets/0/name",
                json!("other"),
                "command_mismatch",
                "targets",
            ),
        ] {
            let mut command = command.clone();
            *command["request"].pointer_mut(pointer).unwrap() = value;
            lab.write("q/edited", format!("{command}\n"));
            refused(run(&lab, "q/edited"), code).says(named);
        }
    });
    assert_eq!(script.finish(&apply)["deploymentHead"]["generation"], 4);
    assert!(lab.get("cm/legacy").is_null());
}
