//! A project's run and its status. Its combined plan is with the other plans.

mod progress;
mod run;
mod status;

pub use progress::RunDisplay;
pub use run::{run, state_of};
pub use status::project_status;
