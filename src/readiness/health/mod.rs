//! The health of a custom resource, from its own fields: by the policy's rule, a built-in one, or the generic one.

mod expression;
mod generic;
mod reads;
mod report;
mod rule;
mod table;
mod words;

pub use expression::check_expression;
pub use report::Health;
pub use rule::{Assessment, Rules, judge_again};

#[cfg(test)]
mod tests;
