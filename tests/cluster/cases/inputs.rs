//! Where manifests come from, and how much of them is taken.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn pipes_links_and_folders_give_the_same_objects_in_a_stable_order() {
    let lab = Lab::new();
    let files = [
        "m/z.yml",
        "m/sub/b.YAML",
        "m/a.yaml",
        "m/.hidden/h.yaml",
        "m/notes.txt",
        "outside.yaml",
    ];
    for (file, name) in files
        .into_iter()
        .zip(["z", "b", "a", "hidden", "notes", "linked"])
    {
        lab.write(file, configmap(name, "Zoë"));
    }
    symlink(lab.path("outside.yaml"), lab.path("m/link.yaml")).unwrap();
    symlink(lab.path("m"), lab.path("m/sub/loop")).unwrap();
    let lock = lab.json("lock web -f m -R");
    assert_eq!(
        each(&lock["sources"], "name"),
        ["a.yaml", "link.yaml", "sub/b.YAML", "z.yml"]
    );
    let piped = "cat m/a.yaml | \"$0\" lock web -o json -f - -f m/link.yaml \
                 -f <(sed 's/$/\\r/' m/sub/b.YAML | iconv -f UTF-8 -t UTF-16) -f <(cat m/z.yml)";
    assert_eq!(
        shell(&lab, piped).exits(0).json()["objects"],
        lock["objects"]
    );

    lab.ok("lock web -f m --out web.lock");
    lab.write("mailed.lock", lab.read("web.lock").replace('\n', "\r\n"));
    lab.run("plan mailed.lock")
        .exits(2)
        .says("line ends were changed");
}

#[test]
fn hostile_input_is_refused_by_name_within_a_gibibyte() {
    let lab = Lab::new();
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10)));
    lab.write(
        "bomb.yaml",
        configmap("a", "1") + "a0: &a0 lol\n" + &levels.collect::<String>(),
    );
    lab.write(
        "deep.yaml",
        configmap("a", "1") + "a: " + &"[".repeat(10_000) + &"]".repeat(10_000),
    );
    lab.write(
        "deep.json",
        "{\"a\":".repeat(10_000) + "1" + &"}".repeat(10_000),
    );
    for (input, limit) in [
        ("cat bomb.yaml", "alias expansion"),
        ("cat deep.yaml", "depth 128"),
        ("cat deep.json", "depth 128"),
        ("yes 'a: b'", "256 MiB"),
    ] {
        shell(
            &lab,
            &format!("ulimit -v 1048576 -t 20; {input} | \"$0\" lock web -f -"),
        )
        .exits(2)
        .says(limit);
    }
}

#[test]
fn the_diff_is_for_a_reviewer() {
    let lab = Lab::new();
    let app = |line: &str, verbs: &str, env: &str| {
        let role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: r}\nrules:\n";
        configmap("conf", &format!("1\\n2\\n3\\n4\\n{line}\\n"))
            + &format!("{role}- {{apiGroups: [''], resources: [pods], verbs: [{verbs}]}}\n")
            + &deployment("web", 0, "1").replace(
                "main,",
                &format!("main, env: [{env}{{name: B, value: b}}],"),
            )
    };
    lab.deploy(&(app("old", "get", "") + &configmap("spare", "1")), "")
        .exits(0);
    let fields: Vec<String> = (0..40).map(|n| format!("field{n}")).collect();
    let next = app("new\\u202e\\e[2J", "get, delete", "{name: A, value: a}, ")
        + &service("web")
        + &crd(
            &format!("{}.example.test", lab.namespace),
            &fields.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    let file = lab.plan(&next, "--retire-removed");
    let shown = lab
        .ok(&format!("show {file}"))
        .stdout
        .replace(&lab.namespace, "shop");
    let body = shown
        .lines()
        .skip_while(|line| !line.is_empty())
        .filter(|line| !line.contains(" uid "));
    insta::assert_snapshot!(body.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_command_that_printed_no_object_retires_nothing() {
    let lab = Lab::new();
    lab.write("extra.yaml", configmap("extra", "1"));
    lab.write("empty.yaml", "");
    lab.deploy(&configmap("app", "1"), "-f extra.yaml").exits(0);
    let deploy = "\"$0\" deploy web -f extra.yaml --retire-removed --yes -o json";
    let lines = [
        format!("false | {deploy} -f -"),
        format!("{deploy} -f <(false)"),
        format!("{deploy} -f - < empty.yaml"),
        format!("{deploy} -f /dev/stdin < empty.yaml"),
        format!("mkfifo pipe; false > pipe & {deploy} -f pipe"),
        format!("printf -- '---\\n# Source: chart/templates/app.yaml\\n---\\n' | {deploy} -f -"),
        format!("printf 'Pulled: registry.invalid/chart:1\\nDigest: sha256:0\\n' | {deploy} -f -"),
        format!("{deploy} -f <(echo '{{apiVersion: v1, kind: List, items: []}}')"),
    ];
    lab.writes_nothing(|| {
        for line in lines {
            assert_eq!(
                shell(&lab, &line).exits(2).json()["error"]["code"],
                "empty_input",
                "{line}"
            );
        }
    });
    lab.ok("lock web -f extra.yaml -f empty.yaml")
        .says("warning: empty.yaml:1: there are no objects in it");
}

#[test]
fn a_fifo_that_nobody_named_is_refused_and_not_waited_for() {
    let lab = Lab::new();
    lab.write("m/app.yaml", configmap("a", "1"));
    lab.write("k/kustomization.yaml", "resources: [x.yaml]");
    shell(&lab, "mkfifo m/x.yaml k/x.yaml").exits(0);
    for source in ["-f m", "-k k"] {
        let mut lock = lab.start(&format!("lock web {source}"));
        wait_until("lock has ended", || lock.has_ended());
        lock.wait().exits(2).says("x.yaml is not a regular file");
    }
}

#[test]
fn a_deeply_nested_kubeconfig_is_refused_for_its_depth() {
    let lab = Lab::unpinned(&Plane::shared());
    for nested in [
        "{a: ".repeat(100_000),
        "[".repeat(100_000),
        "- ".repeat(100_000),
    ] {
        lab.write("kubeconfig", format!("kind: Config\nclusters:\n  {nested}"));
        // The limit is on processor time, so a busy machine does not matter.
        shell(&lab, "ulimit -t 5; \"$0\" status")
            .exits(2)
            .says("line 3 is not valid YAML, is nested too deeply");
    }
}
