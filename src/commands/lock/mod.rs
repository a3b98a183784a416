//! Making a lock. Each source gathers objects in its own way, and `seal` checks them and makes the lock.

mod chart;
mod decrypted;
mod files;
mod from_helm;
mod options;
mod seal;

pub use chart::{lock_chart, with_chart};
pub use files::{lock_file, lock_manifests};
pub use from_helm::lock_helm_release;
pub use options::{ChartOptions, LockOptions};
pub use seal::read_policy;
