//! Small YAML files that people write, read into a tree that remembers its lines.

mod load;
mod read;

use std::rc::Rc;

pub use crate::text::{Fault, Read};
use crate::{
    model::{Code, Result},
    text::small_text,
};

#[derive(Debug, Clone)]
pub struct Node {
    pub line: usize,
    /// Shared, so that an alias costs nothing until it is read.
    content: Rc<Content>,
}

#[derive(Debug)]
enum Content {
    Scalar { text: String, style: Style },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Style {
    /// May be null, a boolean or a number.
    Plain,
    Quoted,
    /// Keeps the lines of the file.
    Literal,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Node,
}

/// Hands the file's one document to `read`, and names the file in whatever goes wrong.
pub fn read_file<T>(code: Code, name: &str, bytes: &[u8], read: impl FnOnce(&Node) -> Read<T>) -> Result<T> {
    let text = small_text(code, name, bytes)?;
    load::document(&text).and_then(|root| read(&root)).map_err(|fault| fault.in_file(code, name))
}
