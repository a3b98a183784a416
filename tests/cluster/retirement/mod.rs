//! Deleting: exactly what was planned, and with proof that it is gone.

mod absence;
mod guards;
mod releases;
mod tombstones;

use serde_json::json;

use crate::support::*;

/// Deploys with a short interval between sweeps, to keep the suite quick.
fn install(lab: &Lab, manifests: &str, flags: &str) -> Run {
    lab.write(
        "policy.yaml",
        "schema: ceremony/policy/v1\nabsence: {interval: 200ms}\n",
    );
    lab.deploy(manifests, &format!("--policy policy.yaml {flags}"))
}

fn deletes(writes: &[String]) -> Vec<&str> {
    writes
        .iter()
        .filter_map(|write| write.strip_prefix("delete "))
        .collect()
}

fn owned_by(manifest: &str, owner: &serde_json::Value) -> String {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]});
    manifest.replacen(
        "metadata: {",
        &format!("metadata: {{ownerReferences: [{reference}], "),
        1,
    )
}
