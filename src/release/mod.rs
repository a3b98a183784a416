//! The rules of a release's life: what may follow what, what may be deleted, and how a crash is settled.

mod custody;
mod head;
mod lease;
#[cfg(test)]
mod model_test;
pub mod retention;
mod settle;
mod stale;
mod status;
pub mod tombstones;

pub use custody::{Custody, custody, is_marked_to_keep, reviewed_content};
pub use head::{
    Ending, check_base, finish, holds, rebuilt, renew, step_down, take, take_over, when_free,
};
pub use lease::{LeaseWatch, Sign};
pub use settle::settle_write;
pub use stale::{stale, went_stale};
pub use status::{check_version, next_status};
