//! The engine's way to the cluster in memory: it stands in for kubectl, its proxies and the clock.

use std::{
    io::BufRead,
    panic::resume_unwind,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    kinds::Kind,
    log::Event,
    router::{Call, parse, reply},
    server::Server,
};
use crate::{
    cluster::{Backend, Batch, Channel, Dispatched, Probe, Stop, Time},
    diff::Redactor,
    document::step::{Step, argv_digest},
    kubectl::{Disconnected, Method, Paths, ProxyScope, Reply, Request},
    model::{Digest, Json, ObjectId, Packed, Result, locked},
};

/// Every sleep takes at least this long, which keeps the rounds of a wait few.
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Connection {
    server: Arc<Mutex<Server>>,
    epoch: Instant,
}

impl Connection {
    pub fn new(server: Arc<Mutex<Server>>) -> Self {
        Self {
            server,
            epoch: Instant::now(),
        }
    }

    /// A crash unwinds the command's stack, which frees its journal's lock as the death of a process would.
    fn exchange(&self, call: &Call<'_>) -> Result<Reply, Disconnected> {
        let mut server = locked(&self.server);
        let reply = server.exchange(call);
        if server.client.has_crashed {
            drop(server);
            resume_unwind(Box::new("crash"));
        }
        reply.ok_or_else(|| Disconnected("the connection was lost".into()))
    }

    fn apply_one(&self, object: &str, batch: &Batch<'_>) -> Result<Reply, Disconnected> {
        let id = ObjectId::of(&parse(object.as_bytes()));
        let kind = Kind::of(&id);
        let root = if kind.group.is_empty() { "api" } else { "apis" };
        let place = if kind.namespaced {
            format!("/namespaces/{}", id.namespace)
        } else {
            String::new()
        };
        let options = format!("fieldManager={}&force={}", batch.manager, batch.force);
        let path = format!(
            "/{root}/{}{place}/{}/{}?{options}",
            kind.api_version(),
            kind.plural,
            id.name
        );
        let body = Some(("application/apply-patch+yaml", object.as_bytes()));
        self.exchange(&Call::new(&Request {
            method: Method::Patch,
            path: &path,
            accept: "",
            body,
            timeout: TICK,
        }))
    }
}

impl Backend for Connection {
    fn open(&self, scope: ProxyScope) -> Result<Box<dyn Channel>> {
        Ok(Box::new(Proxy {
            connection: self.clone(),
            scope,
        }))
    }

    fn log_in(&self) -> Result<()> {
        Ok(())
    }

    /// Like kubectl, it sends a request for each object, goes on after a failure, and then returns none of them.
    fn apply(&self, batch: &Batch<'_>, _: &Redactor, _: &Stop) -> Result<Dispatched> {
        let (mut returned, mut complaints) = (Vec::new(), Vec::new());
        let (mut answered, mut refused) = (false, false);
        for object in &batch.objects {
            match self.apply_one(object, batch) {
                Ok(reply) => {
                    let body = parse(&reply.body);
                    if reply.status == 200 {
                        returned.push(Packed::from(body));
                    } else {
                        complaints.push(body.text("/message").to_owned());
                        answered = true;
                        refused |= matches!(reply.status, 403 | 422);
                    }
                }
                Err(Disconnected(why)) => complaints.push(why),
            }
        }
        if complaints.is_empty() {
            return Ok(Dispatched::Accepted(returned));
        }
        Ok(Dispatched::Doubtful {
            complaint: complaints.join(" "),
            answered,
            refused,
        })
    }

    fn probe(&self, probe: &Probe<'_>, _: &Stop) -> Result<Option<i32>> {
        panic!("no scenario has probes, and {} was run", probe.name)
    }

    fn time(&self) -> Arc<dyn Time> {
        Arc::new(self.clone())
    }

    fn allows_background_work(&self) -> bool {
        false
    }
}

impl Time for Connection {
    fn now(&self) -> Instant {
        self.epoch + locked(&self.server).now
    }

    fn sleep(&self, duration: Duration, stop: &Stop) -> Result<()> {
        stop.check()?;
        if !duration.is_zero() {
            locked(&self.server).pass_time(duration.max(TICK));
        }
        Ok(())
    }
}

struct Proxy {
    connection: Connection,
    scope: ProxyScope,
}

impl Proxy {
    fn allows(&self, call: &Call<'_>) -> bool {
        self.scope.methods.contains(&call.request.method)
            && match &self.scope.paths {
                Paths::Any => true,
                Paths::Only { exact, prefixes } => {
                    exact.contains(&call.path)
                        || prefixes.iter().any(|prefix| call.path.starts_with(prefix))
                }
            }
    }
}

impl Channel for Proxy {
    fn send(&self, request: &Request<'_>) -> Result<Reply, Disconnected> {
        let call = Call::new(request);
        if self.allows(&call) {
            return self.connection.exchange(&call);
        }
        let attempt = format!(
            "{} {} through the proxy to {}",
            request.method.as_str(),
            call.path,
            self.scope.purpose
        );
        locked(&self.connection.server)
            .log
            .push(Event::OutOfScope(attempt));
        Ok(reply(403, "Forbidden".into()))
    }

    fn stream(&self, path: &str) -> Result<(u16, Box<dyn BufRead + Send>), Disconnected> {
        panic!("without background work nothing is watched, and {path} was")
    }

    /// An audit wants at least one step in each receipt.
    fn steps_so_far(&self) -> Vec<Step> {
        if !self.scope.methods.contains(&Method::Put) {
            return Vec::new();
        }
        vec![Step {
            purpose: self.scope.purpose.clone(),
            argv: Vec::new(),
            argv_digest: argv_digest(&[]),
            exit_status: None,
            stdin_digest: Digest::default(),
            stdin_bytes: 0,
            stdout_digest: Digest::default(),
            stdout_bytes: 0,
            stderr_digest: Digest::default(),
            stderr_bytes: 0,
            started_at: Timestamp::now(),
            finished_at: Timestamp::now(),
            traffic: None,
        }]
    }
}
