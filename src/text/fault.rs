//! Something wrong at a line of a file that people write.

use crate::model::{Code, Error};

/// What is wrong with a line of a file that has not been named yet.
#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub message: String,
    pub hint: Option<String>,
}

pub type Read<T> = Result<T, Fault>;

impl Fault {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
            hint: None,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub fn in_file(self, code: Code, name: &str) -> Error {
        Error::input(code, format!("{name}:{}: {}", self.line, self.message)).hint(
            self.hint
                .unwrap_or_else(|| "correct that line; docs/policy.md describes the format".into()),
        )
    }
}
