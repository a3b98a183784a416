//! A ceremony from taking the head to leaving a receipt.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{RunOptions, progress::Progress};
use crate::{
    ceremony::{
        Session,
        ledger::{Ledger, keep_receipt},
    },
    cluster::{HeadSlot, Permit, Tenure},
    document::{Attempt, Document, Failure, Head, Holder, Intent, Outcome, Receipt, Standing, Stored},
    model::{Digest, Error, ErrorKind, Release, Result, locked},
    protocol::{self, Ending},
    workspace::{Event, Journal},
};

const GENERATIONS_KEPT: u64 = 20;
const LAST_CONTACT: Duration = Duration::from_secs(20);
/// The errors after which no receipt can be written in good faith.
const UNFINISHED: [&str; 7] =
    ["unreachable", "unauthorized", "interrupted", "head_lost", "journal_unwritable", "wrong_cluster", "input_changed"];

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
    pub standing: Standing,
    tenure: Tenure,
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
        .map_err(|cause| Error::refused("no_randomness", format!("the system gives no random numbers: {cause}")))?;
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
        ledger: &Ledger,
        slot: &HeadSlot,
        next: Head,
        intent: Stored<Intent>,
        options: &'a RunOptions,
    ) -> Result<Ceremony<'a>> {
        let tenure = match session.cluster.seize(slot, next) {
            Ok(Ok(tenure)) => tenure,
            Ok(Err(theirs)) => {
                self.journal.append([Event::Withdrawn])?;
                protocol::when_free(theirs.sound())?;
                return Err(Error::refused("stale_plan", format!("the head of {} moved just now", slot.release))
                    .hint("look at `kubectl ceremony status`, then try again"));
            }
            Err(error) if error.code == "unreachable" => return Err(unfinished(error, &slot.release)),
            Err(error) => return Err(error),
        };
        let inventory = if intent.predecessor.is_some() { &intent.inherited } else { ledger.inventory() };
        let (manager, progress) = (intent.release.field_manager(), Mutex::new(Progress::from(inventory)));
        Ok(Ceremony {
            session,
            options,
            intent,
            manager,
            standing: ledger.standing(),
            tenure,
            journal: self.journal,
            progress,
        })
    }
}

fn unfinished(mut error: Error, release: &Release) -> Error {
    let Release { name, namespace } = release;
    let way_on = match error.code {
        "head_lost" => format!(
            "see what became of it with `kubectl ceremony status {name} -n {namespace}`, and check for drift with `verify`"
        ),
        _ => format!(
            "the ceremony is unfinished: run `kubectl ceremony resume {name} -n {namespace}`, \
             or `kubectl ceremony abort {name} -n {namespace} --reason TEXT`"
        ),
    };
    let first = error.hint.take().filter(|_| error.code != "unreachable");
    error.with_kind(ErrorKind::Unfinished).hint(first.map_or(way_on.clone(), |first| format!("{first}\n{way_on}")))
}

impl Ceremony<'_> {
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        locked(&self.progress)
    }

    pub fn holder(&self) -> &Holder {
        &self.tenure.holder
    }

    /// Journals the events, with the steps that have ended since the last entry.
    pub fn log(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let steps = self.session.steps.take();
        self.progress().steps.extend(steps.iter().cloned());
        self.journal.append(steps.into_iter().map(|step| Event::Step { step: Box::new(step) }).chain(events))
    }

    pub fn confirm(&self) -> Result<Permit> {
        self.session.cluster.stop.check()?;
        self.tenure.confirm()
    }

    /// Waits, unless a signal comes or the head is lost.
    pub fn pause(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            self.session.cluster.stop.sleep(time.saturating_sub(started.elapsed()).min(Duration::from_millis(500)))?;
            self.tenure.check()?;
            if started.elapsed() >= time {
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
            let in_doubt = self.session.cluster.stop.forced().load(std::sync::atomic::Ordering::SeqCst);
            if !in_doubt && !["unreachable", "wrong_cluster"].contains(&error.code) {
                self.tenure.step_down().ok();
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
        let lingering = self.lingering(&self.standing.lingering, outcome)?;
        session.cluster.check_identity(&session.pin.cluster, LAST_CONTACT)?;
        self.log([])?;
        let mut receipt = self.receipt(outcome, error.as_ref());
        receipt.standing.lingering = lingering;
        let receipt = receipt.sealed()?;
        let signature = self.options.signer.as_ref().map(|key| key.sign_receipt(receipt.bytes())).transpose()?;
        self.tenure.confirm()?;
        session.cluster.store(release, receipt.generation, &receipt, signature.as_deref())?;
        self.tenure.finish(&Ending { receipt: receipt.digest(), outcome, lock: receipt.standing.lock.clone() })?;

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
        let standing = protocol::next_standing(self.standing.clone(), intent, outcome);
        Receipt {
            schema: Receipt::SCHEMA.into(),
            release: intent.release.clone(),
            generation: intent.base.generation.saturating_add(1),
            previous: intent.base.receipt,
            predecessor: intent.predecessor.clone(),
            ceremony: intent.ceremony.clone(),
            kind: intent.kind,
            outcome,
            failure: error.map(|error| Failure { code: error.code.into(), message: error.message.clone() }),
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
            rollback: standing.rollback_target().cloned(),
            standing,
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
