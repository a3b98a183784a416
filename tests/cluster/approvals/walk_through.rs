//! The walk-through in docs/approvals.md, run as it is written.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use super::*;

#[test]
fn the_documented_walk_through_works_on_separate_machines() {
    let page = include_str!("../../../docs/approvals.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Three machines")).unwrap();
    let lab = Lab::unpinned(&Plane::shared());
    lab.write("build/manifests/web.yaml", configmap("settings", "1") + &secret("token", "s3cr3t-value"));
    fs::create_dir(lab.path("bin")).unwrap();
    symlink(program("kubectl"), lab.path("bin/kubectl")).unwrap();
    symlink(assert_cmd::cargo::cargo_bin!("kubectl-ceremony"), lab.path("bin/kubectl-ceremony")).unwrap();

    // Each block begins `# on MACHINE`, perhaps followed by `, with FILE and FILE from MACHINE; ...`.
    let mut last_runs = BTreeMap::new();
    for block in section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0) {
        let heading = block.lines().next().unwrap().strip_prefix("# on ").unwrap();
        let (machine, carried) = heading.split_once(", with ").unwrap_or((heading, ""));
        fs::create_dir_all(lab.path(machine)).unwrap();
        for (files, source) in carried.split("; ").filter_map(|part| part.split_once(" from ")) {
            for file in files.split(" and ") {
                Running::start(tool(&lab, "cp", &["-R", &format!("{source}/{file}"), machine])).wait().exits(0);
            }
        }
        let mut shell = tool(&lab, "sh", &["-ec", &format!("umask 022\n{block}")]);
        shell.current_dir(lab.path(machine)).stdin(std::process::Stdio::null());
        shell.env("HOME", lab.path(machine)).env("PATH", format!("{}:/usr/bin:/bin", lab.path("bin").display()));
        if machine == "bastion" {
            shell.env("KUBECONFIG", lab.path("kubeconfig"));
        }
        last_runs.insert(machine, Running::start(shell).wait().exits(0));
    }

    assert_eq!(lab.get("cm/settings")["data"]["key"], "1");
    for machine in ["build", "laptop", "bastion"] {
        assert!(lab.path(machine).join(".local/state/kubectl-ceremony").is_dir(), "{machine} has its own workspace");
    }
    last_runs.remove("laptop").unwrap().says("ConfigMap/settings").never_says("s3cr3t-value");
    let audit = last_runs.remove("auditor").unwrap().says("rests on a signature").says("against its plan");
    audit.says("approved   reviewer@example.com").says("signed     operator@example.com");
    let held: Vec<_> = lab.files("auditor").iter().map(|path| path.file_name().unwrap().to_owned()).collect();
    assert_eq!(held, ["evidence", "operators"]);
}
