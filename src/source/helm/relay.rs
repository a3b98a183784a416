//! The cluster as helm sees it while it renders: a port on loopback that answers only GET.
//!
//! It answers for the version and the APIs itself, so that those can come from a file and can include the CRDs that the
//! chart is about to install. A `lookup` is passed on to the cluster, if there is one. Helm sends no token over plain
//! HTTP, so the secret that keeps other local users out is the first part of each path.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    diff::Redactor,
    document::{Capabilities, minor_version},
    model::{Code, Digest, Error, Json, Result, locked, split_api_version},
};

const MOST_HEAD_BYTES: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(5);

type Answer = (u16, Value);

pub struct Relay<'a> {
    pub capabilities: Capabilities,
    cluster: Option<&'a Cluster>,
    /// Learns the Secrets that are looked up.
    secrets: &'a Redactor,
    /// Every render gets the same answers, so that only what the chart makes up differs between two.
    answers: Mutex<HashMap<String, Answer>>,
    /// Why a lookup got no answer. That is the cluster's fault, and not the chart's.
    outage: Mutex<Option<Error>>,
}

impl<'a> Relay<'a> {
    pub fn new(
        capabilities: Capabilities,
        cluster: Option<&'a Cluster>,
        secrets: &'a Redactor,
    ) -> Self {
        Self {
            capabilities,
            cluster,
            secrets,
            answers: Mutex::default(),
            outage: Mutex::default(),
        }
    }

    /// Serves for as long as `work` takes, and gives it the kubeconfig that leads here.
    pub fn serve<T>(&self, work: impl FnOnce(&Value) -> Result<T>) -> Result<T> {
        let (listener, address) = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| listener.local_addr().map(|address| (listener, address)))
            .map_err(|cause| {
                Error::refused(
                    Code::ProxyFailed,
                    format!("cannot listen on loopback for helm: {cause}"),
                )
                .hint("bring up the loopback interface")
            })?;
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|cause| {
            Error::refused(
                Code::NoRandomness,
                format!("the system gives no random numbers: {cause}"),
            )
        })?;
        let secret = Digest::of(&random).hex();
        self.secrets.learn_text(&secret);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://{address}/{secret}")}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        });
        let is_done = AtomicBool::new(false);
        let result = thread::scope(|scope| {
            scope.spawn(|| {
                for stream in listener
                    .incoming()
                    .take_while(|_| !is_done.load(Ordering::SeqCst))
                    .flatten()
                {
                    thread::Builder::new()
                        .spawn_scoped(scope, || self.respond(stream, &secret))
                        .ok();
                }
            });
            let result = work(&kubeconfig);
            is_done.store(true, Ordering::SeqCst);
            TcpStream::connect(address).ok();
            result
        });
        locked(&self.outage).clone().map_or(result, Err)
    }

    fn respond(&self, mut stream: TcpStream, secret: &str) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (method, target) = request_line(&stream)?;
        let (given, path) = target
            .trim_start_matches('/')
            .split_once('/')
            .unwrap_or_default();
        // Comparing digests takes the same time however much of a guess is right.
        let (status, body) = if Digest::of(given.as_bytes()) != Digest::of(secret.as_bytes()) {
            failure(
                401,
                "Unauthorized",
                "this port is only for the helm that kubectl ceremony started",
            )
        } else if method != "GET" {
            failure(405, "MethodNotAllowed", "helm may only read the cluster")
        } else {
            self.answer(path)
        };
        let body = body.to_string();
        write!(
            stream,
            "HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        )
    }

    fn answer(&self, target: &str) -> Answer {
        let path = target.split('?').next().unwrap_or_default();
        let Capabilities { version, apis, .. } = &self.capabilities;
        let resources = |api_version: &str| {
            let Some(kinds) = apis.get(api_version) else {
                return not_found();
            };
            let kinds = kinds.iter().map(|it| json!({"name": it.plural, "kind": it.kind, "namespaced": it.namespaced, "verbs": ["get", "list"]}));
            (
                200,
                json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": kinds.collect::<Value>()}),
            )
        };
        match path.split('/').collect::<Vec<_>>()[..] {
            ["version"] => {
                let (major, minor) = minor_version(version).unwrap_or_default();
                (
                    200,
                    json!({"major": major.to_string(), "minor": minor.to_string(), "gitVersion": version}),
                )
            }
            ["api"] => (200, json!({"kind": "APIVersions", "versions": ["v1"]})),
            ["apis"] => (200, self.groups()),
            ["api", version] => resources(version),
            ["apis", group, version] => resources(&format!("{group}/{version}")),
            ["api" | "apis", ..] => self.look_up(path),
            _ => not_found(),
        }
    }

    fn groups(&self) -> Value {
        let mut groups = BTreeMap::<&str, Vec<Value>>::new();
        for api_version in self.capabilities.apis.keys().filter(|it| it.contains('/')) {
            let (group, version) = split_api_version(api_version);
            groups
                .entry(group)
                .or_default()
                .push(json!({"groupVersion": api_version, "version": version}));
        }
        let groups = groups.iter().map(|(name, versions)| json!({"name": name, "versions": versions, "preferredVersion": versions[0]}));
        json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups.collect::<Value>()})
    }

    fn look_up(&self, path: &str) -> Answer {
        let Some(cluster) = self.cluster else {
            return not_found();
        };
        let ask = || match cluster.get_for_another(&format!("/{path}")) {
            Ok(found) => {
                self.secrets.learn(&found);
                if found["kind"] == "SecretList" {
                    let as_secret = |item: &Value| json!({"kind": "Secret", "type": item["type"], "data": item["data"]});
                    found
                        .list("/items")
                        .iter()
                        .for_each(|item| self.secrets.learn(&as_secret(item)));
                }
                (200, found)
            }
            Err(fault) if fault.has_code(404) => not_found(),
            Err(fault) => {
                let error = fault.error().about("the chart's `lookup`");
                let answer = failure(403, "Forbidden", &error.message);
                *locked(&self.outage) = Some(error);
                answer
            }
        };
        locked(&self.answers)
            .entry(path.into())
            .or_insert_with(ask)
            .clone()
    }
}

fn request_line(stream: &TcpStream) -> io::Result<(String, String)> {
    let (mut source, mut head, mut piece) = (stream.take(MOST_HEAD_BYTES), Vec::new(), [0; 4096]);
    loop {
        let length = source.read(&mut piece)?;
        head.extend(&piece[..length]);
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if request
            .parse(&head)
            .map_err(io::Error::other)?
            .is_complete()
        {
            return Ok((
                request.method.unwrap_or_default().into(),
                request.path.unwrap_or_default().into(),
            ));
        }
        if length == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
}

fn not_found() -> Answer {
    failure(
        404,
        "NotFound",
        "the server could not find the requested resource",
    )
}

fn failure(code: u16, reason: &str, message: &str) -> Answer {
    (
        code,
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_get_with_the_secret_is_answered() {
        let (secrets, version) = (Redactor::default(), "v1.30.2".into());
        let relay = Relay::new(
            Capabilities {
                version,
                ..Capabilities::default()
            },
            None,
            &secrets,
        );
        let statuses = relay.serve(|kubeconfig| {
            let server = kubeconfig.text("/clusters/0/cluster/server");
            let (address, secret) = server
                .trim_start_matches("http://")
                .split_once('/')
                .unwrap();
            let status = |line: String| {
                let (mut stream, mut answer) =
                    (TcpStream::connect(address).unwrap(), String::new());
                write!(stream, "{line} HTTP/1.1\r\n\r\n").unwrap();
                stream.read_to_string(&mut answer).unwrap();
                answer[9..12].to_owned()
            };
            Ok([
                format!("GET /{secret}/version"),
                "GET /version".into(),
                "GET /guess/version".into(),
                format!("DELETE /{secret}/api/v1/namespaces/a"),
            ]
            .map(status))
        });
        assert_eq!(statuses.unwrap(), ["200", "401", "401", "405"]);
    }
}
