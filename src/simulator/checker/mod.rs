//! The engine's promises, judged after every command by what the cluster's store and log show.

mod audit;
mod evidence;
mod exit;
mod judge;
mod receipts;
mod success;
mod writes;

pub use audit::audit;
pub use evidence::{Violation, require};
pub use judge::Checker;
