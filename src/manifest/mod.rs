//! Text to objects, read as kubectl reads them.
//!
//! `json`, or `documents`, `dialect` and `yaml` in turn, feed a `tree`, which enforces the
//! limits. `reader` flattens lists and has `object` check and clean each entry.

mod dialect;
mod documents;
mod images;
mod json;
mod object;
mod problem;
mod reader;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;
mod values;
mod yaml;

pub use images::{ImageName, images};
pub use reader::{HOOK_EVENTS, Located, Manifests, Reader};
pub use scalar::is_plain_text;
pub use values::{rendered_values, values};
