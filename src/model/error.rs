//! The one error type.

use super::Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an error means for the cluster, and so which exit code it gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// `verify`, `audit` or `doctor` found something wrong.
    Finding,
    /// Wrong usage or unreadable input. The cluster is untouched.
    Input,
    /// Refused, or the cluster is unreachable. The cluster is untouched.
    Refused,
    /// The ceremony began and failed. There is a receipt and the head is free.
    Failed,
    /// The ceremony is unfinished, or its outcome is unknown.
    Unfinished,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub code: Code,
    /// The cause. Raw text: it is escaped when it is printed.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, code: Code, message: impl Into<String>) -> Self {
        Self {
            kind,
            code,
            message: message.into(),
            hint: None,
        }
    }

    pub fn finding(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Finding, code, message)
    }

    pub fn input(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, code, message)
    }

    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, code, message)
    }

    pub fn failed(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, code, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The same cause means something else before the first write than after it.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// Puts what the error is about in front of its message.
    pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Adds `flags` to each `kubectl ceremony` command in the hint that `needs_them`.
    pub fn aimed(mut self, flags: &str, needs_them: impl Fn(&str) -> bool) -> Self {
        if let Some(hint) = &mut self.hint {
            let parts = hint
                .split('`')
                .map(|part| match part.strip_prefix("kubectl ceremony ") {
                    Some(command) if needs_them(command) => format!("{part}{flags}"),
                    _ => part.into(),
                });
            *hint = parts.collect::<Vec<_>>().join("`");
        }
        self
    }

    /// Reports every problem at once, under the kind and code of the first.
    pub fn all(mut problems: Vec<Self>) -> Result<()> {
        if problems.len() <= 1 {
            return problems.pop().map_or(Ok(()), Err);
        }
        let mut message = format!("{} problems:", problems.len());
        let mut hints: Vec<&str> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for problem in &problems {
            message.push_str("\n  - ");
            message.push_str(&problem.message.replace('\n', "\n    "));
            hints.extend(problem.hint.as_deref().filter(|hint| seen.insert(*hint)));
        }
        let hint = (!hints.is_empty()).then(|| hints.join("\n"));
        Err(Self {
            kind: problems[0].kind,
            code: problems[0].code,
            message,
            hint,
        })
    }
}
