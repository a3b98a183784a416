//! A ceremony that holds the head: its lease, its journal, and what it set out to do.

use std::{sync::Mutex, time::Duration};

use jiff::Timestamp;

use super::{
    conclude::{self, Previous},
    observation::Observation,
    options::RunOptions,
    session::Session,
    state::ReleaseState,
};
use crate::{
    cluster::{HeadSlot, Lease, Permit},
    document::{Attempt, Head, Holder, Intent, Storage, Stored, step::Step},
    model::{Code, Error, Result, locked},
    release,
    workspace::{Event, Journal},
};

pub struct Ceremony<'a> {
    pub session: &'a Session<'a>,
    pub options: &'a RunOptions,
    pub intent: Intent,
    pub manager: String,
    pub previous: Previous,
    /// What is known of the attempts before this one.
    pub earlier: Vec<Observation>,
    pub storage: Option<Storage>,
    /// `retire --all` leaves no Secret value behind in a stored lock.
    pub purges_locks: bool,
    pub lease: Lease,
    journal: Journal,
    /// The child processes that have ended, in this attempt and in earlier ones.
    children: Mutex<Vec<Step>>,
}

/// An attempt whose journal exists, and which does not hold the head yet.
pub struct Candidate {
    pub attempt: Attempt,
    journal: Journal,
}

/// Sorts by time, and is unique without any coordination.
pub fn new_id() -> Result<String> {
    let random = getrandom::u64().map_err(|cause| {
        Error::refused(
            Code::NoRandomness,
            format!("the system gives no random numbers: {cause}"),
        )
    })?;
    Ok(format!(
        "{:012x}{:012x}",
        Timestamp::now().as_millisecond(),
        random >> 16
    ))
}

impl Candidate {
    pub fn prepare(
        session: &Session<'_>,
        intent: &Intent,
        actor: String,
        options: &RunOptions,
    ) -> Result<Self> {
        let id = new_id()?;
        let journal = Journal::create(&session.workspace, &intent.release, &id)?;
        let (ceremony, cluster) = (intent.ceremony.clone(), session.pin.cluster.uid.clone());
        journal.append([Event::Prepared {
            ceremony,
            cluster,
            plan: intent.plan.map(|plan| plan.digest),
        }])?;
        let host = nix::unistd::gethostname()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let attempt = Attempt {
            id,
            actor,
            host,
            journal: journal.identity(),
            since: Timestamp::now(),
            lease_seconds: options.lease_seconds,
        };
        Ok(Self { attempt, journal })
    }

    pub fn holder(&self, intent: &Stored<Intent>) -> Holder {
        let (ceremony, attempt) = (intent.ceremony.clone(), self.attempt.clone());
        Holder {
            ceremony,
            intent: intent.digest(),
            attempt,
            renewals: 0,
            stepped_down: false,
            interruptions: Vec::new(),
        }
    }

    /// Puts `next` in the place of `slot`, or is refused because somebody else was first.
    pub fn seize<'a>(
        self,
        session: &'a Session<'a>,
        state: &ReleaseState,
        slot: &HeadSlot,
        next: Head,
        intent: &Intent,
        options: &'a RunOptions,
    ) -> Result<Ceremony<'a>> {
        let lease = match session.cluster.seize(slot, next) {
            Ok(Ok(lease)) => lease,
            Ok(Err(theirs)) => {
                self.journal.append([Event::Withdrawn])?;
                release::when_free(theirs.sound())?;
                return Err(Error::refused(
                    Code::StalePlan,
                    format!("the head of {} moved just now", slot.release),
                )
                .hint("look at `kubectl ceremony status`, then try again"));
            }
            Err(error) if error.code == Code::Unreachable => {
                return Err(conclude::unfinished(error, &slot.release));
            }
            Err(error) => return Err(error),
        };
        let inventory = if intent.inherited.is_empty() {
            state.inventory()
        } else {
            &intent.inherited
        };
        let previous = Previous {
            inventory: inventory.to_vec(),
            status: state.status(),
            outcome: state.last.as_ref().map(|last| last.outcome),
        };
        let mut intent = intent.clone();
        release::tombstones::add_for_deletes(&mut intent, inventory);
        Ok(Ceremony {
            session,
            options,
            manager: intent.release.field_manager(),
            intent,
            previous,
            earlier: Vec::new(),
            storage: None,
            purges_locks: false,
            lease,
            journal: self.journal,
            children: Mutex::default(),
        })
    }
}

impl Ceremony<'_> {
    /// Journals the events, with the children that have ended since the last entry.
    pub fn log(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let ended = self.session.steps.take();
        self.add_children(ended.iter().cloned());
        self.journal.append(
            ended
                .into_iter()
                .map(|step| Event::Step {
                    step: Box::new(step),
                })
                .chain(events),
        )
    }

    pub fn add_children(&self, children: impl IntoIterator<Item = Step>) {
        locked(&self.children).extend(children);
    }

    /// Every child process so far, those that are still serving too, in the order of their start.
    pub fn children(&self) -> Vec<Step> {
        let mut children = locked(&self.children).clone();
        children.extend(self.session.cluster.steps_so_far());
        children.sort_by_key(|step| step.started_at);
        children
    }

    pub fn confirm(&self) -> Result<Permit> {
        self.session.cluster.check_stop()?;
        self.lease.confirm()
    }

    /// Waits, unless a signal comes or the head is lost.
    pub fn pause(&self, time: Duration) -> Result<()> {
        let clock = &self.session.cluster.clock;
        let started = clock.now();
        loop {
            clock.sleep(
                time.saturating_sub(clock.since(started))
                    .min(Duration::from_millis(500)),
            )?;
            self.lease.check()?;
            if clock.since(started) >= time {
                return Ok(());
            }
        }
    }
}
