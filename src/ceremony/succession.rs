//! Taking an unfinished ceremony over from the process that held it.

use std::time::{Duration, Instant};

use super::{
    RunOptions, Session,
    apply::{Candidate, Ceremony},
    ledger::{Ledger, unknown_release},
};
use crate::{
    cluster::HeadSlot,
    document::{Holder, Intent, Stored, Vacancy},
    model::{Error, Result},
    protocol::{self, LeaseWatch, Sign},
    workspace::{Event, Past},
};

/// Waits until the holder may be replaced, and returns the head as it was then.
pub(super) fn await_vacancy(session: &Session<'_>, mut slot: HeadSlot, holder: &Holder) -> Result<(HeadSlot, Vacancy)> {
    let (release, watch) = (slot.release.clone(), LeaseWatch::new(holder));
    let (since, mut watched) = (Instant::now(), Duration::ZERO);
    loop {
        let now = slot.sound().and_then(|head| head.holder.as_ref()).filter(|now| now.ceremony == holder.ceremony);
        let now = now.ok_or_else(|| {
            Error::refused("other_ceremony", format!("ceremony {} ended meanwhile", holder.ceremony))
                .hint("look at `kubectl ceremony status`")
        })?;
        let gone =
            Past::of(&session.workspace, &release, &now.attempt.id).is_some_and(|past| past.proves_gone(&now.attempt));
        match watch.observe(now, watched, gone) {
            Sign::Vacant(vacancy) => return Ok((slot, vacancy)),
            Sign::Alive => {
                let message = format!(
                    "ceremony {} is still running: {} on {} is renewing its lease",
                    now.ceremony, now.attempt.actor, now.attempt.host
                );
                return Err(Error::refused("head_held", message).hint("wait for it, or stop that process first"));
            }
            Sign::Undecided(left) => {
                if watched.is_zero() {
                    let who = format!("{} on {}", now.attempt.actor, now.attempt.host);
                    session
                        .observer
                        .note(&format!("waiting up to {}s to see whether {who} is still at work", left.as_secs()));
                }
                session.cluster.stop.sleep(left.min(Duration::from_millis(500)))?;
            }
        }
        watched = since.elapsed();
        slot = session.cluster.head(&release)?;
    }
}

pub(super) fn take_over<'a>(
    session: &'a Session<'a>,
    ledger: &Ledger,
    intent: Stored<Intent>,
    options: &'a RunOptions,
) -> Result<Ceremony<'a>> {
    let ended = || unknown_release(&ledger.slot.release);
    let holder = ledger.head().and_then(|head| head.holder.as_ref()).ok_or_else(ended)?;
    let (slot, vacancy) = await_vacancy(session, ledger.slot.clone(), holder)?;
    let candidate = Candidate::prepare(session, &intent, session.cluster.actor()?, options)?;
    let next = slot
        .sound()
        .and_then(|head| protocol::take_over(head, candidate.attempt.clone(), vacancy))
        .ok_or_else(ended)?;
    let ceremony = candidate.seize(session, ledger, &slot, next, intent, options)?;
    let earlier = journals(&ceremony).into_iter().flatten().flat_map(|past| past.events);
    let mut progress = ceremony.progress();
    progress
        .steps
        .extend(earlier.filter_map(|event| if let Event::Step { step } = event { Some(*step) } else { None }));
    progress.doubt_all(&ceremony.intent);
    drop(progress);
    Ok(ceremony)
}

/// The journal of each earlier attempt, where this workspace has it.
pub(super) fn journals(ceremony: &Ceremony<'_>) -> Vec<Option<Past>> {
    let attempts = ceremony.holder().interruptions.iter();
    attempts.map(|earlier| Past::of(&ceremony.session.workspace, &ceremony.intent.release, &earlier.attempt)).collect()
}
