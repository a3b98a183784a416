//! The files that `--emit-command` writes.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{Arc, mpsc},
};

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;

#[test]
fn all_six_operations_run_with_nothing_ambient_and_repeat_their_answers() {
    let lab = Lab::new();
    lab.write("app.yaml", configmap("a", "1") + &configmap("b", "1"));
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.writes_nothing(|| lab.ok("plan web.lock --emit-command c/plan --out web.plan"));
    assert!(!lab.path("web.plan").exists(), "emitting does nothing else");
    lab.ok("plan web.lock --emit-command c/late");
    let plan = lab.writes_nothing(|| run(&lab, "c/plan")).exits(0);
    assert_eq!(
        (&plan.stdout, &plan.json()["summary"]["create"]),
        (&lab.read("web.plan"), &json!(2))
    );

    lab.writes_nothing(|| {
        lab.ok("apply web.plan --emit-command c/apply --receipt first.json --reason why")
    });
    let mut misled = lab.command(
        "run --command-file c/apply --context no -n no --kubeconfig no --dir no -o markdown",
    );
    misled
        .env("KUBECONFIG", "/missing")
        .env("CEREMONY_DIR", "")
        .env("PATH", "")
        .env("TMPDIR", "/missing");
    let receipt = Running::start(misled).wait().exits(0);
    assert_eq!(receipt.stdout, lab.read("first.json"));
    assert_eq!(
        (
            &receipt.json()["outcome"],
            &receipt.json()["remarks"]["reason"]
        ),
        (&json!("verified"), &json!("why"))
    );
    assert!(!lab.path("no").exists() && lab.files("c/workspace/journals").len() == 1);
    assert_eq!(lab.get("cm/b")["data"]["key"], "1");
    lab.writes_nothing(|| {
        assert_eq!(run(&lab, "c/plan").exits(0).stdout, plan.stdout);
        assert_eq!(run(&lab, "c/apply").exits(0).stdout, receipt.stdout);
        fs::remove_file(lab.path("first.json")).unwrap();
        run(&lab, "c/apply").exits(0);
        assert_eq!(
            lab.read("first.json"),
            receipt.stdout,
            "a lost output is written again"
        );
        refused(run(&lab, "c/late"), "unexpected_head");
    });
    lab.ok("audit first.json --apply-command c/apply --emit-command c/audit");
    assert_eq!(
        run(&lab, "c/audit").exits(0).json()["receipts"][0]["checkedWith"],
        json!(["apply command"])
    );

    lab.writes_nothing(|| lab.ok("retire web cm/b --emit-command c/retire"));
    assert_eq!(
        lab.writes_nothing(|| run(&lab, "c/retire")).exits(0).json()["summary"]["retire"],
        1
    );
    lab.ok("apply c/retire.plan.json --emit-command c/delete");
    assert_eq!(
        run(&lab, "c/delete").exits(0).json()["absence"]["proved"],
        true
    );
    assert!(lab.get("cm/b").is_null());
    lab.ok("audit c/delete.receipt.json --apply-command c/delete --emit-command c/check");
    run(&lab, "c/check").exits(0);
    let operations = ["plan", "apply", "audit", "retire", "delete", "check"]
        .map(|name| lab.read_json(&format!("c/{name}"))["operation"].to_string());
    assert_eq!(std::collections::HashSet::from(operations).len(), 6);

    refused(lab.writes_nothing(|| run(&lab, "c/apply")), "stale_plan");
    lab.run("audit first.json --apply-command c/delete")
        .exits(1)
        .says("did not make it");
    while_changed(
        path_of(&lab.read_json("c/audit")["request"]["receipt"]),
        || run(&lab, "c/audit").exits(1),
    );
}

#[test]
fn each_pinned_input_is_refused_by_name_when_it_changes() {
    let lab = Lab::new();
    let key = lab.path("key");
    assert!(
        Command::new("ssh-keygen")
            .args(["-qt", "ed25519", "-N", "", "-f"])
            .arg(key)
            .status()
            .unwrap()
            .success()
    );
    let approvals = json!({"signers": format!("first@example.com {}", lab.read("key.pub"))});
    lab.write(
        "policy.json",
        json!({"schema": "ceremony/policy/v1", "approvals": approvals}).to_string(),
    );
    let plan = lab.plan(&configmap("a", "1"), "--policy policy.json");
    lab.ok(&format!("approve {plan} --key key --out approval --yes"));
    let command = lab.json(&format!(
        "apply {plan} --approval approval --emit-command c/apply"
    ));
    let edited = |pointer: &str, value: Value| {
        let mut command = command.clone();
        *command.pointer_mut(pointer).unwrap() = value;
        lab.write("c/edited", command.to_string());
        run(&lab, "c/edited")
    };
    lab.writes_nothing(|| {
        for (name, pointer) in [
            ("plan", "/plan"),
            ("lock", "/lock"),
            ("approval", "/approvals/0"),
            ("kubectl", "/connection/kubectl"),
            ("kubeconfig", "/connection/kubeconfig"),
        ] {
            let path = path_of(command["request"].pointer(pointer).unwrap());
            refused(
                while_changed(path, || run(&lab, "c/apply")),
                "input_changed",
            )
            .says(&format!("the {name} has changed"));
        }
        for path in [&lab.path("c/apply"), path_of(&command["request"]["lock"])] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o640)).unwrap();
            refused(run(&lab, "c/apply"), "file_authority");
            fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        }
        refused(
            edited("/request/connection/cluster/uid", json!("another")),
            "wrong_cluster",
        );
        refused(
            edited("/request/expectedHead/generation", json!(1)),
            "command_mismatch",
        )
        .says("expectedHead");
        edited("/request/approvals", json!([]))
            .exits(3)
            .says("approval");
        edited("/request/connection/context", json!("another"))
            .exits(2)
            .says("no context `another`");
        edited("/request/output", json!("receipt.json"))
            .exits(2)
            .says("normalised");
        edited("/request/output", json!(lab.path("approval")))
            .exits(2)
            .says("output_exists");
    });
    assert!(!lab.path("c/apply.receipt.json").exists());
    run(&lab, "c/apply")
        .exits(0)
        .says("first@example.com (SHA256:");
}

#[test]
fn running_again_resumes_after_a_kill_or_a_changed_input_and_repeats_a_failure() {
    let (relay, lab) = Relay::with_lab();
    let command = lab.json(&format!(
        "apply {} --emit-command c/apply",
        lab.plan(&configmap("a", "1"), "")
    ));
    let (pid, victim) = mpsc::channel();
    relay.once(
        |call| call.writes("PATCH", "/configmaps/a"),
        move || {
            nix::sys::signal::kill(victim.recv().unwrap(), Signal::SIGKILL).unwrap();
            Reaction::Drop
        },
    );
    let mut first = bare(&lab, "c/apply");
    first.env("TMPDIR", lab.path("tmp"));
    let first = Running::start(first);
    pid.send(first.pid()).unwrap();
    assert_eq!(first.wait().code, None);

    let lock = Arc::new(path_of(&command["request"]["lock"]).to_owned());
    let (original, path) = (fs::read(&*lock).unwrap(), lock.clone());
    relay.once(
        |call| call.writes("PATCH", "/configmaps/a"),
        move || fs::write(&*path, "{}").map(|()| Reaction::Pass).unwrap(),
    );
    run(&lab, "c/apply")
        .exits(5)
        .says("the lock changed during the run");
    fs::write(&*lock, original).unwrap();
    let receipt = run(&lab, "c/apply").exits(0).json();
    assert_eq!(
        (
            &receipt["generation"],
            receipt["interruptions"].as_array().unwrap().len()
        ),
        (&json!(1), 2)
    );

    lab.ok(&format!(
        "apply {} --emit-command c/second",
        lab.plan(&configmap("a", "2"), "")
    ));
    relay.rule(|call| {
        if call.writes("PATCH", "/configmaps/a") {
            Reaction::Refuse(403, "no")
        } else {
            Reaction::Pass
        }
    });
    let failed = run(&lab, "c/second").exits(4).json();
    relay.pass_all();
    assert_eq!(
        lab.writes_nothing(|| run(&lab, "c/second")).exits(4).json()["receipt"],
        failed["receipt"]
    );
    assert_eq!(lab.read_json("c/second.receipt.json"), failed["receipt"]);
}

#[test]
fn the_example_script_plans_applies_and_audits() {
    let lab = Lab::new();
    let example = |line: &str| {
        let (plugin, mut script) = (lab.command(line), Command::new("/bin/sh"));
        script
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/examples/unattended.sh"
            ))
            .args(plugin.get_args());
        script.current_dir(lab.path("")).env_clear().envs(
            plugin
                .get_envs()
                .map(|(name, value)| (name, value.unwrap())),
        );
        let folder = Path::new(plugin.get_program()).parent().unwrap();
        script.env(
            "PATH",
            format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
        );
        Running::start(script).wait()
    };
    for name in ["a", "b"] {
        lab.write("app.yaml", configmap(name, "1"));
        lab.ok(&format!("lock web -f app.yaml --out {name}.lock"));
    }
    let done = example("a.lock first")
        .exits(0)
        .says("1 to create")
        .says("verified: generation 1");
    done.says(&format!(
        "audited: {}",
        digest(lab.read("first/receipt.json"))
    ));
    lab.writes_nothing(|| {
        example("a.lock second").exits(0).says("nothing to do");
        example("b.lock third")
            .exits(3)
            .says("the cluster is untouched (object_removed)");
    });
}
