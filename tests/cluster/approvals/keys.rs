//! Each key of the policy file, holding and broken.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

const DIGEST: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn sound_manifests() -> String {
    format!(
        "apiVersion: v1
kind: Namespace
metadata: {{name: shop, labels: {{pod-security.kubernetes.io/enforce: restricted}}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{name: web, namespace: shop}}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web, namespace: shop, annotations: {{example.com/revision: one}}}}
spec:
  template:
    metadata: {{annotations: {{example.com/revision: 'one'}}}}
    spec: {{containers: [{{name: main, image: 'registry.invalid/shop/api@{DIGEST}'}}]}}
"
    )
}

#[test]
fn lock_holds_a_release_to_each_key() {
    let (lab, sound) = (Lab::unpinned(&Plane::shared()), sound_manifests());
    let lock = |manifests: &str, body: &str| {
        lab.write("app.yaml", manifests);
        lab.run(&format!(
            "lock web -f app.yaml --version 1.0.0 {}",
            policy(&lab, body)
        ))
    };
    let source = lab.write("app.yaml", &sound);
    let pinned =
        lab.json(&format!("lock web -f {}", source.display()))["sources"][0]["digest"].to_string();
    let (files, digest) = (format!("{{app.yaml: {pinned}}}"), format!("@{DIGEST}"));
    let cases = [
        ("source", "files", &*files, ("name: main", "name: other")),
        (
            "objects",
            "only",
            "[ns/shop, sa/web, deploy/web]",
            ("name: web", "name: other"),
        ),
        (
            "objects",
            "namespaces",
            "[shop]",
            ("namespace: shop", "namespace: other"),
        ),
        (
            "objects",
            "forbidKinds",
            "[Secret]",
            ("ServiceAccount\n", "Secret\n"),
        ),
        (
            "objects",
            "forbidKeys",
            "[command]",
            ("name: main", "name: main, command: [sh]"),
        ),
        (
            "objects",
            "serviceAccountsWithoutCredentials",
            "true",
            ("false", "true"),
        ),
        (
            "objects",
            "podSecurity",
            "restricted",
            ("restricted", "baseline"),
        ),
        (
            "objects",
            "annotations",
            "[example.com/revision]",
            ("'one'", "two"),
        ),
        ("images", "requireDigest", "true", (&*digest, ":1")),
        (
            "images",
            "registries",
            "[registry.invalid/shop]",
            ("/shop/", "/shopping/"),
        ),
        (
            "images",
            "roles",
            "{api: {repository: registry.invalid/shop/api, count: 1}}",
            ("/api@", "/db@"),
        ),
    ];
    for (section, key, value, (from, to)) in cases {
        let body = format!("{section}: {{{key}: {value}}}");
        lock(&sound, &body).exits(0);
        lock(&sound.replace(from, to), &body)
            .exits(3)
            .says(&format!("(policy {section}.{key}"));
        lock(&sound, &body.replacen(key, &key[1..], 1))
            .exits(2)
            .says("policy.yaml:2")
            .says(key);
    }
    let broken = sound.replace(&digest, ":1").replace("false", "true");
    let run = lock(
        &broken,
        "tier: production\nobjects: {serviceAccountsWithoutCredentials: true}",
    )
    .exits(3);
    run.says("2 problems")
        .says("shop/ServiceAccount/web")
        .says("shop/Deployment.apps/web")
        .says("containers/0/image");

    lock(&sound, "tier: production")
        .exits(0)
        .says("any key can approve");
    lock(
        &sound,
        &format!("tier: production\n{}", quorum_of(&lab, 1, &["first"])),
    )
    .exits(0)
    .never_says("any key");
    lab.run("lock web -f app.yaml --policy policy.yaml")
        .exits(3)
        .says("has no version");
}

#[test]
fn a_clean_source_is_one_whose_every_input_is_committed() {
    let lab = Lab::unpinned(&Plane::shared());
    lab.write(
        "repo/policy.yaml",
        "schema: ceremony/policy/v1\nsource: {requireCleanGit: true}\n",
    );
    lab.write("repo/.gitignore", "ignored.yaml\n");
    lab.write("repo/app.yaml", configmap("a", "1"));
    lab.write("repo/ignored.yaml", configmap("b", "1"));
    let lock = |flags: &str| {
        let mut command = lab.command(&format!(
            "lock web -f repo/app.yaml --policy repo/policy.yaml -o json {flags}"
        ));
        command.env("PATH", std::env::var_os("PATH").unwrap());
        Running::start(command).wait()
    };
    let git = |line: &str| {
        let line = format!("-C repo -c user.name=test -c user.email=test@example.com {line}");
        Running::start(tool(&lab, "git", &line.split(' ').collect::<Vec<_>>()))
            .wait()
            .exits(0)
            .stdout
    };
    lock("").exits(3).says("is not a commit");
    ["init -q", "add .", "commit -qm first"]
        .into_iter()
        .for_each(|line| drop(git(line)));
    assert_eq!(
        lock("").exits(0).json()["commit"],
        git("rev-parse HEAD").trim()
    );
    lock("-f repo/ignored.yaml").exits(3).says("ignored.yaml");
    lab.write("repo/app.yaml", configmap("a", "2"));
    lock("").exits(3).says("uncommitted changes: app.yaml");
}

#[test]
fn images_are_listed_pinned_and_mirrored() {
    let lab = Lab::unpinned(&Plane::shared());
    let custom = widget(
        "example.com",
        "w",
        "template: {spec: {containers: [{name: main, image: 'nginx:1.27'}]}}",
    );
    lab.write("app.yaml", deployment("web", 0, "1") + &custom);
    lab.ok("lock web -f app.yaml --out plain.lock")
        .says("named by a tag");
    assert_eq!(
        lab.ok("show plain.lock --images").stdout,
        "nginx:1.27\nregistry.invalid/app:1\n"
    );

    let map = format!(
        "nginx:1.27: {DIGEST}\nregistry.invalid/app:1: {DIGEST}\ndocker.io/*: mirror.invalid/*\n"
    );
    lab.write("images.yaml", &map);
    lab.ok("lock web -f app.yaml --images images.yaml --out pinned.lock")
        .never_says("named by a tag");
    let images = [
        format!("mirror.invalid/library/nginx:1.27@{DIGEST}"),
        format!("registry.invalid/app:1@{DIGEST}"),
    ];
    assert_eq!(
        lab.json("show pinned.lock --images"),
        json!({"images": images})
    );
    lab.write("images.yaml", format!("{map}redis:7: {DIGEST}\n"));
    lab.run("lock web -f app.yaml --images images.yaml")
        .exits(2)
        .says("redis:7");
}

#[test]
fn requirements_and_the_production_tier_are_checked_before_the_first_write() {
    let lab = Lab::new();
    signer(&lab, "anybody", "anybody");
    let flag = policy(
        &lab,
        "tier: production\nrequires: [{object: cm/gate, path: data.open, equals: 'yes'}]",
    );
    let flags = format!("{flag} --version 1.0.0");
    let set_gate = |open: &str| {
        lab.kubectl(&format!(
            "patch cm gate -p {}",
            json!({"data": {"open": open}})
        ))
    };
    lab.write("app.yaml", configmap("a", "1"));
    lab.writes_nothing(|| lab.run(&format!("deploy web -f app.yaml --out never.plan {flags}")))
        .exits(3)
        .says("gate");
    lab.kubectl("create cm gate --from-literal open=yes");
    let plan = lab.plan(&configmap("a", "1"), &flags);
    let apply = approved(&lab, &plan, &["anybody"]);
    lab.refuses(&approved(&lab, &plan, &[]), "approvals");
    lab.refuses(&format!("{apply} --no-wait --break-glass hurry"), "policy")
        .says("forbids --no-wait");
    set_gate("no");
    lab.writes_nothing(|| lab.run(&format!("{apply} --break-glass hurry")))
        .exits(3)
        .says("gate");
    set_gate("yes");
    lab.ok(&apply);
}

#[test]
fn selectors_and_probes_widen_the_proof_of_absence() {
    let lab = Lab::new();
    let absence = "absence: {interval: 100ms, selectors: [app=web], probes: [inventory]}";
    let flag = policy(
        &lab,
        &format!("{absence}\nchecks: [{{object: cm/d, path: data.key, equals: '1'}}]"),
    );
    lab.deploy(
        &["a", "b", "c", "d"]
            .map(|name| configmap(name, "1"))
            .concat(),
        flag,
    )
    .exits(0);
    lab.refuses("retire web cm/a --yes", "unpinned")
        .says("--probe inventory=PATH");

    let answer = lab.write("answer", "1\n");
    let probe = lab.write(
        "probe",
        format!(
            "#!/bin/sh\nread code <{}\nexit \"$code\"\n",
            answer.display()
        ),
    );
    std::fs::set_permissions(&probe, std::fs::Permissions::from_mode(0o700)).unwrap();
    lab.ok(&format!(
        "init --repin --kubectl {} --probe inventory={}",
        program("kubectl").display(),
        probe.display()
    ));
    lab.run("retire web cm/a --yes --timeout 2s")
        .exits(4)
        .says("probe inventory says present");

    lab.write("answer", "0\n");
    lab.kubectl_with("create -f -", &configmap("stray, labels: {app: web}", "1"));
    lab.run("retire web cm/b --yes --timeout 2s")
        .exits(4)
        .says("ConfigMap/stray matches selector app=web");
    lab.kubectl("delete cm stray");
    let receipt = lab.json("retire web cm/c --yes");
    assert_eq!(
        (
            &receipt["absence"]["proved"],
            &receipt["absence"]["intervalMillis"]
        ),
        (&json!(true), &json!(100))
    );
    assert!(
        receipt["steps"]
            .as_array()
            .unwrap()
            .iter()
            .any(|step| step["purpose"] == "absence probe inventory")
    );
}
