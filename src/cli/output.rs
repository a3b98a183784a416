//! What a command prints, and the one mapping to exit codes.

use std::{io::Write, process::ExitCode};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    document::{Receipt, Stored, encode},
    engine::{Conclusion, Observer},
    model::{Code, Error, ErrorKind, Release, Result, parse_json},
    render::{self, Page, Terminal, Tone},
    safe_fs::{Output, signature_path},
    workspace::Workspace,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Csv,
}

fn exit_code(error: Option<&Error>) -> ExitCode {
    ExitCode::from(error.map_or(0, |error| match error.kind {
        ErrorKind::Finding => 1,
        ErrorKind::Input => 2,
        ErrorKind::Refused => 3,
        ErrorKind::Failed => 4,
        ErrorKind::Unfinished => 5,
    }))
}

pub struct Report {
    /// Made only if it is printed: a large plan takes a while.
    text: Box<dyn FnOnce() -> Page>,
    /// The document that `-o json` prints. With an error, `error` is added to its fields.
    json: Vec<u8>,
    error: Option<Error>,
    /// The exit code speaks of the cluster, so failing to print must not change it.
    wrote: bool,
    /// For stderr, below the result, where a long one cannot scroll it away.
    next_step: Option<String>,
    /// `--exit-code` found changes. That is exit 1, and no error.
    differs: bool,
}

impl Report {
    pub fn new(json: impl Into<Vec<u8>>, text: impl FnOnce() -> Page + 'static) -> Self {
        Self {
            text: Box::new(text),
            json: json.into(),
            error: None,
            wrote: false,
            next_step: None,
            differs: false,
        }
    }

    pub fn of(value: &impl Serialize, page: Page) -> Result<Self> {
        Ok(Self::new(encode(value)?, move || page))
    }

    pub fn of_error(error: Error) -> Self {
        Self::new(b"{}", Page::default).failing(Some(error))
    }

    pub fn failing(self, error: Option<Error>) -> Self {
        Self { error, ..self }
    }

    pub fn followed_by(self, next_step: String) -> Self {
        Self {
            next_step: Some(next_step),
            ..self
        }
    }

    /// The exit code speaks of the clusters, whether or not the report can be printed.
    pub fn after_writing(self) -> Self {
        Self {
            wrote: true,
            ..self
        }
    }

    pub fn differing(self, differs: bool) -> Self {
        Self { differs, ..self }
    }

    /// Adds to the JSON document. Where both have a map under one key, it gets the fields of both.
    pub fn with_fields(self, fields: Value) -> Result<Self> {
        let Value::Object(fields) = fields else {
            return Ok(self);
        };
        let mut document: serde_json::Map<String, Value> =
            parse_json(&self.json).unwrap_or_default();
        for (key, value) in fields {
            match (document.entry(key).or_insert(Value::Null), value) {
                (Value::Object(ours), Value::Object(more)) => ours.extend(more),
                (place, value) => *place = value,
            }
        }
        Ok(Self {
            json: encode(&document)?,
            ..self
        })
    }

    /// Adds `flags` to each command in the hint that would write: pasted without them, it could meet another cluster,
    /// or change another context's pin.
    pub fn aimed(mut self, flags: &[String]) -> Self {
        let writes = |command: &str| {
            [
                "init",
                "resume ",
                "abort ",
                "rebuild ",
                "rollback ",
                "retire ",
                "apply ",
                "deploy --env ",
            ]
            .iter()
            .any(|verb| command.starts_with(verb))
        };
        self.error = self.error.map(|error| error.aimed(flags, writes));
        self
    }

    /// Writes the `--receipt` copy, and reports how the ceremony ended.
    pub fn of_conclusion(
        conclusion: Conclusion,
        copy: Option<ReceiptCopy>,
        workspace: &Workspace,
    ) -> Self {
        let Conclusion {
            receipt,
            path,
            repeated,
            mut error,
            rollback,
            notes,
        } = conclusion;
        let mut page = Page::default();
        if repeated && error.is_none() {
            page.line(Tone::Strong, "Nothing to do. The last receipt stands:");
        }
        page.append(render::receipt(&receipt, false));
        page.field(
            "saved",
            copy.as_ref()
                .map_or(&*path, |copy| copy.receipt.path())
                .display(),
        );
        if repeated && error.is_none() {
            page.line(
                Tone::Faint,
                "That is how it ended then; `verify` checks the release now.",
            );
        }
        if let Some(notes) = notes {
            page.gap();
            page.line(Tone::Strong, "NOTES:");
            page.lines(Tone::Plain, "", notes.trim().lines());
        }
        if let Some(second) = &rollback {
            page.append(render::receipt(&second.receipt, false));
            page.field("saved", second.path.display());
        }
        if let Some(Err(lost)) = copy.map(|copy| copy.write(&receipt, workspace)) {
            let Release { name, namespace } = &receipt.release;
            let hint = format!(
                "it is at {}; `kubectl ceremony resume {name} -n {namespace} --receipt FILE` copies it",
                path.display()
            );
            error.get_or_insert(
                lost.about("the ceremony has ended, but its receipt was not copied")
                    .with_kind(ErrorKind::Unfinished)
                    .hint(hint),
            );
        }
        let json = match &error {
            None => receipt.bytes().to_vec(),
            Some(_) => {
                let mut fields = json!({"receipt": *receipt});
                rollback
                    .iter()
                    .for_each(|second| fields["rollback"] = json!(*second.receipt));
                fields.to_string().into_bytes()
            }
        };
        Self {
            text: Box::new(move || page),
            json,
            error,
            wrote: true,
            next_step: None,
            differs: false,
        }
    }

    pub fn print(self, format: Format, terminal: &Terminal) -> ExitCode {
        terminal.clear();
        let printed = match (format, &self.error) {
            (Format::Json, None) => std::io::stdout().write_all(&self.json),
            (Format::Json, Some(error)) => {
                std::io::stdout().write_all(&with_error(&self.json, error))
            }
            _ => anstream::stdout()
                .lock()
                .write_all((self.text)().as_str().as_bytes()),
        };
        let unprinted = printed
            .and_then(|()| std::io::stdout().flush())
            .err()
            .filter(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe);
        let unprinted = unprinted.map(|cause| {
            Error::input(
                Code::FileUnwritable,
                format!("cannot write to stdout: {cause}"),
            )
        });
        self.next_step.iter().for_each(|step| terminal.note(step));
        self.error
            .iter()
            .chain(&unprinted)
            .for_each(|error| terminal.print(&render::error(error)));
        if self.differs && unprinted.is_none() {
            return ExitCode::from(1);
        }
        exit_code(if self.wrote {
            self.error.as_ref()
        } else {
            self.error.as_ref().or(unprinted.as_ref())
        })
    }
}

pub fn error_json(error: &Error) -> Value {
    json!({"code": error.code, "message": error.message, "hint": error.hint})
}

fn with_error(document: &[u8], error: &Error) -> Vec<u8> {
    let mut fields: serde_json::Map<String, Value> = parse_json(document).unwrap_or_default();
    fields.insert("error".into(), error_json(error));
    fields.entry("receipt").or_insert(Value::Null);
    encode(&fields).unwrap_or_default()
}

/// Help, the version, or wrong usage. A script that asked for JSON gets it even then.
pub fn usage(problem: &clap::Error) -> ExitCode {
    problem.print().ok();
    if !problem.use_stderr() {
        return ExitCode::SUCCESS;
    }
    let text = problem.to_string();
    let cause = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    let error = Error::input(Code::Usage, cause).hint("run it with --help");
    let words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let is_json = |(index, word): (usize, &String)| {
        ["-ojson", "-o=json", "--output=json"].contains(&word.as_str())
            || ["-o", "--output"].contains(&word.as_str())
                && words.get(index + 1).is_some_and(|next| next == "json")
    };
    if words.iter().enumerate().any(is_json) {
        std::io::stdout().write_all(&with_error(b"{}", &error)).ok();
    }
    exit_code(Some(&error))
}

/// The places for `--receipt FILE` and `FILE.sig`, found free before the first write.
pub struct ReceiptCopy {
    receipt: Output,
    signature: Result<Output>,
}

impl ReceiptCopy {
    pub fn reserve(path: &std::path::Path, signed: bool) -> Result<Self> {
        let (receipt, signature) = (
            Output::reserve(path)?,
            Output::reserve(&signature_path(path)),
        );
        Ok(Self {
            receipt,
            signature: if signed { Ok(signature?) } else { signature },
        })
    }

    pub fn path(&self) -> &std::path::Path {
        self.receipt.path()
    }

    pub fn write(self, receipt: &Stored<Receipt>, workspace: &Workspace) -> Result<()> {
        self.receipt.write(receipt.bytes())?;
        workspace
            .signature(receipt.digest())?
            .map_or(Ok(()), |signature| {
                self.signature?.write(signature.as_bytes())
            })
    }
}
