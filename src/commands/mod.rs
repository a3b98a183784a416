//! What each command does. The work itself is in the layers below.

mod approve;
mod audit;
pub mod bundle;
mod completer;
#[cfg(test)]
mod damage_test;
mod diff;
mod doctor;
mod guard;
mod health;
mod history;
mod init;
mod lock;
mod manifests;
pub mod project;
mod prune;
pub mod report;
mod rollback;
mod run;
mod settle;
mod status;
pub mod suggestions;
mod tools;
mod trail;
mod verify;

pub use approve::approve;
pub use audit::{Examined, emit_audit, examine, read_command};
pub use completer::{COMPLETER, link_completer};
pub use diff::{Changed, changed, compared};
pub use doctor::{Check, DoctorOptions, Health, doctor};
pub use guard::guard;
pub use health::{Judged, health};
pub use history::{Listed, history};
pub use init::{InitOptions, init};
pub use lock::{
    ChartInputs, ChartOptions, LockOptions, Pinning, Prepared, lock_chart, lock_helm_release,
    lock_manifests,
};
pub use manifests::manifests;
pub use prune::{PruneOptions, Pruning, Reason, StoredLock};
pub use rollback::rollback_target;
pub use run::{Made, Ran, run};
pub use settle::settle;
pub use status::{HeadPhase, Status, releases, status};
pub use tools::{TOOLS, ToolChoice, pin_tool};
pub use verify::{Verification, VerifyOptions, verify};
