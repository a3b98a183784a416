//! The order of things in each command. Progress goes to an `Observer`; results are returned.

mod apply;
mod assertions;
mod audit;
#[cfg(test)]
mod damage_test;
mod diagnose;
mod evidence;
mod git;
mod history;
mod init;
mod inputs;
mod inspect;
mod kustomize;
mod ledger;
mod lock;
mod observer;
mod plan;
mod rebuild;
mod recover;
mod reported;
mod retire;
mod session;
mod signing;
mod takeover;
mod unattended;
mod verify;

pub use apply::{Conclusion, RunOptions, apply, plan, plan_and_apply};
pub use audit::{Audit, AuditOptions, Basis, audit};
pub use evidence::{Examined, examine, read_command};
pub use history::{Generation, Status, history, releases, rollback_lock, status};
pub use init::{InitOptions, init};
pub use kustomize::Kustomization;
pub use lock::{LockOptions, lock};
pub use observer::{Diagnosis, Observer};
pub use plan::Request;
pub use rebuild::rebuild;
pub use recover::{ResumeFrom, abort, resume};
pub use session::{Session, Settings, Site};
pub use signing::{SigningKey, approve};
pub use unattended::{Emitter, Made, Ran, run};
pub use verify::{Verification, verify};
