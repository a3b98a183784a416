//! Requests to a proxy's socket. Each is sent once, and each leaves its mark on the proxy's step.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use ureq::{Agent, AsSendBody, Body, BodyReader, http};

use super::transport;
use crate::{
    document::step::Traffic,
    model::{Digest, Hasher, locked},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub method: Method,
    /// Percent-encoded, with its query.
    pub path: &'a str,
    pub accept: &'a str,
    /// The content type and the bytes.
    pub body: Option<(&'a str, &'a [u8])>,
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    pub retry_after: Option<Duration>,
    pub warnings: Vec<String>,
}

/// No whole reply came. The request may or may not have reached the server.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Disconnected(pub String);

pub(super) struct Client {
    agent: Agent,
    log: Arc<TrafficLog>,
}

impl Client {
    pub fn new(socket: PathBuf) -> Self {
        Self {
            agent: transport::agent(socket),
            log: Arc::default(),
        }
    }

    pub fn send(&self, request: &Request) -> Result<Reply, Disconnected> {
        self.log.request(request);
        let reply = self
            .call(request, Some(request.timeout))
            .and_then(read_reply);
        let status = reply.as_ref().map_or_else(
            |_| "unanswered".to_owned(),
            |reply| reply.status.to_string(),
        );
        self.log.reply(
            request.path,
            &status,
            reply.as_ref().map_or(&[], |reply| &reply.body),
        );
        if request.method == Method::Delete {
            locked(&self.log.entries)
                .deletes
                .push(format!("DELETE {} {status}", request.path));
        }
        reply
    }

    /// `keep` lives as long as the stream does.
    pub fn stream(
        &self,
        path: &str,
        keep: Box<dyn Send>,
    ) -> Result<(u16, Box<dyn BufRead + Send>), Disconnected> {
        let request = Request {
            method: Method::Get,
            path,
            accept: "application/json",
            body: None,
            timeout: Duration::MAX,
        };
        self.log.request(&request);
        let response = self.call(&request, None)?;
        let status = response.status().as_u16();
        self.log.reply(path, &status.to_string(), b"");
        let source = BufReader::new(response.into_body().into_reader());
        let log = Arc::clone(&self.log);
        let events = Events {
            source,
            line: Cursor::default(),
            path: path.to_owned(),
            log,
            _keep: keep,
        };
        Ok((status, Box::new(BufReader::new(events))))
    }

    pub fn traffic(&self) -> Traffic {
        let entries = locked(&self.log.entries);
        Traffic {
            requests: entries.count,
            requests_digest: entries.requests.digest(),
            replies_digest: entries.replies.digest(),
            deletes: entries.deletes.clone(),
        }
    }

    fn call(
        &self,
        request: &Request,
        timeout: Option<Duration>,
    ) -> Result<http::Response<Body>, Disconnected> {
        // A fragment would be cut off in silence, and a `dryRun` after it with it.
        if !request.path.starts_with('/') || request.path.contains('#') {
            return Err(Disconnected(format!(
                "`{}` is not an encoded path",
                request.path
            )));
        }
        let head = http::Request::builder()
            .method(request.method.as_str())
            .uri(format!("http://localhost{}", request.path))
            .header("Accept", request.accept);
        match request.body {
            Some((content_type, bytes)) => self.run(
                head.header("Content-Type", content_type).body(bytes),
                timeout,
            ),
            None => self.run(head.body(()), timeout),
        }
        .map_err(disconnected)
    }

    fn run(
        &self,
        request: http::Result<http::Request<impl AsSendBody>>,
        timeout: Option<Duration>,
    ) -> Result<http::Response<Body>, ureq::Error> {
        self.agent.run(
            self.agent
                .configure_request(request?)
                .timeout_global(timeout)
                .build(),
        )
    }
}

/// The path as kubectl's filter and the server see it.
pub(super) fn decoded_path(path: &str) -> String {
    percent_decode_str(path.split('?').next().unwrap_or_default())
        .decode_utf8_lossy()
        .into_owned()
}

fn read_reply(response: http::Response<Body>) -> Result<Reply, Disconnected> {
    let (head, body) = response.into_parts();
    let texts = |name| {
        head.headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    };
    let mut bytes = Vec::new();
    body.into_reader()
        .read_to_end(&mut bytes)
        .map_err(|cause| disconnected(cause.into()))?;
    Ok(Reply {
        status: head.status.as_u16(),
        body: bytes,
        retry_after: texts("retry-after")
            .find_map(|text| text.trim().parse().ok())
            .map(Duration::from_secs),
        warnings: texts("warning")
            .map(|header| warning_text(&header))
            .collect(),
    })
}

/// The text of `299 - "text"`.
fn warning_text(header: &str) -> String {
    let Some((_, quoted)) = header.split_once('"') else {
        return header.to_owned();
    };
    let (mut text, mut rest) = (String::new(), quoted.chars());
    while let Some(c) = rest.next().filter(|c| *c != '"') {
        text.extend(if c == '\\' { rest.next() } else { Some(c) });
    }
    text
}

fn disconnected(cause: ureq::Error) -> Disconnected {
    Disconnected(match cause {
        ureq::Error::Timeout(_) => "the server did not answer in time".to_owned(),
        ureq::Error::Io(cause) => format!("the connection was lost: {cause}"),
        other => format!("the request failed: {other}"),
    })
}

/// Running digests of one line for each request and reply, in the order in which they passed.
#[derive(Default)]
struct TrafficLog {
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    count: u64,
    requests: Hasher,
    replies: Hasher,
    deletes: Vec<String>,
}

impl TrafficLog {
    fn request(&self, request: &Request) {
        let line = Self::line(
            request.path,
            request.method.as_str(),
            request.body.map_or(&[], |(_, bytes)| bytes),
        );
        let mut entries = locked(&self.entries);
        entries.count += 1;
        entries.requests.update(line.as_bytes());
    }

    fn reply(&self, path: &str, status: &str, body: &[u8]) {
        let line = Self::line(path, status, body);
        locked(&self.entries).replies.update(line.as_bytes());
    }

    /// No body on a Secret's path is digested: the digest could be used to guess its values.
    fn line(path: &str, word: &str, body: &[u8]) -> String {
        if body.is_empty()
            || decoded_path(path)
                .split('/')
                .any(|segment| segment == "secrets")
        {
            format!("{word} {path}\n")
        } else {
            format!("{word} {path} {}\n", Digest::of(body))
        }
    }
}

/// A watch, taken a line at a time so that each event leaves one mark, however it was cut in transit.
struct Events {
    source: BufReader<BodyReader<'static>>,
    line: Cursor<Vec<u8>>,
    path: String,
    log: Arc<TrafficLog>,
    _keep: Box<dyn Send>,
}

impl Read for Events {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            if self.source.read_until(b'\n', &mut line)? > 0 {
                self.log.reply(&self.path, "event", &line);
            }
            self.line = Cursor::new(line);
        }
        self.line.read(buffer)
    }
}

#[cfg(test)]
mod tests;
