//! What one execution has seen so far. Only the thread that walks the steps changes it: workers return values.

use std::collections::BTreeMap;

use crate::{
    document::{Entry, Sighting, Tombstone},
    engine::{ceremony::Ceremony, observation::Observation, sweep::Sweeper},
    model::ObjectId,
};

pub struct Run<'a> {
    pub ceremony: &'a Ceremony<'a>,
    pub observations: Vec<Observation>,
    /// Each with every dependant seen so far and, for a Namespace or CRD, with its contents.
    tombstones: BTreeMap<ObjectId, Tombstone>,
}

impl<'a> Run<'a> {
    pub fn new(ceremony: &'a Ceremony<'a>, earlier_tombstones: Vec<Tombstone>) -> Self {
        let all = ceremony
            .intent
            .tombstones
            .iter()
            .cloned()
            .chain(earlier_tombstones);
        let mut tombstones: BTreeMap<_, _> = all
            .map(|tombstone| (tombstone.object.clone(), tombstone))
            .collect();
        for removal in &ceremony.intent.removals {
            if let Some(tombstone) = tombstones.get_mut(&removal.object) {
                tombstone
                    .proof
                    .dependants
                    .extend(removal.contents.iter().cloned());
            }
        }
        Self {
            ceremony,
            observations: Vec::new(),
            tombstones,
        }
    }

    pub fn observe(&mut self, observation: Observation) {
        self.observations.push(observation);
    }

    /// For a hook, whose uid was not known when the intent was made.
    pub fn add_tombstone(&mut self, tombstone: Tombstone) {
        self.tombstones.insert(tombstone.object.clone(), tombstone);
    }

    /// The objects that this execution has written or found unchanged.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.observations
            .iter()
            .filter_map(|observation| match observation {
                Observation::Unchanged(entry) | Observation::Written(entry) => Some(entry),
                _ => None,
            })
    }

    pub fn found_dependants(&mut self, found: Vec<(ObjectId, Sighting)>) {
        for (of, seen) in found {
            if let Some(tombstone) = self.tombstones.get_mut(&of) {
                tombstone.proof.dependants.insert(seen.clone());
            }
            self.observe(Observation::Dependant { of, seen });
        }
    }

    pub fn sweeper<'i>(&self, objects: impl IntoIterator<Item = &'i ObjectId>) -> Sweeper<'_> {
        let inventory: Vec<&Entry> = self
            .ceremony
            .previous
            .inventory
            .iter()
            .chain(self.entries())
            .collect();
        let tombstones = objects
            .into_iter()
            .filter_map(|id| self.tombstones.get(id))
            .collect();
        Sweeper {
            session: self.ceremony.session,
            manager: &self.ceremony.manager,
            tombstones,
            inventory,
        }
    }
}
