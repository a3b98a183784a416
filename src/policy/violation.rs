//! The error for a broken rule.

use crate::model::{Code, Error};

/// Every broken rule reads the same way: what, why, and the key that says so.
pub fn violation(
    subject: impl std::fmt::Display,
    problem: impl std::fmt::Display,
    rule: &str,
) -> Error {
    Error::refused(
        Code::Policy,
        format!("{subject}: {problem} (policy {rule})"),
    )
    .hint("change the release to fit the policy, or change the policy and lock again")
}
