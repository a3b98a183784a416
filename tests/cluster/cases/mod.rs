//! Manifests as people write them, on clusters that other tools have touched.

mod adoption;
mod blind_spots;
pub mod charts;
mod deferred;
mod hooks;
mod inputs;
mod kustomize;
mod leftovers;
mod namespace_admin;
mod ordering;
mod refused;
mod right_manifests;
mod settling;
mod strings;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::support::*;

/// A file of `testdata/cases`, with its cluster-wide names made this lab's own.
fn case(lab: &Lab, file: &str) -> String {
    let text = fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("testdata/cases")
            .join(file),
    )
    .unwrap();
    let prefixes = ["c04", "c05", "c10", "c12", "c15", "c23", "c35"];
    prefixes
        .iter()
        .fold(format!("---\n{text}"), |text, prefix| {
            text.replace(prefix, &format!("{}{prefix}", lab.namespace))
        })
}

/// Runs a case's script, as somebody else.
fn script(lab: &Lab, file: &str) {
    let mut bash = Command::new("bash");
    bash.arg("-c")
        .arg(case(lab, file).trim_start_matches("---\n"))
        .env_clear();
    bash.env(
        "PATH",
        format!("{}:{}", program("").display(), system_path()),
    )
    .env("HOME", lab.path("home"));
    bash.env("KUBECONFIG", lab.plane.kubeconfig())
        .env("NS", &lab.namespace);
    Running::start(bash).wait().exits(0);
}

fn helm_program() -> PathBuf {
    Path::new(
        &std::env::var_os("HELM_BIN")
            .expect("HELM_BIN is not set: run the tests through scripts/test"),
    )
    .join("helm")
}

pub fn helm(lab: &Lab, line: &str) -> String {
    let mut helm = Command::new(helm_program());
    helm.args(line.split(' '))
        .args(["-n", &lab.namespace])
        .current_dir(lab.path(""))
        .env_clear();
    helm.env("HOME", lab.path("home"))
        .env("KUBECONFIG", lab.plane.kubeconfig());
    Running::start(helm).wait().exits(0).stdout
}

/// A shell line in which `"$0"` is the plugin.
fn shell(lab: &Lab, line: &str) -> Run {
    let (plugin, mut bash) = (lab.command(""), Command::new("bash"));
    bash.arg("-c")
        .arg(line)
        .arg(plugin.get_program())
        .current_dir(lab.path(""))
        .env_clear();
    bash.envs(
        plugin
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    Running::start(bash).wait()
}

/// The plan's file and content.
#[track_caller]
fn plan(lab: &Lab, manifests: &str, flags: &str) -> (String, Value) {
    let file = lab.plan(manifests, flags);
    let plan = lab.read_json(&file);
    (file, plan)
}

#[track_caller]
fn refusal(lab: &Lab, manifests: &str, flags: &str, code: &str) -> Run {
    lab.write("app.yaml", manifests);
    lab.refuses(
        &format!("deploy web -f app.yaml --yes --no-wait {flags}"),
        code,
    )
}

/// A new plan finds nothing to change, and `verify` no drift.
#[track_caller]
fn assert_settled(lab: &Lab, manifests: &str) {
    assert_eq!(plan(lab, manifests, "").1["changes"], json!([]));
    assert_eq!(drift(lab), json!([]));
}

/// The exit status is not judged: without a kubelet, workloads are not ready.
#[track_caller]
fn drift(lab: &Lab) -> Value {
    let report = lab.run("verify web --timeout 0s -o json").json()["contexts"][0].take();
    assert_eq!(report["problems"], json!([]), "{report}");
    report["drift"].clone()
}

/// The planned change of the object with this `Kind[.group]/name`.
#[track_caller]
fn change<'a>(plan: &'a Value, object: &str) -> &'a Value {
    let is_it = |change: &&Value| change["object"].as_str().unwrap().ends_with(object);
    plan["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_it)
        .unwrap_or_else(|| panic!("no change of {object}: {plan:#}"))
}

/// One field of each item of a list, which may be absent.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array()
        .into_iter()
        .flatten()
        .map(|item| item[field].as_str().unwrap())
        .collect()
}

/// The names of the release's objects among `writes`, in the order in which they were applied.
fn applied(writes: &[String]) -> Vec<&str> {
    writes
        .iter()
        .filter_map(|write| write.strip_prefix("patch ")?.split_once('/'))
        .map(|(_, name)| name)
        .collect()
}
