use serde_json::{Value, json};

use super::{
    Health::{self, *},
    Rules, check_expression, judge_again, table,
};
use crate::document::policy::HealthRule;

/// Each is `Type=Status`, with an optional `:Reason`.
fn conditions(text: &str) -> Value {
    let condition = |text: &str| {
        let (kind, rest) = text.split_once('=').unwrap();
        let (status, reason) = rest.split_once(':').unwrap_or((rest, ""));
        json!({"type": kind, "status": status, "reason": reason, "message": "free text"})
    };
    json!({"conditions": text.split(' ').map(condition).collect::<Value>()})
}

fn with(mut status: Value, key: &str, value: Value) -> Value {
    status[key] = value;
    status
}

/// `kind` is written `GROUP/Kind`. What the receipt keeps must give the same answer.
#[track_caller]
fn health(rules: Rules, kind: &str, spec: Value, status: Value) -> Health {
    let (group, kind) = kind.split_once('/').unwrap();
    let object = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec, "status": status,
        "metadata": {"name": "x", "generation": 2}});
    let assessment = rules.assess(&object);
    let is_ready = |health| health == Ready;
    assert_eq!(
        is_ready(judge_again(&assessment.basis).health),
        is_ready(assessment.report.health)
    );
    assessment.report.health
}

/// Receipts rest on the cases that are ready here, so none of them may ever change.
#[test]
fn the_generic_rule_lets_any_bad_sign_outweigh_ready() {
    let ready = || conditions("Ready=True");
    let older_error = json!({"conditions": [
        {"type": "Error", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"},
        {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-02T00:00:00Z"},
    ]});
    for (status, expected) in [
        (ready(), Ready),
        (
            conditions("Available=True Degraded=False Progressing=True:NewReplicaSetAvailable"),
            Ready,
        ),
        (
            conditions("Ready=True Active=False UpdateAvailable=False NoErrors=True"),
            Ready,
        ),
        (conditions("Ready=False Ready=True"), Ready),
        (
            json!({"phase": "Ready", "errors": [], "observedGeneration": 2}),
            Ready,
        ),
        (
            json!({"ready": true, "observedGeneration": 2, "name": "error-pages"}),
            Ready,
        ),
        (conditions("Ready=True Synced=False"), Progressing),
        (conditions("Available=True Degraded=True"), Progressing),
        (
            conditions("Ready=True Progressing=True:Upgrading"),
            Progressing,
        ),
        (
            conditions("Ready=True Backup=False:UploadFailed"),
            Progressing,
        ),
        (conditions("Ready=Unknown"), Progressing),
        (conditions("NotReady=True"), Progressing),
        (conditions("Configured=True Deployed=False"), Progressing),
        (with(ready(), "phase", json!("Failed")), Progressing),
        (
            with(ready(), "state", json!("ApplyingChanges")),
            Progressing,
        ),
        (with(ready(), "readyReplicas", json!(1)), Progressing),
        (with(ready(), "unavailableReplicas", json!(1)), Progressing),
        (
            with(
                ready(),
                "phase",
                json!("Failed: could not dial https://db/x"),
            ),
            Progressing,
        ),
        (with(ready(), "phase", json!("OutOfSync")), Progressing),
        (with(ready(), "lastError", json!("boom")), Unknown),
        (
            json!({"conditions": [
                {"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-02T00:00:00Z"},
                {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"},
            ]}),
            Progressing,
        ),
        (json!({"cluster": {"health": "HEALTH_ERR"}}), Progressing),
        (
            json!({"parents": [conditions("Accepted=False")]}),
            Progressing,
        ),
        (json!({"error": {"message": "no disk"}}), Progressing),
        (json!({"compliant": "NonCompliant"}), Progressing),
        (conditions("Ready=True Stalled=True"), Failed),
        (
            conditions("Ready=True Synced=False:ReconcilePaused"),
            Paused,
        ),
        (Value::Null, Unknown),
        (json!({"phase": "Ready"}), Unknown),
        (json!({"phase": "Running"}), Unknown),
        (conditions("Synced=True"), Unknown),
        (conditions("Ready=True BackupReady=False"), Unknown),
        (
            with(
                ready(),
                "tasks",
                json!([{"state": "RUNNING"}, {"state": "FAILED"}]),
            ),
            Unknown,
        ),
        (older_error, Unknown),
    ] {
        let spec = json!({"replicas": 2});
        let found = health(Rules::default(), "example.com/Widget", spec, status.clone());
        assert_eq!(found, expected, "{status}");
    }
}

fn rule(in_progress: Option<&str>, failed: Option<&str>, current: &str) -> [HealthRule; 1] {
    [HealthRule {
        api_version: "example.com/v1".into(),
        kind: None,
        in_progress: in_progress.map(Into::into),
        failed: failed.map(Into::into),
        current: current.into(),
    }]
}

#[test]
fn a_policys_rule_has_the_meaning_that_it_has_in_flux() {
    let all = |status| {
        format!("status.conditions.filter(c, c.type == 'Up').all(c, c.status == '{status}')")
    };
    let rules = rule(Some("has(status.busy)"), Some(&all("False")), &all("True"));
    for (status, expected) in [
        (conditions("Up=True Degraded=True"), Ready),
        (conditions("Up=False"), Failed),
        (with(conditions("Up=False"), "busy", json!(1)), Progressing),
        (conditions("Up=Unknown"), Progressing),
        // Both hold while the condition is absent.
        (conditions("Other=True"), Progressing),
        (json!({}), Progressing),
    ] {
        let found = health(
            Rules::new(&rules),
            "example.com/Any",
            json!({}),
            status.clone(),
        );
        assert_eq!(found, expected, "{status}");
    }
    let arithmetic = rule(
        None,
        None,
        "status.ready - spec.size >= -1 && status.share > 0.5",
    );
    let status = json!({"ready": 2, "share": 1});
    assert_eq!(
        health(
            Rules::new(&arithmetic),
            "example.com/Any",
            json!({"size": 3}),
            status
        ),
        Ready
    );
}

#[test]
fn a_condition_about_an_earlier_spec_holds_back_every_rule_that_reads_it() {
    let object = json!({"apiVersion": "example.com/v1", "kind": "Any", "metadata": {"name": "x", "generation": 2},
        "status": {"ok": true, "conditions": [
            {"type": "Ready", "status": "True"}, {"type": "Synced", "status": "True", "observedGeneration": 1}]}});
    let is_behind = |rules: &[HealthRule]| Rules::new(rules).assess(&object).is_behind(2);
    assert!(is_behind(&[]));
    assert!(is_behind(&rule(
        None,
        None,
        "status.conditions.all(c, c.status == 'True')"
    )));
    assert!(!is_behind(&rule(None, None, "status.ok")));
}

#[test]
fn only_what_a_rule_can_read_is_kept() {
    let object = json!({"apiVersion": "example.com/v1", "kind": "Any",
        "metadata": {"name": "x", "labels": {"a.b/c": "1", "other": "2"}}, "spec": {"password": "p"},
        "status": with(with(conditions("Up=True"), "error", json!({"text": "t"})), "pools", json!({"a": 1}))});
    for (expression, read) in [
        (
            "status.conditions.exists(c, c.type == 'Up')",
            json!({"status": {"conditions": [{"type": "Up"}]}}),
        ),
        (
            "status.?conditions.orValue([]).all(c, has(c.x))",
            json!({"status": {"conditions": [{}]}}),
        ),
        ("has(status.error)", json!({"status": {"error": {}}})),
        (
            "size(status.pools) == 1",
            json!({"status": {"pools": {"a": 1}}}),
        ),
        (
            "status.pools.all(k, status.pools[k] > 0)",
            json!({"status": {"pools": {"a": 1}}}),
        ),
        (
            "metadata.labels['a.b/c'] == '1'",
            json!({"metadata": {"labels": {"a.b/c": "1"}}}),
        ),
    ] {
        let rules = rule(None, None, expression);
        assert_eq!(
            Rules::new(&rules).assess(&object).basis.read,
            read,
            "{expression}"
        );
    }
}

#[test]
fn mistakes_and_costly_expressions_are_refused() {
    let doubling = format!("[kind]{}.size() > 0", ".map(x, x + x)".repeat(12));
    for (expression, why) in [
        ("status.phase = 'Ready'", "not CEL"),
        ("status.phase == Ready", "`Ready` is not known"),
        ("stauts.ready", "`stauts` is not known"),
        ("status.name.matches('a')", "no function `matches`"),
        ("status.items.filter(i, i.ready)", "neither true nor false"),
        ("'true'", "neither true nor false"),
        (
            &format!("kind == '{}'", "x".repeat(5000)),
            "longer than 4096",
        ),
        (
            &format!("{}true{}", "!(".repeat(60), ")".repeat(60)),
            "limit on cost",
        ),
        (
            &format!("{}1{} > 0", "[".repeat(2000), "]".repeat(2000)),
            "not CEL",
        ),
        (&format!("1{} > 0", "*1".repeat(2000)), ""),
        (&doubling, "limit on cost"),
    ] {
        let message = check_expression(expression).unwrap_err().message;
        assert!(message.contains(why), "{why}: {message}");
    }
    let nested = rule(None, None, "status.l.all(a, status.l.all(b, a + b >= 0))");
    let list = |length| json!({"l": (0..length).collect::<Vec<i32>>()});
    assert_eq!(
        health(Rules::new(&nested), "example.com/Any", json!({}), list(50)),
        Ready
    );
    assert_eq!(
        health(Rules::new(&nested), "example.com/Any", json!({}), list(200)),
        Failed
    );
}

#[test]
fn every_built_in_rule_compiles_and_is_in_the_manual() {
    let manual = include_str!("../../../docs/health.md");
    assert!(table::RULES.len() > 100);
    for rule in table::RULES.iter() {
        let kind = rule.kind.as_deref().unwrap();
        for expression in rule.expressions() {
            assert_eq!(check_expression(expression), Ok(()), "{kind}");
        }
        let lists_it = |line: &str| {
            line.contains(&format!("`{}`", rule.group()))
                && line.split([' ', ',']).any(|word| word == kind)
        };
        assert!(manual.lines().any(lists_it), "{kind} of {}", rule.group());
    }
}

#[test]
fn no_built_in_rule_calls_an_object_ready_before_its_controller_has_spoken() {
    let spec = json!({"replicas": 1, "parentRefs": [{"name": "gateway"}]});
    for rule in table::RULES.iter().filter(|rule| !rule.is_always_ready()) {
        let kind = format!(
            "{}/{}",
            rule.group().replace('*', "any"),
            rule.kind.as_deref().unwrap()
        );
        // It has a status only once something has gone wrong.
        let expected = if kind.ends_with("CronWorkflow") {
            Ready
        } else {
            Progressing
        };
        assert_eq!(
            health(Rules::default(), &kind, spec.clone(), Value::Null),
            expected,
            "{kind}"
        );
    }
}

#[test]
fn built_in_rules_know_what_a_ready_condition_hides() {
    let parent = |generation: i64, status: &str| json!({"conditions": [{"type": "Accepted", "status": status, "observedGeneration": generation}]});
    let (route, pools) = (
        json!({"parentRefs": [{}]}),
        json!({"nodeSets": [{"count": 1}, {"count": 2}]}),
    );
    let elastic =
        |nodes: i64| json!({"phase": "Ready", "health": "green", "availableNodes": nodes});
    let none = || json!({});
    for (kind, spec, status, expected) in [
        (
            "cert-manager.io/Certificate",
            none(),
            conditions("Ready=True"),
            Ready,
        ),
        (
            "cert-manager.io/Certificate",
            none(),
            conditions("Ready=True Issuing=True"),
            Progressing,
        ),
        (
            "keda.sh/ScaledObject",
            none(),
            conditions("Ready=True Fallback=True"),
            Progressing,
        ),
        (
            "argoproj.io/Rollout",
            none(),
            json!({"phase": "Healthy"}),
            Ready,
        ),
        (
            "argoproj.io/Rollout",
            none(),
            json!({"phase": "Paused"}),
            Progressing,
        ),
        (
            "argoproj.io/Rollout",
            json!({"paused": true}),
            json!({"phase": "Paused"}),
            Paused,
        ),
        (
            "argoproj.io/Rollout",
            none(),
            json!({"phase": "Degraded"}),
            Failed,
        ),
        (
            "helm.toolkit.fluxcd.io/HelmRelease",
            none(),
            conditions("Ready=False Stalled=True"),
            Failed,
        ),
        (
            "source.toolkit.fluxcd.io/HelmRepository",
            json!({"type": "oci"}),
            none(),
            Ready,
        ),
        (
            "monitoring.coreos.com/Prometheus",
            none(),
            conditions("Available=True Reconciled=True"),
            Ready,
        ),
        (
            "monitoring.coreos.com/Prometheus",
            none(),
            conditions("Available=Degraded"),
            Progressing,
        ),
        (
            "elasticsearch.k8s.elastic.co/Elasticsearch",
            pools.clone(),
            elastic(3),
            Ready,
        ),
        (
            "elasticsearch.k8s.elastic.co/Elasticsearch",
            pools,
            elastic(2),
            Progressing,
        ),
        (
            "gateway.networking.k8s.io/HTTPRoute",
            route.clone(),
            json!({"parents": [parent(1, "False"), parent(2, "True")]}),
            Ready,
        ),
        (
            "gateway.networking.k8s.io/HTTPRoute",
            route.clone(),
            json!({"parents": [parent(1, "True")]}),
            Progressing,
        ),
        (
            "gateway.networking.k8s.io/HTTPRoute",
            route,
            json!({"parents": [parent(2, "False")]}),
            Progressing,
        ),
    ] {
        assert_eq!(
            health(Rules::default(), kind, spec, status.clone()),
            expected,
            "{kind} {status}"
        );
    }
}
