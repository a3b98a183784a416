//! Watching a ceremony's workloads until each has a verdict.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Ceremony, task::Task};
use crate::{
    cluster::Watches,
    document::{
        Action, State,
        rollout::{BlockerCode, Evidence, Reading, Verdict},
    },
    engine::{diagnose, inspect},
    model::{Code, Error, ObjectId, Release, Result},
    readiness::{self, Feed, Subject, Tracker},
};

const ROUND: Duration = Duration::from_millis(250);

pub struct Rollout<'a> {
    ceremony: &'a Ceremony<'a>,

    tracker: Tracker,
    watches: Watches<'a>,
    started: Instant,
    /// Readings from before the writes have sequence 1.
    sequence: u64,
    /// What the writes returned, which is all that `--no-wait` will know.
    returned: HashMap<ObjectId, Reading>,
}

impl<'a> Rollout<'a> {
    pub fn new(ceremony: &'a Ceremony<'a>, writes: bool) -> Self {
        let (tracker, watches) = (
            Tracker::new(&ceremony.intent.ceremony, writes),
            Watches::new(&ceremony.session.cluster, &ceremony.intent.release.namespace),
        );
        Self {
            ceremony,
            tracker,
            watches,
            started: ceremony.session.cluster.clock.now(),
            sequence: 2,
            returned: HashMap::new(),
        }
    }

    /// A Job may end and delete itself within a second, so it is watched from before it is sent.
    pub fn watch_jobs<'i>(&mut self, ids: impl Iterator<Item = &'i ObjectId>) -> Result<()> {
        let feeds: BTreeSet<Feed> = ids.filter(|id| id.is_job()).map(Feed::of).collect();
        if feeds.is_empty() { Ok(()) } else { self.watches.follow(feeds) }
    }

    /// What is to be proved of a task that has been written.
    pub fn subject(&mut self, task: &Task<'_>) -> Option<Subject> {
        let id = task.item.id().clone();
        let Some(landed) = &task.landed else {
            // It vanished unseen. No uid will match, so its verdict is that it is not proved.
            return Some(Subject {
                id,
                uid: String::new(),
                before: None,
                generation: 0,
                spec_changed: true,
                written: true,
            });
        };
        let returned = landed.reading.clone()?;
        self.tracker.wrote(&returned);
        let (uid, generation) = (returned.uid.clone(), returned.generation);
        let ceremony = self.ceremony.intent.ceremony.clone();
        self.returned.insert(id.clone(), Reading { ceremony, sequence: self.sequence, ..returned });
        let before = task.write.reading.clone().filter(|_| task.write.action != Action::Replace);
        // A custom resource may keep its settings outside `spec`. A workload's generation also counts annotations.
        let spec_changed =
            before.as_ref().is_none_or(|was| was.template_digest.is_none() && was.generation < generation)
                || generation > 0 && task.reviewed.diff.iter().any(|field| field.path.starts_with(".spec"));
        Some(Subject { id, uid, before, generation, spec_changed, written: true })
    }

    /// The next wave may depend on this one, so its Jobs have to be seen to complete and its pods to be there.
    pub fn await_wave(&mut self, subjects: impl Iterator<Item = Subject>) -> Result<()> {
        self.await_all(subjects)?;
        let progress = self.ceremony.progress();
        let unproved = progress.rollouts.iter().filter(|evidence| {
            (evidence.object.is_job() || evidence.lacks_pods()) && evidence.verdict != Verdict::Ready
        });
        Error::all(
            unproved
                .map(|job| self.failure(Code::RolloutFailed, job, "; what is ordered after it was not written"))
                .collect(),
        )
    }

    /// Returns the deadline, which the policy's checks share.
    pub fn await_all(&mut self, subjects: impl Iterator<Item = Subject>) -> Result<Instant> {
        let session = self.ceremony.session;
        let deadline = self.ceremony.session.cluster.clock.now() + self.ceremony.options.timeout;
        subjects.for_each(|subject| self.tracker.track(subject));
        let (mut wait, mut asked) = (Duration::ZERO, self.ceremony.session.cluster.clock.now());
        loop {
            self.watches.feed(&mut self.tracker, wait)?;
            if self.ceremony.session.cluster.clock.since(asked) >= Duration::from_secs(1) {
                inspect::answer_wanted(&session.cluster, &mut self.tracker);
                asked = self.ceremony.session.cluster.clock.now();
            }
            self.sequence += 1;
            let judging = self.ceremony.session.cluster.clock.now();
            let mut evidence = self.tracker.judge(
                self.ceremony.session.cluster.clock.since(self.started),
                self.sequence,
                Timestamp::now(),
            );
            inspect::redact(&session.cluster, &mut evidence);
            session.observer.rollouts(&evidence);
            let has = |verdict| evidence.iter().any(|evidence| evidence.verdict == verdict);
            let ending = match (has(Verdict::Violated), has(Verdict::Pending)) {
                (true, _) => Some(Verdict::Violated),
                (false, true) if self.ceremony.session.cluster.clock.now() >= deadline => Some(Verdict::Pending),
                (false, true) => None,
                (false, false) => Some(Verdict::Ready),
            };
            let result = ending.map(|ending| self.ending(&evidence, ending));
            self.record(evidence);
            if let Some(result) = result {
                return result.map(|()| deadline);
            }
            // Events of a large release are gathered, so that judging them does not take the whole machine.
            self.ceremony
                .pause((self.ceremony.session.cluster.clock.since(judging) * 8).max(Duration::from_millis(10)))?;
            wait = ROUND;
        }
    }

    /// A Job that completed has finished even if the ceremony goes on to fail.
    fn record(&self, evidence: Vec<Evidence>) {
        let mut progress = self.ceremony.progress();
        for job in evidence.iter().filter(|evidence| readiness::job_finished(evidence)) {
            progress.mark(&job.object, State::Finished);
        }
        progress.rollouts = evidence;
    }

    fn ending(&self, evidence: &[Evidence], ending: Verdict) -> Result<()> {
        let failed: Vec<&Evidence> =
            evidence.iter().filter(|evidence| ending != Verdict::Ready && evidence.verdict == ending).collect();
        diagnose::explain(self.ceremony.session, &failed);
        let late = format!(" (gave up after {:?})", self.ceremony.options.timeout);
        let (code, suffix) =
            if ending == Verdict::Violated { (Code::RolloutFailed, "") } else { (Code::RolloutTimeout, &*late) };
        Error::all(failed.iter().map(|evidence| self.failure(code, evidence, suffix)).collect())
    }

    pub fn skip(&mut self, subjects: impl Iterator<Item = Subject>) {
        for subject in subjects {
            let unwritten = || subject.before.clone().map(|before| Reading { sequence: self.sequence, ..before });
            let after = self.returned.remove(&subject.id).or_else(unwritten);
            self.ceremony.progress().rollouts.extend(after.map(|after| readiness::not_awaited(&subject, after)));
        }
    }

    fn failure(&self, code: Code, evidence: &Evidence, suffix: &str) -> Error {
        let Release { name, namespace } = &self.ceremony.intent.release;
        let or_wait = if code == Code::RolloutTimeout { " or raise --timeout," } else { "" };
        let mut hint = format!("mend the cause{or_wait} and deploy again");
        if evidence.blockers.iter().any(|blocker| blocker.code == BlockerCode::JobFailed) {
            hint += &format!(", with --replace job/{} if the failed Job is still there", evidence.object.name);
        }
        if self.ceremony.status.success_before(self.ceremony.intent.lock.as_ref()).is_some() {
            hint += &format!("; `kubectl ceremony rollback {name} -n {namespace}` restores the last success");
        }
        Error::failed(code, format!("{}: {}{suffix}", evidence.object, evidence.summary)).hint(hint)
    }
}
