//! The short-lived leave to send a write.

use std::time::{Duration, Instant, SystemTime};

use super::{Clock, Fault};

/// Leave to write. It is given after the write's preconditions were read, so whatever a later holder writes
/// breaks them. It also lapses before the lease can, so a process that stalls with one sends nothing on waking.
#[derive(Clone, Copy)]
pub struct Permit {
    pub(super) renewed: Moment,
    pub(super) lasts: Duration,
}

impl Permit {
    /// The home namespace has to exist before a head can, and its create can overwrite nothing.
    pub fn to_create_the_home_namespace(clock: &Clock) -> Self {
        Self {
            renewed: Moment::now(clock),
            lasts: Duration::MAX,
        }
    }

    pub(super) fn check(self, clock: &Clock) -> Result<(), Fault> {
        if self.renewed.elapsed(clock) > self.lasts {
            Err(Fault::Unreachable(
                "the lease ran low before the write was sent".into(),
            ))
        } else {
            Ok(())
        }
    }
}

/// Both clocks, because the monotonic one stands still while a laptop sleeps.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now(clock: &Clock) -> Self {
        Self(clock.now(), SystemTime::now())
    }

    pub fn elapsed(self, clock: &Clock) -> Duration {
        clock
            .since(self.0)
            .max(self.1.elapsed().unwrap_or_default())
    }
}
