//! Taking over a release that Helm has made.

use super::*;
use crate::recovery::faults::kill_at;

const TAKE_OVER: &str = "deploy web --from-helm --yes";

fn app(lab: &Lab, version: &str, more: &str) {
    let templates = deployment("web", 0, "{{ .Values.tag | default 1 }}")
        + &secret("s", "{{ randAlphaNum 20 }}")
        + &configmap(&hook("left", "pre-install,pre-upgrade", ""), version);
    chart(lab, version, &(templates + more));
    lab.write(
        "chart/crds/crd.yaml",
        crd(&format!("{}.example.test", lab.namespace), &["size"]),
    );
}

fn records(lab: &Lab) -> usize {
    lab.kubectl("get secrets -l owner=helm -o name")
        .lines()
        .count()
}

fn pod_template(lab: &Lab) -> Value {
    lab.get("deploy/web")["spec"]["template"].take()
}

#[test]
fn a_release_is_taken_over_as_it_is_and_helm_forgets_it_last() {
    let lab = Lab::new();
    lab.refuses(TAKE_OVER, "helm_release").says("helm list");
    app(&lab, "1.0.0", "");
    helm(&lab, "install web chart");
    helm(&lab, "upgrade web chart --set tag=2");
    lab.kubectl("set image deploy/web main=hotfix");
    lab.refuses(TAKE_OVER, "field_conflict")
        .says("would restart its pods");
    lab.kubectl("set image deploy/web main=registry.invalid/app:2");
    lab.kubectl("scale deploy/web --replicas 1");
    play_kubelet(&lab, "web", 1, PodState::Ready, 0);
    let before = (pod_template(&lab), secret_key(&lab, "s"));

    let (run, writes) = lab.writes(|| lab.ok(TAKE_OVER));
    run.says("values and history go with them")
        .says("shop-1.0.0")
        .says("4 in the inventory")
        .never_says(&before.1);
    assert!(
        own(&writes)
            .iter()
            .rev()
            .take(2)
            .all(|it| it.starts_with("delete secrets/sh.helm.release")),
        "{writes:?}"
    );
    assert_eq!(
        (records(&lab), (pod_template(&lab), secret_key(&lab, "s"))),
        (0, before)
    );
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 1);
    lab.writes_nothing(|| lab.ok(TAKE_OVER))
        .says("Nothing to do");
    lab.ok("verify web");
    lab.kubectl("scale deploy/web --replicas 0");
    lab.ok("retire web --all --yes --allow-protected secret/s --allow-protected crd/*");
    assert!(lab.get("cm/left").is_null());
    assert_eq!(lab.audited_outcomes("web"), ["verified"; 2]);
}

#[test]
fn with_a_chart_it_upgrades_and_keeps_what_was_generated() {
    let lab = with_helm(Lab::new());
    app(&lab, "1.0.0", &configmap("dropped", "1"));
    helm(&lab, "install web chart --set tag=2");
    let password = secret_key(&lab, "s");
    app(
        &lab,
        "2.0.0",
        &(configmap("added", "{{ .Release.IsUpgrade }} {{ .Release.Revision }}")),
    );
    let upgrade = format!("{TAKE_OVER} --chart chart");
    lab.refuses(&upgrade, "helm_release")
        .says("helm get values");
    let upgrade = format!("{upgrade} --set tag=2");
    lab.refuses(&upgrade, "object_removed")
        .says("ConfigMap/dropped");
    lab.kubectl("create configmap added");
    lab.refuses(&format!("{upgrade} --retire-removed"), "foreign_object");
    lab.kubectl("delete configmap added");

    lab.ok(&format!("{upgrade} --retire-removed"));
    assert_eq!((secret_key(&lab, "s"), records(&lab)), (password, 0));
    assert_eq!(
        ["added", "left", "dropped"].map(|name| key(&lab, name)),
        [json!("true 2"), json!("2.0.0"), Value::Null]
    );
    for line in [upgrade, format!("{DEPLOY} --set tag=2")] {
        lab.writes_nothing(|| lab.ok(&line)).says("Nothing to do");
    }
}

#[test]
fn helms_records_outlast_a_failure_and_no_wait() {
    let lab = with_helm(Lab::new());
    chart(&lab, "1.0.0", &deployment("web", 1, "1"));
    helm(&lab, "install web chart");
    lab.run(&format!("{TAKE_OVER} --timeout 1s")).exits(4);
    lab.ok("deploy web --from-helm --out plan");
    lab.ok("apply plan --yes --no-wait");
    let run = lab
        .ok(&format!("{TAKE_OVER} --no-wait"))
        .never_says("DELETE")
        .says("1 in the inventory");
    assert_eq!(records(&lab), 1);
    lab.ok(&format!("{DEPLOY} --no-wait"));
    lab.refuses(TAKE_OVER, "helm_release")
        .says("would go back to");
    lab.kubectl(
        run.stderr
            .split('`')
            .find_map(|it| it.strip_prefix("kubectl delete"))
            .map(|it| format!("delete{it}"))
            .as_ref()
            .unwrap(),
    );
    assert_eq!((records(&lab), lab.audited_outcomes("web").len()), (0, 4));
}

#[test]
fn a_failed_helm_release_is_refused_with_the_cause() {
    let lab = Lab::new();
    chart(&lab, "1.0.0", &deployment("web", 1, "1"));
    let install = format!(
        "{} install web chart --wait --timeout 1s",
        helm_program().display()
    );
    shell(&lab, &install).exits(1);
    lab.refuses(TAKE_OVER, "helm_release")
        .says("is failed: Release \"web\" failed");
}

#[test]
fn an_interrupted_take_over_resumes() {
    for (method, path) in [
        ("PATCH", "/secrets/s"),
        ("DELETE", "/secrets/sh.helm.release.v1.web.v1"),
    ] {
        let (relay, lab) = Relay::with_lab();
        app(&lab, "1.0.0", "");
        helm(&lab, "install web chart");
        assert!(kill_at(
            &relay,
            &lab,
            &format!("{TAKE_OVER} --lease 3"),
            true,
            move |call: &Call| call.writes(method, path)
        ));
        assert_eq!(lab.elsewhere().json("resume web")["outcome"], "verified");
        assert_eq!(records(&lab), 0);
    }
}

#[test]
fn a_crd_that_was_upgraded_by_hand_stays_and_a_daemon_set_is_upgraded_while_it_is_adopted() {
    let lab = with_helm(Lab::new());
    let agent = deployment("agent", 0, "{{ .Values.tag }}")
        .replace("kind: Deployment", "kind: DaemonSet")
        .replace("replicas: 0", "minReadySeconds: 0");
    app(&lab, "1.0.0", &agent);
    helm(&lab, "install web chart --set tag=1");
    let group = format!("{}.example.test", lab.namespace);
    let by_hand = "apply --server-side --force-conflicts -f -";
    lab.kubectl_with(by_hand, &crd(&group, &["size", "colour"]));
    lab.ok("deploy web --from-helm --out plan")
        .says("the hooks that Helm left join the release")
        .never_says("colour");
    lab.ok("deploy web --from-helm --chart chart --set tag=2 --yes")
        .says("verified");
}
