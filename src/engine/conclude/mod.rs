//! From what was observed to a receipt. Nothing here does I/O, and nothing elsewhere decides an outcome, an
//! inventory, or what a ceremony's command exits with.

mod exit;
mod inventory;
mod outcome;
mod receipt;
mod restore;
#[cfg(test)]
mod tests;

pub use exit::{
    Repeat, after_fallback, after_resume, allows_no_receipt, calls_for_fallback, repeat, unfinished,
};
pub use outcome::{Ended, unproved_rollouts};
pub use receipt::{Circumstances, Concluded, Previous, conclude};
pub use restore::after_restore;
