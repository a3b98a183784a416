//! Planning a change to a release, carrying it out, and recording how it ended.

pub mod apply;
pub mod assertions;
pub mod diagnose;
pub mod inspect;
mod observer;
pub mod plan;
mod rebuild;
mod recover;
mod request;
mod retire;
mod session;
pub mod state;
mod succession;

pub use apply::{Conclusion, RunOptions, apply, plan, plan_and_apply};
pub use observer::{Diagnosis, Observer};
pub use rebuild::rebuild;
pub use recover::{ResumeFrom, abort, resume};
pub use request::{Inheritance, Request};
pub use session::{FIRST_CONTACT, FindInheritance, Session};
