//! When a chart's hooks run, and when they are deleted.

use super::*;
use crate::recovery::faults::kill_at;

const SUCCEEDED: &str = "before-hook-creation,hook-succeeded";

fn role(name: &str) -> String {
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name}}}\n"
    )
}

#[test]
fn hooks_are_deleted_as_their_policy_says_and_as_the_plan_shows() {
    let lab = with_helm(Lab::new());
    let (events, name) = ("pre-install,pre-upgrade", &lab.namespace);
    let templates = role(&hook(name, events, SUCCEEDED))
        + &job(
            &hook("prepare", events, "hook-succeeded,hook-failed"),
            "1",
            "backoffLimit: 0,",
        )
        + &configmap(&hook("stays", events, "before-hook-creation"), "1")
        + &configmap("app", "{{ .Values.v }}");
    chart(&lab, "1.0.0", &templates);
    let deploy =
        |flags: &str, phase| with_jobs(&lab, &format!("{DEPLOY} {flags}"), &[("prepare", phase)]).0;
    let are_there = || {
        [&format!("clusterrole/{name}"), "job/prepare", "cm/stays"].map(|it| !lab.get(it).is_null())
    };
    deploy("--set v=1", "Succeeded").exits(0).says(&format!(
        "- DELETE ClusterRole.rbac.authorization.k8s.io/{name}, a Helm hook"
    ));
    assert_eq!(are_there(), [false, false, true]);
    lab.writes_nothing(|| lab.ok(&format!("{DEPLOY} --set v=1")))
        .says("Nothing to do");
    lab.ok("verify web");

    deploy("--set v=2", "Failed").exits(4).says("if it fails");
    assert_eq!(
        (are_there(), key(&lab, "app")),
        ([true, false, true], json!("1"))
    );
    deploy("--set v=2 --no-wait", "Succeeded").exits(0);
    assert_eq!(are_there(), [false, false, true]);
    assert_eq!(
        lab.audited_outcomes("web"),
        ["verified", "failed", "applied_unverified"]
    );
}

#[test]
fn a_deploy_that_is_killed_while_it_deletes_its_hooks_resumes() {
    let (relay, lab) = Relay::with_lab();
    lab.pin_tool("helm");
    chart(
        &lab,
        "1.0.0",
        &(configmap(&hook("once", "post-install", SUCCEEDED), "1") + &configmap("app", "1")),
    );
    let deletes_it = |call: &Call| call.writes("DELETE", "/configmaps/once");
    assert!(kill_at(
        &relay,
        &lab,
        &format!("{DEPLOY} --lease 3"),
        true,
        deletes_it
    ));
    lab.ok("resume web");
    assert!(lab.get("cm/once").is_null());
    assert_eq!(lab.audited_outcomes("web"), ["verified"]);
}

#[test]
fn a_later_hook_does_not_wait_for_the_pods_that_wait_for_it() {
    let lab = with_helm(Lab::new());
    let hooks = ["a-migrate", "b-add-user"]
        .map(|name| job(&hook(name, "post-install", SUCCEEDED), "1", ""));
    chart(
        &lab,
        "1.0.0",
        &(deployment("web", 1, "1") + &hooks.concat()),
    );
    let running = lab.start(DEPLOY);
    play_kubelet(&lab, "web", 1, PodState::Crashing, 3);
    for job in ["a-migrate", "b-add-user"] {
        let pods = || lab.kubectl(&format!("get pods -l job-name={job} -o name"));
        wait_until("the hook runs", || !pods().is_empty());
        report(&lab, pods().trim(), json!({"phase": "Succeeded"}));
    }
    play_kubelet(&lab, "web", 1, PodState::Ready, 4);
    running.wait().exits(0).says("verified: deploy");
}

#[test]
fn rollback_and_delete_hooks_run_at_their_own_commands() {
    let lab = with_helm(Lab::new());
    let templates = configmap("app", "{{ .Values.v }}")
        + &configmap(&hook("undo", "pre-rollback", ""), "1")
        + &configmap(&hook("undone", "post-rollback", SUCCEEDED), "1")
        + &job(&hook("drain", "pre-delete", ""), "1", "backoffLimit: 0,")
        + &configmap(&hook("farewell", "post-delete", ""), "1");
    chart(&lab, "1.0.0", &templates);
    for v in [1, 2] {
        assert_eq!(
            own(&lab.writes(|| lab.ok(&format!("{DEPLOY} --set v={v}"))).1),
            ["patch configmaps/app"]
        );
    }
    let (run, writes) = lab.writes(|| lab.ok("rollback web --yes"));
    run.says("ConfigMap/undo");
    assert_eq!(
        own(&writes),
        [
            "patch configmaps/undo",
            "patch configmaps/app",
            "patch configmaps/undone",
            "delete configmaps/undone"
        ]
    );

    let lab = lab.elsewhere();
    with_jobs(&lab, "retire web --all --yes", &[("drain", "Failed")])
        .0
        .exits(4);
    assert_eq!(key(&lab, "app"), "1");
    lab.ok("retire web --all --no-hooks --out without")
        .never_says("farewell");
    lab.ok("retire web --all --out plan")
        .says("Job.batch/drain")
        .says("after the deletes");
    let (run, writes) = with_jobs(&lab, "apply plan --yes", &[("drain", "Succeeded")]);
    run.exits(0).says("0 in the inventory");
    let place = |write: &str| own(&writes).iter().rposition(|it| *it == write).unwrap();
    assert!(
        [
            "patch jobs/drain",
            "delete configmaps/app",
            "patch configmaps/farewell",
            "delete configmaps/farewell"
        ]
        .map(place)
        .is_sorted()
    );
    assert!(lab.get("job/drain").is_null());
    lab.writes_nothing(|| lab.ok("retire web --all --yes"));
    assert_eq!(lab.audited_outcomes("web")[3..], ["failed", "verified"]);
}

#[test]
fn an_ordinary_object_stands_in_for_the_hook_with_its_name() {
    for source in ["--chart chart", "-f chart/templates/all.yaml"] {
        let lab = with_helm(Lab::new());
        let by_occasion = configmap(&hook("step", "pre-install", ""), "install")
            + &configmap(&hook("step", "pre-upgrade", ""), "upgrade");
        let deploy = |version: &str| {
            chart(
                &lab,
                version,
                &(case(&lab, "hook-twin/v1.yaml") + &by_occasion + &configmap("app", version)),
            );
            lab.writes(|| lab.ok(&format!("deploy web {source} --yes")))
                .1
        };
        assert_eq!(applied(&deploy("1.0.0")), ["gate", "step", "app"]);
        assert_eq!(
            (
                &lab.get("sa/gate")["metadata"]["annotations"],
                key(&lab, "step")
            ),
            (&Value::Null, json!("install"))
        );
        assert_eq!(deploy("1.0.0"), [""; 0]);
        deploy("1.1.0");
        assert_eq!(key(&lab, "step"), "upgrade");
        lab.ok("verify web");
    }
}
