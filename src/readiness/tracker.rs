//! Follows a ceremony's objects through watch events, and binds each rule's outcome into evidence.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;

use super::{
    audit,
    case::{Case, Memory, Others, Round, Subject},
    feed::{Collection, Event, Feed, Store},
    health::Rules,
    kind::Kind,
    kinds::{self, job},
    outcome::{Outcome, Ruling},
    seen::Seen,
};
use crate::{
    document::{
        policy::HealthRule,
        rollout::{BlockerCode, Evidence, Reading, Verdict},
    },
    model::{Digest, ObjectId},
};

/// How long a feed may lag behind a write before an object that it never showed is taken as gone.
const FEED_LAG: u64 = 20;
/// A Job that has deleted itself is only unproved, so it is given up sooner.
const JOB_FEED_LAG: u64 = 5;

#[derive(Debug)]
struct Tracked {
    subject: Subject,
    kind: Kind,
    feed: Feed,
    memory: Memory,
}

/// What a write returned.
#[derive(Debug)]
struct Written {
    generation: i64,
    template: Digest,
}

#[derive(Debug, Default)]
pub struct Tracker {
    ceremony: String,
    ceremony_wrote: bool,
    inspecting: bool,
    tracked: Vec<Tracked>,
    store: Store,
    /// By uid.
    written: HashMap<String, Written>,
    wanted: BTreeSet<ObjectId>,
    existing: HashMap<ObjectId, bool>,
    /// The Jobs and custom resources that were at work in the last round, as indexes of `tracked`.
    suppliers: BTreeSet<usize>,
    /// The same for everything that was starting, and was not merely waiting for the others.
    starting: BTreeSet<usize>,
    /// How many of `tracked` the last round knew.
    judged: usize,
    health_rules: Vec<HealthRule>,
}

impl Tracker {
    /// `ceremony_wrote`: it wrote anything at all, which may have mended a workload that it did not write.
    pub fn new(ceremony: &str, ceremony_wrote: bool) -> Self {
        Self {
            ceremony: ceremony.into(),
            ceremony_wrote,
            ..Self::default()
        }
    }

    /// Judges the state as it is, with no settling time or grace.
    pub fn for_inspection() -> Self {
        Self {
            inspecting: true,
            ..Self::default()
        }
    }

    pub fn with_rules(self, rules: Rules) -> Self {
        Self {
            health_rules: rules.policy.to_vec(),
            ..self
        }
    }

    pub fn track(&mut self, subject: Subject) {
        let rules = Rules::new(&self.health_rules);
        let (kind, feed) = (Kind::under(rules, &subject.id), Feed::of(&subject.id));
        self.tracked.push(Tracked {
            subject,
            kind,
            feed,
            memory: Memory::default(),
        });
    }

    /// Notes an object as its write returned it. Without this, a workload that is scaled before its feed
    /// has shown this ceremony's generation cannot be told from one whose pod template was changed.
    pub fn wrote(&mut self, reading: &Reading) {
        if let Some(digest) = reading.template_digest {
            self.written.insert(
                reading.uid.clone(),
                Written {
                    generation: reading.generation,
                    template: digest,
                },
            );
        }
    }

    /// Makes a later generation of a workload the one to prove, since what changed was left to others. Returns whether it
    /// is a later one.
    pub fn accept(&mut self, reading: &Reading) -> bool {
        let known = self.written.get(&reading.uid);
        let is_later = known.is_none_or(|known| known.generation < reading.generation);
        self.wrote(reading);
        for Tracked { subject, .. } in &mut self.tracked {
            if subject.uid == reading.uid {
                subject.generation = reading.generation;
            }
        }
        is_later
    }

    /// What must be listed and watched now. A feed that was started must be kept running.
    pub fn feeds(&self) -> BTreeSet<Feed> {
        let mut feeds = BTreeSet::new();
        for Tracked {
            subject,
            kind,
            feed,
            ..
        } in &self.tracked
        {
            feeds.insert(feed.clone());
            if let Some(seen) = self
                .store
                .heard(feed)
                .and_then(|heard| heard.named(&subject.id.name))
            {
                feeds.extend(kinds::needs(*kind, seen, &feed.namespace));
            }
        }
        feeds
    }

    pub fn observe(&mut self, feed: &Feed, event: Event) {
        let rules = Rules::new(&self.health_rules);
        self.store
            .observe(feed, event, &|object| kinds::reduce(rules, object));
    }

    /// The ConfigMaps and Secrets that stuck pods needed in the last round and that are not known to exist.
    pub fn wanted(&self) -> Vec<ObjectId> {
        self.wanted
            .iter()
            .filter(|id| self.existing.get(id) != Some(&true))
            .cloned()
            .collect()
    }

    pub fn exists(&mut self, id: &ObjectId, exists: bool) {
        self.existing.insert(id.clone(), exists);
    }

    /// One verdict per subject, in tracking order. `elapsed` is monotonic.
    pub fn judge(&mut self, elapsed: Duration, sequence: u64, at: Timestamp) -> Vec<Evidence> {
        let (store, existing) = (&self.store, &self.existing);
        let (inspecting, ceremony_wrote) = (self.inspecting, self.ceremony_wrote);
        let round = Round {
            store,
            existing,
            elapsed,
            at,
            inspecting,
            ceremony_wrote,
        };
        let (mut wanted, mut suppliers, mut all) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let (mut starting, count) = (BTreeSet::new(), self.tracked.len());
        for (
            index,
            Tracked {
                subject,
                kind,
                feed,
                memory,
            },
        ) in self.tracked.iter_mut().enumerate()
        {
            let heard = round.store.heard(feed);
            let seen = heard.and_then(|heard| {
                heard
                    .last_state(&subject.uid)
                    .or_else(|| heard.named(&subject.id.name))
            });
            let before = subject.before.as_ref();
            let template = template_to_prove(
                subject,
                inspecting,
                seen,
                heard,
                self.written.get(&subject.uid),
            );
            let same_pods =
                !subject.written || before.is_some_and(|before| before.template_digest == template);
            let others = if inspecting {
                Others::Settled
            } else if count > self.judged && count > 1 {
                Others::NotJudgedYet
            } else if self.starting.iter().any(|other| *other != index) {
                Others::Starting
            } else {
                Others::Settled
            };
            let mut case = Case {
                round: &round,
                subject,
                memory,
                wanted: &mut wanted,
                may_be_mended: round.ceremony_wrote && same_pods,
                may_be_supplied: self.suppliers.iter().any(|supplier| *supplier != index),
                lacks_config: false,
                others,
                awaits_others: false,
            };
            let (Ok(outcome) | Err(outcome)) = rule(&mut case, *kind, feed, seen, template);
            if matches!(kind, Kind::Job | Kind::Custom)
                && outcome.verdict == Verdict::Pending
                && !case.lacks_config
            {
                suppliers.insert(index);
            }
            if (kind.has_pods() || *kind == Kind::Custom)
                && outcome.verdict == Verdict::Pending
                && !case.awaits_others
            {
                starting.insert(index);
            }
            memory.end_round();
            let after = seen.map(|seen| Reading {
                ceremony: self.ceremony.clone(),
                sequence,
                at,
                ..seen.reading.clone()
            });
            let health = seen.and_then(|seen| seen.health.as_ref());
            all.push(supported(Evidence {
                health: health.map(|health| Box::new(health.basis.clone())),
                ..evidence(subject, template, after, outcome)
            }));
        }
        self.existing.retain(|id, _| wanted.contains(id));
        (self.wanted, self.suppliers) = (wanted, suppliers);
        (self.starting, self.judged) = (starting, count);
        all
    }
}

/// The pod template that this ceremony left, from the best source that has it.
fn template_to_prove(
    subject: &Subject,
    inspecting: bool,
    seen: Option<&Seen>,
    heard: Option<&Collection>,
    written: Option<&Written>,
) -> Option<Digest> {
    if inspecting && let Some(template) = seen.and_then(|seen| seen.reading.template_digest) {
        return Some(template);
    }
    if let Some(written) = written
        && written.generation == subject.generation
    {
        return Some(written.template);
    }
    if let Some(template) =
        heard.and_then(|heard| heard.template_at(&subject.uid, subject.generation))
    {
        return Some(template);
    }
    if subject.spec_changed {
        None
    } else {
        subject.before.as_ref()?.template_digest
    }
}

/// The evidence of `--no-wait`.
pub fn not_awaited(subject: &Subject, after: Reading) -> Evidence {
    let template = if after.generation == subject.generation {
        after.template_digest
    } else {
        None
    };
    evidence(
        subject,
        template,
        Some(after),
        Outcome::unproved(
            BlockerCode::NotAwaited,
            "applied; the rollout was not awaited",
        ),
    )
}

/// Makes sure that `seen` is the object that this ceremony left, and then asks its kind.
fn rule(
    case: &mut Case,
    kind: Kind,
    feed: &Feed,
    seen: Option<&Seen>,
    template: Option<Digest>,
) -> Ruling {
    let subject = case.subject;
    let ours = seen.filter(|seen| seen.reading.uid == subject.uid);
    let heard = case.round.store.heard(feed);
    let gone = heard.is_some_and(|heard| heard.is_gone(&subject.uid));
    // How a Job ended stays true, whatever becomes of the Job or its feed.
    if let Some(ended) = ours.filter(|seen| kind == Kind::Job && seen.reading.state.is_some())
        && (gone || ended.reading.generation >= subject.generation)
    {
        return job::judge(case, ended);
    }
    if !gone {
        case.round.store.need(feed)?;
    }
    let present = if gone { None } else { ours };
    let Some(seen) = present else {
        let (outcome, lag) = match heard.and_then(|heard| heard.named(&subject.id.name)) {
            Some(_) => (
                Outcome::violated(BlockerCode::UidChanged, "another object has its name"),
                FEED_LAG,
            ),
            None if kind == Kind::Job => (job::vanished(), JOB_FEED_LAG),
            None => (
                Outcome::violated(BlockerCode::Missing, "it is not in the cluster"),
                FEED_LAG,
            ),
        };
        return Ok(outcome.once(gone || case.lasted("absent", lag)));
    };
    if seen.terminating {
        return Ok(Outcome::violated(
            BlockerCode::Terminating,
            "it is being deleted",
        ));
    }
    if seen.reading.generation < subject.generation {
        return Ok(Outcome::pending(
            BlockerCode::NotReadYet,
            format!("reading generation {}", subject.generation),
        ));
    }
    if seen.reading.template_digest == template {
        return kinds::judge(kind, case, seen);
    }
    let doubt = match template {
        None => Outcome::unproved(
            BlockerCode::GenerationUnseen,
            "it was changed again before this ceremony's generation was read",
        ),
        Some(_) => Outcome::unproved(
            BlockerCode::Superseded,
            "someone else has changed its pod template",
        ),
    };
    if template.is_some() && subject.spec_changed {
        return Ok(Outcome {
            verdict: Verdict::Violated,
            ..doubt
        });
    }
    // A controller that restarts workloads when their ConfigMap changes does this. The rollout is not ours to
    // claim, but it may be ours to answer for.
    let (Ok(outcome) | Err(outcome)) = kinds::judge(kind, case, seen);
    Ok(if outcome.verdict == Verdict::Ready {
        doubt
    } else {
        outcome
    })
}

fn evidence(
    subject: &Subject,
    template_digest: Option<Digest>,
    after: Option<Reading>,
    outcome: Outcome,
) -> Evidence {
    Evidence {
        object: subject.id.clone(),
        verdict: outcome.verdict,
        summary: outcome.summary,
        blockers: outcome.blockers,
        uid: subject.uid.clone(),
        generation: subject.generation,
        template_digest,
        spec_changed: subject.spec_changed,
        before: subject.before.clone(),
        after,
        images: outcome.images,
        health: None,
    }
}

/// Nothing is called ready that an audit would not accept.
pub fn supported(evidence: Evidence) -> Evidence {
    let gaps = if evidence.verdict == Verdict::Ready {
        audit::gaps(&evidence)
    } else {
        Vec::new()
    };
    if gaps.is_empty() {
        return evidence;
    }
    let Outcome {
        verdict,
        summary,
        blockers,
        ..
    } = Outcome::unproved(BlockerCode::EvidenceIncomplete, gaps.join("; "));
    Evidence {
        verdict,
        summary,
        blockers,
        ..evidence
    }
}
