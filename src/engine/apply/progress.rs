//! What a running ceremony has established so far. Its receipt is made from this.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    document::{
        AbsenceProof, Entry, Intent, Retirement, Settled, Sighting, State, WriteOutcome, policy::Finding,
        rollout::Evidence, step::Step,
    },
    model::ObjectId,
};

#[derive(Default)]
pub struct Progress {
    pub inventory: BTreeMap<ObjectId, Entry>,
    /// An object that is in neither map was never dispatched.
    writes: HashMap<ObjectId, WriteOutcome>,
    removals: HashMap<ObjectId, WriteOutcome>,
    /// By retired object, the dependants that turned up after the plan was made.
    latecomers: HashMap<ObjectId, BTreeSet<Sighting>>,
    pub rollouts: Vec<Evidence>,
    pub checks: Vec<Finding>,
    pub absence: Option<AbsenceProof>,
    pub unproved: Vec<String>,
    pub steps: Vec<Step>,
}

impl Progress {
    pub fn from(inventory: &[Entry]) -> Self {
        Self {
            inventory: inventory.iter().map(|entry| (entry.object.clone(), entry.clone())).collect(),
            ..Self::default()
        }
    }

    /// After a takeover, anything may have been sent.
    pub fn doubt_all(&mut self, intent: &Intent) {
        self.writes
            .extend(intent.writes.iter().map(|write| (write.object.clone(), WriteOutcome::UnknownAfterDispatch)));
        self.removals
            .extend(intent.removals.iter().map(|removal| (removal.object.clone(), WriteOutcome::UnknownAfterDispatch)));
    }

    pub fn writing(&mut self, id: &ObjectId, outcome: WriteOutcome) {
        self.writes.insert(id.clone(), outcome);
    }

    pub fn observed(&mut self, entry: Entry) {
        self.inventory.insert(entry.object.clone(), entry);
    }

    pub fn mark(&mut self, id: &ObjectId, state: State) {
        if let Some(entry) = self.inventory.get_mut(id) {
            entry.state = state;
        }
    }

    pub fn written(&mut self, entry: Entry) {
        self.writing(&entry.object, WriteOutcome::ConfirmedApplied);
        self.observed(entry);
    }

    pub fn write_outcome(&self, id: &ObjectId) -> WriteOutcome {
        self.writes.get(id).copied().unwrap_or(WriteOutcome::ConfirmedNoWrite)
    }

    pub fn removing(&mut self, removal: &Retirement, outcome: WriteOutcome) {
        self.removals.insert(removal.object.clone(), outcome);
    }

    /// It needs no delete, but its absence has to be proved like any other.
    pub fn already_going(&mut self, removal: &Retirement) {
        self.removals.entry(removal.object.clone()).or_insert(WriteOutcome::ConfirmedNoWrite);
    }

    pub fn found_dependant(&mut self, of: &ObjectId, seen: Sighting) {
        self.latecomers.entry(of.clone()).or_default().insert(seen);
    }

    /// All that was ever seen to hang from `removal`: by its plan, since then, and by an earlier attempt.
    pub fn dependants_of(&self, removal: &Retirement) -> BTreeSet<Sighting> {
        let owed = self.inventory.get(&removal.object).and_then(|entry| entry.owed.as_ref());
        let since = self.latecomers.get(&removal.object).into_iter().chain(owed.map(|owed| &owed.dependants));
        removal.dependants.iter().chain(since.flatten()).cloned().collect()
    }

    pub fn removed(&mut self, removal: &Retirement) {
        self.removing(removal, WriteOutcome::ConfirmedApplied);
        self.forget(removal);
    }

    /// A replacement may already stand in its place.
    pub fn forget(&mut self, removal: &Retirement) {
        if self.lists(removal) {
            self.inventory.remove(&removal.object);
        }
    }

    pub fn lists(&self, removal: &Retirement) -> bool {
        self.inventory.get(&removal.object).is_some_and(|entry| entry.uid == removal.uid)
    }

    pub fn removal_outcome(&self, id: &ObjectId) -> Option<WriteOutcome> {
        self.removals.get(id).copied()
    }

    /// A replaced object appears twice: its delete, then its create.
    pub fn settled(&self, intent: &Intent) -> Vec<Settled> {
        let removals = intent.removals.iter().map(|removal| Settled {
            object: removal.object.clone(),
            action: removal.action,
            outcome: self.removal_outcome(&removal.object).unwrap_or(WriteOutcome::ConfirmedNoWrite),
            uid: Some(removal.uid.clone()),
        });
        let writes = intent.writes.iter().map(|write| {
            let outcome = self.write_outcome(&write.object);
            let created = write.action.creates();
            let entry =
                self.inventory.get(&write.object).filter(|_| !created || outcome == WriteOutcome::ConfirmedApplied);
            Settled {
                object: write.object.clone(),
                action: write.action,
                outcome,
                uid: entry.map(|entry| entry.uid.clone()),
            }
        });
        removals.chain(writes).collect()
    }
}
