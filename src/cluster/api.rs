//! Requests through one proxy, with bounded retries.

use std::{
    io::BufRead,
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Backoff, Fault, Permit, Stop,
    throttle::{Place, Throttle},
};
use crate::{
    document::step::Step,
    kubectl::{Method, Proxy, Reply, Request},
    model::{locked, parse_json},
};

pub(super) const JSON: &str = "application/json";
/// Just over the server's own limit, so that its answer arrives first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Api {
    /// Watch threads share this, so it is closed explicitly and not by the last of them.
    proxy: RwLock<Option<Proxy>>,
    stop: Stop,
    pub throttle: Arc<Throttle>,
    pace: Mutex<Pace>,
}

#[derive(Default)]
struct Pace {
    /// After one request has run out of patience, the next thousand need not.
    impatient_until: Option<Instant>,
    fastest: Option<Duration>,
}

pub(super) fn request<'a>(method: Method, path: &'a str, body: Option<(&'a str, &'a [u8])>) -> Request<'a> {
    Request { method, path, accept: JSON, body, timeout: REQUEST_TIMEOUT }
}

pub(super) fn json(reply: &Reply) -> Result<Value, Fault> {
    parse_json(&reply.body).map_err(unreadable)
}

pub(super) fn unreadable(error: serde_json::Error) -> Fault {
    Fault::Unreachable(format!("the answer is not the JSON that was expected (at column {})", error.column()))
}

impl Api {
    pub fn new(proxy: Proxy, stop: &Stop) -> Self {
        Self { proxy: RwLock::new(Some(proxy)), stop: stop.clone(), throttle: Arc::default(), pace: Mutex::default() }
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        locked(&self.pace)
    }

    fn with_proxy<T>(&self, work: impl FnOnce(&Proxy) -> Result<T, crate::kubectl::Disconnected>) -> Result<T, Fault> {
        let proxy = self.proxy.read().unwrap_or_else(PoisonError::into_inner);
        let proxy = proxy.as_ref().ok_or_else(|| Fault::Unreachable("the proxy was closed".into()))?;
        work(proxy).map_err(|lost| Fault::Unreachable(lost.0))
    }

    pub fn once(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        self.exchange(self.throttle.enter(&self.stop), request)
    }

    /// A write, sent once. The permit and signals are checked last, since a busy server may have kept it waiting.
    pub fn permitted(&self, permit: Permit, request: &Request<'_>) -> Result<Reply, Fault> {
        let place = self.throttle.enter(&self.stop);
        self.stop.check().map_err(|stopped| Fault::Unreachable(stopped.message))?;
        permit.check()?;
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
        if (200..300).contains(&reply.status) { Ok(reply) } else { Err(Fault::of(&reply)) }
    }

    /// Only for requests that are safe to repeat: reads, dry runs, and writes with preconditions.
    pub fn call(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        self.call_within(request, PATIENCE)
    }

    pub fn call_within(&self, request: &Request<'_>, patience: Duration) -> Result<Reply, Fault> {
        let (mut backoff, mut since) = (Backoff::new(patience), Instant::now());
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
            if self.pace().impatient_until.is_some_and(|until| Instant::now() < until) {
                return Err(fault);
            }
            let Some(pause) = backoff.next_pause() else {
                self.pace().impatient_until = Some(Instant::now() + patience / 2);
                return Err(fault);
            };
            if self.stop.sleep(pause).is_err() {
                return Err(fault);
            }
        }
    }

    pub fn get(&self, path: &str) -> Result<Value, Fault> {
        json(&self.call(&request(Method::Get, path, None))?)
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, Fault> {
        json(&self.call(&request(method, path, Some((JSON, body.to_string().as_bytes()))))?)
    }

    pub fn stream(&self, path: &str) -> Result<(u16, Box<dyn BufRead + Send>), Fault> {
        self.with_proxy(|proxy| proxy.stream(path))
    }

    /// The fastest answer so far: about the link's round trip.
    pub fn round_trip(&self) -> Duration {
        self.pace().fastest.unwrap_or_default()
    }

    pub fn steps_so_far(&self) -> Vec<Step> {
        self.with_proxy(|proxy| Ok(proxy.steps_so_far())).unwrap_or_default()
    }

    pub fn close(&self) {
        self.proxy.write().unwrap_or_else(PoisonError::into_inner).take();
    }
}
