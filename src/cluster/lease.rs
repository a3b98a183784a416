//! Holding the head: taking it, renewing the lease, and giving it up.

use std::{
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread,
    time::Duration,
};

use super::{
    Cluster, HeadSlot, Permit,
    api::Api,
    head::{read, swap},
    permit::Moment,
};
use crate::{
    document::{Head, Holder},
    model::{Code, Error, Release, Result, locked},
    release::{self, Ending},
};

pub struct Lease {
    shared: Arc<Shared>,
    pub holder: Holder,
    /// Dropping it ends the renewals.
    _renewing: mpsc::Sender<()>,
}

struct Shared {
    api: Arc<Api>,
    release: Release,
    attempt: String,
    lease: Duration,
    held: Mutex<Held>,
}

struct Held {
    slot: HeadSlot,
    renewed: Moment,
}

impl Shared {
    fn held(&self) -> MutexGuard<'_, Held> {
        locked(&self.held)
    }

    fn lost(&self) -> Error {
        Error::refused(
            Code::HeadLost,
            format!("this process no longer holds the head of {}", self.release),
        )
    }

    /// Applies a transition of ours. It is tried again when something only touched the ConfigMap.
    fn advance(&self, transition: impl Fn(&Head, &str) -> Option<Head>) -> Result<()> {
        let mut held = self.held();
        for _ in 0..8 {
            let next = held
                .slot
                .sound()
                .and_then(|head| transition(head, &self.attempt))
                .ok_or_else(|| self.lost())?;
            let asked = Moment::now(&self.api.clock);
            held.slot = swap(&self.api, &held.slot, &next)?;
            // Our receipt counts even if the next ceremony has already taken the head.
            let reached =
                |head: &Head| *head == next || next.holder.is_none() && head.base() == next.base();
            if held.slot.sound().is_some_and(reached) {
                held.renewed = asked;
                return Ok(());
            }
        }
        Err(self.lost())
    }
}

impl Cluster {
    /// Puts `next` in the place of `slot`. The inner error is the head that another put there first.
    pub fn seize(&self, slot: &HeadSlot, next: Head) -> Result<Result<Lease, HeadSlot>> {
        let renewed = Moment::now(&self.clock);
        let slot = swap(self.head_api(), slot, &next)?;
        let holder = match &next.holder {
            Some(holder) if slot.sound() == Some(&next) => holder.clone(),
            _ => return Ok(Err(slot)),
        };
        let shared = Arc::new(Shared {
            api: self.head_api().clone(),
            release: next.release,
            attempt: holder.attempt.id.clone(),
            lease: Duration::from_secs(holder.attempt.lease_seconds.into()),
            held: Mutex::new(Held { slot, renewed }),
        });
        let (renewing, ended) = mpsc::channel();
        let renewer = shared.clone();
        // A failed renewal needs no handling here: `confirm` gives no permit until one succeeds.
        let renew = move || {
            while ended.recv_timeout(renewer.lease / 6) == Err(mpsc::RecvTimeoutError::Timeout) {
                renewer.advance(release::renew).ok();
            }
        };
        if self.backend.allows_background_work() {
            thread::Builder::new().spawn(renew).ok();
        }
        Ok(Ok(Lease {
            shared,
            holder,
            _renewing: renewing,
        }))
    }
}

impl Lease {
    /// Asks the server whether the head is still ours.
    pub fn confirm(&self) -> Result<Permit> {
        let shared = &self.shared;
        let overdue = shared.held().renewed.elapsed(&shared.api.clock) > shared.lease / 3;
        if overdue {
            shared.advance(release::renew)?;
        } else if !read(&shared.api, &shared.release)?
            .sound()
            .is_some_and(|head| release::holds(head, &shared.attempt))
        {
            return Err(shared.lost());
        }
        Ok(Permit {
            renewed: shared.held().renewed,
            lasts: shared.lease * 5 / 6,
        })
    }

    /// What the renewals have seen, without a request: for long waits.
    pub fn check(&self) -> Result<()> {
        let Ok(held) = self.shared.held.try_lock() else {
            return Ok(());
        };
        let ours = held
            .slot
            .sound()
            .is_some_and(|head| release::holds(head, &self.shared.attempt));
        if ours {
            Ok(())
        } else {
            Err(self.shared.lost())
        }
    }

    pub fn finish(&self, ending: &Ending) -> Result<()> {
        self.shared
            .advance(|head, attempt| release::finish(head, attempt, ending.clone()))
    }

    pub fn step_down(&self) -> Result<()> {
        self.shared.advance(release::step_down)
    }
}
