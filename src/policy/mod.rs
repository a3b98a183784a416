//! Rules, assertions and approvals: everything that a policy file can ask for.

mod assertions;
mod authorise;
pub mod images;
mod kinds;
mod lock_rules;
mod object_rules;
mod only;
mod parse;
mod promotion;
mod selector;
mod violation;

#[cfg(test)]
mod tests;

pub use assertions::{Answer, Question, evaluate, question, some_of};
pub use authorise::{authorise, carried_forward};
pub use kinds::{is_built_in, usual_names};
pub use lock_rules::{GitState, LockFacts, check_lock};
pub use object_rules::check_placement;
pub use parse::parse;
pub use promotion::{differences, earlier_receipt, is_gated, judge, unmet_gates};
pub use selector::selects;
