//! Deleting: exactly what was planned, and with proof that it is gone.

mod absence;
mod guards;
mod releases;

use crate::support::*;

/// Deploys with a short interval between sweeps, to keep the suite quick.
fn install(lab: &Lab, manifests: &str, flags: &str) -> Run {
    lab.write("policy.yaml", "schema: ceremony/policy/v1\nabsence: {interval: 200ms}\n");
    lab.deploy(manifests, &format!("--policy policy.yaml {flags}"))
}

fn deletes(writes: &[String]) -> Vec<&str> {
    writes.iter().filter_map(|write| write.strip_prefix("delete ")).collect()
}
