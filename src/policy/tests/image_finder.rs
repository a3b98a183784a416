use std::collections::HashMap;

use serde_json::{Value, json};

use super::policy;
use crate::{
    document::Field,
    model::Digest,
    policy::images::{self, Images},
};

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "it"}, "spec": spec})
}

/// Its own image, `own.example/app:1`, is left out of what `seen` returns.
fn pod(mut container: Value) -> Value {
    container["image"] = "own.example/app:1".into();
    object("v1", "Pod", json!({"containers": [container]}))
}

fn variable(name: &str, value: &str) -> Value {
    pod(json!({"env": [{"name": name, "value": value}]}))
}

fn arguments(line: &str) -> Value {
    pod(json!({"args": line.split(' ').collect::<Vec<_>>()}))
}

fn prometheus(image: &str) -> Value {
    object(
        "monitoring.coreos.com/v1",
        "Prometheus",
        json!({"image": image}),
    )
}

fn widget(spec: Value) -> Value {
    object("x.example/v1", "Widget", spec)
}

/// The images, and then the suspects with a `?` in front.
fn seen(found: &Images) -> String {
    let uses = found
        .uses
        .iter()
        .map(|it| it.image.clone())
        .filter(|it| it != "own.example/app:1");
    let suspects = found.suspects.iter().map(|it| format!("?{}", it.image));
    uses.chain(suspects).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_image_is_told_from_what_only_looks_like_one() {
    let pinned = format!("tool@{}", Digest::of(b""));
    for (object, expected) in [
        (arguments("--reloader=quay.io/a/b:v1"), "quay.io/a/b:v1"),
        (
            arguments("--helper=own.example/helper:2"),
            "own.example/helper:2",
        ),
        (
            arguments("--sidecar-image envoy:v1.30 --peer db:v2"),
            "envoy:v1.30",
        ),
        (arguments("-image=team/app:stable"), "team/app:stable"),
        (arguments(&format!("--tool={pinned}")), &pinned),
        (
            pod(json!({"command": ["sh", "-c", "run --image=a/b:1 && exit"]})),
            "a/b:1",
        ),
        (
            variable("RELATED_IMAGE_DB", "postgres:16.2"),
            "postgres:16.2",
        ),
        (
            variable("IMAGE_FOR_BACKUPS", "r.example/backup:1"),
            "r.example/backup:1",
        ),
        (
            variable("KAFKA_IMAGES", "3.8=r.example/k:a\n3.9=r.example/k:b\n"),
            "r.example/k:a r.example/k:b",
        ),
        (
            variable("JOB_IMAGE_NAME", "node:20-alpine"),
            "node:20-alpine",
        ),
        // Nothing says that these are images, or they are not whole.
        (
            arguments("--helper=other.example/helper:2"),
            "?other.example/helper:2",
        ),
        (arguments("--base-image=quay.io/a/b"), "?quay.io/a/b"),
        (
            arguments("--image=quay.io/a/b:v$(VERSION)"),
            "?quay.io/a/b:v",
        ),
        (variable("CACHE_IMAGE", "redis:7"), "?redis:7"),
        (
            prometheus("quay.io/prometheus/prometheus"),
            "?quay.io/prometheus/prometheus",
        ),
        (widget(json!({"image": "team/app:1"})), "?team/app:1"),
        (
            widget(json!({"config": "helper: quay.io/a/b:1\n"})),
            "?quay.io/a/b:1",
        ),
        (
            widget(json!({"image": {"repository": "team/app", "tag": "1"}})),
            "?team/app",
        ),
        (variable("BUCKET_IMAGES", "s3:photos"), "?s3:photos"),
        (variable("JOB_IMAGE", "busybox"), "?busybox"),
        (arguments("--helper=team/helper:v1.2"), "?team/helper:v1.2"),
        (arguments("docker://quay.io/a/b:1"), "?quay.io/a/b:1"),
        (
            pod(json!({"command": ["helm pull ghcr.io/a/chart:1.2"]})),
            "?ghcr.io/a/chart:1.2",
        ),
        (
            widget(json!({"sidecar.example/proxyImage": "mesh/proxy:1"})),
            "?mesh/proxy:1",
        ),
        // These are none.
        (variable("ALLOWED_IMAGES", "image/png,image/webp:0.9"), ""),
        (variable("PLACEHOLDER_IMAGE", "static/none.png"), ""),
        (variable("SHOW_IMAGE", "false"), ""),
        (arguments("--image-store=data/images:ro"), ""),
        (
            arguments(
                "--taint=node-role.kubernetes.io/master:NoSchedule --listen=:8080 --db=db.shop.svc:5432",
            ),
            "",
        ),
        (
            arguments(
                "--url=https://quay.io/a/b:1 --at=12:30 --path=/data/a:1 --via=10.0.0.1:80/x",
            ),
            "",
        ),
        (variable("IMAGE_CACHE", "cache:6379"), ""),
        (variable("IMAGE_PULL_POLICY", "Always"), ""),
        (variable("MODULE", "ghcr.io/team/module"), ""),
        (
            object("v1", "Secret", json!({"image": "quay.io/a/b:1"})),
            "",
        ),
    ] {
        assert_eq!(
            seen(&images::find(std::slice::from_ref(&object), None, &[])),
            expected,
            "{object}"
        );
    }
}

#[test]
fn the_table_knows_operators_fields() {
    let objects = [
        prometheus("prom/prometheus:v3"),
        object(
            "kibana.k8s.elastic.co/v1",
            "Kibana",
            json!({"image": "kibana:8"}),
        ),
        object(
            "tekton.dev/v1",
            "Task",
            json!({"steps": [{"image": "$(params.image)"}, {"image": "alpine:3"}]}),
        ),
    ];
    assert_eq!(
        seen(&images::find(&objects, None, &[])),
        "prom/prometheus:v3 kibana:8 alpine:3"
    );
}

#[test]
fn the_policy_covers_the_rest() {
    let objects = [
        widget(
            json!({"runners": [{"with": "busybox"}], "config": "a: r.example/a:1\nb: 2", "default": "quay.io/b:1"}),
        ),
        object(
            "x.example/v1",
            "Gadget",
            json!({"runners": [{"with": "patience"}]}),
        ),
        arguments("--label=own.example/tier:1 --resource=vendor.example/gpu:1"),
    ];
    let rules = policy(
        "images:
          fields: [{object: 'widgets/*', paths: [/spec/runners/*/with, /spec/config]}]
          extra: ['quay.io/b:1']
          ignore: ['own.example/tier:1', vendor.example/gpu]",
    );
    assert_eq!(
        seen(&images::find(&objects, Some(&rules), &[])),
        "r.example/a:1 quay.io/b:1 busybox quay.io/b:1"
    );
}

#[test]
fn rewriting_changes_the_images_and_nothing_around_them() {
    let mut objects = [variable("IMAGES", "é=a/a:1, b=a/b:1, c=a/a:1.")];
    let mut rules = policy("images: {extra: ['a/a:1']}");
    let mut found = images::find(&objects, Some(&rules), &[]);
    for (from, to) in [("a/a:1", "m.example/a/a:1"), ("a/b:1", "b:2")] {
        found.replace(
            &HashMap::from([(from.into(), to.into())]),
            &mut objects,
            Some(&mut rules),
        );
    }
    assert_eq!(
        objects,
        [variable(
            "IMAGES",
            "é=m.example/a/a:1, b=b:2, c=m.example/a/a:1."
        )]
    );
    assert_eq!(rules.images.unwrap().extra, ["m.example/a/a:1"]);
}

#[test]
fn a_newly_found_image_is_refused_only_under_strict() {
    let objects = [
        pod(json!({})),
        prometheus("own.example/app:2"),
        arguments("--image=quay.io/a/b:1 --x=c.example/d:1"),
    ];
    let judge = |rules: &str| {
        let rules = policy(&format!(
            "images: {{registries: [own.example], roles: {{app: {{repository: own.example/app, count: 2}}}}, {rules}}}"
        ));
        let verdict = images::check(&rules, &objects, &images::find(&objects, Some(&rules), &[]));
        (
            verdict
                .problems
                .into_iter()
                .map(|it| it.message)
                .collect::<Vec<_>>(),
            verdict.warnings,
        )
    };
    let (problems, warnings) = judge("strict: false");
    assert_eq!(
        (problems.len(), warnings.len()),
        (0, 2),
        "{problems:?} {warnings:?}"
    );
    assert!(
        warnings[0].contains("quay.io/a/b:1, which is not from own.example")
            && warnings[1].contains("count of 3")
    );

    let (problems, warnings) = judge("strict: true");
    assert_eq!((problems.len(), warnings.len()), (3, 0), "{problems:?}");
    assert!(problems[2].contains("c.example/d:1, which looks like an image"));

    // No earlier policy had this key, so what it names is bound at once.
    assert_eq!(judge("extra: ['quay.io/e:1']").0.len(), 1);
}

#[test]
fn a_decrypted_value_is_neither_listed_nor_quoted() {
    let env = json!([{"name": "LOGIN_FOR_IMAGES", "value": "robot:1secret"}, {"name": "A", "value": "a.example/b:1"}, {"name": "B", "value": "quay.io/a/b:1"}]);
    let objects = [widget(json!({"env": env, "image": "team/app:1"}))];
    let masked = [Field {
        object: 0,
        path: vec!["f:spec".into(), "f:env".into()],
    }];
    assert_eq!(
        seen(&images::find(&objects, None, &masked)),
        "quay.io/a/b:1 ?team/app:1"
    );
}

#[test]
fn an_entry_of_extra_or_ignore_settles_only_the_image_that_it_names() {
    let pinned = format!("a/b@{}", Digest::of(b""));
    let objects = [
        widget(json!({"image": "a/b:1", "baseImage": "a/c"})),
        variable("IMAGE", &pinned),
    ];
    let rules = policy(&format!(
        "images: {{extra: ['{pinned}', 'a/c:2'], ignore: ['a/b:9'], fields: [{{object: widget/it, paths: [/spec/imag]}}]}}"
    ));
    let found = images::find(&objects, Some(&rules), &[]);
    assert_eq!(seen(&found), format!("{pinned} {pinned} a/c:2 ?a/b:1"));
    assert_eq!(found.dead_ends, ["/spec/imag"]);
}
