//! From a plan to a change set. It only reads.

mod order;
mod work;

pub use order::change_set;
pub use work::{Deploy, fresh, resumed};
