//! Everything that is asked of, or done to, one cluster.

mod address;
mod api;
mod connection;
mod deletes;
mod discovery;
mod dry_run;
mod fault;
mod head;
mod ownership;
mod pace;
mod reads;
mod records;
mod reviews;
mod tenure;
mod throttle;
mod watch;
mod writes;

pub use address::Address;
pub use connection::{Cluster, Rights};
pub use discovery::{Discovery, Resource};
pub use fault::{Fault, Status};
pub use head::{HeadSlot, HeadState, RELEASE_LABEL};
pub use pace::{Backoff, Stop, both, side_by_side};
pub use reads::{Listing, Lookup};
pub use records::Record;
pub use tenure::{Permit, Tenure};
pub use watch::Watches;
pub use writes::{Dispatched, Precondition};
