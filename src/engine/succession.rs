//! Taking an unfinished ceremony over from the process that held it.

use std::time::Duration;

use super::{
    RunOptions, Session,
    apply::{Candidate, Ceremony},
    state::{ReleaseState, unknown_release},
};
use crate::{
    cluster::HeadSlot,
    document::{Holder, Intent, Stored, Vacancy},
    model::{Code, Error, Result},
    release::{self, LeaseWatch, Sign},
    workspace::{Event, Past},
};

/// Waits until the holder may be replaced, and returns the head as it was then.
pub fn await_vacancy(session: &Session<'_>, mut slot: HeadSlot, holder: &Holder) -> Result<(HeadSlot, Vacancy)> {
    let (release, watch) = (slot.release.clone(), LeaseWatch::new(holder));
    let (since, mut watched) = (session.cluster.clock.now(), Duration::ZERO);
    loop {
        let now = slot.sound().and_then(|head| head.holder.as_ref()).filter(|now| now.ceremony == holder.ceremony);
        let now = now.ok_or_else(|| {
            Error::refused(Code::OtherCeremony, format!("ceremony {} ended meanwhile", holder.ceremony))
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
                return Err(Error::refused(Code::HeadHeld, message).hint("wait for it, or stop that process first"));
            }
            Sign::Undecided(left) => {
                if watched.is_zero() {
                    let who = format!("{} on {}", now.attempt.actor, now.attempt.host);
                    session
                        .observer
                        .note(&format!("waiting up to {}s to see whether {who} is still at work", left.as_secs()));
                }
                session.cluster.clock.sleep(left.min(Duration::from_millis(500)))?;
            }
        }
        watched = session.cluster.clock.since(since);
        slot = session.cluster.head(&release)?;
    }
}

pub fn take_over<'a>(
    session: &'a Session<'a>,
    state: &ReleaseState,
    intent: Stored<Intent>,
    options: &'a RunOptions,
) -> Result<Ceremony<'a>> {
    let ended = || unknown_release(&state.slot.release);
    let holder = state.head().and_then(|head| head.holder.as_ref()).ok_or_else(ended)?;
    let (slot, vacancy) = await_vacancy(session, state.slot.clone(), holder)?;
    let candidate = Candidate::prepare(session, &intent, session.cluster.actor()?, options)?;
    let next =
        slot.sound().and_then(|head| release::take_over(head, candidate.attempt.clone(), vacancy)).ok_or_else(ended)?;
    let ceremony = candidate.seize(session, state, &slot, next, intent, options)?;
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
pub fn journals(ceremony: &Ceremony<'_>) -> Vec<Option<Past>> {
    let attempts = ceremony.holder().interruptions.iter();
    attempts.map(|earlier| Past::of(&ceremony.session.workspace, &ceremony.intent.release, &earlier.attempt)).collect()
}
