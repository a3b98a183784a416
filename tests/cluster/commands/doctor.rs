use serde_json::{Value, json};

use super::*;
use crate::recovery::faults::kill_at;

fn lab() -> Lab {
    let lab = Lab::new();
    install(&lab);
    lab
}

/// Runs doctor, which must find exactly these, as `check code`. Returns the problems.
#[track_caller]
fn finds(lab: &Lab, flags: &str, expected: &[&str]) -> Vec<Value> {
    let run = shell(lab, &format!("kubectl-ceremony doctor {flags} -o json"))
        .exits((!expected.is_empty()).into());
    let (report, mut found, mut problems) = (run.json(), Vec::new(), Vec::new());
    for check in report["checks"].as_array().unwrap() {
        assert!(!expected.is_empty() || check["status"] == "ok", "{run}");
        for problem in check["problems"].as_array().unwrap() {
            found.push(format!(
                "{} {}",
                check["name"].as_str().unwrap(),
                problem["code"].as_str().unwrap()
            ));
            problems.push(problem.clone());
        }
    }
    assert_eq!(found, expected, "{run}");
    problems
}

/// Pastes each fix into a shell, after `lead`. Then all must be well.
#[track_caller]
fn mends(lab: &Lab, flags: &str, expected: &[&str], lead: &str) {
    for problem in finds(lab, flags, expected) {
        shell(
            lab,
            &format!("{lead}{}", problem["command"].as_str().unwrap()),
        )
        .exits(0);
    }
    finds(lab, flags, &[]);
}

#[test]
fn a_new_workstation_is_told_how_to_pin_and_then_is_well() {
    let lab = Lab::unpinned(&Plane::shared());
    install(&lab);
    lab.run("doctor")
        .exits(1)
        .says("has not been made yet")
        .says("skipped");
    assert!(!lab.path("workspace").exists());
    mends(&lab, "--dir 'my work'", &["pin unpinned"], "");
    lab.write("app.yaml", deployment("web", 0, "1"));
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.writes_nothing(|| finds(&lab, "--dir 'my work' --lock web.lock", &[]));
    lab.run("doctor api --lock web.lock").exits(2);
    lab.run("doctor Not_A_Name").exits(2);
}

#[test]
fn every_open_file_is_named_at_once() {
    let lab = lab();
    shell(
        &lab,
        "chmod 755 workspace workspace/pins workspace/programs/*; chmod 644 workspace/pins/*; chmod 666 kubeconfig",
    )
    .exits(0);
    let workspace = "workspace file_authority";
    mends(
        &lab,
        "",
        &[
            workspace,
            workspace,
            workspace,
            workspace,
            "kubeconfig file_authority",
        ],
        "",
    );
}

#[test]
fn each_fault_of_a_pin_is_mended_by_its_fix() {
    let lab = lab();
    shell(&lab, "echo >> workspace/programs/*").exits(0);
    mends(&lab, "", &["kubectl kubectl_changed"], "");
    edit_pin(&lab, |pin| pin["kubectlVersion"] = "v1.9.0".into());
    mends(&lab, "", &["skew version_skew"], "");

    // These keep the pinned kubectl, whatever is on PATH.
    let unfit = "KUBECTL_PATH=/nowhere kubectl-";
    let mends_alone = |expected| {
        let command = finds(&lab, "", &[expected])[0]["command"]
            .as_str()
            .unwrap()
            .replacen("kubectl ", unfit, 1);
        shell(&lab, &command).exits(0);
        finds(&lab, "", &[]);
    };
    edit_pin(&lab, |pin| pin["cluster"]["uid"] = "rebuilt".into());
    mends_alone("identity wrong_cluster");
    lab.edit_kubeconfig(|config| {
        let cluster = &mut config["clusters"][0]["cluster"];
        *cluster = json!({"server": cluster["server"], "insecure-skip-tls-verify": true});
    });
    assert_eq!(
        lab.requests(|| finds(&lab, "", &["pin pin_mismatch"]))
            .1
            .len(),
        0
    );
    mends_alone("pin pin_mismatch");
    shell(&lab, "echo damaged > workspace/pins/*").exits(0);
    mends(&lab, "", &["pin bad_document"], "");
}

#[test]
fn the_printed_roles_are_enough_for_a_deploy() {
    let lab = lab();
    lab.write("app.yaml", secret("key", "1") + &deployment("web", 0, "1"));
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.kubectl("create role self --verb get --resource namespaces");
    lab.kubectl(&format!(
        "create rolebinding self --role self --user {}",
        lab.namespace
    ));
    lab.edit_kubeconfig(|config| config["users"][0]["user"]["as-groups"] = json!([]));
    shell(
        &lab,
        finds(&lab, "", &["identity forbidden"])[0]["command"]
            .as_str()
            .unwrap(),
    )
    .exits(0);

    let administrator = format!("export KUBECONFIG={}; ", lab.plane.kubeconfig().display());
    mends(
        &lab,
        "--lock web.lock",
        &["permissions forbidden"; 5],
        &administrator,
    );
    assert_eq!(
        lab.json("deploy web -f app.yaml --yes")["outcome"],
        "verified"
    );

    let roles = lab.get("roles")["items"].as_array().unwrap().clone();
    let for_secrets = roles
        .iter()
        .find(|role| role["rules"][0]["resources"][0] == "secrets")
        .unwrap();
    let name = for_secrets["metadata"]["name"].as_str().unwrap();
    let only = |object| {
        format!(
            r#"patch role {name} --type json -p '[{{"op":"add","path":"/rules/0/resourceNames","value":["{object}"]}}]'"#
        )
    };
    lab.kubectl(&only("key"));
    finds(&lab, "web", &[]);
    lab.kubectl(&only("other"));
    mends(&lab, "web", &["permissions forbidden"], &administrator);
}

#[test]
fn a_dead_server_a_dead_ceremony_and_a_lost_head() {
    let (relay, lab) = Relay::with_lab();
    install(&lab);
    lab.write("app.yaml", configmap("a", "1"));
    assert!(kill_at(
        &relay,
        &lab,
        "deploy web -f app.yaml --yes",
        false,
        |call| call.writes("PATCH", "/a")
    ));
    relay.rule(|_| Reaction::Drop);
    finds(&lab, "web", &["reachability unreachable"]);
    relay.pass_all();
    mends(&lab, "web", &["release head_held"], "");
    lab.kubectl("delete cm ceremony-web");
    mends(&lab, "web", &["release head_damaged"], "");
}

#[test]
fn repinning_a_helper_keeps_its_variables_and_a_probe_is_checked_too() {
    let lab = Lab::unpinned(&Plane::shared());
    install(&lab);
    let (version, token) = (
        "client.authentication.k8s.io/v1",
        &lab.read_json("kubeconfig")["users"][0]["user"]["token"],
    );
    let answer =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let helper = lab.write("login", format!("#!/bin/sh\necho '{answer}'\n"));
    let exec = json!({"apiVersion": version, "command": helper, "interactiveMode": "Never"});
    lab.edit_kubeconfig(|config| config["users"][0]["user"] = json!({"exec": exec}));
    let init = "kubectl-ceremony init --pin-helper --helper-env PROFILE --probe dns=probe";
    shell(
        &lab,
        &format!("chmod 700 login; echo '#!/bin/sh' > probe; {init}; echo >> login"),
    )
    .exits(0);
    mends(&lab, "", &["pin pin_mismatch"], "");
    lab.ok(&format!(
        "show {}",
        lab.files("workspace/pins")[0].display()
    ))
    .says("PROFILE");

    shell(&lab, "rm workspace/programs/$(sha256sum probe | cut -c-64)").exits(0);
    let fix = finds(&lab, "", &["kubectl file_missing"])[0]["fix"]
        .as_str()
        .unwrap()
        .replace("=PATH", "=probe");
    shell(&lab, fix.split('`').nth(1).unwrap()).exits(0);
    finds(&lab, "", &[]);
}

#[test]
fn damaged_locks_are_problems_and_what_is_only_missing_is_mentioned() {
    let lab = lab();
    ["1", "2"]
        .iter()
        .for_each(|value| drop(lab.deploy(&configmap("a", value), "").exits(0)));
    shell(
        &lab,
        "for lock in workspace/locks/*; do echo >> $lock; done",
    )
    .exits(0);
    finds(&lab, "web", &["release document_changed"; 2]);
    shell(&lab, "rm workspace/locks/*").exits(0);
    lab.ok("doctor web").never_says("its rollback target");
    lab.purge_stored();
    lab.ok("doctor web")
        .says("its rollback target is not in this workspace");
    lab.ok("doctor -n not-there").says("--create-namespace");
}

/// Outside a pod the group may be other people. `tests/kubelet/pod.rs` has the same workspace inside one.
#[test]
fn a_workspace_that_fs_group_opened_is_mended_by_one_command() {
    let lab = Lab::new();
    lab.deploy(&configmap("a", "1"), "").exits(0);
    shell(
        &lab,
        "chmod -R g+rwX workspace; find workspace -type d -exec chmod g+s {} +",
    )
    .exits(0);
    let refusal = lab.refuses("verify web", "file_authority").says("2770");
    shell(&lab, refusal.json()["error"]["hint"].as_str().unwrap()).exits(0);
    lab.deploy(&configmap("a", "2"), "").exits(0);
    lab.ok("doctor web");
}
