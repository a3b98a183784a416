//! `--chart`, `--from-helm` and SOPS, with the real helm, sops and age.

mod from_helm;
mod generated;
mod hooks;
mod remote;
mod rendering;
mod sops;

use super::{hooks::with_jobs, *};

const DEPLOY: &str = "deploy web --chart chart --yes";

pub fn with_helm(lab: Lab) -> Lab {
    lab.pin_tool("helm");
    lab
}

pub fn chart(lab: &Lab, version: &str, templates: &str) {
    lab.write(
        "chart/Chart.yaml",
        format!("apiVersion: v2\nname: shop\nversion: {version}\n"),
    );
    lab.write("chart/templates/all.yaml", templates);
}

fn hook(name: &str, events: &str, policy: &str) -> String {
    format!(
        "{name}, annotations: {{helm.sh/hook: '{events}', helm.sh/hook-delete-policy: '{policy}'}}"
    )
}

fn key(lab: &Lab, configmap: &str) -> Value {
    lab.get(&format!("cm/{configmap}"))["data"]["key"].take()
}

fn secret_key(lab: &Lab, name: &str) -> String {
    lab.kubectl(&format!(
        "get secret {name} -o 'go-template={{{{.data.key | base64decode}}}}'"
    ))
}

/// The writes to the release's own objects, in order.
fn own(writes: &[String]) -> Vec<&str> {
    let is_own = |write: &&String| !write.contains("/ceremony-web") && !write.ends_with('/');
    writes.iter().filter(is_own).map(String::as_str).collect()
}
