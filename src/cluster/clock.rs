//! Waiting: the time, backing off, and stopping when a signal asks for it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use crate::model::{Code, Error, Result};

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

    pub fn asked(&self) -> &AtomicBool {
        &self.0.asked
    }

    pub fn forced(&self) -> &AtomicBool {
        &self.0.forced
    }

    pub fn check(&self) -> Result<()> {
        if self.0.asked.load(SeqCst) {
            Err(Error::refused(Code::Interrupted, "stopped by a signal"))
        } else {
            Ok(())
        }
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

/// Real time or, in tests, time that passes only while someone sleeps.
pub trait Time: Send + Sync {
    fn now(&self) -> Instant;

    /// Ends early, with an error, when `stop` is asked.
    fn sleep(&self, duration: Duration, stop: &Stop) -> Result<()>;
}

pub(super) struct SystemTime;

impl Time for SystemTime {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration, stop: &Stop) -> Result<()> {
        stop.sleep(duration)
    }
}

/// What every wait on a cluster goes by.
#[derive(Clone)]
pub struct Clock {
    time: Arc<dyn Time>,
    pub stop: Stop,
}

impl Clock {
    pub fn new(time: Arc<dyn Time>, stop: Stop) -> Self {
        Self { time, stop }
    }

    pub fn now(&self) -> Instant {
        self.time.now()
    }

    pub fn since(&self, then: Instant) -> Duration {
        self.now().saturating_duration_since(then)
    }

    pub fn until(&self, deadline: Instant) -> Duration {
        deadline.saturating_duration_since(self.now())
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.time.sleep(duration, &self.stop)
    }

    pub fn backoff(&self, patience: Duration) -> Backoff<'_> {
        let now = self.now();
        Backoff {
            clock: self,
            first_started: now,
            started: now,
            patience,
            pause: Backoff::FIRST_PAUSE,
        }
    }
}

/// Doubling pauses within a time limit.
pub struct Backoff<'a> {
    clock: &'a Clock,
    first_started: Instant,
    started: Instant,
    patience: Duration,
    pause: Duration,
}

impl Backoff<'_> {
    const FIRST_PAUSE: Duration = Duration::from_millis(25);
    const RENEWABLE_FOR: u32 = 15;

    /// Starts afresh, unless it has already waited many times its patience.
    pub fn renew(&mut self) {
        if self.clock.since(self.first_started) < self.patience.saturating_mul(Self::RENEWABLE_FOR)
        {
            self.started = self.clock.now();
            self.pause = Self::FIRST_PAUSE;
        }
    }

    /// The next pause, or `None` once patience has run out.
    pub fn next_pause(&mut self) -> Option<Duration> {
        let left = self.patience.saturating_sub(self.clock.since(self.started));
        if left.is_zero() {
            return None;
        }
        self.pause = (self.pause * 2).min(Duration::from_secs(2));
        Some(self.pause.min(left))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_is_renewed_but_not_for_ever() {
        let patience = Duration::from_secs(1);
        let clock = Clock::new(Arc::new(SystemTime), Stop::default());
        let renewed_after = |waited| {
            let then = Instant::now() - waited;
            let mut backoff = Backoff {
                first_started: then,
                started: then,
                ..clock.backoff(patience)
            };
            backoff.renew();
            backoff.next_pause()
        };
        assert!(renewed_after(patience * 2).is_some());
        assert!(renewed_after(patience * Backoff::RENEWABLE_FOR).is_none());
    }
}
