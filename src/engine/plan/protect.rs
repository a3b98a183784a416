//! What may not be deleted, and which flag, if any, lifts each protection.

use std::collections::HashSet;

use super::departures::how_to_let_go;
use crate::{
    cluster::Discovery,
    document::{Plan, Retirement},
    engine::sweep::{Neighbour, Snapshot},
    model::{Code, Error, ObjectId},
};

const HOLDS_DATA: &str = "its data may go with it";
const MARKED_TO_KEEP: &str = "its chart says to keep it";

pub struct Protections<'a> {
    pub plan: &'a Plan,
    pub discovery: &'a Discovery,
}

impl Protections<'_> {
    /// The refusal to delete an object that a plan names.
    pub fn of_object(&self, id: &ObjectId, is_marked_to_keep: bool) -> Option<Error> {
        let why = match (id.group.as_str(), id.kind.as_str()) {
            _ if is_marked_to_keep => MARKED_TO_KEEP,
            // It only ever goes with its namespace.
            _ if id.is_in_every_namespace() => return None,
            _ if id.is_helm_record() && self.plan.choices.from_helm => return None,
            ("", "Secret") => "its values may exist nowhere else",
            ("", "ServiceAccount") => "deleting it revokes its tokens",
            _ if id.is_claim() => HOLDS_DATA,
            _ if id.namespace.is_empty() => "it is cluster-scoped, so others may depend on it",
            _ => return None,
        };
        self.unless_allowed(id, "", why)
    }

    /// Claims, and objects that are marked to be kept, need their own permission wherever they are.
    pub fn of_dependant(&self, dependant: &Neighbour, owner: &ObjectId) -> Option<Error> {
        let id = &dependant.sighting.object;
        let why = match dependant.is_marked_to_keep {
            true => MARKED_TO_KEEP,
            false if id.is_claim() => HOLDS_DATA,
            false => return None,
        };
        self.unless_allowed(id, &format!(", which goes with {owner},"), why)
    }

    pub fn of_scaled_away_claim(&self, claim: &ObjectId, owner: &ObjectId) -> Option<Error> {
        self.unless_allowed(
            claim,
            &format!(", which scaling down {owner} deletes,"),
            HOLDS_DATA,
        )
    }

    fn unless_allowed(&self, id: &ObjectId, how: &str, why: &str) -> Option<Error> {
        let (allowed, home) = (
            &self.plan.choices.allow_protected,
            &self.plan.release.namespace,
        );
        if allowed
            .iter()
            .any(|reference| self.discovery.names(reference, id, home))
        {
            return None;
        }
        let kind = ObjectId {
            namespace: String::new(),
            name: "*".into(),
            ..id.clone()
        };
        let hint = format!(
            "add `--allow-protected {id}`, or `--allow-protected '{kind}'` for the whole kind"
        );
        Some(Error::refused(Code::Protected, format!("{id}{how} is protected: {why}")).hint(hint))
    }

    /// Every refusal for what `deletes` would take along. `staying` is the release's objects that are not retired,
    /// old and new.
    pub fn of_surroundings(
        &self,
        snapshot: &Snapshot,
        deletes: &[Retirement],
        staying: &HashSet<&ObjectId>,
    ) -> Vec<Error> {
        let named: HashSet<&ObjectId> = deletes.iter().map(|removal| &removal.object).collect();
        let (ours, mut refusals) = (self.plan.release.to_string(), Vec::new());
        for removal in deletes {
            let id = &removal.object;
            if id.is_in_every_namespace() && !named.contains(&ObjectId::of_namespace(&id.namespace))
            {
                let message = format!(
                    "{id} cannot be deleted for good: the control plane would make it again"
                );
                refusals.push(
                    Error::refused(Code::Protected, message).hint(how_to_let_go(self.plan, id)),
                );
            }
            let along: Vec<&Neighbour> = removal
                .takes_along()
                .filter_map(|seen| snapshot.find(&seen.object))
                .collect();
            let unnamed = along
                .iter()
                .filter(|found| !named.contains(&found.sighting.object));
            refusals.extend(unnamed.filter_map(|found| self.of_dependant(found, id)));

            let mut needed: Vec<&ObjectId> = along
                .iter()
                .map(|found| &found.sighting.object)
                .filter(|other| staying.contains(other))
                .collect();
            if id.is_container() {
                // The lock's new objects are in no snapshot yet.
                needed.extend(staying.iter().filter(|other| removal.contains(other)));
            }
            if let Some(needed) = needed.iter().min() {
                let message = format!(
                    "{id} cannot be retired: {needed} stays in the release and would go with it"
                );
                refusals.push(
                    Error::refused(Code::StillNeeded, message)
                        .hint("no flag lifts this: retire both, or neither"),
                );
            }
            let mut releases = along
                .iter()
                .filter_map(|found| Some((&found.sighting.object, found.release.as_ref()?)));
            if let Some((theirs, release)) = releases.find(|(_, release)| **release != ours) {
                let message = format!(
                    "{id} cannot be retired: {theirs} of release {release} would go with it"
                );
                let hint = "no flag lifts this: that release has to retire its own objects first";
                refusals.push(Error::refused(Code::StillNeeded, message).hint(hint));
            }
        }
        refusals
    }
}
