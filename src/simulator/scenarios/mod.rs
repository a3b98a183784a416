//! The written scenarios. The checker judges each, so a script says only what is particular to it.

mod crash_sweeps;
mod deploys;
mod false_successes;
mod recovery;
mod retirement;
mod tombstones;
