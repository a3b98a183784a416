//! The errors for a plan that is no longer what would happen.

use std::fmt::Display;

use crate::model::{Code, Error};

const PLAN_AGAIN: &str = "make a new plan and review it";

/// Found before the ceremony began.
pub fn stale(why: impl Display) -> Error {
    Error::refused(Code::StalePlan, format!("the plan is stale: {why}")).hint(PLAN_AGAIN)
}

/// Found after it began, which fails it.
pub fn went_stale(message: String) -> Error {
    Error::failed(Code::StalePlan, message).hint(PLAN_AGAIN)
}
