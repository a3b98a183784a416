//! A plan as a reviewer reads it: what is risky first, and what is repetitive folded.

mod across;
mod combined;
mod entry;
mod fold;
mod frame;
mod markdown;
mod past;
mod risk;
mod roles;
#[cfg(test)]
mod tests;
mod text;

pub use combined::{combined, combined_comment, combined_summary};
pub use markdown::plan_comment;
pub use past::{changed, compared};
pub use text::{brief, plan, plan_summary};
