//! Reading the files that people write: from bytes to text, and from YAML to our own types.
//!
//! Manifests are only decoded here. They need kubectl's rules for scalars, which `manifest` has.

mod decode;
mod fault;
mod node;
mod pasted;
mod strict;
mod yaml;

pub use decode::{decode_text, small_text};
pub use fault::{Fault, Read};
pub use node::{Node, Shape};
pub use strict::StrictYaml;
pub use yaml::{Located, lenient_yaml};
