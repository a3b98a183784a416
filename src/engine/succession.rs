//! Taking an unfinished ceremony over from the process that held it.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    archive,
    ceremony::{Candidate, Ceremony},
    observation::Observation,
    options::RunOptions,
    session::Session,
    state::{ReleaseState, unknown_release},
};
use crate::{
    cluster::HeadSlot,
    document::{Holder, Intent, Kind, Stored, Vacancy},
    model::{Code, Error, ObjectId, Result},
    policy,
    release::{self, LeaseWatch, Sign},
    workspace::{Event, Past},
};

/// Waits until the holder may be replaced, and returns the head as it was then.
pub fn await_vacancy(
    session: &Session<'_>,
    mut slot: HeadSlot,
    holder: &Holder,
) -> Result<(HeadSlot, Vacancy)> {
    let (release, watch) = (slot.release.clone(), LeaseWatch::new(holder));
    let (since, mut watched) = (session.cluster.clock.now(), Duration::ZERO);
    loop {
        let now = slot
            .sound()
            .and_then(|head| head.holder.as_ref())
            .filter(|now| now.ceremony == holder.ceremony);
        let now = now.ok_or_else(|| {
            Error::refused(
                Code::OtherCeremony,
                format!("ceremony {} ended meanwhile", holder.ceremony),
            )
            .hint("look at `kubectl ceremony status`")
        })?;
        let gone = Past::of(&session.workspace, &release, &now.attempt.id)
            .is_some_and(|past| past.proves_gone(&now.attempt));
        match watch.observe(now, watched, gone) {
            Sign::Vacant(vacancy) => return Ok((slot, vacancy)),
            Sign::Alive => {
                let message = format!(
                    "ceremony {} is still running: {} on {} is renewing its lease",
                    now.ceremony, now.attempt.actor, now.attempt.host
                );
                return Err(Error::refused(Code::HeadHeld, message)
                    .hint("wait for it, or stop that process first"));
            }
            Sign::Undecided(left) => {
                if watched.is_zero() {
                    let who = format!("{} on {}", now.attempt.actor, now.attempt.host);
                    session.observer.note(&format!(
                        "waiting up to {}s to see whether {who} is still at work",
                        left.as_secs()
                    ));
                }
                session
                    .cluster
                    .clock
                    .sleep(left.min(Duration::from_millis(500)))?;
            }
        }
        watched = session.cluster.clock.since(since);
        slot = session.cluster.head(&release)?;
    }
}

/// Without `goes_on`, it is taken over only to be aborted.
pub fn take_over<'a>(
    session: &'a Session<'a>,
    state: &ReleaseState,
    intent: &Stored<Intent>,
    goes_on: bool,
    options: &'a RunOptions,
) -> Result<Ceremony<'a>> {
    let mut granted = intent.authorisation.clone();
    if intent.kind == Kind::Rebuild {
        granted.recorded_rules = state.status().rules;
    }
    let remarks = options.remarks.clone().or(intent.remarks.clone());
    policy::check_ending(&granted, &remarks, options.key(), goes_on, Timestamp::now())?;
    let ended = || unknown_release(&state.slot.release);
    let holder = state
        .head()
        .and_then(|head| head.holder.as_ref())
        .ok_or_else(ended)?;
    let (slot, vacancy) = await_vacancy(session, state.slot.clone(), holder)?;
    let candidate = Candidate::prepare(session, intent, session.cluster.actor()?, options)?;
    let next = slot
        .sound()
        .and_then(|head| release::take_over(head, candidate.attempt.clone(), vacancy))
        .ok_or_else(ended)?;
    let mut ceremony = candidate.seize(session, state, &slot, next, intent, options)?;
    ceremony.storage = archive::found(session, intent);
    let earlier = EarlierAttempts::of(&ceremony);
    ceremony.earlier = earlier.observations(intent);
    for event in earlier
        .journals
        .into_iter()
        .flatten()
        .flat_map(|past| past.events)
    {
        if let Event::Step { step } = event {
            ceremony.add_children([*step]);
        }
    }
    Ok(ceremony)
}

/// What this workspace knows of the attempts that were interrupted.
pub struct EarlierAttempts {
    /// `None` for an attempt whose journal is elsewhere.
    journals: Vec<Option<Past>>,
}

impl EarlierAttempts {
    pub fn of(ceremony: &Ceremony<'_>) -> Self {
        let attempts = ceremony.lease.holder.interruptions.iter();
        let journal = |attempt| {
            Past::of(
                &ceremony.session.workspace,
                &ceremony.intent.release,
                attempt,
            )
        };
        let mut journals: Vec<_> = attempts.map(|earlier| journal(&earlier.attempt)).collect();
        if ceremony.intent.kind == Kind::Rebuild {
            // It settles for the attempts that the lost head named, and nothing is known of those.
            journals.push(None);
        }
        Self { journals }
    }

    pub fn may_have_sent(&self, id: &ObjectId) -> bool {
        self.journals
            .iter()
            .any(|past| past.as_ref().is_none_or(|past| past.may_have_written(id)))
    }

    /// Reading an object settles a write. Only a journal can tell what became of a delete.
    pub fn observations(&self, intent: &Intent) -> Vec<Observation> {
        let writes = intent
            .writes
            .iter()
            .map(|write| Observation::WriteInDoubt(write.object.clone()));
        let sent = intent
            .removals
            .iter()
            .map(|removal| &removal.object)
            .filter(|id| self.may_have_sent(id));
        let accepted = self
            .journals
            .iter()
            .flatten()
            .flat_map(Past::accepted_removals);
        writes
            .chain(sent.cloned().map(Observation::RemovalInDoubt))
            .chain(accepted.cloned().map(Observation::RemovalAccepted))
            .collect()
    }
}
