//! Carrying out a change set. Every write to a release's objects starts here, and all that comes back is what was seen.

mod absence;
mod checks;
mod dispatch;
mod hooks;
mod landed;
mod remove;
mod rollout;
mod run;
mod settle;
mod steps;
mod write;

pub use settle::settle;
pub use steps::execute;
