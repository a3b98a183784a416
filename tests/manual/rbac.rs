//! A user with exactly the Roles of examples/rbac can do what docs/rbac.md says, and no more.

use std::{fs, os::unix::fs::symlink, sync::Arc};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{markdown::in_checkout, support::*};

const AUDITOR: &[&str] = &["auditor"];
const READER: &[&str] = &["auditor", "reader"];
const DEPLOYER: &[&str] = &["auditor", "reader", "deployer"];
const RETIRER: &[&str] = &["auditor", "reader", "retirer"];
const EVERYTHING: &[&str] = &["auditor", "reader", "deployer", "retirer"];

const INSTALL: &str = "deploy shop -f examples/shop/v1 --yes";
const UPGRADE: &str = "deploy shop -f examples/shop/v2 --yes";
const RETIRE: &str = "retire shop --all --allow-protected secret/database --yes";

/// API group, resource and verb.
type Right = [String; 3];

fn rights(roles: &[&str]) -> Vec<Right> {
    let mut rights = Vec::new();
    for role in roles {
        let role: Value = serde_yaml::from_slice(
            &fs::read(in_checkout(&format!("examples/rbac/{role}.yaml"))).unwrap(),
        )
        .unwrap();
        for rule in role["rules"].as_array().unwrap() {
            let all = |key: &str| serde_json::from_value::<Vec<String>>(rule[key].clone()).unwrap();
            for group in all("apiGroups") {
                for resource in all("resources") {
                    rights.extend(
                        all("verbs")
                            .into_iter()
                            .map(|verb| [group.clone(), resource.clone(), verb]),
                    );
                }
            }
        }
    }
    rights
}

/// Leaves the lab's user with these rights and no others.
fn grant(lab: &Lab, rights: &[Right]) {
    // The authoriser's cache has the new rules once it has this one.
    let marker = format!(
        "grant{}",
        lab.get("role/granted")["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or("0")
    );
    let rule = |[group, resource, verb]: &Right| json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
    let rules: Vec<Value> = rights
        .iter()
        .chain([&["".into(), marker.clone(), "get".into()]])
        .map(rule)
        .collect();
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "granted"}, "rules": rules});
    lab.kubectl_with("apply -f -", &role.to_string());
    let can = format!("auth can-i get {marker} --as {}", lab.namespace);
    wait_until("the role is in force", || {
        lab.try_kubectl(&can).code == Some(0)
    });
}

fn user(plane: &Arc<Plane>, roles: &[&str]) -> Lab {
    let lab = Lab::unpinned(plane);
    symlink(in_checkout("examples"), lab.path("examples")).unwrap();
    lab.kubectl(&format!(
        "create rolebinding granted --role granted --user {}",
        lab.namespace
    ));
    join(&lab, &[]);
    grant(&lab, &rights(roles));
    lab.pinned_through_launcher()
}

fn join(lab: &Lab, groups: &[&str]) {
    lab.edit_kubeconfig(|config| config["users"][0]["user"]["as-groups"] = json!(groups));
}

fn without(roles: &[&str], unwanted: impl Fn(&Right) -> bool) -> Vec<Right> {
    rights(roles)
        .into_iter()
        .filter(|right| !unwanted(right))
        .collect()
}

/// Stops a deploy while it waits for an address that nothing hands out.
fn interrupt(lab: &Lab, service_name: &str) {
    lab.write(
        "balancer.yaml",
        service(service_name).replace("spec: {", "spec: {type: LoadBalancer, "),
    );
    let running =
        lab.start("deploy shop -f examples/shop/v1 -f balancer.yaml --keep-removed --yes");
    wait_until("it is written", || {
        !lab.get(&format!("service/{service_name}")).is_null()
    });
    running.signal(Signal::SIGTERM);
    running.wait().exits(5);
}

#[test]
fn a_deployer_deploys_and_recovers_but_does_not_retire() {
    let lab = user(&Plane::shared(), DEPLOYER);
    lab.kubectl("apply -f examples/shop/v1");
    let install = lab.ok(&format!("{INSTALL} --adopt"));
    let mut limits = install.stderr.lines().filter(|it| it.contains("may not"));
    assert!(limits.next().unwrap().contains("the lock is not stored"));
    assert_eq!(limits.next(), None);
    lab.ok("lock shop -f examples/shop/v2 --out shop.lock");
    lab.ok("doctor --lock shop.lock");
    for line in [
        "plan shop.lock --out shop.plan",
        "apply shop.plan --yes",
        "verify shop",
        "rollback shop --yes",
    ] {
        lab.ok(line);
    }
    lab.refuses("retire shop service/web --yes", "forbidden");

    interrupt(&lab, "first");
    let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
    lab.kubectl(&format!(
        "patch service/first --subresource status --type merge -p '{address}'"
    ));
    lab.ok("resume shop").never_says("warning");

    interrupt(&lab, "second");
    grant(&lab, &rights(READER));
    for line in ["resume shop", "abort shop --reason test"] {
        let head = lab.get("configmap/ceremony-shop");
        lab.run(line).exits(3).says("forbidden");
        assert_eq!(lab.get("configmap/ceremony-shop"), head);
    }
    grant(&lab, &rights(DEPLOYER));
    lab.ok("abort shop --reason test");

    lab.ok("retire shop service/second --orphan --yes");
    lab.kubectl("delete configmap ceremony-shop");
    lab.ok("rebuild shop");
    assert_eq!(
        lab.audited_outcomes("shop")[..5],
        ["verified", "verified", "verified", "verified", "aborted"]
    );
}

#[test]
fn an_auditor_and_a_reader_only_look() {
    let lab = user(&Plane::shared(), DEPLOYER);
    lab.ok(INSTALL);
    lab.ok(UPGRADE);
    for (roles, verify) in [(READER, 0), (AUDITOR, 1)] {
        grant(&lab, &rights(roles));
        lab.run("verify shop").exits(verify);
        let checkup = lab
            .run("doctor shop -o json")
            .exits(1)
            .says("kubectl create role")
            .json();
        assert!(
            checkup["error"].is_object() && checkup["checks"].is_array(),
            "{checkup}"
        );
        for line in [INSTALL, "rollback shop --yes", RETIRE] {
            lab.refuses(line, "forbidden");
        }
    }
    fs::remove_dir_all(lab.path("workspace")).unwrap();
    let lab = lab.pinned_through_launcher();
    lab.ok("status").says("shop");
    assert_eq!(lab.json("status shop")["generation"], 2);
    assert_eq!(lab.audited_outcomes("shop"), ["verified"; 2]);
}

#[test]
fn a_retirer_retires_but_does_not_deploy() {
    let lab = user(&Plane::shared(), EVERYTHING);
    lab.ok(&format!(
        "{INSTALL} -f {}",
        lab.write("old.yaml", service("old")).display()
    ));
    lab.ok(&format!("{INSTALL} --retire-removed"));
    grant(&lab, &rights(RETIRER));
    lab.refuses(UPGRADE, "forbidden");
    lab.refuses("retire shop service/web --orphan --yes", "forbidden");
    let retired = lab
        .ok(RETIRE)
        .says("not searched")
        .says("absence    proved");
    assert_eq!(retired.stdout.matches("(HTTP 403)").count(), 1, "{retired}");
    assert_eq!(lab.kubectl("get deployments,services,secrets -o name"), "");
}

#[test]
fn without_any_one_right_to_write_or_retire_nothing_is_written() {
    let lab = user(&Plane::shared(), DEPLOYER);
    for (roles, line) in [(DEPLOYER, INSTALL), (RETIRER, RETIRE)] {
        let only_trims = |[_, _, verb]: &Right| line == INSTALL && verb == "delete";
        let mut needed = without(&roles[2..], only_trims);
        needed.sort();
        needed.dedup();
        for right in &needed {
            grant(&lab, &without(roles, |other| other == right));
            let (run, writes) = lab.writes(|| lab.run(line));
            assert!(
                writes.is_empty(),
                "without {right:?} it wrote {writes:?}{run}"
            );
            run.exits(3).says(&right[1]);
        }
        grant(&lab, &without(roles, only_trims));
        lab.ok(line);
    }
}

#[test]
fn a_rollout_that_cannot_be_watched_is_not_called_verified() {
    let lab = user(&Plane::shared(), DEPLOYER);
    grant(
        &lab,
        &without(DEPLOYER, |[_, resource, _]| resource == "pods"),
    );
    lab.deploy(&deployment("web", 1, "1"), "--timeout 20s")
        .exits(0)
        .says("may not list pods")
        .says("applied_unverified");
}

#[test]
fn a_planner_plans_what_only_a_deployer_can_apply() {
    // An admission policy is in everybody's way.
    let lab = user(&Plane::private(), DEPLOYER);
    lab.ok(INSTALL);
    lab.kubectl("apply -f examples/rbac/planner.yaml");
    let edit = format!(
        "annotate service/web --overwrite a=b --as {} --as-group ceremony-planners",
        lab.namespace
    );
    wait_until("the policy is in force", || {
        lab.try_kubectl(&edit).stderr.contains("only make dry runs")
    });

    join(&lab, &["ceremony-planners"]);
    lab.ok("verify shop");
    lab.ok("deploy shop -f examples/shop/v2 --out shop.plan")
        .says("3 to update");
    let state = || {
        lab.kubectl("get configmaps,secrets,deployments -o jsonpath={..uid}{..data}{..template}")
    };
    let before = state();
    lab.run("apply shop.plan --yes")
        .exits(3)
        .says("only make dry runs");
    assert_eq!(state(), before);

    join(&lab, &[]);
    assert_eq!(lab.json("apply shop.plan --yes")["outcome"], "verified");
}

#[test]
fn a_keeper_stores_what_a_reader_elsewhere_can_show() {
    let lab = user(&Plane::shared(), DEPLOYER);
    lab.ok(INSTALL).says("a rollback to it needs the file");
    grant(&lab, &rights(&[DEPLOYER, &["keeper"]].concat()));
    lab.ok(UPGRADE).never_says("not stored");
    grant(&lab, &rights(READER));
    fs::remove_dir_all(lab.path("workspace")).unwrap();
    let lab = lab.pinned_through_launcher();
    lab.ok("diff shop").says("welcome");
    lab.ok("manifests shop").says("greeting: welcome");
}
