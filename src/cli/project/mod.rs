//! What the commands do with `--env`, or with a folder of plans.

mod change;
mod finish;
mod flags;
mod inspect;

pub use change::{Change, change};
pub use finish::{Saved, apply_saved};
pub use flags::{EnvFlag, RunningFlags, Target, clusters, load, targets};
pub use inspect::{history, status};
