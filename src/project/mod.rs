//! A project: many releases in many clusters, as `ceremony.yaml` describes them.
//!
//! `parse` turns the file into a `Project`. `Plans` are an environment's plans with their index. `schedule` says what
//! may begin next, `ending` what a run as a whole comes to, and `rollback` what there is to take back. Those three are
//! pure. Each ceremony stays an ordinary one, which the engine carries out.

mod ending;
mod environment;
mod overrides;
mod parse;
mod plans;
mod rollback;
mod schedule;
#[cfg(test)]
mod tests;
mod written;

pub use ending::{Ended, verdict};
pub use environment::{After, Context, Environment, Project, Removed, Source, Spec, levels};
pub use parse::load;
pub use plans::{Plans, context_in_a_file_name};
pub use rollback::{PastReceipt, newly_installed, rollback_targets};
pub use schedule::{Progress, next, progress_of};
#[cfg(test)]
pub use written::File;
