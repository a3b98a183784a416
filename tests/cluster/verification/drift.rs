//! `verify`: what is drift, what is not, and in which cluster.

use serde_json::{Value, json};

use crate::support::*;

/// Each drifted object, as `Kind/name drift`.
fn drift(run: &Run) -> Vec<String> {
    let describe = |each: &Value| {
        format!(
            "{} {}",
            each["object"].as_str().unwrap().split_once('/').unwrap().1,
            each["drift"].as_str().unwrap()
        )
    };
    run.json()["contexts"][0]["drift"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn drift_is_found_by_object_and_with_the_lock_by_field_and_manager() {
    let lab = Lab::new();
    let maps = ["edited", "extended", "gone", "reborn"]
        .map(|name| configmap(name, "locked"))
        .concat();
    let app = maps + &secret("token", "first-s3cr3t") + &deployment("web", 0, "1");
    lab.deploy(&app, "").exits(0);
    lab.ok("lock web -f app.yaml --out web.lock");
    lab.kubectl(r#"patch cm extended -p '{"data":{"theirs":"1"}}'"#);
    lab.kubectl("annotate secret token theirs=1");
    lab.writes_nothing(|| lab.ok("verify web"))
        .says("0/6")
        .says("ok");

    lab.kubectl(r#"patch cm edited --field-manager night-shift -p '{"data":{"key":"edited"}}'"#);
    lab.kubectl(
        r#"patch secret token --field-manager rotator -p '{"stringData":{"key":"other-s3cr3t"}}'"#,
    );
    lab.kubectl("delete cm gone reborn");
    lab.kubectl("create cm reborn --from-literal key=locked");
    let expected = [
        "ConfigMap/edited changed",
        "ConfigMap/gone missing",
        "ConfigMap/reborn recreated",
        "Secret/token changed",
    ];

    lab.purge_stored();
    let elsewhere = lab.elsewhere();
    let by_object = lab
        .writes_nothing(|| elsewhere.run("verify web -o json"))
        .exits(1)
        .says("pass --lock");
    assert_eq!(drift(&by_object), expected);
    assert_eq!(
        by_object.json()["contexts"][0]["drift"][0]["fields"],
        json!([])
    );

    let with_lock = format!("verify web --lock {}", lab.path("web.lock").display());
    let by_field = lab
        .writes_nothing(|| elsewhere.run(&format!("{with_lock} -o json")))
        .exits(1);
    assert_eq!(drift(&by_field), expected);
    assert_eq!(
        by_field.json()["contexts"][0]["drift"][0]["fields"],
        json!([{"path": ".data.key", "locked": "locked", "live": "edited", "manager": "night-shift"}])
    );
    let text = elsewhere
        .run(&with_lock)
        .exits(1)
        .says(r#".data.key (by night-shift): "locked" -> "edited""#);
    for run in [by_object, by_field, text.says("(by rotator)")] {
        run.never_says("s3cr3t")
            .never_says("Zmlyc3QtczNjcjN0")
            .never_says("b3RoZXItczNjcjN0");
    }

    lab.deploy(&app, "--force-conflicts --adopt").exits(0);
    lab.ok("verify web");
}

#[test]
fn a_secret_changed_in_the_release_s_name_is_found_with_the_lock_or_said_to_be_uncompared() {
    let lab = Lab::new();
    lab.deploy(&secret("token", "first-s3cr3t"), "").exits(0);
    let forged = secret("token", "b3RoZXItczNjcjN0").replace("stringData", "data");
    lab.kubectl_with(
        &format!(
            "apply --server-side --field-manager ceremony:{}/web -f -",
            lab.namespace
        ),
        &forged,
    );
    assert_eq!(
        drift(&lab.run("verify web -o json").exits(1)),
        ["Secret/token changed"]
    );

    lab.kubectl("create role reader --verb get,list,watch --resource configmaps,secrets");
    lab.kubectl(&format!(
        "create rolebinding reader --role reader --user {}",
        lab.namespace
    ));
    lab.kubectl(&format!(
        "create clusterrolebinding {0} --clusterrole view --user {0}",
        lab.namespace
    ));
    lab.edit_kubeconfig(|config| config["users"][0]["user"]["as-groups"] = json!([]));
    let can = format!("auth can-i get namespaces --as {}", lab.namespace);
    wait_until("the roles are in force", || {
        lab.try_kubectl(&can).code == Some(0)
    });
    lab.run("verify web")
        .says("not compared by field")
        .says("Secret/token")
        .never_says("s3cr3t");
}

#[test]
fn an_autoscaler_s_replicas_are_not_drift_and_an_editor_s_are() {
    let lab = Lab::new();
    // Paused, it deploys without pods.
    let app = deployment("web", 1, "1").replace("  replicas", "  paused: true\n  replicas");
    lab.deploy(&app, "").exits(0);
    let elsewhere = lab.elsewhere();
    lab.kubectl("scale deployment web --replicas 3");
    for workstation in [&lab, &elsewhere] {
        // It has no pods, which pausing it does not excuse.
        assert!(
            drift(
                &workstation
                    .run("verify web -o json")
                    .exits(1)
                    .says("paused")
            )
            .is_empty()
        );
    }
    lab.kubectl(r#"patch deployment web -p '{"spec":{"replicas":4}}'"#);
    for workstation in [&lab, &elsewhere] {
        assert_eq!(
            drift(&workstation.run("verify web -o json").exits(1)),
            ["Deployment.apps/web changed"]
        );
    }
}

#[test]
fn several_clusters_are_verified_side_by_side_and_a_dead_one_hides_nothing() {
    let (lab, second) = (Lab::new(), Plane::private());
    let there = lab.kubeconfig_for(&second);
    lab.edit_kubeconfig(|config| {
        let mut context = there["contexts"][0]["context"].clone();
        (context["cluster"], context["user"]) = (json!("far"), json!("far"));
        for (list, field, value) in [
            ("clusters", "cluster", &there["clusters"][0]["cluster"]),
            ("users", "user", &there["users"][0]["user"]),
            ("contexts", "context", &context),
        ] {
            config[list]
                .as_array_mut()
                .unwrap()
                .push(json!({"name": "far", field: value}));
        }
    });
    lab.ok(&format!(
        "init --context far --kubectl {}",
        program("kubectl").display()
    ));
    lab.deploy(&configmap("settings", "1"), "").exits(0);
    lab.deploy(
        &configmap("settings", "1"),
        "--context far --create-namespace",
    )
    .exits(0);
    let verify = |code| {
        let run = lab
            .run("verify web --context far --context lab")
            .exits(code);
        let rows = run
            .stdout
            .lines()
            .skip_while(|line| !line.starts_with("CONTEXT"))
            .skip(1);
        let ends = |row: &str| {
            format!(
                "{} {}",
                row.split(' ').next().unwrap(),
                row.rsplit(' ').next().unwrap()
            )
        };
        (rows.map(ends).collect::<Vec<_>>(), run)
    };
    assert_eq!(verify(0).0, ["far ok", "lab ok"]);

    lab.kubectl(r#"patch cm settings -p '{"data":{"key":"2"}}'"#);
    let (rows, run) = verify(1);
    assert_eq!(rows, ["far ok", "lab drifted"]);
    run.says("does not verify in context lab\n");

    second.stop();
    assert_eq!(verify(1).0, ["far unreachable", "lab drifted"]);
    lab.deploy(&configmap("settings", "1"), "--force-conflicts")
        .exits(0);
    assert_eq!(verify(3).0, ["far unreachable", "lab ok"]);
}
