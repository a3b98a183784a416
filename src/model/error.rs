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

    /// Adds `flags`, each written ` --NAME VALUE`, to each `kubectl ceremony` command in the hint that `needs_them`.
    pub fn aimed(mut self, flags: &[String], needs_them: impl Fn(&str) -> bool) -> Self {
        if let Some(hint) = &mut self.hint {
            let parts = hint
                .split('`')
                .map(|part| match part.strip_prefix("kubectl ceremony ") {
                    Some(command) if needs_them(command) => with_flags(part, flags),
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

/// A flag that the command has already keeps its value.
fn with_flags(command: &str, flags: &[String]) -> String {
    let mut aimed = command.to_owned();
    for flag in flags {
        let name = flag.split_whitespace().next();
        if !command.split(' ').any(|word| Some(word) == name) {
            aimed.push_str(flag);
        }
    }
    aimed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_gets_only_the_flags_that_its_commands_lack() {
        let flags = [" --context b".into(), " --dir 'x --context y'".into()];
        let error = Error::input(Code::Usage, "")
            .hint("`kubectl ceremony init --context a`, `kubectl ceremony init` or `kubectl ceremony audit`")
            .aimed(&flags, |command| command.starts_with("init"));
        assert_eq!(
            error.hint.unwrap(),
            "`kubectl ceremony init --context a --dir 'x --context y'`, \
             `kubectl ceremony init --context b --dir 'x --context y'` or `kubectl ceremony audit`"
        );
    }
}
