use serde_json::{Value, json};

use super::{EXAMPLE, policy};
use crate::{
    document::policy::{
        Assertion,
        FindingState::{self, Holds, Pending, Violated},
    },
    policy::{Answer, Question, evaluate, parse, question},
};

fn assertion(keys: &str) -> Assertion {
    policy(&format!("checks: [{{{keys}}}]")).checks.remove(0)
}

fn example() -> Vec<Assertion> {
    let policy = parse("policy.yaml", EXAMPLE.as_bytes()).unwrap();
    [policy.requires, policy.checks].concat()
}

fn found(object: Value) -> Answer {
    Answer::Object(Some(object))
}

fn pod(app: &str, restarts: u32) -> Value {
    let status = json!({"phase": "Running", "containerStatuses": [{"name": "main", "restartCount": restarts}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": app, "labels": {"app": app}}, "status": status})
}

fn selected(selector: Value, pods: Vec<Value>) -> Answer {
    Answer::Pods {
        owner: Some(json!({"spec": {"selector": selector}})),
        pods,
    }
}

fn web(pods: Vec<Value>) -> Answer {
    selected(json!({"matchLabels": {"app": "web"}}), pods)
}

#[track_caller]
fn expect(assertion: &Assertion, answer: Answer, state: FindingState, words: &str) {
    let finding = evaluate(assertion, &answer);
    assert!(
        finding.state == state && finding.detail.contains(words),
        "{finding:?} is not {state:?} with {words:?}"
    );
}

#[test]
fn every_assertion_of_the_example_can_hold_and_can_fail() {
    let at = |path: &str, value: Value| {
        found(
            path.rsplit('.')
                .fold(value, |inner, key| json!({key: inner})),
        )
    };
    let either = |path, good: Value, bad: Value| (at(path, good), at(path, bad));
    let active = |status| json!([{"type": "ScalingActive", "status": status, "reason": "Why"}]);
    let cases = [
        (
            either("provisioner", json!("example.com/ssd"), json!("hdd")),
            Violated,
            r#"provisioner is "hdd""#,
        ),
        (
            either("status.readyReplicas", json!(1), json!(0)),
            Violated,
            "is 0",
        ),
        (
            (web(vec![pod("web", 0)]), web(vec![pod("web", 1)])),
            Violated,
            "web/main (1)",
        ),
        (
            either("spec.maxUnavailable", json!(1), json!(2)),
            Violated,
            "is 2",
        ),
        (
            either("status.disruptionsAllowed", json!(3), json!(0)),
            Pending,
            "is 0",
        ),
        (
            either("spec.scaleTargetRef.name", json!("web"), json!("api")),
            Violated,
            "api",
        ),
        (
            either("status.conditions", active("True"), active("False")),
            Pending,
            "ScalingActive is False (Why)",
        ),
        (
            (Answer::Object(None), found(json!({}))),
            Violated,
            "hpa/batch exists",
        ),
        (
            either("data.enforce-policy", json!("true"), json!("false")),
            Violated,
            "false",
        ),
        (
            (
                Answer::Collection(vec![]),
                Answer::Collection(vec![pod("stray", 0)]),
            ),
            Violated,
            "found stray",
        ),
    ];
    assert_eq!(example().len(), cases.len());
    for (assertion, ((good, bad), failure, words)) in example().iter().zip(cases) {
        expect(assertion, good, Holds, "");
        expect(assertion, bad, failure, words);
        expect(
            assertion,
            Answer::Unreadable("forbidden".into()),
            failure,
            "could not be read: forbidden",
        );
    }
}

#[test]
fn each_test_asks_its_own_question_and_takes_no_other_answer() {
    let absent = assertion("object: cm/x, namespace: shop, absent: true");
    assert_eq!(
        question(&absent),
        Question::Object("shop/cm/x".parse().unwrap())
    );
    expect(
        &absent,
        Answer::Collection(vec![]),
        Violated,
        "another question",
    );
    let restarts = assertion("object: deploy/web, maxRestarts: 0");
    assert_eq!(
        question(&restarts),
        Question::PodsOf("deploy/web".parse().unwrap())
    );
    let none = Question::Collection {
        kind: "pods".into(),
        namespace: Some("a".into()),
    };
    assert_eq!(question(&assertion("none: pods, namespace: a")), none);
}

#[test]
fn what_is_missing_is_named() {
    for test in ["equals: 1", "atMost: 1", "exists: true"] {
        let assertion = assertion(&format!("object: cm/x, path: 'a[1].b', {test}"));
        expect(
            &assertion,
            found(json!({"a": [{}, {"b": 1}]})),
            Holds,
            "a[1].b is",
        );
        expect(
            &assertion,
            found(json!({"a": [{"b": 1}]})),
            Violated,
            "has no a[1].b",
        );
        expect(
            &assertion,
            Answer::Object(None),
            Violated,
            "cm/x does not exist",
        );
    }
    let exists = assertion("object: cm/x, exists: true");
    expect(&exists, found(json!({})), Holds, "exists");
    expect(
        &exists,
        found(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})),
        Violated,
        "being deleted",
    );
}

#[test]
fn values_are_compared_by_type_and_numbers_by_value() {
    for (test, value, state, words) in [
        ("equals: 1.0", json!(1), Holds, ""),
        ("equals: 0644", json!(420), Holds, ""),
        (
            "equals: 9007199254740993",
            json!(9_007_199_254_740_992_i64),
            Violated,
            "",
        ),
        ("equals: true", json!("true"), Violated, "put it in quotes"),
        ("equals: ''", json!(""), Holds, ""),
        ("equals: [a, {b: 1}]", json!(["a", {"b": 1}]), Holds, ""),
        (
            "equals: {a: 1}",
            json!({"a": 1, "b": 2}),
            Violated,
            "a map of 2",
        ),
        ("atLeast: 1, atMost: 3", json!("3"), Holds, ""),
        ("atLeast: 1, atMost: 3", json!(3.5), Violated, "3.5"),
        ("atLeast: 1", json!("25%"), Violated, "not a number"),
    ] {
        expect(
            &assertion(&format!("object: cm/x, path: a, {test}")),
            found(json!({"a": value})),
            state,
            words,
        );
    }
}

#[test]
fn a_condition_about_an_older_generation_does_not_count() {
    let ready = assertion("object: thing/x, condition: Ready");
    let seen = |generation| {
        let conditions =
            json!([{"type": "Ready", "status": "True", "observedGeneration": generation}]);
        found(json!({"metadata": {"generation": 2}, "status": {"conditions": conditions}}))
    };
    expect(&ready, seen(2), Holds, "Ready is True");
    expect(&ready, seen(1), Violated, "describes generation 1");
    expect(&ready, found(json!({})), Violated, "no condition Ready");
}

#[test]
fn restarts_are_summed_over_the_owners_live_pods() {
    let one = assertion("object: deploy/web, maxRestarts: 1");
    let (mut leaving, mut failed, mut initialising) = (pod("web", 9), pod("web", 0), pod("web", 0));
    leaving["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into();
    failed["status"]["phase"] = "Failed".into();
    initialising["status"]["initContainerStatuses"] = json!([{"name": "init", "restartCount": 1}]);
    expect(
        &one,
        web(vec![pod("web", 1), pod("other", 9), leaving]),
        Holds,
        "live pods 1, restarts 1",
    );
    expect(
        &one,
        web(vec![pod("web", 1), initialising]),
        Violated,
        "restarts 2",
    );
    expect(&one, web(vec![failed]), Violated, "failed pods: web");
    expect(
        &one,
        Answer::Pods {
            owner: Some(pod("web", 2)),
            pods: vec![],
        },
        Violated,
        "restarts 2",
    );
    expect(
        &one,
        Answer::Pods {
            owner: None,
            pods: vec![],
        },
        Violated,
        "does not exist",
    );

    let by = |operator| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": ["web"]}]});
    for (selector, state, words) in [
        (json!({"app": "web"}), Holds, "restarts 1"),
        (by("In"), Holds, "restarts 1"),
        (by("NotIn"), Violated, "restarts 2"),
        (by("Exists"), Violated, "restarts 3"),
        (by("DoesNotExist"), Holds, "live pods 0"),
        (by("Unknown"), Violated, "no selector"),
        (json!({"matchLabels": {}}), Violated, "no selector"),
        (Value::Null, Violated, "no selector"),
    ] {
        expect(
            &one,
            selected(selector, vec![pod("web", 1), pod("other", 2)]),
            state,
            words,
        );
    }
}

#[test]
fn neither_side_of_an_assertion_on_a_secret_is_shown() {
    for kind in ["secret", "Secret", "secrets", "secrets.v1."] {
        for (test, value, state) in [
            ("equals: '7771'", "7771", Holds),
            ("equals: 7771", "7772", Violated),
            ("atLeast: 7771", "777x", Violated),
        ] {
            let assertion = assertion(&format!("object: {kind}/x, path: data.pin, {test}"));
            let finding = evaluate(&assertion, &found(json!({"data": {"pin": value}})));
            assert!(
                assertion.reads_secret()
                    && finding.state == state
                    && !format!("{finding:?}").contains("777")
            );
        }
    }
    assert!(!assertion("object: secretstore/x, exists: true").reads_secret());
}
