//! Requests through one proxy, with bounded retries.

use std::{
    io::BufRead,
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Address, Channel, Clock, Fault, Permit,
    throttle::{Place, Throttle},
};
use crate::{
    diff::Redactor,
    document::step::Step,
    kubectl::{Method, Reply, Request},
    model::{locked, parse_json},
};

pub(super) const JSON: &str = "application/json";
/// Just over the server's own limit, so that its answer arrives first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Api {
    /// Watch threads share this, so it is closed explicitly and not by the last of them.
    proxy: RwLock<Option<Box<dyn Channel>>>,
    pub clock: Clock,
    secrets: Arc<Redactor>,
    pub throttle: Arc<Throttle>,
    pace: Mutex<Pace>,
}

#[derive(Default)]
struct Pace {
    /// After one request has run out of patience, the next thousand need not.
    impatient_until: Option<Instant>,
    fastest: Option<Duration>,
}

pub(super) fn request<'a>(
    method: Method,
    path: &'a str,
    body: Option<(&'a str, &'a [u8])>,
) -> Request<'a> {
    Request {
        method,
        path,
        accept: JSON,
        body,
        timeout: REQUEST_TIMEOUT,
    }
}

pub(super) fn json(reply: &Reply) -> Result<Value, Fault> {
    parse_json(&reply.body).map_err(unreadable)
}

pub(super) fn unreadable(error: serde_json::Error) -> Fault {
    Fault::Unreachable(format!(
        "the answer is not the JSON that was expected (at column {})",
        error.column()
    ))
}

impl Api {
    pub fn new(proxy: Box<dyn Channel>, clock: &Clock, secrets: &Arc<Redactor>) -> Self {
        Self {
            proxy: RwLock::new(Some(proxy)),
            clock: clock.clone(),
            secrets: secrets.clone(),
            throttle: Arc::default(),
            pace: Mutex::default(),
        }
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        locked(&self.pace)
    }

    fn with_proxy<T>(
        &self,
        work: impl FnOnce(&dyn Channel) -> Result<T, crate::kubectl::Disconnected>,
    ) -> Result<T, Fault> {
        let proxy = self.proxy.read().unwrap_or_else(PoisonError::into_inner);
        let proxy = proxy
            .as_deref()
            .ok_or_else(|| Fault::Unreachable("the proxy was closed".into()))?;
        work(proxy).map_err(|lost| Fault::Unreachable(lost.0))
    }

    pub fn once(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        self.exchange(self.throttle.enter(&self.clock.stop), request)
    }

    /// A write, sent once. The permit and signals are checked last, since a busy server may have kept it waiting.
    pub fn permitted(&self, permit: Permit, request: &Request<'_>) -> Result<Reply, Fault> {
        let place = self.throttle.enter(&self.clock.stop);
        self.clock
            .stop
            .check()
            .map_err(|stopped| Fault::Unreachable(stopped.message))?;
        permit.check(&self.clock)?;
        self.exchange(place, request)
    }

    fn exchange(&self, place: Place<'_>, request: &Request<'_>) -> Result<Reply, Fault> {
        let sent = Instant::now();
        let reply = self.with_proxy(|proxy| proxy.send(request))?;
        let mut pace = self.pace();
        pace.fastest = Some(sent.elapsed().min(pace.fastest.unwrap_or(Duration::MAX)));
        drop(pace);
        if reply.status == 429 {
            place.turned_away(reply.retry_after)
        } else {
            place.answered()
        }
        if (200..300).contains(&reply.status) {
            Ok(reply)
        } else {
            Err(Fault::of(&reply, &self.secrets))
        }
    }

    /// Only for requests that are safe to repeat: reads, dry runs, and writes with preconditions.
    pub fn call(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        self.call_within(request, PATIENCE)
    }

    pub fn call_within(&self, request: &Request<'_>, patience: Duration) -> Result<Reply, Fault> {
        let (mut backoff, mut since) = (self.clock.backoff(patience), Instant::now());
        loop {
            let fault = match self.once(request) {
                Err(fault) if fault.is_transient() => fault,
                result => return result,
            };
            // A busy server that answers others is making progress.
            if fault.has_code(429) && self.throttle.has_answered_since(since) {
                backoff.renew();
                since = Instant::now();
            }
            if self
                .pace()
                .impatient_until
                .is_some_and(|until| self.clock.now() < until)
            {
                return Err(fault);
            }
            let Some(pause) = backoff.next_pause() else {
                self.pace().impatient_until = Some(self.clock.now() + patience / 2);
                return Err(fault);
            };
            if self.clock.sleep(pause).is_err() {
                return Err(fault);
            }
        }
    }

    pub fn get(&self, path: &str) -> Result<Value, Fault> {
        json(&self.call(&request(Method::Get, path, None))?)
    }

    /// `None` only when the server says that this very object is not there.
    pub fn read(&self, address: &Address) -> Result<Option<Value>, Fault> {
        self.object_or_absence(address, self.get(&address.path()))
    }

    pub fn read_once(&self, address: &Address) -> Result<Option<Value>, Fault> {
        let reply = self.once(&request(Method::Get, &address.path(), None));
        self.object_or_absence(address, reply.and_then(|reply| json(&reply)))
    }

    fn object_or_absence(
        &self,
        address: &Address,
        found: Result<Value, Fault>,
    ) -> Result<Option<Value>, Fault> {
        match found {
            Ok(object) => {
                self.secrets.learn(&object);
                Ok(Some(object))
            }
            Err(Fault::Rejected(status))
                if status.is_absence_of(&address.resource.plural, &address.id.name) =>
            {
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, Fault> {
        json(&self.call(&request(
            method,
            path,
            Some((JSON, body.to_string().as_bytes())),
        ))?)
    }

    pub fn stream(&self, path: &str) -> Result<(u16, Box<dyn BufRead + Send>), Fault> {
        self.with_proxy(|proxy| proxy.stream(path))
    }

    /// The fastest answer so far: about the link's round trip.
    pub fn round_trip(&self) -> Duration {
        self.pace().fastest.unwrap_or_default()
    }

    pub fn steps_so_far(&self) -> Vec<Step> {
        self.with_proxy(|proxy| Ok(proxy.steps_so_far()))
            .unwrap_or_default()
    }

    pub fn close(&self) {
        self.proxy
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
    }
}
