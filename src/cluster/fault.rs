//! Why a request did not succeed.

use std::{collections::HashMap, fmt, sync::Arc};

use serde_json::Value;

use crate::{
    diff::Redactor,
    document::Conflict,
    kubectl::Reply,
    model::{Code, Error, Json, quantity},
    safe_fs::{RAISE_THE_LIMIT, out_of_descriptors},
};

#[derive(Debug, Clone)]
pub enum Fault {
    Rejected(Box<Status>),
    /// No answer came, so a write may or may not have happened.
    Unreachable(String),
}

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub code: u16,
    pub reason: String,
    message: String,
    /// The resource and name that the server says it is about.
    kind: String,
    name: String,
    causes: Vec<Cause>,
    /// Servers and webhooks quote what they reject, and what the object held before.
    secrets: Arc<Redactor>,
}

#[derive(Debug, Clone)]
struct Cause {
    reason: String,
    field: String,
    message: String,
}

impl Fault {
    pub(super) fn of(reply: &Reply, secrets: &Arc<Redactor>) -> Self {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        if body["kind"] != "Status" {
            let text = String::from_utf8_lossy(&reply.body).trim().to_owned();
            // The proxy answers for a dead server in plain text.
            return match reply.status {
                500 | 502 | 504 => Self::Unreachable(if text.is_empty() {
                    "no answer".into()
                } else {
                    shorten(&text)
                }),
                code => Self::Rejected(Box::new(Status {
                    code,
                    message: format!("{code} {text}"),
                    secrets: secrets.clone(),
                    ..Status::default()
                })),
            };
        }
        let cause = |cause: &Value| Cause {
            reason: cause.text("/reason").into(),
            field: cause.text("/field").into(),
            message: cause.text("/message").into(),
        };
        Self::Rejected(Box::new(Status {
            code: reply.status,
            reason: body.text("/reason").into(),
            message: body.text("/message").into(),
            kind: body.text("/details/kind").into(),
            name: body.text("/details/name").into(),
            causes: body.list("/details/causes").iter().map(cause).collect(),
            secrets: secrets.clone(),
        }))
    }

    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Rejected(status) => Some(status),
            Self::Unreachable(_) => None,
        }
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        // The server also answers 500 to an object that does not fit its schema, and then gives no reason.
        self.status().is_none_or(|status| match status.code {
            500 => {
                !status.reason.is_empty()
                    || !status.message.starts_with("failed to ") && !status.is_invalid()
            }
            // A new quota admits nothing until its controller has counted.
            403 => status.mentions("status unknown for quota"),
            code => matches!(code, 429 | 502..=504),
        })
    }

    pub fn error(&self) -> Error {
        let status = match self {
            Self::Rejected(status) => status,
            Self::Unreachable(why) if out_of_descriptors(why) => {
                let message = format!("there is no file descriptor left for a request: {why}");
                return Error::refused(Code::Unreachable, message).hint(RAISE_THE_LIMIT);
            }
            Self::Unreachable(why) if why.contains("signed by unknown authority") => {
                let message = format!("the server's certificate is not trusted: {why}");
                return Error::refused(Code::Unreachable, message).hint(
                    "name its authority as the kubeconfig's `certificate-authority`, or else in SSL_CERT_FILE or \
                     SSL_CERT_DIR, and run `kubectl ceremony init --repin`",
                );
            }
            Self::Unreachable(why) => {
                return Error::refused(
                    Code::Unreachable,
                    format!("the cluster cannot be reached: {why}"),
                )
                .hint("check the network and the API server, then try again");
            }
        };
        let text = status.describe();
        match status.code {
            401 => Error::refused(
                Code::Unauthorized,
                format!("the server did not accept the credentials: {text}"),
            )
            .hint("log in again, or renew the credentials in the kubeconfig"),
            403 if status.message.contains(" cannot ") => Error::refused(Code::Forbidden, text)
                .hint("ask for that permission; `kubectl auth can-i --list` shows yours"),
            403 if status.mentions("exceeded quota") => {
                Error::refused(Code::Rejected, text).hint("raise that quota, or ask for less")
            }
            _ if self.is_transient() => Error::refused(Code::ServerUnavailable, text)
                .hint("try again when the server or webhook answers"),
            _ => Error::refused(Code::Rejected, text),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Error::from(self.clone()).fmt(f)
    }
}

impl Status {
    /// An unknown group or resource gives 404 too, but does not name the object.
    pub fn is_absence_of(&self, resource: &str, name: &str) -> bool {
        self.code == 404 && self.reason == "NotFound" && self.name == name && self.kind == resource
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.message.contains(text)
    }

    /// Whether the message has the whole of `name`, right after `lead`.
    pub fn names(&self, lead: &str, name: &str) -> bool {
        let is_in_a_name = |c: char| c.is_alphanumeric() || c == '-';
        let is_whole = |(at, found): (usize, &str)| {
            let (before, after) = (&self.message[..at], &self.message[at + found.len()..]);
            (!lead.is_empty() || !before.ends_with(is_in_a_name))
                && !after.starts_with(is_in_a_name)
        };
        !name.is_empty()
            && self
                .message
                .match_indices(&format!("{lead}{name}"))
                .any(is_whole)
    }

    /// The list after `label` in a quota's refusal, such as `requested: pods=1,cpu=500m`.
    pub fn amounts(&self, label: &str) -> HashMap<&str, i128> {
        let rest = self.message.split_once(label).unwrap_or_default().1;
        let list = rest.split(' ').next().unwrap_or_default();
        (list.split(',').filter_map(|pair| pair.split_once('=')))
            .filter_map(|(resource, amount)| Some((resource, quantity(&amount.into())?)))
            .collect()
    }

    /// The message's words, without the punctuation of lists.
    pub fn words(&self) -> Vec<&str> {
        self.message
            .split([' ', ',', '[', ']'])
            .filter(|it| !it.is_empty())
            .collect()
    }

    /// The fields that validation complains of.
    pub fn fields(&self) -> Vec<&str> {
        let fields = self.causes.iter().map(|cause| cause.field.as_str());
        fields.filter(|field| !field.is_empty()).collect()
    }

    /// A webhook or an admission policy has turned it down.
    pub fn is_denial(&self) -> bool {
        self.mentions("denied the request") || self.mentions("denied request")
    }

    /// The object does not fit its schema, or fails validation.
    pub fn is_invalid(&self) -> bool {
        matches!(self.code, 400 | 422)
            || self.code == 500 && self.mentions("field not declared in schema")
    }

    pub fn is_immutable_change(&self) -> bool {
        const WORDINGS: [&str; 6] = [
            "immutable",
            "cannot change",
            "may not change",
            "are forbidden",
            "updates to",
            "may not be changed",
        ];
        (self.code == 422 || self.is_denial())
            && WORDINGS.iter().any(|wording| self.mentions(wording))
    }

    /// For a create that was tried under another name while the old object exists: whether the real one would fail too.
    pub fn forbids_any_create(&self) -> bool {
        let incidental = |cause: &Cause| {
            cause.field == "metadata.name" || cause.message.contains("already allocated")
        };
        let only_incidental = !self.causes.is_empty() && self.causes.iter().all(incidental);
        !only_incidental && !self.mentions("exceeded quota")
    }

    pub fn conflicts(&self) -> Vec<Conflict> {
        let conflicts = self
            .causes
            .iter()
            .filter(|cause| cause.reason == "FieldManagerConflict");
        let mut conflicts: Vec<Conflict> = conflicts
            .map(|cause| {
                let name = cause.message.split('"').nth(1).unwrap_or("another manager");
                Conflict::new(
                    cause.field.clone(),
                    name,
                    cause.message.contains("subresource \"scale\""),
                )
            })
            .collect();
        conflicts.sort();
        conflicts
    }

    /// The fields and reasons, without the values that the server echoes.
    fn describe(&self) -> String {
        let line = |text: &str| shorten(&self.secrets.redact(&without_echo(text)));
        let with_field = self.causes.iter().filter(|cause| !cause.field.is_empty());
        let causes: Vec<String> = with_field
            .map(|cause| format!("{}: {}", shorten(&cause.field), line(&cause.message)))
            .collect();
        if causes.is_empty() {
            line(&self.message)
        } else {
            causes.join("; ")
        }
    }
}

/// Drops what follows `Invalid value:` and `, got`: a whole pod template, with its env, can stand there.
pub(super) fn without_echo(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, value)) = rest.split_once("Invalid value: ") {
        kept.push_str(before);
        kept.push_str("Invalid value");
        rest = &value[value_length(value)..];
    }
    kept.push_str(rest);
    let lines = kept.lines().map(|line| match line.split_once(", got ") {
        Some((expected, _)) if expected.contains("expected ") => expected,
        _ => line,
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Up to the first `: ` outside quotes and brackets.
fn value_length(text: &str) -> usize {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (index, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            ':' if depth == 0 && text[index..].starts_with(": ") => return index,
            _ => {}
        }
    }
    text.len()
}

/// What a server or a webhook said, as one line of bounded length.
pub(super) fn shorten(text: &str) -> String {
    let mut line: String = text
        .trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .take(601)
        .collect();
    if line.chars().count() > 600 {
        line.pop();
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(status: u16, body: &str) -> Fault {
        Fault::of(
            &Reply {
                status,
                body: body.into(),
                retry_after: None,
                warnings: vec![],
            },
            &Arc::default(),
        )
    }

    #[test]
    fn echoed_values_are_dropped_and_reasons_kept() {
        let job = r#"Invalid value: {"env":[{"value":"a: \"b}"}]}: field is immutable"#;
        assert_eq!(without_echo(job), "Invalid value: field is immutable");
        assert_eq!(
            without_echo(".data.b: expected string, got &value{Value:1234}"),
            ".data.b: expected string"
        );
    }

    #[test]
    fn only_a_not_found_that_names_the_object_is_absence() {
        let absent = |body| {
            fault(404, body)
                .status()
                .unwrap()
                .is_absence_of("pods", "x")
        };
        assert!(absent(
            r#"{"kind":"Status","reason":"NotFound","details":{"name":"x","kind":"pods"}}"#
        ));
        assert!(!absent(
            r#"{"kind":"Status","reason":"NotFound","details":{"name":"x","kind":"namespaces"}}"#
        ));
        assert!(!absent(
            r#"{"kind":"Status","reason":"NotFound","details":{}}"#
        ));
        assert!(!absent("404 page not found"));
    }

    #[test]
    fn a_schema_error_is_final_although_it_is_a_500() {
        assert!(
            !fault(
                500,
                r#"{"kind":"Status","message":"failed to create typed patch object"}"#
            )
            .is_transient()
        );
        assert!(
            fault(
                500,
                r#"{"kind":"Status","reason":"InternalError","message":"failed calling webhook"}"#
            )
            .is_transient()
        );
        assert!(fault(500, "dial tcp: connection refused").is_transient());
        assert!(fault(429, "Too many requests").is_transient());
    }

    #[test]
    fn a_lack_of_descriptors_is_not_blamed_on_the_network() {
        let ours = Fault::Unreachable(std::io::Error::from(nix::errno::Errno::EMFILE).to_string());
        for fault in [
            ours,
            fault(500, "dial tcp 10.0.0.1:443: socket: too many open files"),
        ] {
            assert_eq!(fault.error().hint.unwrap(), RAISE_THE_LIMIT);
        }
        assert!(
            fault(500, "dial tcp: connection refused")
                .error()
                .hint
                .unwrap()
                .contains("network")
        );
    }
}
