//! File authority as an operator meets it, and what a child gets to see. `src/safe_fs` tests each rule alone.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{recovery::faults::*, support::*};

#[test]
fn files_that_others_could_have_changed_are_refused_with_their_fix() {
    let lab = Lab::new();
    let plan = lab.plan(&configmap("a", "1"), "");
    let refused = || lab.refuses(&format!("apply {plan} --yes"), "file_authority");
    let chmod = |path: &std::path::Path, mode| {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap()
    };
    let (lock, spare) = (lab.files("workspace/locks").remove(0), lab.path("spare"));

    for (path, wrong, right) in [
        (&lock, 0o644, 0o600),
        (&lab.path("workspace"), 0o755, 0o700),
        (&lab.path("kubeconfig"), 0o666, 0o600),
    ] {
        chmod(path, wrong);
        refused().says("chmod");
        chmod(path, right);
    }
    fs::hard_link(&lock, &spare).unwrap();
    refused().says("link");
    fs::remove_file(&lock).unwrap();
    std::os::unix::fs::symlink(&spare, &lock).unwrap();
    refused().says("link");
    fs::remove_file(&lock).unwrap();
    nix::unistd::mkfifo(
        &lock,
        nix::sys::stat::Mode::S_IRUSR | nix::sys::stat::Mode::S_IWUSR,
    )
    .unwrap();
    refused();
    fs::rename(&spare, &lock).unwrap();

    lab.ok(&format!("apply {plan} --yes --receipt copy.json"));
    assert_eq!(
        fs::metadata(lab.path("copy.json"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let script = lab.write("kubectl", "#!/bin/sh\nexec kubectl \"$@\"\n");
    chmod(&script, 0o700);
    lab.run("init --repin --kubectl kubectl")
        .exits(3)
        .says("script");
}

#[test]
fn children_see_none_of_the_callers_environment_and_each_is_a_step() {
    for portable in ["0", "1"] {
        let (relay, lab) = Relay::with_lab();
        lab.ok(&format!(
            "init --repin --kubectl {}",
            program("kubectl").display()
        ));
        lab.write("app.yaml", configmap("a", "1"));
        let hold = Hold::first(&relay, |call| call.writes("PATCH", "/configmaps/a"));
        let mut command = lab.command("deploy web -f app.yaml --yes -o json");
        command
            .env("CALLERS_OWN", "1")
            .env("HTTPS_PROXY", "http://127.0.0.1:1")
            .env("CEREMONY_PORTABLE_EXEC", portable);
        let running = Running::start(command);
        hold.reached();

        let children: Vec<Child> = children(&lab)
            .into_iter()
            .filter(|child| child.argv[0] == "kubectl")
            .collect();
        assert_eq!(children.len(), 3, "two proxies and an apply");
        for child in &children {
            let mut names: Vec<&str> = child
                .environment
                .iter()
                .map(|pair| pair.split('=').next().unwrap())
                .collect();
            names.sort_unstable();
            assert_eq!(
                names,
                [
                    "GOGC",
                    "GOMAXPROCS",
                    "HOME",
                    "KUBERC",
                    "LANG",
                    "LC_MESSAGES",
                    "TMPDIR"
                ]
            );
            assert!(
                !child
                    .environment
                    .contains(&format!("HOME={}", lab.path("home").display()))
            );
            assert_eq!(
                child.program.starts_with("/memfd:"),
                portable == "0",
                "{}",
                child.program
            );
        }
        drop(hold);
        let receipt = running.wait().exits(0).json();
        let steps = receipt["steps"].as_array().unwrap();
        assert_eq!(steps.len(), 3);
        assert!(
            children.iter().all(|child| steps
                .iter()
                .any(|step| step["argv"] == serde_json::json!(child.argv))),
            "{steps:?}"
        );
    }
}
