//! When a holder may be replaced. Only the watcher's own monotonic clock counts: clocks of two machines may differ.

use std::time::Duration;

use crate::document::{Holder, Vacancy};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Vacant(Vacancy),
    /// The holder renewed, or another took its place.
    Alive,
    /// This much of the lease is left.
    Undecided(Duration),
}

#[derive(Debug, Clone)]
pub struct LeaseWatch {
    first: Holder,
}

impl LeaseWatch {
    pub fn new(holder: &Holder) -> Self {
        Self {
            first: holder.clone(),
        }
    }

    /// `watched` is the time from the answer that `new` saw to the request that found `holder`.
    pub fn observe(&self, holder: &Holder, watched: Duration, process_is_gone: bool) -> Sign {
        let lease = Duration::from_secs(holder.attempt.lease_seconds.into());
        if holder.stepped_down {
            Sign::Vacant(Vacancy::SteppedDown)
        } else if process_is_gone {
            Sign::Vacant(Vacancy::ProcessGone)
        } else if (&holder.attempt.id, holder.renewals)
            != (&self.first.attempt.id, self.first.renewals)
        {
            Sign::Alive
        } else if watched >= lease {
            Sign::Vacant(Vacancy::LeaseExpired)
        } else {
            Sign::Undecided(lease - watched)
        }
    }
}
