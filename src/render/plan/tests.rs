use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use super::*;
use crate::{
    diff::between_locks,
    document::{Plan, Stored, Summary},
    model::Digest,
};

/// The plan that takes a release from one list of objects to another.
fn plan_between(before: &[Value], after: &[Value]) -> Stored<Plan> {
    let lock = |objects: &[Value]| {
        let lock = json!({"schema": "", "name": "web", "version": null, "sources": [], "images": [], "objects": objects});
        serde_json::from_value(lock).unwrap()
    };
    let diff = between_locks(&lock(before), &lock(after), "shop");
    let plan = json!({
        "schema": "ceremony/plan/v1", "release": {"name": "web", "namespace": "shop"}, "kind": "deploy",
        "createdAt": "2026-01-01T00:00:00Z", "kubectl": Digest::default(), "base": {"generation": 0, "receipt": null},
        "target": {"context": "lab", "server": "https://lab", "cluster": {"namespace": "kube-system", "uid": "u"}},
        "lock": {"digest": Digest::default(), "version": null}, "choices": {},
        "summary": Summary::of(&diff.changes, 0, &[]), "nothingToDo": false, "createsNamespace": false,
        "changes": diff.changes, "retirements": [], "kept": [], "forgotten": [], "retained": [], "warnings": [],
    });
    Stored::parse(plan.to_string().into_bytes()).unwrap()
}

fn config(name: &str, chart: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"chart": chart}}, "data": {"a": value}})
}

fn configs(count: usize, chart: &str) -> Vec<Value> {
    (0..count)
        .map(|index| config(&format!("c{index}"), chart, "same"))
        .collect()
}

fn deployment(name: &str, chart: &str, image: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"chart": chart}},
        "spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}}})
}

fn role(chart: &str, verbs: &[&str]) -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "ops", "labels": {"chart": chart}},
        "rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": verbs}, {"apiGroups": ["apps"], "resources": ["a", "b"], "verbs": verbs}]})
}

fn crd(versions: &[&str]) -> Value {
    let properties: serde_json::Map<String, Value> = (0..80)
        .map(|index| (format!("p{index}"), json!({"type": "string"})))
        .collect();
    let versions: Vec<Value> = versions
        .iter()
        .map(|name| json!({"name": name, "served": true, "schema": properties}))
        .collect();
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "ws.example.com"}, "spec": {"versions": versions}})
}

#[test]
fn one_label_on_a_hundred_objects_is_one_entry_and_hides_nothing_risky() {
    let before = [
        configs(100, "1"),
        vec![
            role("1", &["get"]),
            deployment("web", "1", "web:1"),
            crd(&["v1beta1", "v1"]),
        ],
    ];
    let after = [
        configs(100, "2"),
        vec![
            role("2", &["get", "delete"]),
            deployment("web", "2", "web:2"),
            crd(&["v1"]),
        ],
    ];
    let both = plan_between(&before.concat(), &after.concat());
    let text = plan(&both, false).plain();
    assert_eq!(text.matches(".metadata.labels.chart").count(), 1, "{text}");
    let place = |words: &str| {
        text.find(words)
            .unwrap_or_else(|| panic!("no {words} in {text}"))
    };
    let order = [
        "stops serving version v1beta1",
        r#""web:1" -> "web:2""#,
        "widens access: delete on nodes",
        "102 objects",
    ]
    .map(place);
    assert!(order.is_sorted(), "{text}");
    assert!(text.lines().count() < 90, "{text}");
    assert_eq!(
        plan(&both, true)
            .plain()
            .matches(".metadata.labels.chart")
            .count(),
        102
    );
}

#[test]
fn every_restart_is_named_however_many_are_alike() {
    let all = |image| {
        (0..40)
            .map(|index| deployment(&format!("web-{index}-x"), "1", image))
            .collect::<Vec<_>>()
    };
    let text = plan(&plan_between(&all("web:1"), &all("web:2")), false).plain();
    assert!(
        (0..40).all(|index| text.contains(&format!("Deployment.apps/web-{index}-x"))),
        "{text}"
    );
    assert_eq!(text.matches("web:2").count(), 1, "{text}");
}

#[test]
fn folded_creates_still_show_rules_webhooks_and_access_to_nodes() {
    let mut agent = deployment("agent", "1", "agent:1");
    agent["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "root", "hostPath": {"path": "/"}}]);
    let webhook = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "inject"}, "webhooks": [{"name": "a", "clientConfig": {"url": "https://a.test"}, "rules": [{"resources": ["pods"]}]}]});
    let install = plan_between(
        &[],
        &[
            configs(100, "1"),
            vec![role("1", &["delete"]), agent, webhook],
        ]
        .concat(),
    );
    let text = plan(&install, false).plain();
    for words in [
        "allows delete on nodes, apps/{a, b}",
        "access to their node: hostPath /",
        "intercepts writes to pods, which fail while https://a.test is down",
        "+ create 100 ConfigMap: c0, c1",
    ] {
        assert!(text.contains(words), "no {words} in {text}");
    }
    assert!(text.lines().count() < 25, "{text}");
    assert_eq!(
        plan_summary(&install)
            .plain()
            .lines()
            .filter(|line| line.starts_with('+'))
            .count(),
        103
    );
}

#[test]
fn a_comment_keeps_to_its_limit_puts_risk_first_and_says_what_it_left_out() {
    let all = |mark: &str| -> Vec<Value> {
        let value = |index| format!("{index}{}", mark.repeat(400));
        let configs = (0..300).map(|index| config(&format!("c{index}"), "1", &value(index)));
        configs.chain([deployment("web", "1", mark)]).collect()
    };
    let comment = plan_comment(&plan_between(&all("ä"), &all("ö")), false).plain();
    assert!(
        comment.len() <= 60_000 && comment.len() > 50_000,
        "{}",
        comment.len()
    );
    assert!(comment.contains(r#"image: "ä" -> "ö""#) && comment.contains("ConfigMap/c299"));
    let shown = comment.matches(".data.a").count();
    assert!(comment.contains(&format!(
        "Left out: the details of {} other change(s).",
        300 - shown
    )));

    let many = |image: &str| {
        (0..4000)
            .map(|index| deployment(&format!("w{index}"), "1", &format!("{image}{index}")))
            .collect::<Vec<_>>()
    };
    let comment = plan_comment(&plan_between(&many("a"), &many("b")), false).plain();
    assert!(comment.len() <= 60_000);
    assert!(comment.contains(&format!(
        "Left out: {} RISKY",
        4000 - comment.matches("~ update").count()
    )));
}

#[test]
fn text_from_manifests_stays_text_in_a_comment_and_in_a_log() {
    let ticks = "`".repeat(50);
    let lines = |last: &str| {
        format!("```\n{ticks}\n</details><img src=x> @all [x](y)\n::error::x\n##[error]x\n{last}\n")
    };
    let around = |last: &str| {
        vec![
            config("a", "1", &lines(last)),
            config("b", "1", &format!("::stop-commands::x\n{ticks}\n{last}\n")),
        ]
    };
    for both in [
        plan_between(&around("old"), &around("new")),
        plan_between(&[], &around("new")),
    ] {
        let (comment, mut in_code) = (plan_comment(&both, false).plain(), false);
        for event in Parser::new(&comment) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Text(text) => assert!(
                    in_code || !text.contains("new") && !text.contains("@all"),
                    "{comment}"
                ),
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                    panic!("{comment}")
                }
                _ => {}
            }
        }
        let log = plan(&both, false).plain();
        assert!(log.contains("stop-commands"));
        assert!(
            log.lines()
                .all(|line| !line.trim_start().starts_with("::") && !line.contains("##[")),
            "{log}"
        );
    }
}

#[test]
fn among_many_creates_the_risky_ones_say_what_they_do() {
    let binding = |namespace: &str| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": namespace},
            "roleRef": {"kind": "ClusterRole", "name": "admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]})
    };
    let mut objects = configs(100, "1");
    objects.extend(["a", "b", "kube-system"].map(binding));
    objects.extend([
        json!({"apiVersion": "v1", "kind": "Namespace",
            "metadata": {"name": "open", "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}),
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": "p"}, "spec": {"validations": [{"expression": "object.spec.replicas < 2"}]}}),
    ]);
    let text = plan(&plan_between(&[], &objects), false).plain();
    for shown in [
        "ServiceAccount kube-system/default gets ClusterRole admin",
        "Namespace/open\n    ! sets pod security to privileged",
        "object.spec.replicas < 2",
    ] {
        assert!(text.contains(shown), "{shown} is not in {text}");
    }
}

#[test]
fn changes_that_differ_only_past_the_cut_are_not_called_the_same() {
    let long = |name: &str, value: &str| {
        let mut object = config(name, "1", "same");
        let lines: String = (0..40).map(|line| format!("{value} {line}\n")).collect();
        object["data"] = json!({"a": format!("{lines}{value} {name}\n")});
        object
    };
    let all = |value| ["x", "y", "z"].map(|name| long(name, value));
    let text = plan(&plan_between(&all("old"), &all("new")), false).plain();
    assert!(text.contains("more line(s)"), "{text}");
    assert!(!text.contains("in the same way"), "{text}");
}
