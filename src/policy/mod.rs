//! Rules, assertions and approvals: everything that a policy file can ask for.

mod assertions;
mod authorise;
pub mod guard;
pub mod images;
mod kinds;
mod lock_rules;
mod object_rules;
mod only;
mod operator;
mod parse;
mod promotion;
mod review;
mod selector;
mod violation;

#[cfg(test)]
mod tests;

pub use assertions::{Answer, Question, evaluate, question, some_of};
pub use authorise::{authorise, carried_forward};
pub use kinds::{is_built_in, usual_names};
pub use lock_rules::{GitState, LockFacts, check_lock};
pub use object_rules::check_placement;
pub use operator::{
    People, approving_keys, check_ending, check_known, check_separate, is_separate,
    unmet_requirements,
};
pub use parse::parse;
pub use promotion::{differences, earlier_receipt, is_gated, judge, unmet_gates};
pub use review::weigh_review;
pub use selector::selects;
