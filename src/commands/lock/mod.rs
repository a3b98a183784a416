//! Making a lock. Each source gathers objects in its own way, and `seal` checks them and makes the lock.

mod chart;
mod chart_inputs;
mod decrypted;
mod files;
mod from_helm;
mod images;
mod options;
mod seal;

pub use chart::{Prepared, lock_chart};
pub use chart_inputs::ChartInputs;
pub use files::{lock_file, lock_manifests, masked_objects};
pub use from_helm::lock_helm_release;
pub use images::read_image_map;
pub use options::{ChartOptions, LockOptions, Pinning};
pub use seal::read_policy;
