//! The kinds without pods.

use super::*;

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    let metadata = json!({"name": "x", "uid": "u", "generation": 2});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

fn conditions(pairs: &[(&str, &str)]) -> Value {
    json!({"conditions": pairs.iter().map(|(kind, status)| json!({"type": kind, "status": status})).collect::<Value>()})
}

fn widget(status: Value) -> Value {
    object("example.com/v1", "Widget", json!({}), status)
}

#[test]
fn which_kinds_need_proof() {
    for (group, kind, has_status, expected) in [
        ("apps", "Deployment", true, true),
        ("", "ConfigMap", false, false),
        ("batch", "CronJob", true, false),
        ("networking.k8s.io", "Ingress", true, false),
        ("gateway.networking.k8s.io", "Gateway", true, true),
        ("example.com", "Deployment", false, false),
    ] {
        assert_eq!(
            needs_proof(
                Rules::default(),
                &ObjectId::new(group, kind, "", "x"),
                has_status
            ),
            expected,
            "{kind}"
        );
    }
    let service = |kind: &str| {
        needs_proof_of(
            Rules::default(),
            &object("v1", "Service", json!({"type": kind}), json!({})),
            true,
        )
    };
    assert!(service("LoadBalancer") && !service("ClusterIP"));
}

#[test]
fn simple_kinds() {
    let crd = |pairs| {
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            json!({}),
            conditions(pairs),
        )
    };
    let api = |pairs| {
        object(
            "apiregistration.k8s.io/v1",
            "APIService",
            json!({}),
            conditions(pairs),
        )
    };
    let service = |it| {
        object(
            "v1",
            "Service",
            json!({"type": "LoadBalancer"}),
            json!({"loadBalancer": it}),
        )
    };
    for (object, verdict, code) in [
        (crd(&[]), Pending, "not_established"),
        (crd(&[("Established", "True")]), Ready, ""),
        (
            crd(&[("Established", "True"), ("NamesAccepted", "False")]),
            Violated,
            "names_refused",
        ),
        (api(&[("Available", "False")]), Pending, "not_available"),
        (api(&[("Available", "True")]), Ready, ""),
        (service(json!({})), Pending, "no_address"),
        (
            service(json!({"ingress": [{"ip": "192.0.2.1"}]})),
            Ready,
            "",
        ),
        (
            object("v1", "Namespace", json!({}), json!({"phase": "Active"})),
            Ready,
            "",
        ),
        (
            object("v1", "Namespace", json!({}), json!({})),
            Pending,
            "not_active",
        ),
    ] {
        Watch::created(&[object]).expect(2, verdict, code);
    }
}

#[test]
fn claims() {
    let claim = |phase| {
        object(
            "v1",
            "PersistentVolumeClaim",
            json!({"storageClassName": "x"}),
            json!({"phase": phase}),
        )
    };
    let class = |mode| {
        edited(
            &object("storage.k8s.io/v1", "StorageClass", json!({}), json!({})),
            "/volumeBindingMode",
            json!(mode),
        )
    };
    let chosen = edited(
        &claim("Pending"),
        "/metadata/annotations",
        json!({"volume.kubernetes.io/selected-node": "n"}),
    );
    Watch::created(&[claim("Bound")]).expect(0, Ready, "");
    Watch::created(&[claim("Lost")]).expect(0, Violated, "claim_lost");
    Watch::created(&[claim("Pending"), class("WaitForFirstConsumer")]).expect(0, Ready, "");
    Watch::created(&[chosen, class("WaitForFirstConsumer")]).expect(9, Pending, "claim_unbound");
    let mut watch = Watch::created(&[claim("Pending"), class("Immediate")]);
    watch.expect(9, Pending, "claim_unbound");
    watch
        .tracker
        .observe(&feed_of(&class("")), Event::Unavailable("403".into()));
    watch.expect(3, Unproved, "unreadable");
}

#[test]
fn custom_resources() {
    let at =
        |generation: Value, pairs| edited(&conditions(pairs), "/observedGeneration", generation);
    let ready: &[_] = &[("Ready", "True")];
    for (status, verdict, code) in [
        (conditions(ready), Ready, ""),
        (at(json!(2), &[("Available", "True")]), Ready, ""),
        (at(json!(1), ready), Pending, "not_observed"),
        (at(json!("1"), ready), Pending, "not_observed"),
        (
            json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}),
            Pending,
            "not_observed",
        ),
        (
            conditions(&[("Ready", "True"), ("Available", "False")]),
            Pending,
            "not_ready",
        ),
        (
            conditions(&[("Ready", "True"), ("Reconciling", "True")]),
            Pending,
            "not_ready",
        ),
        (
            at(json!(2), &[("Ready", "True"), ("Stalled", "True")]),
            Violated,
            "stalled",
        ),
        (
            at(json!(1), &[("Stalled", "True")]),
            Pending,
            "not_observed",
        ),
        (at(json!(2), &[]), Unproved, "no_status"),
    ] {
        Watch::created(&[widget(status)]).expect(3, verdict, code);
    }
    let mut watch = Watch::created(&[widget(Value::Null)]);
    watch.expect(2, Pending, "no_status");
    watch.expect(1, Unproved, "no_status");
}

#[test]
fn a_ready_condition_from_before_the_change_proves_nothing() {
    let now = widget(conditions(&[("Ready", "True")]));
    let before = edited(&now, "/metadata/generation", json!(1));
    let mut watch = Watch::new(written(Some(&before), &now), std::slice::from_ref(&now));
    watch.expect(3, Unproved, "not_observed");
    watch.change(&edited(
        &now,
        "/status/conditions/0/lastTransitionTime",
        json!("2030-01-01T00:00:00Z"),
    ));
    watch.expect(0, Ready, "");
}

#[test]
fn a_disruption_budget_has_to_be_observed() {
    let budget = |status| object("policy/v1", "PodDisruptionBudget", json!({}), status);
    Watch::created(&[budget(json!({"observedGeneration": 1}))]).expect(9, Pending, "not_observed");
    Watch::created(&[budget(json!({"observedGeneration": 2}))]).expect(0, Ready, "");
}

#[test]
fn an_autoscaler_waits_until_its_target_is_within_bounds() {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"});
    let bounds = json!({"scaleTargetRef": reference, "minReplicas": 2, "maxReplicas": 4});
    let scaler = object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        bounds,
        json!({}),
    );
    for (desired, available, verdict, code) in [
        (1, 1, Pending, "not_scaled"),
        (5, 5, Pending, "not_scaled"),
        (2, 1, Pending, "pods_not_available"),
        (2, 2, Ready, ""),
        (0, 0, Ready, ""),
    ] {
        let status = json!({"availableReplicas": available});
        let target = object(
            "apps/v1",
            "Deployment",
            json!({"replicas": desired}),
            status,
        );
        Watch::created(&[scaler.clone(), target]).expect(0, verdict, code);
    }
    Watch::created(&[scaler]).expect(0, Unproved, "missing");
}

#[test]
fn a_silent_resource_is_given_its_time_only_once_the_others_are_up() {
    let other = |status| {
        object(
            "example.com/v1",
            "Operator",
            json!({}),
            conditions(&[("Ready", status)]),
        )
    };
    let objects = [widget(Value::Null), other("False")];
    let subjects = objects.iter().map(|object| written(None, object));
    let mut watch = Watch::of(Tracker::new(CEREMONY, true), subjects, &objects);
    watch.expect(60, Pending, "no_status");
    watch.change(&other("True"));
    watch.expect(2, Pending, "no_status");
    watch.expect(2, Unproved, "no_status");
}
