//! Projects. Most contexts here are namespaces of the shared control plane, which to a project are clusters like any other.

mod gate;
mod order;
mod pins;
mod review;
mod rollback;
mod sources;

use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const CONTEXTS: [&str; 4] = ["stg", "canary", "eu", "us"];
const STAGING: &str = "deploy --env staging --yes";
const PRODUCTION: &str = "deploy --env production --yes";

/// Gives the lab the `CONTEXTS`, each pinned and with a namespace of its own, which is not there yet.
fn with_contexts(lab: &Lab) {
    let pin = lab.read_json(lab.files("workspace/pins")[0].to_str().unwrap());
    for name in CONTEXTS {
        lab.edit_kubeconfig(|config| {
            let mut context = config["contexts"][0].clone();
            context["name"] = name.into();
            context["context"]["namespace"] = home(lab, name).into();
            config["contexts"].as_array_mut().unwrap().push(context);
        });
        let mut pin = pin.clone();
        pin["context"] = name.into();
        lab.write(&pin_file(name), pin.to_string());
    }
}

fn pin_file(context: &str) -> String {
    format!("workspace/pins/{:x}.json", Sha256::digest(context))
}

fn lab() -> Lab {
    let lab = Lab::new();
    with_contexts(&lab);
    lab
}

/// Leads one of the contexts to another control plane.
fn move_to(lab: &Lab, context: &str, plane: &Arc<Plane>) {
    let other = lab.kubeconfig_for(plane);
    lab.edit_kubeconfig(|config| {
        for (list, key) in [("clusters", "cluster"), ("users", "user")] {
            let entry = json!({"name": context, key: other[list][0][key]});
            config[list].as_array_mut().unwrap().push(entry);
            let mut contexts = config["contexts"].as_array_mut().unwrap().iter_mut();
            contexts.find(|it| it["name"] == context).unwrap()["context"][key] = context.into();
        }
    });
    let kubectl = lab.files("workspace/programs").remove(0);
    lab.ok(&format!(
        "init --repin --context {context} --kubectl {}",
        kubectl.display()
    ));
}

fn home(lab: &Lab, context: &str) -> String {
    format!("{}-{context}", lab.namespace)
}

fn project(lab: &Lab, releases: &str, production: &str) {
    let environments =
        format!("environments:\n  staging: {{contexts: [stg]}}\n  production: {{{production}}}\n");
    lab.write(
        "ceremony.yaml",
        format!("schema: ceremony/project/v1\nreleases: [{releases}]\n{environments}"),
    );
}

/// The value of a ConfigMap in a context, or null.
fn value(lab: &Lab, context: &str, name: &str) -> Value {
    lab.get(&format!("cm/{name} -n {}", home(lab, context)))["data"]["key"].clone()
}

/// `RELEASE CONTEXT STATE` of each ceremony of a run.
fn states(run: &Run) -> Vec<String> {
    let state = |it: &Value| {
        format!(
            "{} {} {}",
            it["release"]["name"], it["context"], it["state"]
        )
        .replace('"', "")
    };
    run.json()["ceremonies"]
        .as_array()
        .unwrap()
        .iter()
        .map(state)
        .collect()
}

/// The first command between backticks in the hint that begins so, without `kubectl ceremony`.
#[track_caller]
fn suggested(run: &Run, start: &str) -> String {
    let commands = run
        .stderr
        .split('`')
        .filter_map(|it| it.strip_prefix("kubectl ceremony "));
    let mut commands = commands.filter(|it| it.starts_with(start));
    commands
        .next()
        .unwrap_or_else(|| panic!("it does not suggest {start}{run}"))
        .into()
}
