//! The head's transitions. Each is stored by compare-and-swap on the head that it was computed from.
//!
//! ```text
//! none, committed, failed ── take ──► applying ── finish ──► committed, failed
//!                                      ▲    │
//!                                      └────┘ renew, step_down, take_over
//! ```

use super::stale::stale;
use crate::{
    document::{
        Attempt, Base, Document, Head, Holder, Interruption, LockRef, Outcome, Phase, Receipt,
        Stored, Vacancy,
    },
    model::{Code, Digest, Error, Release, Result},
};

/// What the head records of a receipt.
#[derive(Debug, Clone)]
pub struct Ending {
    pub receipt: Digest,
    pub outcome: Outcome,
    pub lock: Option<LockRef>,
    pub environment: Option<String>,
}

impl Ending {
    pub fn of(receipt: &Stored<Receipt>) -> Self {
        Self {
            receipt: receipt.digest(),
            outcome: receipt.outcome,
            lock: receipt.status.lock.clone(),
            environment: receipt
                .status
                .project
                .as_ref()
                .map(|it| it.environment.clone()),
        }
    }
}

/// Refuses while a ceremony holds the head.
pub fn when_free(head: Option<&Head>) -> Result<()> {
    let Some((release, holder)) =
        head.and_then(|head| Some((&head.release, head.holder.as_ref()?)))
    else {
        return Ok(());
    };
    let (name, namespace, attempt) = (&release.name, &release.namespace, &holder.attempt);
    let message = format!(
        "ceremony {} holds release {release}: {} on {}, since {:.0}",
        holder.ceremony, attempt.actor, attempt.host, attempt.since
    );
    Err(Error::refused(Code::HeadHeld, message).hint(format!(
        "wait for it; if it has stopped, run `kubectl ceremony resume {name} -n {namespace}` \
         or `kubectl ceremony abort {name} -n {namespace} --reason TEXT`, or deploy with --take-over"
    )))
}

/// Refuses unless the head is free and still the one that was planned against.
pub fn check_base(head: Option<&Head>, release: &Release, base: Base) -> Result<()> {
    when_free(head)?;
    let now = head.map(Head::base).unwrap_or_default();
    if now == base {
        return Ok(());
    }
    Err(stale(format!(
        "it was made at generation {} of {release}, and the head is now at {}",
        base.generation, now.generation
    )))
}

/// Begins a ceremony.
pub fn take(head: Option<&Head>, release: &Release, base: Base, holder: Holder) -> Result<Head> {
    check_base(head, release, base)?;
    Ok(Head {
        phase: Phase::Applying,
        holder: Some(holder),
        ..head.cloned().unwrap_or_else(|| unborn(release))
    })
}

fn unborn(release: &Release) -> Head {
    Head {
        schema: Head::SCHEMA.into(),
        release: release.clone(),
        generation: 0,
        phase: Phase::Failed,
        receipt: None,
        outcome: None,
        lock: None,
        environment: None,
        holder: None,
    }
}

/// The free head that the receipt of `generation` left.
pub fn rebuilt(release: &Release, generation: u64, ending: Ending) -> Head {
    Head {
        generation,
        phase: if ending.outcome.is_success() {
            Phase::Committed
        } else {
            Phase::Failed
        },
        receipt: Some(ending.receipt),
        outcome: Some(ending.outcome),
        lock: ending.lock,
        environment: ending.environment,
        ..unborn(release)
    }
}

pub fn holds(head: &Head, attempt: &str) -> bool {
    head.holder
        .as_ref()
        .is_some_and(|holder| holder.attempt.id == attempt && !holder.stepped_down)
}

/// `None` when `attempt` is not the holder.
fn amend(head: &Head, attempt: &str, change: impl FnOnce(&mut Holder)) -> Option<Head> {
    let mut next = holds(head, attempt).then(|| head.clone())?;
    change(next.holder.as_mut()?);
    Some(next)
}

pub fn renew(head: &Head, attempt: &str) -> Option<Head> {
    amend(head, attempt, |holder| {
        holder.renewals = holder.renewals.wrapping_add(1)
    })
}

/// Lets the next attempt begin without waiting out the lease.
pub fn step_down(head: &Head, attempt: &str) -> Option<Head> {
    amend(head, attempt, |holder| holder.stepped_down = true)
}

/// Continues the same ceremony under a new attempt. `None` when no ceremony is unfinished.
pub fn take_over(head: &Head, successor: Attempt, vacancy: Vacancy) -> Option<Head> {
    let mut next = head.clone();
    let holder = next.holder.as_mut()?;
    let taken_over_at = successor.since;
    let Attempt {
        id,
        actor,
        host,
        since,
        ..
    } = std::mem::replace(&mut holder.attempt, successor);
    holder.interruptions.push(Interruption {
        attempt: id,
        actor,
        host,
        since,
        taken_over_at,
        vacancy,
    });
    holder.stepped_down = false;
    holder.renewals = 0;
    Some(next)
}

pub fn finish(head: &Head, attempt: &str, ending: Ending) -> Option<Head> {
    holds(head, attempt).then(|| rebuilt(&head.release, head.generation.saturating_add(1), ending))
}
