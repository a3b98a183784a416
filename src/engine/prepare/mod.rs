//! From a plan to a change set. It only reads.

mod order;
mod waves;
mod work;

pub use order::change_set;
pub use work::{Deploy, fresh, resumed};
