//! Verdicts, evidence, assertions and `verify`, where no pod has to run. `tests/kubelet` has the rest.

mod assertions;
mod drift;
mod evidence;
mod kinds;
#[path = "../../support/rollouts.rs"]
pub mod rollouts;
