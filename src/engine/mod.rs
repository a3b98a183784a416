//! Planning a change to a release, carrying it out, and recording how it ended.
//!
//! ```text
//!              reads only              all the writes              pure
//! plan ─ prepare ─► ChangeSet ─ execute ─► [Observation] ─ conclude ─► Receipt
//! ```
//!
//! `apply`, `recover` and `rebuild` are the ways in. Each takes the head (`begin`, `succession`), and leaves the rest
//! to `finish`.

mod apply;
mod archive;
pub mod assertions;
mod begin;
mod ceremony;
mod change_set;
mod conclude;
pub mod diagnose;
mod execute;
mod fallback;
pub mod fetch;
mod finish;
pub mod fork;
mod from_helm;
pub mod generated;
pub mod generations;
mod groundwork;
pub mod inspect;
mod observation;
mod observer;
mod options;
mod perform;
pub mod plan;
mod prepare;
mod promised;
mod rebuild;
mod recover;
mod request;
mod session;
pub mod state;
mod succession;
mod sweep;
mod trim;

pub use apply::{apply, check_target, plan, plan_and_apply};
pub use begin::{authorise, unmet_gates};
pub use conclude::Repeat;
pub use finish::{Conclusion, repeated};
pub use groundwork::Groundwork;
pub use observer::{Diagnosis, Observer, Warn};
pub use options::RunOptions;
pub use rebuild::rebuild;
pub use recover::{ResumeFrom, abort, abort_if_stopped, resume};
pub use request::{Inheritance, Request};
pub use session::{FIRST_CONTACT, FindInheritance, Session};
