//! The commands that work on an environment of a project.
//!
//! `inputs` reads the files, `locks` makes each context's locks of them, and `plan` and `rollback` make the plans and
//! their index. `apply` checks all of those and then runs them. `gate` fetches what the promotion gate is shown.

mod apply;
mod clusters;
mod gate;
mod inputs;
mod left;
mod locks;
mod missing_locks;
mod observer;
mod plan;
mod recover;
mod rollback;
mod status;

pub use apply::Applying;
pub use clusters::Clusters;
pub use gate::Earlier;
pub use inputs::lock_options;
pub use left::warning as left_warning;
pub use missing_locks::write_locks;
pub use observer::RunObserver;
pub use plan::{Planned, Planner, Start};
pub use recover::{Unfinished, finish_unfinished};
pub use status::{Cell, ContextStatus, status};
