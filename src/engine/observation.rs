//! What execution saw, as values, and what they add up to.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::Duration,
};

use crate::{
    document::{
        AbsenceProof, Entry, Footprint, Sighting, Sweep, Tombstone, WriteOutcome, policy::Finding,
        rollout::Evidence,
    },
    model::ObjectId,
};

const RETURNS_KEPT: usize = 100;

#[derive(Debug, Clone)]
pub enum Observation {
    /// An object that needed no write.
    Unchanged(Entry),
    /// A write may have reached the server.
    WriteInDoubt(ObjectId),
    /// An object as its write left it.
    Written(Entry),
    /// A later read agreed with the write.
    ReadBack(ObjectId),
    /// A self-deleting Job is not there, and may have run.
    Vanished(ObjectId),
    /// The latest verdict on every rollout so far.
    Rollouts(Vec<Evidence>),
    Checks(Vec<Finding>),
    /// A delete or an orphaning may have reached the server.
    RemovalInDoubt(ObjectId),
    /// The server answered that it had taken the delete or the orphaning.
    RemovalAccepted(ObjectId),
    /// The release's field manager is not on the object any more.
    Orphaned(ObjectId),
    /// A hook is about to be deleted.
    DeletingHook(Tombstone),
    /// A hook was proved gone. `by_us` is false for a Job that has deleted itself.
    HookGone {
        object: ObjectId,
        by_us: bool,
    },
    /// Something that has to go with a retired object.
    Dependant {
        of: ObjectId,
        seen: Sighting,
    },
    CameBack(Sighting),
    Swept {
        sweep: Sweep,
        interval: Duration,
        unlisted: Vec<String>,
    },
    /// Two clean sweeps in a row covered all that these objects' tombstones ask for.
    ProvedAbsent {
        objects: Vec<ObjectId>,
        referrers: Vec<String>,
    },
    /// An object that the steps left in doubt, as it was when they had ended.
    LastSeen {
        object: ObjectId,
        found: Found,
    },
    /// The uid of a remembered dependant that is not there any more.
    DependantGone(String),
}

#[derive(Debug, Clone)]
pub enum Found {
    Absent,
    /// The server does not know its kind.
    Unserved,
    Present {
        footprint: Footprint,
        entry: Box<Entry>,
    },
}

/// Observations by object, a later one in place of an earlier.
#[derive(Default)]
pub struct Facts<'a> {
    /// What was written or found unchanged.
    pub entries: BTreeMap<&'a ObjectId, &'a Entry>,
    /// Nothing was ever sent for an object that is not in these two.
    pub writes: HashMap<&'a ObjectId, WriteOutcome>,
    pub removals: HashMap<&'a ObjectId, WriteOutcome>,
    pub read_back: HashSet<&'a ObjectId>,
    pub vanished: HashSet<&'a ObjectId>,
    /// `None` until the rollout has been judged.
    pub rollouts: Option<&'a [Evidence]>,
    pub checks: &'a [Finding],
    pub orphaned: HashSet<&'a ObjectId>,
    pub hook_tombstones: BTreeMap<&'a ObjectId, &'a Tombstone>,
    /// With whether the ceremony's own delete did it.
    pub hooks_gone: HashMap<&'a ObjectId, bool>,
    pub dependants: HashMap<&'a ObjectId, BTreeSet<&'a Sighting>>,
    pub proved_absent: HashSet<&'a ObjectId>,
    pub absence: Option<AbsenceProof>,
    pub last_seen: HashMap<&'a ObjectId, &'a Found>,
    pub dependants_gone: HashSet<&'a str>,
}

impl<'a> Facts<'a> {
    pub fn of(observations: &'a [Observation]) -> Self {
        let mut facts = Self::default();
        observations
            .iter()
            .for_each(|observation| facts.add(observation));
        facts
    }

    fn add(&mut self, observation: &'a Observation) {
        match observation {
            Observation::Unchanged(entry) => {
                self.entries.insert(&entry.object, entry);
            }
            Observation::WriteInDoubt(id) => {
                self.writes.insert(id, WriteOutcome::UnknownAfterDispatch);
            }
            Observation::Written(entry) => {
                self.writes
                    .insert(&entry.object, WriteOutcome::ConfirmedApplied);
                self.entries.insert(&entry.object, entry);
            }
            Observation::ReadBack(id) => {
                self.read_back.insert(id);
            }
            Observation::Vanished(id) => {
                self.vanished.insert(id);
            }
            Observation::Rollouts(evidence) => self.rollouts = Some(evidence),
            Observation::Checks(findings) => self.checks = findings,
            Observation::RemovalInDoubt(id) => {
                self.removals
                    .entry(id)
                    .or_insert(WriteOutcome::UnknownAfterDispatch);
                self.reopen_proof();
            }
            Observation::RemovalAccepted(id) => {
                self.removals.insert(id, WriteOutcome::ConfirmedApplied);
                self.reopen_proof();
            }
            Observation::Orphaned(id) => {
                self.orphaned.insert(id);
            }
            Observation::DeletingHook(tombstone) => {
                self.hook_tombstones.insert(&tombstone.object, tombstone);
            }
            Observation::HookGone { object, by_us } => {
                self.hooks_gone.insert(object, *by_us);
            }
            Observation::Dependant { of, seen } => {
                self.dependants.entry(of).or_default().insert(seen);
            }
            Observation::CameBack(seen) => {
                let returned = &mut self.absence.get_or_insert_default().returned;
                if !returned.contains(seen) && returned.len() < RETURNS_KEPT {
                    returned.push(seen.clone());
                }
            }
            Observation::Swept {
                sweep,
                interval,
                unlisted,
            } => {
                let proof = self.absence.get_or_insert_default();
                proof.proved = false;
                proof.interval_millis = interval.as_millis().try_into().unwrap_or(u64::MAX);
                proof.unlisted.clone_from(unlisted);
                proof.record(sweep.clone());
            }
            Observation::ProvedAbsent { objects, referrers } => {
                self.proved_absent.extend(objects);
                let proof = self.absence.get_or_insert_default();
                proof.proved = true;
                proof.referrers.extend_from_slice(referrers);
            }
            Observation::LastSeen { object, found } => {
                self.last_seen.insert(object, found);
            }
            Observation::DependantGone(uid) => {
                self.dependants_gone.insert(uid);
            }
        }
    }

    /// An earlier proof says nothing of a later delete.
    fn reopen_proof(&mut self) {
        if let Some(proof) = &mut self.absence {
            proof.proved = false;
        }
    }

    /// Whether the release has made a new object under this name, in place of the one with `uid`.
    pub fn was_created_again(&self, id: &ObjectId, uid: &str) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.uid != uid)
    }
}
