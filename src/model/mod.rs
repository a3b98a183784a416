//! The vocabulary that every layer shares.

mod code;
mod digest;
mod error;
mod identity;
mod json;
pub mod limits;
mod packed;
mod quantity;
mod sync;

pub use code::Code;
pub use digest::{Digest, Hasher};
pub use error::{Error, ErrorKind, Result};
pub use identity::{
    ObjectId, ObjectRef, Release, check_namespace, check_release_name, split_api_version,
};
pub use json::{Json, LAST_APPLIED, parse_json, pointer_segment, visit_maps, word};
pub use packed::Packed;
pub use quantity::quantity;
pub use sync::locked;
