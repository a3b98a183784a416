//! The inventory that a ceremony leaves, and what became of each object that it set out to change.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::{
    document::{
        Action, Entry, Footprint, Intent, Outcome, Retirement, Settled, Sighting, State, Tombstone,
        Write,
        WriteOutcome::{self, ConfirmedApplied, ConfirmedNoWrite, UnknownAfterDispatch},
    },
    engine::observation::{Facts, Found},
    model::ObjectId,
    readiness, release,
};

pub struct Settlement {
    /// A replaced object appears twice: its delete, then its create.
    pub objects: Vec<Settled>,
    pub inventory: Vec<Entry>,
}

pub fn settle(
    previous: &[Entry],
    intent: &Intent,
    facts: &Facts<'_>,
    outcome: Outcome,
) -> Settlement {
    let entries = previous.iter().chain(facts.entries.values().copied());
    let mut inventory = Inventory {
        facts,
        entries: entries
            .map(|entry| (entry.object.clone(), entry.clone()))
            .collect(),
    };
    let mut objects: Vec<Settled> = intent
        .removals
        .iter()
        .map(|removal| inventory.settle_removal(removal))
        .collect();
    let deleted: HashSet<&ObjectId> = intent
        .removals
        .iter()
        .map(|removal| &removal.object)
        .collect();
    for tombstone in &intent.tombstones {
        inventory.settle_tombstone(tombstone, deleted.contains(&tombstone.object));
    }
    // This clears earlier releases' tombstones as well as the intent's.
    inventory
        .entries
        .retain(|id, entry| !(entry.state == State::Retiring && facts.proved_absent.contains(id)));
    objects.extend(
        intent
            .writes
            .iter()
            .map(|write| inventory.settle_write(write)),
    );

    // A Job that completed has finished even if the ceremony went on to fail.
    for job in facts
        .rollouts
        .unwrap_or_default()
        .iter()
        .filter(|evidence| readiness::job_finished(evidence))
    {
        inventory.mark(&job.object, State::Finished);
    }
    let hooks: BTreeSet<&ObjectId> = intent
        .temporary_hooks
        .iter()
        .chain(facts.hook_tombstones.keys().copied())
        .collect();
    objects.extend(hooks.into_iter().map(|id| inventory.settle_hook(id)));
    // Until they are deleted, these are Helm's.
    inventory
        .entries
        .retain(|_, entry| !entry.is_helm_record() || entry.state == State::Retiring);
    if outcome.is_success() {
        inventory.entries.extend(
            intent
                .restored
                .iter()
                .map(|entry| (entry.object.clone(), entry.clone())),
        );
        intent
            .kept
            .iter()
            .for_each(|id| inventory.mark(id, State::Kept));
        for id in &intent.dropped {
            inventory.entries.remove(id);
        }
    }
    Settlement {
        objects,
        inventory: inventory.entries.into_values().collect(),
    }
}

struct Inventory<'a> {
    facts: &'a Facts<'a>,
    entries: BTreeMap<ObjectId, Entry>,
}

impl<'a> Inventory<'a> {
    fn mark(&mut self, id: &ObjectId, state: State) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.state = state;
        }
    }

    /// The object with this uid as it was last seen, if it was.
    fn survivor(&self, id: &ObjectId, uid: &str) -> Option<&'a Footprint> {
        match self.facts.last_seen.get(id) {
            Some(Found::Present { footprint, .. }) if footprint.uid == uid => Some(footprint),
            _ => None,
        }
    }

    /// That an object is gone does not show who deleted it, so only the server's answer confirms a delete.
    fn settle_removal(&mut self, removal: &Retirement) -> Settled {
        let id = &removal.object;
        let mut outcome = self
            .facts
            .removals
            .get(id)
            .copied()
            .unwrap_or(ConfirmedNoWrite);
        let survivor = self.survivor(id, &removal.uid);
        if removal.action == Action::Orphan {
            if outcome == UnknownAfterDispatch {
                outcome = match self.facts.last_seen.get(id) {
                    // Under any uid: an object that was restored from a backup has not been let go of either.
                    Some(Found::Present { footprint, .. }) if footprint.managed => ConfirmedNoWrite,
                    Some(Found::Present { .. } | Found::Absent) => ConfirmedApplied,
                    Some(Found::Unserved) | None => UnknownAfterDispatch,
                };
            }
            if outcome == ConfirmedApplied || self.facts.orphaned.contains(id) {
                outcome = ConfirmedApplied;
                self.entries.remove(id);
            }
        } else if outcome == UnknownAfterDispatch && survivor.is_some_and(|now| !now.terminating) {
            outcome = ConfirmedNoWrite;
        }
        Settled {
            object: id.clone(),
            action: removal.action,
            outcome,
            uid: Some(removal.uid.clone()),
        }
    }

    /// Puts the tombstone into the inventory, unless its delete is known not to have happened.
    fn settle_tombstone(&mut self, tombstone: &Tombstone, had_a_delete: bool) {
        let (facts, id) = (self.facts, &tombstone.object);
        let sent = facts.removals.get(id).copied();
        let survivor = self.survivor(id, &tombstone.uid);
        // Under another uid the release has created the object again, which clears the tombstone.
        let Some(entry) = self
            .entries
            .get_mut(id)
            .filter(|entry| entry.uid == tombstone.uid)
        else {
            return;
        };
        let is_proved = facts.proved_absent.contains(id);
        if !is_proved
            && survivor.is_some_and(|now| !now.terminating)
            && sent != Some(ConfirmedApplied)
        {
            if entry.state == State::Retiring {
                entry.state = State::Active;
            }
            return;
        }
        let is_going = is_proved
            || survivor.is_some()
            || matches!(facts.last_seen.get(id), Some(Found::Absent));
        if had_a_delete && sent.is_none() && !is_going && entry.state != State::Retiring {
            return;
        }
        let mut proof = tombstone.proof.clone();
        let late = facts.dependants.get(id).into_iter().flatten().copied();
        proof.dependants.extend(
            late.filter(|seen| !tombstone.contains(&seen.object))
                .cloned(),
        );
        entry.state = State::Retiring;
        entry.proof = Some(Box::new(proof));
    }

    /// The delete of a hook that has run. One that is not proved leaves a tombstone.
    fn settle_hook(&mut self, id: &ObjectId) -> Settled {
        let tombstone = self.facts.hook_tombstones.get(id);
        let outcome = match (self.facts.hooks_gone.get(id), tombstone) {
            (Some(by_us), _) => {
                self.entries.remove(id);
                if *by_us {
                    ConfirmedApplied
                } else {
                    ConfirmedNoWrite
                }
            }
            (None, Some(tombstone)) => {
                if let Some(entry) = self.entries.get_mut(id) {
                    entry.state = State::Retiring;
                    entry.proof = Some(Box::new(tombstone.proof.clone()));
                }
                UnknownAfterDispatch
            }
            (None, None) => ConfirmedNoWrite,
        };
        Settled {
            object: id.clone(),
            action: Action::Delete,
            outcome,
            uid: tombstone.map(|it| it.uid.clone()),
        }
    }

    fn settle_write(&mut self, write: &Write) -> Settled {
        let id = &write.object;
        let mut outcome = self
            .facts
            .writes
            .get(id)
            .copied()
            .unwrap_or(ConfirmedNoWrite);
        if outcome == UnknownAfterDispatch {
            outcome = self.settle_doubt(write);
        }
        let is_there = !write.action.creates() || outcome == ConfirmedApplied;
        let uid = if is_there {
            self.entries.get(id).map(|entry| entry.uid.clone())
        } else {
            None
        };
        Settled {
            object: id.clone(),
            action: write.action,
            outcome,
            uid,
        }
    }

    /// Judges a write that may have been sent by the object as it was last seen.
    fn settle_doubt(&mut self, write: &Write) -> WriteOutcome {
        let id = &write.object;
        let (now, seen) = match self.facts.last_seen.get(id) {
            Some(Found::Present { footprint, entry }) => (footprint, entry),
            Some(Found::Absent) => {
                self.drop_unless_tombstone(id);
                return release::settle_write(write, None);
            }
            // Nothing can have been created of a kind that never came to be served.
            Some(Found::Unserved) if write.action == Action::Create => return ConfirmedNoWrite,
            Some(Found::Unserved) | None => return UnknownAfterDispatch,
        };
        let outcome = release::settle_write(write, Some(now));
        let is_listed = self
            .entries
            .get(id)
            .is_some_and(|entry| entry.uid == now.uid);
        if !now.managed && !is_listed {
            self.drop_unless_tombstone(id);
        } else if outcome != ConfirmedNoWrite || !is_listed {
            // After no write the old entry stays, so that drift which was not repaired still shows.
            let mut entry = Entry::clone(seen);
            if id.is_secret() || write.expected != Some(now.owned) {
                entry.locked.digest = None;
            }
            self.entries.insert(id.clone(), entry);
        }
        outcome
    }

    fn drop_unless_tombstone(&mut self, id: &ObjectId) {
        if self
            .entries
            .get(id)
            .is_some_and(|entry| entry.state != State::Retiring)
        {
            self.entries.remove(id);
        }
    }
}

/// The dependants that should have gone with a retired object and were still there.
pub fn lingering(
    earlier: &[Sighting],
    before: &[Entry],
    after: &[Entry],
    intent: &Intent,
    facts: &Facts<'_>,
) -> Vec<Sighting> {
    let listed: HashSet<&ObjectId> = after.iter().map(|entry| &entry.object).collect();
    let waived: HashSet<&ObjectId> = intent
        .dropped
        .iter()
        .chain(facts.orphaned.iter().copied())
        .collect();
    let let_go = before
        .iter()
        .filter(|entry| waived.contains(&entry.object) && !listed.contains(&entry.object));
    let waived: BTreeSet<&Sighting> = let_go.flat_map(remembered_dependants).collect();
    let all = earlier
        .iter()
        .filter(|seen| !waived.contains(seen))
        .chain(after.iter().flat_map(remembered_dependants));
    let left: BTreeSet<&Sighting> = all
        .filter(|seen| !facts.dependants_gone.contains(seen.uid.as_str()))
        .collect();
    left.into_iter().cloned().collect()
}

fn remembered_dependants(entry: &Entry) -> Vec<&Sighting> {
    match &entry.proof {
        Some(proof) if entry.state == State::Retiring => proof.dependants.iter().collect(),
        _ => Vec::new(),
    }
}
