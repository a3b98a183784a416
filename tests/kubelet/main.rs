//! The real binary against pods that really run. `scripts/test` starts the node.

#[path = "../support/mod.rs"]
mod support;

mod bundle;
mod checks;
mod failures;
mod healthy;
mod order;
mod pod;
#[path = "../support/rollouts.rs"]
mod rollouts;
mod workloads;
