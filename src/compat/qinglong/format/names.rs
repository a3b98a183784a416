//! How QingLong's things are recognised, and how large they may be.

use crate::{
    document::{Predecessor, schema_of},
    model::{Json, limits::MIB},
};

pub const HEAD_NAME: &str = "qinglong3-deployment-head";
pub const FIELD_MANAGER: &str = Predecessor::FIELD_MANAGER;
/// QingLong has one release in a namespace and no name for it.
pub const RELEASE_NAME: &str = "qinglong";
pub const MANIFEST_BYTES: u64 = 8 * MIB;
pub const REPORT_BYTES: u64 = MIB;

pub fn is_their_document(bytes: &[u8]) -> bool {
    schema_of(bytes).is_ok_and(|schema| schema.starts_with("qinglong/"))
}

pub fn has_applied(live: &serde_json::Value) -> bool {
    live.list("/metadata/managedFields")
        .iter()
        .any(|entry| entry["manager"] == FIELD_MANAGER)
}
