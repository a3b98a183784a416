use serde_json::{Value, json};

use super::policy;
use crate::{
    model::{Code, Digest, Error, ErrorKind, ObjectId},
    policy::{
        GitState, LockFacts, check_lock, check_placement,
        images::{self, check_retirement},
    },
};

const NOTHING: LockFacts = LockFacts {
    pipes: &[],
    objects: &[],
    version: None,
    inputs: &[],
    git: None,
};

/// One violation for each of `expected`, in order, and no other.
#[track_caller]
fn expect(problems: Vec<Error>, expected: &[&str]) {
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, words) in problems.iter().zip(expected) {
        assert!(
            problem.message.contains(words),
            "{:?} lacks {words:?}",
            problem.message
        );
        assert_eq!(
            (problem.kind, problem.code),
            (ErrorKind::Refused, Code::Policy)
        );
    }
}

fn check(rules: &str, objects: &[Value]) -> Vec<Error> {
    let policy = policy(rules);
    let of_images = images::check(&policy, objects, &images::find(objects, Some(&policy), &[]));
    [
        check_lock(&policy, &LockFacts { objects, ..NOTHING }),
        of_images.problems,
    ]
    .concat()
}

fn id(text: &str) -> ObjectId {
    text.to_owned().try_into().unwrap()
}

fn object(name: &str, mut body: Value) -> Value {
    let id = id(name);
    body["apiVersion"] = format!("{}/v1", id.group).trim_start_matches('/').into();
    body["kind"] = id.kind.into();
    body["metadata"]["name"] = id.name.into();
    if !id.namespace.is_empty() {
        body["metadata"]["namespace"] = id.namespace.into();
    }
    body
}

fn named(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| object(name, json!({}))).collect()
}

fn running(images: &[&str]) -> [Value; 1] {
    let containers: Vec<Value> = images.iter().map(|image| json!({"image": image})).collect();
    [object(
        "Deployment.apps/web",
        json!({"spec": {"template": {"spec": {"containers": containers}}}}),
    )]
}

fn crd() -> Value {
    let names = json!({"kind": "Goose", "plural": "geese", "shortNames": ["gs"]});
    let spec = json!({"group": "farm.example", "scope": "Cluster", "names": names});
    object(
        "CustomResourceDefinition.apiextensions.k8s.io/geese.farm.example",
        json!({"spec": spec}),
    )
}

#[test]
fn production_needs_a_version_and_digests() {
    let pinned = running(&[&format!("web@{}", Digest::of(b""))]);
    let facts = LockFacts {
        objects: &pinned,
        version: Some("1.0.0"),
        ..NOTHING
    };
    expect(check_lock(&policy("tier: production"), &facts), &[]);
    expect(check("tier: production", &pinned), &["no version"]);
    expect(
        check("tier: production", &running(&["web:1"])),
        &["no version", "by digest (policy tier: production)"],
    );
    expect(check("tier: staging", &running(&["web:1"])), &[]);
}

#[test]
fn require_clean_git() {
    let policy = policy("source: {requireCleanGit: true}");
    let with = |dirty| {
        check_lock(
            &policy,
            &LockFacts {
                git: Some(&GitState {
                    strays: Vec::new(),
                    commit: "c".into(),
                    dirty,
                }),
                ..NOTHING
            },
        )
    };
    expect(with(vec![]), &[]);
    expect(
        with(vec!["web.yaml".into()]),
        &["uncommitted changes: web.yaml (policy source.requireCleanGit)"],
    );
    expect(check_lock(&policy, &NOTHING), &["Git repository"]);
}

#[test]
fn files_are_exactly_the_inputs() {
    let (right, wrong) = (Digest::of(b"a"), Digest::of(b"b"));
    let policy = policy(&format!("source: {{files: {{./k8s/a.yaml: '{right}'}}}}"));
    let with = |path: Option<&str>, digest| {
        check_lock(
            &policy,
            &LockFacts {
                inputs: &[(path.map(Into::into), "input".into(), digest)],
                ..NOTHING
            },
        )
    };
    expect(with(Some("k8s/a.yaml"), right), &[]);
    expect(
        with(Some("k8s/a.yaml"), wrong),
        &[&format!("input: has digest {wrong}, not {right}")],
    );
    expect(
        with(Some("b.yaml"), right),
        &[
            "is not listed",
            "k8s/a.yaml: is listed, but is not an input",
        ],
    );
    expect(
        with(None, right),
        &["not a file in the policy file's folder", "is not an input"],
    );
}

#[test]
fn only_means_no_more_and_no_fewer() {
    let rules = "objects: {only: [deploy/web, svc/web]}";
    expect(
        check(rules, &named(&["shop/Deployment.apps/web", "Service/web"])),
        &[],
    );
    expect(
        check(rules, &named(&["Deployment.apps/web", "Secret/web"])),
        &["svc/web: is listed", "Secret/web: is in"],
    );
    expect(
        check(
            rules,
            &named(&["Deployment.apps/web", "a/Service/web", "b/Service/web"]),
        ),
        &["b/Service/web: is in"],
    );
    let namesakes = named(&[
        "Service.serving.example/web",
        "Service/web",
        "Deployment.apps/web",
    ]);
    expect(
        check(rules, &namesakes),
        &["Service.serving.example/web: is in"],
    );
    expect(
        check(
            "objects: {only: [cm/x, a/cm/x]}",
            &named(&["a/ConfigMap/x", "b/ConfigMap/x"]),
        ),
        &[],
    );
}

#[test]
fn only_holds_an_object_to_the_namespace_of_its_entry() {
    let rules = "objects: {only: [shop/cm/x]}";
    expect(
        check(rules, &named(&["other/ConfigMap/x"])),
        &["is listed", "is not listed"],
    );
    expect(check(rules, &named(&["ConfigMap/x"])), &[]);
    expect(
        check_placement(&policy(rules), &[id("shop/ConfigMap/x")]),
        &[],
    );
    expect(
        check_placement(&policy(rules), &[id("other/ConfigMap/x")]),
        &["listed for another namespace"],
    );
}

#[test]
fn namespaces_at_lock_and_again_at_plan() {
    let rules = "objects: {namespaces: [shop]}";
    expect(
        check(
            rules,
            &named(&[
                "Namespace/shop",
                "shop/Secret/a",
                "Secret/b",
                "Goose.farm.example/c",
            ]),
        ),
        &[],
    );
    let outside = named(&[
        "Namespace/other",
        "other/Secret/a",
        "shop/ClusterRole.rbac.authorization.k8s.io/b",
    ]);
    expect(
        check(rules, &outside),
        &[
            "/metadata/name is other",
            "/metadata/namespace is other",
            "is cluster-scoped",
        ],
    );
    expect(
        check(rules, &[crd(), object("Goose.farm.example/c", json!({}))]),
        &["geese", "c: is cluster-scoped"],
    );

    expect(
        check_placement(&policy(rules), &[id("Namespace/shop"), id("shop/Secret/b")]),
        &[],
    );
    let placed = [id("home/Secret/b"), id("Goose.farm.example/c")];
    expect(
        check_placement(&policy(rules), &placed),
        &["is home, not shop", "is cluster-scoped"],
    );
    expect(check_placement(&policy(""), &placed), &[]);
}

#[test]
fn forbidden_kinds_in_each_spelling() {
    let kinds = [
        "Secret/a",
        "Deployment.apps/b",
        "Ingress.networking.k8s.io/c",
        "Goose.farm.example/d",
        "Proxy.x.example/e",
    ];
    let objects = [named(&kinds), vec![crd()]].concat();
    let spellings = [
        "Secret secrets secret.v1 secrets.v1. Secret.core",
        "deploy DEPLOYMENT deployments.apps deployments.v1.apps",
        "ing ingresses ingress.networking",
        "Goose geese gs geese.farm.example",
        "Proxy proxies proxies.v1alpha1.x.example",
    ];
    for (kind, spellings) in kinds.into_iter().zip(spellings) {
        for spelling in spellings.split(' ') {
            expect(
                check(&format!("objects: {{forbidKinds: [{spelling}]}}"), &objects),
                &[kind],
            );
        }
    }
    expect(
        check(
            "objects: {forbidKinds: [Pod, Route, Secret.other.example, geese.farm]}",
            &objects,
        ),
        &[],
    );
}

#[test]
fn forbidden_keys_at_any_depth() {
    let rules = "objects: {forbidKeys: [data]}";
    expect(
        check(
            rules,
            &[object(
                "Service/data",
                json!({"spec": {"database": ["data"]}}),
            )],
        ),
        &[],
    );
    let nested = object(
        "Thing.x.example/a",
        json!({"data": null, "spec": {"a/b": [{}, {"data": "hunter2"}]}}),
    );
    expect(
        check(rules, &[nested]),
        &[
            "a: /data is a forbidden key",
            "/spec/a~1b/1/data is a forbidden key",
        ],
    );
    let folded = object("Secret/a", json!({"data": {"k": "dg=="}}));
    expect(
        check("objects: {forbidKeys: [stringData]}", &[folded]),
        &["forbidden stringData"],
    );
}

#[test]
fn service_accounts_without_credentials() {
    let with = |body| {
        check(
            "objects: {serviceAccountsWithoutCredentials: true}",
            &[object("ServiceAccount/a", body)],
        )
    };
    expect(
        with(json!({"automountServiceAccountToken": false, "secrets": []})),
        &[],
    );
    expect(
        with(json!({"automountServiceAccountToken": true})),
        &["must be false"],
    );
    expect(
        with(json!({"secrets": [{}], "imagePullSecrets": [{}]})),
        &["must be false", "/secrets", "/imagePullSecrets"],
    );
}

#[test]
fn pod_security() {
    let at = |level: &str| {
        [object(
            "Namespace/a",
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}}),
        )]
    };
    expect(
        check("objects: {podSecurity: restricted}", &at("restricted")),
        &[],
    );
    expect(
        check("objects: {podSecurity: baseline}", &at("restricted")),
        &[],
    );
    expect(
        check("objects: {podSecurity: restricted}", &at("baseline")),
        &["enforce is baseline, not restricted"],
    );
    expect(
        check(
            "objects: {podSecurity: baseline}",
            &named(&["Namespace/a", "Service/b"]),
        ),
        &["enforce is missing"],
    );
}

#[test]
fn annotations_have_one_value_on_workloads_and_templates() {
    let marked = |value: &str, spec| json!({"metadata": {"annotations": {"x.example/rev": value}}, "spec": spec});
    let with = |outer, inner, pod| {
        let template = marked(inner, json!({"containers": []}));
        let job = object(
            "CronJob.batch/a",
            marked(
                outer,
                json!({"jobTemplate": {"spec": {"template": template}}}),
            ),
        );
        let pod = object("Pod/b", marked(pod, json!({"containers": []})));
        check(
            "objects: {annotations: [x.example/rev]}",
            &[job, pod, object("Service/c", json!({}))],
        )
    };
    expect(with("1", "1", "1"), &[]);
    expect(
        with("", "1", "1"),
        &["a: /metadata/annotations/x.example~1rev is missing"],
    );
    expect(
        with("1", "", "1"),
        &["a: /spec/jobTemplate/spec/template/metadata/annotations/x.example~1rev is missing"],
    );
    expect(
        with("1", "1", "2"),
        &[r#"is "2", but CronJob.batch/a has "1""#],
    );
}

#[test]
fn require_digest_in_every_container_of_every_kind() {
    let rules = "images: {requireDigest: true}";
    expect(
        check(rules, &running(&[&format!("web:1@{}", Digest::of(b""))])),
        &[],
    );
    expect(
        check(rules, &running(&["web@sha256:abc"])),
        &["Deployment.apps/web: /spec/template/spec/containers/0/image"],
    );
    let pod = json!({"containers": [], "initContainers": [{"image": "a"}], "ephemeralContainers": [{"image": "b"}]});
    expect(
        check(
            rules,
            &[object("Fleet.x.example/a", json!({"spec": {"pod": pod}}))],
        ),
        &["is b,", "is a,"],
    );
}

#[test]
fn registries_match_whole_segments() {
    let rules =
        "images: {registries: [registry.example/shop/, 'localhost:5000', docker.io/library]}";
    expect(
        check(
            rules,
            &running(&["registry.example/shop/a/b:1", "localhost:5000/a", "nginx:1"]),
        ),
        &[],
    );
    for image in [
        "registry.example/shopping/a",
        "registry.example.other.example/shop/a",
        "registry.example/shop/../a",
        "other.example/registry.example/shop/a",
        "localhost:50001/a",
        "someone/nginx",
    ] {
        expect(
            check(rules, &running(&[image])),
            &["(policy images.registries)"],
        );
    }
}

#[test]
fn a_role_is_used_exactly_so_often_and_its_last_use_stays() {
    let rules = "images: {roles: {api: {repository: r.example/api, count: 2}}}";
    expect(
        check(
            rules,
            &running(&[
                "r.example/api:1",
                "r.example/api:2",
                "r.example/api-tools:1",
            ]),
        ),
        &[],
    );
    expect(
        check(rules, &running(&["r.example/api:1"])),
        &["count of 1, not 2"],
    );
    expect(
        check(rules, &running(&["r.example/api"; 3])),
        &["count of 3, not 2"],
    );
    expect(
        check(
            "images: {roles: {web: {repository: nginx}}}",
            &running(&["docker.io/library/nginx:1"]),
        ),
        &[],
    );
    expect(
        check("images: {roles: {web: {repository: nginx}}}", &[]),
        &["not used by any container"],
    );

    let leaving = [
        (id("Deployment.apps/a"), vec!["r.example/api:1".into()]),
        (id("Service/b"), vec![]),
    ];
    expect(
        check_retirement(&policy(rules), &leaving, &["r.example/api:2".into()]),
        &[],
    );
    expect(check_retirement(&policy(rules), &leaving[1..], &[]), &[]);
    expect(
        check_retirement(&policy(rules), &leaving, &["r.example/other".into()]),
        &["Deployment.apps/a: retiring"],
    );
}
