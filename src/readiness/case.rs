//! One object under judgement: what is to be proved, and what is remembered of it between rounds.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;

use super::feed::Store;
use crate::{
    document::{
        Entry,
        rollout::{Reading, RunningImage},
    },
    model::ObjectId,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    pub id: ObjectId,
    pub uid: String,
    /// None when the ceremony created the object, or replaced it.
    pub before: Option<Reading>,
    /// As this ceremony's write returned it, or as it was read for an unchanged object.
    pub generation: i64,
    pub spec_changed: bool,
    pub written: bool,
}

impl Subject {
    /// An object that is judged as it stands, outside any ceremony.
    pub fn as_it_is(entry: &Entry, generation: i64) -> Self {
        Self {
            id: entry.object.clone(),
            uid: entry.uid.clone(),
            before: None,
            generation,
            spec_changed: false,
            written: false,
        }
    }
}

#[derive(Debug)]
struct Timer {
    since: Duration,
    asked_this_round: bool,
}

#[derive(Debug, Default)]
pub struct Memory {
    /// For each state that the last round asked about.
    timers: HashMap<String, Timer>,
    /// The restarts of each pod's containers when the pods were first seen, by pod uid and container.
    pub first_restarts: Option<HashMap<(String, String), i64>>,
    /// The restarts of the same containers when another workload was last seen starting.
    pub restarts_among_others: HashMap<(String, String), i64>,
    /// A key was missing while a Job or custom resource that could add it was at work.
    pub awaited_key: bool,
    /// A Job's pods may be gone before it is seen to end.
    pub images: Vec<RunningImage>,
}

impl Memory {
    /// A state that a round did not ask about has ended.
    pub fn end_round(&mut self) {
        self.timers
            .retain(|_, timer| std::mem::take(&mut timer.asked_this_round));
    }
}

/// What is the same for every object in a round.
pub struct Round<'a> {
    pub store: &'a Store,
    pub existing: &'a HashMap<ObjectId, bool>,
    pub elapsed: Duration,
    pub at: Timestamp,
    pub inspecting: bool,
    pub ceremony_wrote: bool,
}

pub struct Case<'a> {
    pub round: &'a Round<'a>,
    pub subject: &'a Subject,
    pub memory: &'a mut Memory,
    pub wanted: &'a mut BTreeSet<ObjectId>,
    /// The pods are from before this ceremony, which may have mended them by writing something else.
    pub may_be_mended: bool,
    /// A Job or custom resource of the release may yet create a missing ConfigMap or Secret.
    pub may_be_supplied: bool,
    /// Set when a pod lacks a ConfigMap or Secret.
    pub lacks_config: bool,
    pub others: Others,
    /// Set when it is pending only in case the others bring what it lacks. So two never wait for each other.
    pub awaits_others: bool,
}

/// The release's other workloads and custom resources, on which this one may depend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Others {
    NotJudgedYet,
    Starting,
    Settled,
}

impl Case<'_> {
    /// Whether `state` has been asked about in every round for this long. An inspection does not wait.
    pub fn lasted(&mut self, state: impl Into<String>, seconds: u64) -> bool {
        let now = self.round.elapsed;
        let timer = self.memory.timers.entry(state.into()).or_insert(Timer {
            since: now,
            asked_this_round: true,
        });
        timer.asked_this_round = true;
        self.round.inspecting || now.saturating_sub(timer.since) >= Duration::from_secs(seconds)
    }

    /// As [`Self::lasted`], but the time counts only once the others have settled: one may be this object's controller.
    pub fn lasted_alone(&mut self, state: &str, seconds: u64) -> bool {
        self.awaits_others = true;
        self.others == Others::Settled && self.lasted(state, seconds)
    }

    pub fn namespace(&self) -> &str {
        &self.subject.id.namespace
    }

    /// Whether the object reports just what it did before the ceremony.
    pub fn is_leftover(&self, now: &Reading) -> bool {
        self.subject
            .before
            .as_ref()
            .is_some_and(|before| (before.state, before.since) == (now.state, now.since))
    }
}
