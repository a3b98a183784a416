//! Watching a ceremony's workloads until each has a verdict.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::landed::Written;
use crate::{
    cluster::{Address, Watches},
    diff,
    document::{
        Action, Entry,
        rollout::{BlockerCode, Evidence, Reading, Verdict},
    },
    engine::{
        ceremony::Ceremony,
        diagnose, inspect,
        plan::{Item, Steady},
    },
    model::{Code, Error, ObjectId, Release, Result},
    readiness::{self, Feed, Rules, Subject, Tracker},
};

const ROUND: Duration = Duration::from_millis(250);

pub struct Rollout<'a> {
    ceremony: &'a Ceremony<'a>,
    tracker: Tracker,
    watches: Watches<'a>,
    started: Instant,
    /// Readings from before the writes have sequence 1.
    sequence: u64,
    /// What is to be proved, and is not being waited for yet.
    expected: HashMap<ObjectId, Subject>,
    /// What is judged along with the rest, and is not waited for yet.
    followed: HashSet<ObjectId>,
    /// What the writes returned, which is all that `--no-wait` will know.
    returned: HashMap<ObjectId, Reading>,
    /// The written workloads that leave a field of their pod template to others.
    sharing_templates: HashMap<ObjectId, (Address, Entry)>,
    /// The latest verdicts, or `None` before the first.
    evidence: Option<Vec<Evidence>>,
}

impl<'a> Rollout<'a> {
    pub fn new(ceremony: &'a Ceremony<'a>, rules: Rules) -> Self {
        let (intent, cluster) = (&ceremony.intent, &ceremony.session.cluster);
        Self {
            ceremony,
            tracker: Tracker::new(&intent.ceremony, !intent.writes.is_empty()).with_rules(rules),
            sharing_templates: HashMap::new(),
            watches: Watches::new(cluster, &intent.release.namespace),
            started: cluster.clock.now(),
            sequence: 2,
            expected: HashMap::new(),
            followed: HashSet::new(),
            returned: HashMap::new(),
            evidence: None,
        }
    }

    pub fn evidence(&self) -> &[Evidence] {
        self.evidence.as_deref().unwrap_or_default()
    }

    pub fn into_evidence(self) -> Option<Vec<Evidence>> {
        self.evidence
    }

    /// A Job may end and delete itself within a second, so it is watched from before it is sent.
    pub fn watch_jobs<'i>(&mut self, ids: impl Iterator<Item = &'i ObjectId>) -> Result<()> {
        let feeds: BTreeSet<Feed> = ids.filter(|id| id.is_job()).map(Feed::of).collect();
        if feeds.is_empty() {
            Ok(())
        } else {
            self.watches.follow(feeds)
        }
    }

    pub fn expect_unchanged(&mut self, steady: &Steady) {
        let Some(reading) = steady.reading.clone() else {
            return;
        };
        let before = Reading {
            ceremony: self.ceremony.intent.ceremony.clone(),
            ..reading
        };
        let (id, uid, generation) = (
            steady.entry.object.clone(),
            steady.entry.uid.clone(),
            before.generation,
        );
        self.expect(Subject {
            id,
            uid,
            generation,
            before: Some(before),
            spec_changed: false,
            written: false,
        });
    }

    pub fn expect_written(&mut self, Written { task, landed }: &Written<'_>) {
        let id = task.item.id().clone();
        let Some(landed) = landed else {
            // It vanished unseen. No uid will match, so its verdict is that it is not proved.
            return self.expect(Subject {
                id,
                uid: String::new(),
                before: None,
                generation: 0,
                spec_changed: true,
                written: true,
            });
        };
        let Some(returned) = landed.reading.clone() else {
            return;
        };
        if task.item.address.resource.is_guessed && !self.has_something_to_prove(task.item) {
            return;
        }
        if (landed.entry.shared.iter()).any(|field| field.path.starts_with(".spec.template")) {
            let known = (task.item.address.clone(), landed.entry.clone());
            self.sharing_templates.insert(id.clone(), known);
        }
        self.tracker.wrote(&returned);
        let (uid, generation) = (returned.uid.clone(), returned.generation);
        let ceremony = self.ceremony.intent.ceremony.clone();
        self.returned.insert(
            id.clone(),
            Reading {
                ceremony,
                sequence: self.sequence,
                ..returned
            },
        );
        let before = if task.write.action == Action::Replace {
            None
        } else {
            task.write.reading.clone()
        };
        // A custom resource may keep its settings outside `spec`. A workload's generation also counts annotations.
        let spec_changed = before
            .as_ref()
            .is_none_or(|was| was.template_digest.is_none() && was.generation < generation)
            || generation > 0
                && task
                    .reviewed
                    .diff
                    .iter()
                    .any(|field| field.path.starts_with(".spec"));
        self.expect(Subject {
            id,
            uid,
            before,
            generation,
            spec_changed,
            written: true,
        });
    }

    /// By what the server says of a kind that was not served when the plan was made.
    fn has_something_to_prove(&self, item: &Item<'_>) -> bool {
        let discovery = self.ceremony.session.cluster.discovery();
        let served = discovery.and_then(|it| it.address(item.id(), item.api_version()));
        let has_status = served.map_or(true, |address| address.resource.has_status);
        readiness::needs_proof(item.rules, item.id(), has_status)
    }

    /// Follows the pod templates that others have changed only where they may. Returns whether there was one.
    fn follow_allowed_edits(&mut self, evidence: &[Evidence]) -> bool {
        let is_superseded = |it: &&Evidence| {
            (it.blockers.iter()).any(|blocker| blocker.code == BlockerCode::Superseded)
        };
        let mut followed = false;
        for superseded in evidence.iter().filter(is_superseded) {
            if let Some((address, entry)) = self.sharing_templates.get(&superseded.object)
                && let Ok(Some(live)) = self.ceremony.session.cluster.read(address)
                && diff::drift(entry, Some(&live), &self.ceremony.manager).is_none()
            {
                let reading = readiness::reading(Rules::default(), "", 1, Timestamp::now(), &live);
                followed |= self.tracker.accept(&reading);
            }
        }
        followed
    }

    fn expect(&mut self, subject: Subject) {
        self.expected.insert(subject.id.clone(), subject);
    }

    /// A pod that crashes until a hook has run is then seen to be waiting for it, and gets its next restart.
    pub fn follow(&mut self, objects: &[ObjectId]) {
        for subject in objects.iter().filter_map(|id| self.expected.remove(id)) {
            self.followed.insert(subject.id.clone());
            self.tracker.track(subject);
        }
    }

    /// The latest verdicts on what is waited for.
    fn awaited(&self) -> impl Iterator<Item = &Evidence> {
        self.evidence()
            .iter()
            .filter(|evidence| !self.followed.contains(&evidence.object))
    }

    /// The next wave may depend on this one, so its Jobs have to be seen to complete and its pods to be there.
    pub fn await_wave(&mut self, objects: &[ObjectId]) -> Result<()> {
        self.await_all(objects)?;
        let is_needed = |evidence: &&Evidence| evidence.object.is_job() || evidence.lacks_pods();
        let unproved = self
            .awaited()
            .filter(is_needed)
            .filter(|evidence| evidence.verdict != Verdict::Ready);
        let suffix = "; what is ordered after it was not written";
        Error::all(
            unproved
                .map(|evidence| self.failure(Code::RolloutFailed, evidence, suffix))
                .collect(),
        )
    }

    /// Returns the deadline, which the policy's checks share.
    pub fn await_all(&mut self, objects: &[ObjectId]) -> Result<Instant> {
        let (session, clock) = (self.ceremony.session, &self.ceremony.session.cluster.clock);
        let deadline = clock.now() + self.ceremony.options.timeout;
        for subject in objects.iter().filter_map(|id| self.expected.remove(id)) {
            self.tracker.track(subject);
        }
        objects.iter().for_each(|id| _ = self.followed.remove(id));
        let (mut wait, mut asked) = (Duration::ZERO, clock.now());
        loop {
            self.watches.feed(&mut self.tracker, wait)?;
            if clock.since(asked) >= Duration::from_secs(1) {
                inspect::answer_wanted(&session.cluster, &mut self.tracker);
                asked = clock.now();
            }
            self.sequence += 1;
            let judging = clock.now();
            let mut evidence =
                self.tracker
                    .judge(clock.since(self.started), self.sequence, Timestamp::now());
            if self.follow_allowed_edits(&evidence) && clock.now() < deadline {
                continue;
            }
            inspect::redact(&session.cluster, &mut evidence);
            session.observer.rollouts(&evidence);
            self.evidence = Some(evidence);
            let has = |verdict| self.awaited().any(|evidence| evidence.verdict == verdict);
            if has(Verdict::Violated) {
                self.fail_with(Verdict::Violated)?;
            }
            if !has(Verdict::Pending) {
                return Ok(deadline);
            }
            if clock.now() >= deadline {
                self.fail_with(Verdict::Pending)?;
            }
            // Events of a large release are gathered, so that judging them does not take the whole machine.
            self.ceremony
                .pause((clock.since(judging) * 8).max(Duration::from_millis(10)))?;
            wait = ROUND;
        }
    }

    /// Explains the rollouts that have this verdict, and reports them.
    fn fail_with(&self, verdict: Verdict) -> Result<()> {
        let failed: Vec<&Evidence> = self
            .evidence()
            .iter()
            .filter(|evidence| evidence.verdict == verdict)
            .collect();
        diagnose::explain(self.ceremony.session, &failed);
        let late = format!(" (gave up after {:?})", self.ceremony.options.timeout);
        let (code, suffix) = if verdict == Verdict::Violated {
            (Code::RolloutFailed, "")
        } else {
            (Code::RolloutTimeout, &*late)
        };
        Error::all(
            failed
                .iter()
                .map(|evidence| self.failure(code, evidence, suffix))
                .collect(),
        )
    }

    pub fn skip(&mut self, objects: &[ObjectId]) {
        let evidence = self.evidence.get_or_insert_default();
        for subject in objects.iter().filter_map(|id| self.expected.remove(id)) {
            let unwritten = || {
                subject.before.clone().map(|before| Reading {
                    sequence: self.sequence,
                    ..before
                })
            };
            let after = self.returned.remove(&subject.id).or_else(unwritten);
            evidence.extend(after.map(|after| readiness::not_awaited(&subject, after)));
        }
    }

    fn failure(&self, code: Code, evidence: &Evidence, suffix: &str) -> Error {
        let Release { name, namespace } = &self.ceremony.intent.release;
        let message = format!("{}: {}{suffix}", evidence.object, evidence.summary);
        let or_wait = if code == Code::RolloutTimeout {
            " or raise --timeout,"
        } else {
            ""
        };
        if self.ceremony.intent.lock.is_none() {
            return Error::failed(code, message).hint(format!(
                "mend the cause{or_wait} and retire again; --no-hooks leaves the hooks out"
            ));
        }
        let mut hint = format!("mend the cause{or_wait} and deploy again");
        if evidence
            .blockers
            .iter()
            .any(|blocker| blocker.code == BlockerCode::JobFailed)
        {
            hint += &format!(
                ", with --replace job/{} if the failed Job is still there",
                evidence.object.name
            );
        }
        if self
            .ceremony
            .previous
            .status
            .success_before(self.ceremony.intent.lock.as_ref())
            .is_some()
        {
            hint += &format!(
                "; `kubectl ceremony rollback {name} -n {namespace}` restores the last success"
            );
        }
        Error::failed(code, message).hint(hint)
    }
}
