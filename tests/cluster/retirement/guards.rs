//! What keeps a retirement from deleting the wrong thing.

use std::{
    io::{Read, Write},
    os::unix::{fs::PermissionsExt, net::UnixStream, process::CommandExt},
};

use serde_json::json;

use super::*;
use crate::recovery::faults::*;

#[test]
fn a_plan_shows_what_will_go_and_stay_and_deletes_nothing() {
    let lab = Lab::new();
    let claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]";
    let database = deployment("db", 1, "1").replace("kind: Deployment", "kind: StatefulSet")
        + &format!("  {claims}\n");
    install(
        &lab,
        &(configmap("a", "1").replace("{key", "{other: x, key") + &service("db") + &database),
        "--no-wait",
    )
    .exits(0);
    lab.kubectl("create ingress front --rule /=db:80");
    lab.kubectl(r#"patch cm/a --field-manager editor -p {"data":{"key":"edited"}}"#);
    wait_until("the dependants exist", || {
        !lab.get("pod/db-0").is_null() && !lab.get("endpoints/db").is_null()
    });
    let uids =
        || ["cm/a", "service/db", "statefulset/db", "pod/db-0"].map(|object| lab.uid(object));
    let before = uids();

    let (run, requests) =
        lab.requests(|| lab.writes_nothing(|| lab.ok("retire web --all --out all.plan")));
    assert_eq!(
        requests
            .iter()
            .filter(|event| event["verb"] == "delete")
            .count(),
        3,
        "one dry-run delete each"
    );
    let at = |object: &str| format!("{}/{object}", lab.namespace);
    run.says(before[0].as_str().unwrap())
        .says("drift: it was changed after the last receipt (other managers: editor)")
        .says(&format!("goes with it: {}", at("Pod/db-0")))
        .says(&format!("goes with it: {}", at("Endpoints/db")))
        .says(&format!("stays: {}", at("PersistentVolumeClaim/data-db-0")))
        .says(&format!(
            "still points at it: {}",
            at("Ingress.networking.k8s.io/front")
        ));
    assert_eq!(uids(), before);

    let (receipt, writes) = lab.writes(|| lab.json("apply all.plan --yes"));
    assert_eq!(
        deletes(&writes)[0],
        "statefulsets/db",
        "workloads go first: {writes:?}"
    );
    assert!(uids().iter().all(|uid| uid.is_null()) && lab.uid("pvc/data-db-0").is_string());
    assert_eq!(
        receipt["absence"]["referrers"],
        json!([format!(
            "{} still points at {}",
            at("Ingress.networking.k8s.io/front"),
            at("Service/db")
        )])
    );
}

#[test]
fn an_object_that_was_swapped_or_changed_survives() {
    let (relay, lab) = Relay::with_lab();
    install(
        &lab,
        &["a", "b", "c", "d", "e"]
            .map(|name| configmap(name, "1"))
            .concat(),
        "",
    )
    .exits(0);
    // Even the field manager and content are the same: only the uid tells.
    let swap = |lab: &Lab, name: &str| {
        lab.kubectl(&format!("delete cm/{name}"));
        lab.kubectl_with(
            &format!(
                "apply --server-side --field-manager ceremony:{}/web -f -",
                lab.namespace
            ),
            &configmap(name, "1"),
        );
    };
    lab.ok("retire web cm/a --out a.plan");
    swap(&lab, "a");
    lab.refuses("apply a.plan --yes", "stale_plan");
    lab.ok("retire web cm/c --out c.plan");
    lab.kubectl(r#"patch cm/c -p {"data":{"precious":"1"}}"#);
    lab.refuses("apply c.plan --yes", "stale_plan");

    lab.kubectl_with(
        "apply --server-side --force-conflicts --field-manager successor -f -",
        &configmap("e", "2"),
    );
    lab.refuses("retire web cm/e --yes", "foreign_object")
        .says("--orphan");

    let other = lab.clone();
    relay.once(
        |call| call.writes("DELETE", "/configmaps/b"),
        move || {
            swap(&other, "b");
            Reaction::Pass
        },
    );
    let failed = lab
        .run("retire web cm/b --yes -o json")
        .exits(4)
        .says("left alone")
        .json();
    assert_eq!(
        failed["receipt"]["objects"][0]["outcome"],
        "confirmed_no_write"
    );

    let other = lab.clone();
    relay.once(
        |call| call.writes("DELETE", "/configmaps/d"),
        move || {
            other.kubectl(r#"patch cm/d -p {"data":{"precious":"1"}}"#);
            Reaction::Pass
        },
    );
    lab.run("retire web cm/d --yes")
        .exits(4)
        .says("has changed since it was reviewed");
    assert!(
        ["a", "b", "c", "d"]
            .iter()
            .all(|name| lab.uid(&format!("cm/{name}")).is_string())
    );
}

#[test]
fn each_protection_names_the_flag_that_lifts_it_or_says_that_none_does() {
    let lab = Lab::new();
    let (group, home, annex) = (
        format!("{}.test", lab.namespace),
        format!("{}-home", lab.namespace),
        format!("{}-annex", lab.namespace),
    );
    let bare = |kind: &str, name: &str| {
        format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}\n")
    };
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";
    let inside =
        configmap("inside", "1").replace("inside}", &format!("inside, namespace: {annex}}}"));
    let manifests = [
        &bare("Namespace", &home),
        &bare("Namespace", &annex),
        &bare("ServiceAccount", "robot"),
        claim,
        &inside,
        &secret("token", "value"),
    ]
    .concat();
    install(
        &lab,
        &(manifests + &crd(&group, &[]) + &widget(&group, "one", "")),
        &format!("-n {home} --no-wait"),
    )
    .exits(0);
    let retire = |what: &str| format!("retire web -n {home} --yes {what}");

    for object in [
        "secret/token",
        "sa/robot",
        "pvc/data",
        &format!("ns/{annex} {annex}/cm/inside"),
    ] {
        lab.refuses(&retire(object), "protected")
            .says("--allow-protected");
    }
    lab.refuses(
        &retire("secret/token --allow-protected secret/other --allow-protected sa/*"),
        "protected",
    );
    lab.refuses(
        &retire("cm/ceremony-web --allow-protected cm/*"),
        "protected",
    )
    .says("no flag lifts this");
    lab.refuses(
        &retire(&format!("ns/{home} --allow-protected ns/*")),
        "protected",
    )
    .says("no flag lifts this");
    lab.refuses(
        &retire(&format!("ns/{annex} --allow-protected ns/*")),
        "still_needed",
    )
    .says("ConfigMap/inside stays")
    .says("no flag lifts this");
    lab.refuses(
        &retire(&format!("crd/widgets.{group} --allow-protected crd/*")),
        "still_needed",
    );
    lab.refuses(&retire("cm/kube-root-ca.crt"), "not_in_inventory");

    lab.kubectl(&format!(
        "create configmap theirs -n {annex} --from-literal a=1"
    ));
    let both =
        format!("retire web -n {home} ns/{annex} {annex}/cm/inside --allow-protected ns/{annex}");
    lab.ok(&format!("{both} --out annex.plan")).says(&format!(
        "inside it: {annex}/ConfigMap/theirs (written by kubectl-create)"
    ));
    lab.kubectl(&format!("create configmap newcomer -n {annex}"));
    lab.refuses("apply annex.plan --yes", "stale_plan");
    lab.write("tenant.yaml", configmap("tenant", "1"));
    lab.ok(&format!("deploy tenant -n {annex} -f tenant.yaml --yes"));
    lab.refuses(&format!("{both} --yes"), "still_needed")
        .says(&format!("release {annex}/tenant"));

    lab.ok(&retire(
        "secret/token sa/robot --allow-protected secret/token --allow-protected serviceaccounts/*",
    ));
    assert!(lab.get(&format!("secret/token -n {home}")).is_null());
}

#[test]
fn the_proxy_allows_only_deletes_of_planned_objects_and_only_to_its_user() {
    let (relay, lab) = Relay::with_lab();
    install(
        &lab,
        &(configmap("planned", "1") + &configmap("planned-too", "1")),
        "",
    )
    .exits(0);
    let hold = Hold::first(&relay, |call| call.writes("DELETE", "/configmaps/planned"));
    let running = lab.start("retire web cm/planned --yes -o json");
    hold.reached();
    let proxy = children(&lab)
        .into_iter()
        .find(|child| {
            child
                .argv
                .iter()
                .any(|arg| arg.starts_with("--accept-paths") && arg.contains("planned"))
        })
        .unwrap();
    let socket = proxy.folder.join(
        proxy
            .argv
            .iter()
            .find_map(|arg| arg.strip_prefix("--unix-socket="))
            .unwrap(),
    );
    let status = |method: &str, name: &str| {
        let (mut stream, mut answer) = (UnixStream::connect(&socket).unwrap(), String::new());
        write!(
            stream,
            "{method} /api/v1/namespaces/{}/configmaps{name} HTTP/1.0\r\nHost: localhost\r\n\r\n",
            lab.namespace
        )
        .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer[9..12].to_owned()
    };
    assert_eq!(status("DELETE", "/planned?dryRun=All"), "200");
    let forbidden = [
        ("GET", "/planned"),
        ("POST", "/planned"),
        ("PUT", "/planned"),
        ("PATCH", "/planned"),
        ("POST", ""),
        ("DELETE", ""),
        ("DELETE", "/planned-too"),
        ("DELETE", "/ceremony-web"),
    ];
    lab.writes_nothing(|| {
        forbidden
            .iter()
            .for_each(|(method, name)| assert_eq!(status(method, name), "403", "{method} {name}"))
    });

    assert_eq!(
        socket
            .parent()
            .unwrap()
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
    // Only root can try it as somebody else.
    if nix::unistd::geteuid().is_root() {
        ["", "tmp"].iter().for_each(|folder| {
            std::fs::set_permissions(lab.path(folder), PermissionsExt::from_mode(0o755)).unwrap()
        });
        let connects = |uid| {
            std::process::Command::new("curl")
                .args(["-so", "/dev/null", "http://localhost/", "--unix-socket"])
                .arg(&socket)
                .uid(uid)
                .gid(uid)
                .status()
                .unwrap()
                .success()
        };
        assert!(connects(0) && !connects(65534));
    }
    drop(hold);
    let receipt = running.wait().exits(0).json();
    let step = receipt["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["argv"] == json!(proxy.argv))
        .unwrap();
    assert!(
        step["traffic"]["deletes"][0]
            .as_str()
            .unwrap()
            .ends_with("/configmaps/planned 200"),
        "{step}"
    );
    assert!(lab.uid("cm/planned-too").is_string());
}

#[test]
fn nothing_goes_along_that_the_plan_did_not_show() {
    let (relay, lab) = Relay::with_lab();
    let group = format!("{}.test", lab.namespace);
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n";
    let token = "---\n{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, \
                 metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}}\n";
    install(
        &lab,
        &(crd(&group, &[])
            + account
            + token
            + &configmap("a", "1")
            + &configmap("b", "1")
            + &deployment("web", 0, "1")),
        "",
    )
    .exits(0);
    lab.refuses(
        "retire web sa/robot --allow-protected sa/robot --yes",
        "still_needed",
    )
    .says("Secret/token stays");

    // What somebody's resource owns goes with its CRD.
    lab.kubectl_with("create -f -", &widget(&group, "theirs", ""));
    lab.kubectl_with(
        "create -f -",
        &owned_by(
            &configmap("owned", "1"),
            &lab.get(&format!("widgets.{group}/theirs")),
        ),
    );
    lab.ok(&format!(
        "retire web crd/widgets.{group} --allow-protected crd/* --out crd.plan"
    ))
    .says(&format!("goes with it: {}/ConfigMap/owned", lab.namespace));

    lab.ok("retire web cm/a --out a.plan");
    lab.kubectl_with(
        "create -f -",
        &owned_by(&secret("after-review", "value"), &lab.get("cm/a")),
    );
    lab.refuses("apply a.plan --yes", "stale_plan");

    let other = lab.clone();
    relay.once(
        |call| call.writes("DELETE", "/deployments/web"),
        move || {
            other.kubectl_with(
                "create -f -",
                &owned_by(&secret("between-stages", "value"), &other.get("cm/b")),
            );
            Reaction::Pass
        },
    );
    lab.run("retire web deployment/web cm/b --yes")
        .exits(4)
        .says("Secret/between-stages would be deleted too");
    assert!(lab.uid("cm/b").is_string());
}
