//! Text to objects, read as kubectl reads them.

mod text;

pub use text::decode_text;
