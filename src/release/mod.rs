//! The head's state machine: what may follow what, and how a crash is settled.

mod head;
mod lease;
#[cfg(test)]
mod model_test;
mod settle;
mod stale;
mod status;

pub use head::{Ending, check_base, finish, holds, rebuilt, renew, step_down, take, take_over, when_free};
pub use lease::{LeaseWatch, Sign};
pub use settle::{settle_removal, settle_write};
pub use stale::{stale, went_stale};
pub use status::{check_version, next_status};
