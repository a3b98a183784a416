//! The QingLong ceremony's documents, read and held to that program's own rules.

mod canonical;
mod command;
mod head;
mod manifest;
mod parts;
mod patterns;
mod receipt;
mod report;
#[cfg(test)]
mod tests;
mod transition;

pub use command::{Action, Command, Request, Transition};
pub use head::Head;
pub use manifest::Bundle;
pub use parts::{Item, Snapshot};
pub use receipt::Receipt;
pub use report::Report;
pub use transition::Position;

use crate::model::{Code, Error, Json, limits::MIB};

pub const HEAD_NAME: &str = "qinglong3-deployment-head";
pub const FIELD_MANAGER: &str = crate::document::qinglong::Predecessor::FIELD_MANAGER;
/// QingLong has one release in a namespace and no name for it.
pub const RELEASE_NAME: &str = "qinglong";
pub const MANIFEST_BYTES: u64 = 8 * MIB;
pub const REPORT_BYTES: u64 = MIB;

/// Whether a document's `schema` is one of QingLong's.
pub fn is_its_schema(schema: &str) -> bool {
    schema.starts_with("qinglong/")
}

pub fn has_applied(live: &serde_json::Value) -> bool {
    live.list("/metadata/managedFields").iter().any(|entry| entry["manager"] == FIELD_MANAGER)
}

/// A rule that holds, or why it does not.
type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn malformed(noun: &str, why: &str) -> Error {
    Error::input(Code::BadDocument, format!("not a valid QingLong {noun}: {why}"))
        .hint(format!("use the {noun} exactly as it was written"))
}
