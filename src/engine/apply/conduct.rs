//! A ceremony from taking the head to leaving a receipt.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use jiff::Timestamp;

use super::{RunOptions, progress::Progress};
use crate::{
    cluster::{HeadSlot, Lease, Permit},
    document::{Attempt, Document, Failure, Head, Holder, Intent, Outcome, Receipt, ReleaseStatus, Stored},
    engine::{
        Session,
        state::{ReleaseState, keep_receipt},
    },
    model::{Code, Digest, Error, ErrorKind, Release, Result, locked},
    release::{self, Ending},
    workspace::{Event, Journal},
};

const GENERATIONS_KEPT: u64 = 20;
const LAST_CONTACT: Duration = Duration::from_secs(20);
/// The errors after which no receipt can be written in good faith.
const UNFINISHED: [Code; 7] = [
    Code::Unreachable,
    Code::Unauthorized,
    Code::Interrupted,
    Code::HeadLost,
    Code::JournalUnwritable,
    Code::WrongCluster,
    Code::InputChanged,
];

/// How a command that may write has ended.
pub struct Conclusion {
    pub receipt: Stored<Receipt>,
    pub path: PathBuf,
    /// The receipt is an earlier one: there was nothing to do.
    pub repeated: bool,
    pub error: Option<Error>,
    /// The second half of `--rollback-on-failure`.
    pub rollback: Option<Box<Conclusion>>,
}

pub struct Ceremony<'a> {
    pub session: &'a Session<'a>,
    pub options: &'a RunOptions,
    pub intent: Stored<Intent>,
    pub manager: String,
    /// As it was before this ceremony.
    pub status: ReleaseStatus,
    lease: Lease,
    journal: Journal,
    progress: Mutex<Progress>,
}

/// An attempt whose journal exists, and which does not hold the head yet.
pub struct Candidate {
    pub attempt: Attempt,
    journal: Journal,
}

/// Sorts by time, and is unique without any coordination.
pub fn new_id() -> Result<String> {
    let random = getrandom::u64()
        .map_err(|cause| Error::refused(Code::NoRandomness, format!("the system gives no random numbers: {cause}")))?;
    Ok(format!("{:012x}{:012x}", Timestamp::now().as_millisecond(), random >> 16))
}

impl Candidate {
    pub fn prepare(session: &Session<'_>, intent: &Intent, actor: String, options: &RunOptions) -> Result<Self> {
        let id = new_id()?;
        let journal = Journal::create(&session.workspace, &intent.release, &id)?;
        let (ceremony, cluster) = (intent.ceremony.clone(), session.pin.cluster.uid.clone());
        journal.append([Event::Prepared { ceremony, cluster, plan: intent.plan.map(|plan| plan.digest) }])?;
        let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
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
        intent: Stored<Intent>,
        options: &'a RunOptions,
    ) -> Result<Ceremony<'a>> {
        let lease = match session.cluster.seize(slot, next) {
            Ok(Ok(lease)) => lease,
            Ok(Err(theirs)) => {
                self.journal.append([Event::Withdrawn])?;
                release::when_free(theirs.sound())?;
                return Err(Error::refused(Code::StalePlan, format!("the head of {} moved just now", slot.release))
                    .hint("look at `kubectl ceremony status`, then try again"));
            }
            Err(error) if error.code == Code::Unreachable => return Err(unfinished(error, &slot.release)),
            Err(error) => return Err(error),
        };
        let inventory = if intent.predecessor.is_some() { &intent.inherited } else { state.inventory() };
        let (manager, progress) = (intent.release.field_manager(), Mutex::new(Progress::from(inventory)));
        Ok(Ceremony {
            session,
            options,
            intent,
            manager,
            status: state.status(),
            lease,
            journal: self.journal,
            progress,
        })
    }
}

fn unfinished(mut error: Error, release: &Release) -> Error {
    let Release { name, namespace } = release;
    let way_on = match error.code {
        Code::HeadLost => format!(
            "see what became of it with `kubectl ceremony status {name} -n {namespace}`, and check for drift with `verify`"
        ),
        _ => format!(
            "the ceremony is unfinished: run `kubectl ceremony resume {name} -n {namespace}`, \
             or `kubectl ceremony abort {name} -n {namespace} --reason TEXT`"
        ),
    };
    let first = error.hint.take().filter(|_| error.code != Code::Unreachable);
    error.with_kind(ErrorKind::Unfinished).hint(first.map_or(way_on.clone(), |first| format!("{first}\n{way_on}")))
}

impl Ceremony<'_> {
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        locked(&self.progress)
    }

    pub fn holder(&self) -> &Holder {
        &self.lease.holder
    }

    /// Journals the events, with the steps that have ended since the last entry.
    pub fn log(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let steps = self.session.steps.take();
        self.progress().steps.extend(steps.iter().cloned());
        self.journal.append(steps.into_iter().map(|step| Event::Step { step: Box::new(step) }).chain(events))
    }

    pub fn confirm(&self) -> Result<Permit> {
        self.session.cluster.check_stop()?;
        self.lease.confirm()
    }

    /// Waits, unless a signal comes or the head is lost.
    pub fn pause(&self, time: Duration) -> Result<()> {
        let started = self.session.cluster.clock.now();
        loop {
            self.session.cluster.clock.sleep(
                time.saturating_sub(self.session.cluster.clock.since(started)).min(Duration::from_millis(500)),
            )?;
            self.lease.check()?;
            if self.session.cluster.clock.since(started) >= time {
                return Ok(());
            }
        }
    }

    /// Ends the ceremony with a receipt or, where none can be written in good faith, leaves it to be resumed.
    pub fn conclude(self, result: Result<Outcome>) -> Result<Conclusion> {
        let concluded = match result.and_then(|outcome| self.session.inputs.check_again().map(|()| outcome)) {
            Err(error) if UNFINISHED.contains(&error.code) => Err(error),
            Err(error) => self.close(Outcome::Failed, Some(error.with_kind(ErrorKind::Failed))),
            Ok(outcome) => self.close(outcome, None),
        };
        concluded.map_err(|error| {
            // Without a server, or with a write that may still land, the next holder has to wait for the lease.
            let in_doubt = self.session.cluster.clock.stop.forced().load(std::sync::atomic::Ordering::SeqCst);
            if !in_doubt && ![Code::Unreachable, Code::WrongCluster].contains(&error.code) {
                self.lease.step_down().ok();
            }
            self.log([]).ok();
            unfinished(error, &self.intent.release)
        })
    }

    fn close(&self, outcome: Outcome, error: Option<Error>) -> Result<Conclusion> {
        let (session, release) = (self.session, &self.intent.release);
        if !outcome.is_success() || self.intent.plan.is_none() {
            self.settle()?;
        }
        let lingering = self.lingering(&self.status.lingering, outcome)?;
        session.cluster.check_identity(&session.pin.cluster, LAST_CONTACT)?;
        self.log([])?;
        let mut receipt = self.receipt(outcome, error.as_ref());
        receipt.status.lingering = lingering;
        let receipt = receipt.sealed()?;
        let signature = self.options.signer.as_ref().map(|key| key.sign_receipt(receipt.bytes())).transpose()?;
        self.lease.confirm()?;
        session.cluster.store(release, receipt.generation, &receipt, signature.as_deref())?;
        self.lease.finish(&Ending { receipt: receipt.digest(), outcome, lock: receipt.status.lock.clone() })?;

        let lost = |error: Error| error.about("the ceremony has ended in the cluster, but its receipt is not on disk");
        let path = keep_receipt(&session.workspace, &receipt, signature.as_deref()).map_err(lost)?;
        self.log([Event::Finished { outcome, receipt: receipt.digest() }]).ok();
        self.trim(&receipt);
        Ok(Conclusion { receipt, path, repeated: false, error, rollback: None })
    }

    fn receipt(&self, outcome: Outcome, error: Option<&Error>) -> Receipt {
        let (intent, session) = (&*self.intent, self.session);
        let mut progress = std::mem::take(&mut *self.progress());
        progress.steps.extend(session.cluster.steps_so_far());
        progress.steps.sort_by_key(|step| step.started_at);
        let status = release::next_status(self.status.clone(), intent, outcome);
        Receipt {
            schema: Receipt::SCHEMA.into(),
            release: intent.release.clone(),
            generation: intent.base.generation.saturating_add(1),
            previous: intent.base.receipt,
            predecessor: intent.predecessor.clone(),
            ceremony: intent.ceremony.clone(),
            kind: intent.kind,
            outcome,
            failure: error.map(|error| Failure { code: error.code.to_string(), message: error.message.clone() }),
            actor: self.holder().attempt.actor.clone(),
            remarks: self.options.remarks.clone().or(intent.remarks.clone()),
            started_at: intent.started_at,
            finished_at: Timestamp::now(),
            target: session.pin.target(),
            kubectl: session.pin.kubectl,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            plan: intent.plan,
            lock: intent.lock.clone(),
            authorisation: intent.authorisation.clone(),
            interruptions: self.holder().interruptions.clone(),
            objects: progress.settled(intent),
            unproved: progress.unproved,
            rollouts: progress.rollouts,
            checks: progress.checks,
            absence: progress.absence,
            inventory: progress.inventory.into_values().collect(),
            rollback: status.rollback_target().cloned(),
            status,
            steps: progress.steps,
            seal: Digest::default(),
        }
    }

    /// Drops old records, and what interrupted attempts stored that no head ever reached.
    fn trim(&self, receipt: &Stored<Receipt>) {
        if receipt.generation <= GENERATIONS_KEPT && receipt.interruptions.is_empty() {
            return;
        }
        let reached = [receipt.digest(), self.intent.digest()];
        let trimmed = self.session.cluster.discard_records(&receipt.release, |record| {
            record.generation.saturating_add(GENERATIONS_KEPT) <= receipt.generation
                || record.generation == receipt.generation && !reached.contains(&record.digest)
        });
        if let Err(error) = trimmed {
            self.session.observer.warn(&format!("old records were not trimmed: {error}"));
        }
    }
}
