//! Reading the files that people write: from bytes to text, and from YAML to our own types.

mod decode;
mod fault;

pub use decode::{decode_text, small_text};
pub use fault::{Fault, Read};
