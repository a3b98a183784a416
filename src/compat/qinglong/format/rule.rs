//! Saying which of QingLong's rules a document breaks.

use crate::model::{Code, Error};

/// A rule that holds, or why it does not.
pub type Checked<T = ()> = Result<T, String>;

pub fn require(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub fn malformed(noun: &str, why: &str) -> Error {
    Error::input(
        Code::BadDocument,
        format!("not a valid QingLong {noun}: {why}"),
    )
    .hint(format!("use the {noun} exactly as it was written"))
}
