//! Small YAML files that people write, read into a tree that remembers its lines.

mod load;
mod read;

use std::rc::Rc;

use crate::model::{Code, Error, Result, limits};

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

/// What is wrong with a line of a file that has not been named yet.
#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub message: String,
    pub hint: Option<String>,
}

pub type Read<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn in_file(self, code: Code, name: &str) -> Error {
        Error::input(code, format!("{name}:{}: {}", self.line, self.message))
            .hint(self.hint.unwrap_or_else(|| "correct that line; docs/policy.md describes the format".into()))
    }
}

/// The text of a policy, signers or images file.
pub fn small_text(code: Code, name: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() as u64 > limits::POLICY_BYTES {
        let limit = limits::POLICY_BYTES / limits::MIB;
        return Err(Error::input(code, format!("{name} is over the limit of {limit} MiB"))
            .hint("check that it is the right file"));
    }
    crate::manifest::decode_text(name, bytes)
}

/// Hands the file's one document to `read`, and names the file in whatever goes wrong.
pub fn read_file<T>(code: Code, name: &str, bytes: &[u8], read: impl FnOnce(&Node) -> Read<T>) -> Result<T> {
    let text = small_text(code, name, bytes)?;
    load::document(&text).and_then(|root| read(&root)).map_err(|fault| fault.in_file(code, name))
}
