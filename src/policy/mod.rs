//! Rules, assertions and approvals: everything that a policy file can ask for.

mod assertions;
mod authorise;
mod image_map;
mod image_rules;
mod kinds;
mod lock_rules;
mod object_rules;
mod only;
mod parse;
mod people;
mod repository;
mod selector;
mod signature;
mod signers;
mod yaml;

#[cfg(test)]
mod tests;

pub use assertions::{Answer, Question, evaluate, question};
pub use authorise::{authorise, carried_forward};
pub use image_map::ImageMap;
pub use image_rules::check_retirement;
pub use kinds::{is_built_in, usual_names};
pub use lock_rules::{GitState, LockFacts, check_lock};
pub use object_rules::check_placement;
pub use parse::parse;
pub use signature::{APPROVAL_NAMESPACE, RECEIPT_NAMESPACE, verify_unlisted};
pub use signers::{Signer, Signers};

use crate::model::{Code, Error};

/// Every broken rule reads the same way: what, why, and the key that says so.
fn violation(subject: impl std::fmt::Display, problem: impl std::fmt::Display, rule: &str) -> Error {
    Error::refused(Code::Policy, format!("{subject}: {problem} (policy {rule})"))
        .hint("change the release to fit the policy, or change the policy and lock again")
}
