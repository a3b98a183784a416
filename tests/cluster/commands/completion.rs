use super::*;
use crate::recovery::faults::kill_at;

/// What the real kubectl tells a shell: the candidates, then the directive.
#[track_caller]
fn offered(lab: &Lab, line: &str) -> Vec<String> {
    let answer = shell(lab, &format!("kubectl __complete ceremony {line}"))
        .exits(0)
        .stdout;
    answer
        .lines()
        .map(|line| line.split('\t').next().unwrap().to_owned())
        .collect()
}

fn with_completion(lab: &Lab) {
    install(lab);
    shell(lab, "kubectl ceremony completion install")
        .exits(0)
        .never_says("warning");
}

#[test]
fn commands_flags_values_contexts_and_files() {
    let lab = Lab::unpinned(&Plane::shared());
    with_completion(&lab);
    let contexts = r#"{"contexts": [{"name": "eu"}, {"name": "us"}, {"name": "e\u001b[2Jvil"}]}"#;
    lab.write("home/other", contexts);
    let before = tree(&lab.path(""));
    for (line, expected) in [
        ("re", &["retire", "resume", "rebuild", "report", ":4"][..]),
        ("-n shop ro", &["rollback", ":4"]),
        ("help pr", &["prune", ":4"]),
        ("completion i", &["install", ":4"]),
        (
            "deploy web --re",
            &[
                "--recursive",
                "--repo",
                "--registry-config",
                "--remove-added",
                "--replace",
                "--retire-removed",
                "--regenerate",
                "--receipt",
                "--reason",
                ":4",
            ],
        ),
        (
            "deploy web -yR --keep-removed --reason=x --re",
            &[
                "--repo",
                "--registry-config",
                "--remove-added",
                "--replace",
                "--regenerate",
                "--receipt",
                ":4",
            ],
        ),
        ("prune --kub", &["--kubeconfig", ":4"]),
        ("status -o ''", &["csv", "json", "markdown", "text", ":4"]),
        ("status --output=j", &["json", ":4"]),
        ("status --context ''", &["lab", ":4"]),
        (
            "status --kubeconfig '~/other' --context ''",
            &["eu", "us", ":4"],
        ),
        ("status --kubeconfig missing --context ''", &[":4"]),
        ("status ''", &[":4"]),
        ("apply ''", &[":0"]),
        ("deploy web -f ''", &[":0"]),
        ("deploy web -k ''", &[":16"]),
        ("deploy web --timeout ''", &[":4"]),
        ("nonsense -é --what= x", &[":4"]),
    ] {
        assert_eq!(offered(&lab, line), expected, "{line}");
    }
    assert!(offered(&lab, "rollback web ''").contains(&"--to".to_owned()));
    assert_eq!(tree(&lab.path("")), before, "completion made a file");
}

#[test]
fn release_names_are_those_of_this_namespace_and_cluster_and_cost_no_request() {
    let (relay, lab) = Relay::with_lab();
    with_completion(&lab);
    let second = format!("{}-b", lab.namespace);
    lab.deploy(&configmap("a", "1"), "").exits(0);
    lab.ok(&format!(
        "deploy api -f app.yaml --yes -n {second} --create-namespace"
    ));
    lab.write("half.yaml", configmap("h", "1"));
    assert!(kill_at(
        &relay,
        &lab,
        "deploy half -f half.yaml --yes",
        false,
        |call| call.writes("PATCH", "/h")
    ));
    relay.pass_all();

    let ((), requests) = lab.requests(|| {
        assert_eq!(offered(&lab, "resume ''"), ["half", "web", ":4"]);
        assert_eq!(
            offered(&lab, &format!("-n{second} rollback ''")),
            ["api", ":4"]
        );
        assert_eq!(offered(&lab, "status -A ''"), ["api", "half", "web", ":4"]);
        assert_eq!(
            offered(&lab, "status -n ''"),
            [&lab.namespace, &second, ":4"]
        );
        assert_eq!(offered(&lab, "status --dir nowhere ''"), [":4"]);
    });
    assert_eq!(requests.len(), 0);

    fs::remove_dir_all(lab.path("workspace/journals")).unwrap();
    assert_eq!(offered(&lab, "status ''"), ["web", ":4"]);
    edit_pin(&lab, |pin| pin["cluster"]["uid"] = "another".into());
    assert_eq!(offered(&lab, "status ''"), [":4"]);
}

#[test]
fn the_link_outlives_an_upgrade_and_replaces_no_stranger() {
    let lab = Lab::unpinned(&Plane::shared());
    install(&lab);
    // As krew lays it out: a folder for each version, and one link that an upgrade moves.
    let lay_out =
        "mkdir v1 && cp -L bin/kubectl-ceremony v1/ && ln -sf $PWD/v1/kubectl-ceremony bin/";
    shell(
        &lab,
        &format!("{lay_out} && v1/kubectl-ceremony completion install"),
    )
    .exits(0);
    shell(&lab, "mv v1 v2 && ln -sf $PWD/v2/kubectl-ceremony bin/").exits(0);
    assert_eq!(offered(&lab, "doc"), ["doctor", ":4"]);
    shell(&lab, "kubectl ceremony completion install").exits(0);

    let aside = shell(
        &lab,
        "kubectl ceremony completion install new/aside -o json",
    )
    .exits(0)
    .says("is not on PATH");
    assert_eq!(aside.json()["active"], false);
    shell(&lab, "ln -sf /gone/kubectl-ceremony bin/kubectl_complete-ceremony; kubectl ceremony completion install")
        .exits(0);
    assert_eq!(offered(&lab, "doc"), ["doctor", ":4"]);

    lab.write("file/kubectl_complete-ceremony", "theirs");
    shell(
        &lab,
        "mkdir link && ln -s gone link/kubectl_complete-ceremony",
    )
    .exits(0);
    for folder in ["file", "link"] {
        lab.run(&format!("completion install {folder}"))
            .exits(2)
            .says("is not replaced");
    }
    assert_eq!(lab.read("file/kubectl_complete-ceremony"), "theirs");
    assert_eq!(
        fs::read_link(lab.path("link/kubectl_complete-ceremony")).unwrap(),
        Path::new("gone")
    );
    shell(
        &lab,
        "chmod +x file/*; PATH=$PWD/file:$PATH kubectl ceremony completion install",
    )
    .exits(0)
    .says("comes first");
}
