//! Something wrong at a line of a file.

use crate::model::{Code, Error, limits};

pub type Parsed<T> = Result<T, Problem>;

/// Any text in a manifest may be a Secret's value, so a cause quotes nothing but identities and metadata keys.
#[derive(Debug)]
pub struct Problem {
    pub line: usize,
    code: Code,
    cause: String,
    hint: &'static str,
}

impl Problem {
    pub fn new(line: usize, code: Code, cause: impl Into<String>, hint: &'static str) -> Self {
        Self {
            line,
            code,
            cause: cause.into(),
            hint,
        }
    }

    pub fn yaml(line: usize, cause: impl Into<String>, hint: &'static str) -> Self {
        Self::new(line, Code::BadYaml, cause, hint)
    }

    pub fn object(line: usize, cause: impl Into<String>, hint: &'static str) -> Self {
        Self::new(line, Code::BadObject, cause, hint)
    }

    pub fn limit(line: usize, cause: String, hint: &'static str) -> Self {
        Self::new(line, Code::LimitExceeded, cause, hint)
    }

    pub fn template(line: usize) -> Self {
        let hint = "render it first, as in `helm template ... | kubectl ceremony deploy NAME -f -`";
        Self::new(
            line,
            Code::UnrenderedTemplate,
            "an unrendered {{ }} template",
            hint,
        )
    }

    pub fn too_deep(line: usize) -> Self {
        Self::limit(
            line,
            format!("nesting is past the limit of depth {}", limits::DEPTH),
            "flatten the object",
        )
    }

    pub fn too_large(line: usize) -> Self {
        let cause = format!(
            "an object is past the limit of {} MiB",
            limits::OBJECT_BYTES / limits::MIB
        );
        Self::limit(
            line,
            cause,
            "the API server would refuse it too: split it up",
        )
    }

    pub fn too_many(line: usize) -> Self {
        Self::limit(
            line,
            format!(
                "the manifests are past the limit of {} objects",
                limits::OBJECTS
            ),
            "split the release",
        )
    }

    /// Says so when it was an alias that broke a limit: the file itself may be tiny.
    pub fn through_alias(mut self) -> Self {
        if self.is_limit() {
            self.cause.push_str(" through alias expansion");
        }
        self
    }

    pub fn is_syntax(&self) -> bool {
        matches!(self.code, Code::BadYaml | Code::TabIndentation)
    }

    pub fn is_limit(&self) -> bool {
        self.code == Code::LimitExceeded
    }

    pub fn in_file(self, file: &str) -> Error {
        Error::input(self.code, format!("{file}:{}: {}", self.line, self.cause)).hint(self.hint)
    }
}
