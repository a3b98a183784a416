//! Working side by side, backing off, and stopping when asked.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use crate::model::{Error, Result, locked};

/// A request to stop, from a signal.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<Flags>);

#[derive(Debug, Default)]
struct Flags {
    asked: AtomicBool,
    forced: AtomicBool,
}

impl Stop {
    /// Nothing new is dispatched.
    pub fn ask(&self) {
        self.0.asked.store(true, SeqCst);
    }

    /// What is in flight is killed too.
    pub fn force(&self) {
        self.0.forced.store(true, SeqCst);
    }

    pub fn forced(&self) -> &AtomicBool {
        &self.0.forced
    }

    pub fn check(&self) -> Result<()> {
        if self.0.asked.load(SeqCst) { Err(Error::refused("interrupted", "stopped by a signal")) } else { Ok(()) }
    }

    pub fn sleep(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            self.check()?;
            thread::sleep(left.min(Duration::from_millis(50)));
        }
        self.check()
    }
}

/// Doubling pauses within a time limit.
pub struct Backoff {
    first_started: Instant,
    started: Instant,
    patience: Duration,
    pause: Duration,
}

impl Backoff {
    const RENEWABLE_FOR: u32 = 15;

    pub fn new(patience: Duration) -> Self {
        let now = Instant::now();
        Self { first_started: now, started: now, patience, pause: Duration::from_millis(25) }
    }

    /// Starts afresh, unless it has already waited many times its patience.
    pub fn renew(&mut self) {
        if self.first_started.elapsed() < self.patience.saturating_mul(Self::RENEWABLE_FOR) {
            *self = Self { first_started: self.first_started, ..Self::new(self.patience) };
        }
    }

    /// The next pause, or `None` once patience has run out.
    pub fn next_pause(&mut self) -> Option<Duration> {
        let left = self.patience.checked_sub(self.started.elapsed())?;
        self.pause = (self.pause * 2).min(Duration::from_secs(2));
        Some(self.pause.min(left))
    }
}

/// Does two things at once, which saves a round trip where both ask the server.
pub fn both<A: Send, B>(first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, &first);
        let second = second();
        (other.ok().and_then(|other| other.join().ok()).unwrap_or_else(&first), second)
    })
}

/// Maps `items` on up to `workers` threads, keeping their order.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], workers: usize, work: impl Fn(usize, &T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(items.len())));
    let drain = || {
        loop {
            let index = next.fetch_add(1, SeqCst);
            let Some(item) = items.get(index) else { break };
            let result = work(index, item);
            locked(&results).push((index, result));
        }
    };
    thread::scope(|scope| {
        // If the system has no thread to give, this one does the work alone.
        (1..workers.min(items.len())).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, drain)));
        drain();
    });
    let mut results = std::mem::take(&mut *locked(&results));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_is_renewed_but_not_for_ever() {
        let patience = Duration::from_secs(1);
        let renewed_after = |waited| {
            let then = Instant::now() - waited;
            let mut backoff = Backoff { first_started: then, started: then, ..Backoff::new(patience) };
            backoff.renew();
            backoff.next_pause()
        };
        assert!(renewed_after(patience * 2).is_some());
        assert!(renewed_after(patience * Backoff::RENEWABLE_FOR).is_none());
    }
}
