//! Charts in a project.

use super::*;
use crate::cases::{
    charts::{chart, with_helm},
    helm,
};

const CHART: &str = "{name: web, chart: chart, values: [values.yaml], generated: keep}";

#[test]
fn each_cluster_gets_its_own_generated_values_and_another_machine_gets_them_by_locks() {
    let lab = with_helm(lab());
    chart(
        &lab,
        "1.0.0",
        &(configmap("random", "{{ randAlphaNum 20 }}") + &configmap("a", "{{ .Values.a }}")),
    );
    lab.write("values.yaml", "a: 1");
    project(&lab, CHART, "contexts: [[canary, eu]]");
    lab.ok("deploy --env production --out plans --locks locks");
    let runner = with_helm(lab.elsewhere());
    with_contexts(&runner);
    let apply = |folder| {
        format!(
            "apply {} --yes --project {}",
            lab.path(folder).display(),
            lab.path("").display()
        )
    };
    runner
        .refuses(&apply("plans"), "lock_missing")
        .says("--locks DIR");
    runner.ok(&format!(
        "{} --locks {}",
        apply("plans"),
        lab.path("locks").display()
    ));
    let generated = || ["canary", "eu"].map(|context| value(&lab, context, "random"));
    let first = generated();
    assert_ne!(first[0], first[1]);

    lab.writes_nothing(|| lab.ok(PRODUCTION));
    lab.write("values.yaml", "a: 2");
    lab.ok("deploy --env production --out second");
    runner.ok(&apply("second"));
    assert_eq!((generated(), value(&lab, "eu", "a")), (first, json!("2")));
}

#[test]
fn a_chart_that_looks_at_the_cluster_is_rendered_each_time() {
    let lab = with_helm(lab());
    let looked_up =
        "{{ (lookup `v1` `ConfigMap` .Release.Namespace `other`).data | toJson | len }}";
    chart(&lab, "1.0.0", &configmap("a", looked_up));
    lab.write("values.yaml", "a: 1");
    project(&lab, CHART, "contexts: [eu]");
    lab.ok(STAGING);
    let before = value(&lab, "stg", "a");
    lab.kubectl(&format!(
        "create configmap other --from-literal key=value -n {}",
        home(&lab, "stg")
    ));
    lab.ok(STAGING);
    assert_ne!(value(&lab, "stg", "a"), before);
}

#[test]
fn the_releases_that_helm_has_are_taken_over_and_the_others_installed() {
    let lab = with_helm(lab());
    chart(
        &lab,
        "1.0.0",
        &configmap("{{ .Release.Name | quote }}", "{{ .Values.a }}"),
    );
    lab.write("values.yaml", "a: 1");
    helm(&lab, "install web chart -f values.yaml");
    let web = CHART.replace("}", &format!(", namespace: {}}}", lab.namespace));
    project(
        &lab,
        &format!("{web}, {}", web.replace("web", "db")),
        "contexts: [eu]",
    );
    lab.refuses(STAGING, "foreign_object");
    lab.ok(&format!("{STAGING} --from-helm"));
    assert_eq!(lab.kubectl("get secrets -l owner=helm -o name"), "");
    lab.writes_nothing(|| lab.ok(STAGING));
}
