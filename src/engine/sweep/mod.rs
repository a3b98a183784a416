//! Looking at what is around retired objects. It only reads, and serves both planning and execution.

pub mod referrers;
mod snapshot;
mod sweeper;

pub use snapshot::{Neighbour, Snapshot};
pub use sweeper::{Depth, Sweeper, Swept, still_there, unpinned_probe};
