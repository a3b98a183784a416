//! Command files: the same engine, given everything by path and digest, so that nothing ambient has a say.

mod emit;
mod native;
mod repeat;
mod runner;

pub use emit::Emitter;
pub use repeat::{Applied, receipt_place};
pub use runner::{Runner, check_kind, in_real_folder, require, unasked};
