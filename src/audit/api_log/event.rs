//! The API server's audit log, read a line at a time.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use flate2::bufread::MultiGzDecoder;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::cloud;
use crate::model::{Code, Error, Result, limits};

/// At the RequestResponse level, one event can hold a whole list.
const LONGEST_LINE: u64 = 256 * limits::MIB;
/// The other subresources, such as `exec` and `token`, leave their object as it is.
const WRITTEN_THROUGH: [&str; 8] = [
    "",
    "scale",
    "status",
    "finalize",
    "eviction",
    "resize",
    "ephemeralcontainers",
    "binding",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(rename = "auditID", default)]
    audit_id: String,
    #[serde(default)]
    level: String,
    stage: String,
    verb: Verb,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: User,
    impersonated_user: Option<User>,
    user_agent: Option<String>,
    object_ref: Option<Place>,
    response_status: Option<Status>,
    request_received_timestamp: Timestamp,
    #[serde(borrow)]
    request_object: Option<&'a RawValue>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    /// It writes nothing, and shows that its object was there.
    Get,
    /// One that writes nothing.
    #[serde(other)]
    Other,
}

impl Verb {
    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteCollection)
    }
}

#[derive(Deserialize)]
struct User {
    #[serde(default)]
    username: String,
}

#[derive(Deserialize)]
struct Status {
    #[serde(default)]
    code: u16,
    status: Option<String>,
}

/// An object as the log names it: by resource, not by kind.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Place {
    pub api_group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    /// Empty for `deletecollection`.
    pub name: String,
}

/// A request that changed something, or may have; or one that found an object.
pub struct Write {
    pub id: String,
    pub at: Timestamp,
    pub verb: Verb,
    pub place: Place,
    /// The impersonated user where there is one, as in a receipt.
    pub user: String,
    pub impersonator: Option<String>,
    pub agent: Option<String>,
    pub manager: Option<String>,
    pub timed_out: bool,
    pub has_created: bool,
    /// A delete that says `?dryRun=All`, where the log lacks the body that would decide.
    pub claims_dry_run: bool,
    /// A delete that was answered as one of an object that nothing holds back.
    pub left_nothing: bool,
    /// The log lacks its address, and so its field manager and whether it was a dry run.
    pub lacks_query: bool,
}

impl Write {
    pub fn has_our_agent(&self) -> bool {
        self.agent
            .as_ref()
            .is_some_and(|agent| agent.starts_with("kubectl-ceremony/"))
    }

    /// Whether it is an apply by `manager`. Without a query, any patch by a program other than this one may be.
    pub fn is_apply_by(&self, manager: &str) -> bool {
        self.manager.as_deref() == Some(manager)
            || self.lacks_query && self.verb == Verb::Patch && !self.has_our_agent()
    }

    /// Deletes and ownership edits name no field manager, so only the user agent tells ours from kubectl's.
    pub fn may_be_from_this_program(&self) -> bool {
        self.manager.is_none()
            && self
                .agent
                .as_ref()
                .is_none_or(|agent| agent.starts_with("kubectl-ceremony/"))
    }
}

impl Event<'_> {
    fn parameter(&self, name: &str) -> Option<String> {
        let (_, query) = self.request_uri.split_once('?')?;
        let (_, value) = query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .find(|(key, _)| *key == name)?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    /// `None` where the log cannot tell.
    fn is_dry_run(&self) -> Option<bool> {
        #[derive(Deserialize)]
        struct Options {
            #[serde(rename = "dryRun", default)]
            dry_run: Vec<String>,
        }
        let says_so = self.parameter("dryRun").is_some_and(|value| value == "All");
        if !self.verb.deletes() {
            return Some(says_so);
        }
        // A DELETE with a body ignores its query. A log that keeps bodies shows by their absence that there was none.
        let keeps_bodies = self.level.starts_with("Request");
        match self
            .request_object
            .map(|body| serde_json::from_str::<Options>(body.get()))
        {
            Some(Ok(options)) => Some(!options.dry_run.is_empty()),
            None if keeps_bodies => Some(says_so),
            _ if says_so || self.request_uri.is_empty() => None,
            _ => Some(false),
        }
    }

    fn into_write(self) -> Option<Write> {
        let code = self.response_status.as_ref()?.code;
        let (writes, is_dry_run) = (self.verb != Verb::Other, self.is_dry_run());
        let left_nothing = self.response_status.as_ref()?.status.as_deref() == Some("Success");
        let lacks_query = self.request_uri.is_empty();
        if !writes
            || self.stage != "ResponseComplete"
            || !matches!(code, 200..300 | 504)
            || is_dry_run == Some(true)
        {
            return None;
        }
        let manager = self.parameter("fieldManager");
        let mut place = self
            .object_ref
            .filter(|place| WRITTEN_THROUGH.contains(&place.subresource.as_str()))?;
        // The log puts a Namespace inside itself.
        if place.api_group.is_empty() && place.resource == "namespaces" {
            place.namespace.clear();
        }
        let (user, impersonator) = match self.impersonated_user {
            Some(assumed) => (assumed.username, Some(self.user.username)),
            None => (self.user.username, None),
        };
        let (id, at, verb, agent) = (
            self.audit_id,
            self.request_received_timestamp,
            self.verb,
            self.user_agent,
        );
        Some(Write {
            id,
            at,
            verb,
            place,
            user,
            impersonator,
            agent,
            manager,
            timed_out: code == 504,
            has_created: code == 201 || verb == Verb::Create,
            claims_dry_run: is_dry_run.is_none(),
            left_nothing,
            lacks_query,
        })
    }
}

/// What the files that were read have covered.
#[derive(Default)]
pub struct Extent {
    pub events: u64,
    pub span: Option<(Timestamp, Timestamp)>,
    pub lacks_queries: bool,
    pub notes: Vec<String>,
}

impl Extent {
    /// A line that cannot be read could be the write that matters, so only an unfinished last one is passed over.
    pub fn read(&mut self, path: &Path, mut visit: impl FnMut(Write)) -> Result<()> {
        let unreadable = |cause: std::io::Error| {
            Error::input(
                Code::FileUnreadable,
                format!("cannot read {}: {cause}", path.display()),
            )
            .hint("name the file that the API server's --audit-log-path writes, or a copy of it")
        };
        let (mut reader, mut line) = (open(path).map_err(unreadable)?, Vec::new());
        for number in 1u64.. {
            line.clear();
            let length = reader
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .map_err(unreadable)?;
            if length == 0 {
                break;
            }
            // A list of records, or one that is indented, is one document.
            if number == 1 && matches!(without_prefix(&line), [b'[', ..] | b"{") {
                reader
                    .by_ref()
                    .take(LONGEST_LINE)
                    .read_to_end(&mut line)
                    .map_err(unreadable)?;
            }
            let text = without_prefix(&line);
            let is_last = !line.ends_with(b"\n") && (length as u64) < LONGEST_LINE;
            match self.read_record(text, &mut visit) {
                _ if text.is_empty() => {}
                Ok(()) => {}
                Err(cause) if cause.is_eof() && is_last && number > 1 => {
                    self.notes.push(format!(
                        "the last line of {} is unfinished, and was left out",
                        path.display()
                    ));
                }
                Err(_) => {
                    let message = format!(
                        "{}:{number}: not an audit event of at most 256 MiB",
                        path.display()
                    );
                    return Err(Error::input(Code::BadApiLog, message).hint(
                        "give audit.k8s.io/v1 Events, or the records of EKS, AKS or GKE, as UTF-8 JSON; `jq -c '.[]'` puts a long list's on a line each",
                    ));
                }
            }
        }
        Ok(())
    }

    fn read_record(
        &mut self,
        text: &[u8],
        visit: &mut impl FnMut(Write),
    ) -> serde_json::Result<()> {
        let not_an_event = match serde_json::from_slice(text) {
            Ok(event) => {
                self.count(event, visit);
                return Ok(());
            }
            Err(cause) => cause,
        };
        for event in cloud::events(serde_json::from_slice(text)?).ok_or(not_an_event)? {
            self.count(serde_json::from_str(&event.to_string())?, visit);
        }
        Ok(())
    }

    fn count(&mut self, event: Event<'_>, visit: &mut impl FnMut(Write)) {
        let at = event.request_received_timestamp;
        self.span = Some(
            self.span
                .map_or((at, at), |(first, last)| (first.min(at), last.max(at))),
        );
        self.events += 1;
        self.lacks_queries |= event.request_uri.is_empty();
        event.into_write().into_iter().for_each(visit);
    }
}

/// CloudWatch's export to S3 puts a time before each record.
fn without_prefix(line: &[u8]) -> &[u8] {
    let line = line
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(line)
        .trim_ascii();
    let first_word = line.split(|byte| *byte == b' ').next().unwrap_or_default();
    let is_a_time = line.first().is_some_and(u8::is_ascii_digit)
        && String::from_utf8_lossy(first_word)
            .parse::<Timestamp>()
            .is_ok();
    if is_a_time {
        line[first_word.len()..].trim_ascii()
    } else {
        line
    }
}

/// Rotated logs are often gzipped.
fn open(path: &Path) -> std::io::Result<Box<dyn BufRead>> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_gzip {
        Box::new(BufReader::new(MultiGzDecoder::new(file)))
    } else {
        Box::new(file)
    })
}
