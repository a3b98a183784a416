//! Which objects a ceremony has to prove gone.

use std::collections::{HashMap, HashSet};

use crate::{
    document::{Action, Entry, Intent, Kind, Plan, State, Tombstone, policy::Absence},
    model::ObjectId,
};

/// What becomes of an inventory entry whose object a plan found gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The plan does not retire it, so it leaves the inventory with no proof.
    Forget,
    /// The plan retires it. Someone else's delete says nothing of its pods, selectors or probes.
    Prove,
    /// An earlier release's tombstone. It is cleared if it can be proved at once, and never holds this one up.
    ProveWithoutWaiting,
}

pub fn fate(plan: &Plan, entry: &Entry) -> Fate {
    if plan.choices.orphan {
        return Fate::Forget;
    }
    if is_left_behind(plan, entry) {
        return Fate::ProveWithoutWaiting;
    }
    let is_idle_hook = plan
        .hooks
        .iter()
        .any(|hooks| hooks.skipped.contains(&entry.object));
    let left_the_manifests =
        plan.choices.retire_removed && entry.state != State::Kept && !is_idle_hook;
    if plan.kind == Kind::Retire || entry.state == State::Retiring || left_the_manifests {
        Fate::Prove
    } else {
        Fate::Forget
    }
}

/// Whether `entry` has a tombstone that is no business of this plan: only `retire`, and a retry of the deploy that
/// made the tombstone, repeat a retirement.
pub fn is_left_behind(plan: &Plan, entry: &Entry) -> bool {
    let Some(lock) = &plan.lock else { return false };
    let retired_by = entry.proof.as_ref().and_then(|proof| proof.lock);
    entry.state == State::Retiring
        && !(plan.choices.retire_removed && retired_by == Some(lock.origin()))
}

/// Gives `intent` a tombstone for each of its deletes that has none. An intent stored by an earlier release of the
/// tool has none at all.
pub fn add_for_deletes(intent: &mut Intent, inventory: &[Entry]) {
    let entries = by_object(inventory);
    let known: HashSet<&ObjectId> = intent
        .tombstones
        .iter()
        .map(|tombstone| &tombstone.object)
        .collect();
    let replaced: HashSet<&ObjectId> = intent.writes.iter().map(|write| &write.object).collect();
    let mut new = Vec::new();
    for removal in &intent.removals {
        if removal.action != Action::Delete || known.contains(&removal.object) {
            continue;
        }
        let mut tombstone = Tombstone::of_removal(removal);
        set_terms(
            &mut tombstone,
            intent,
            entries.get(&removal.object).copied(),
        );
        if replaced.contains(&removal.object) {
            // Its name and labels are about to be used again, so selectors and probes have no say.
            tombstone.proof.absence = Absence {
                interval: tombstone.proof.absence.interval,
                ..Absence::default()
            };
        }
        new.push(tombstone);
    }
    intent.tombstones.extend(new);
}

/// Adds what `plan` decides of the entries that it neither writes nor deletes. `successors` has the uid of someone
/// else's object, wherever the plan found one under an entry's name. Doing this twice changes nothing.
pub fn add_departures(
    intent: &mut Intent,
    plan: &Plan,
    inventory: &[Entry],
    successors: &HashMap<ObjectId, String>,
) {
    add_for_deletes(intent, inventory);
    let gone: HashSet<&ObjectId> = plan.forgotten.iter().collect();
    let known: HashSet<ObjectId> = intent
        .tombstones
        .iter()
        .map(|tombstone| tombstone.object.clone())
        .collect();
    let skips_proofs = intent.lock.is_some() && !intent.wait;
    intent.kept = plan.kept.clone();
    intent.dropped.clear();
    for entry in inventory
        .iter()
        .filter(|entry| gone.contains(&entry.object) && !known.contains(&entry.object))
    {
        match fate(plan, entry) {
            Fate::Forget => intent.dropped.push(entry.object.clone()),
            Fate::Prove if skips_proofs && entry.state != State::Retiring => {
                intent.dropped.push(entry.object.clone())
            }
            Fate::Prove => {
                let mut tombstone = for_entry(entry, intent);
                if entry.state != State::Retiring {
                    tombstone.proof.successor = successors.get(&entry.object).cloned();
                }
                intent.tombstones.push(tombstone);
            }
            Fate::ProveWithoutWaiting => {}
        }
    }
    add_contents(intent, inventory);
}

/// Nothing can be asked about a resource once its CRD has gone. So a CRD or a Namespace takes the earlier tombstones
/// of its contents into its own proof.
fn add_contents(intent: &mut Intent, inventory: &[Entry]) {
    let known: HashSet<&ObjectId> = intent
        .tombstones
        .iter()
        .map(|tombstone| &tombstone.object)
        .collect();
    let containers: Vec<&Tombstone> = intent
        .tombstones
        .iter()
        .filter(|it| it.object.is_container())
        .collect();
    let new: Vec<Tombstone> = (inventory.iter())
        .filter(|entry| entry.state == State::Retiring && !known.contains(&entry.object))
        .filter(|entry| {
            containers
                .iter()
                .any(|container| container.contains(&entry.object))
        })
        .map(|entry| for_entry(entry, intent))
        .collect();
    intent.tombstones.extend(new);
}

fn by_object(inventory: &[Entry]) -> HashMap<&ObjectId, &Entry> {
    inventory
        .iter()
        .map(|entry| (&entry.object, entry))
        .collect()
}

fn for_entry(entry: &Entry, intent: &Intent) -> Tombstone {
    let mut tombstone = Tombstone {
        object: entry.object.clone(),
        api_version: entry.api_version.clone(),
        uid: entry.uid.clone(),
        proof: Default::default(),
    };
    set_terms(&mut tombstone, intent, Some(entry));
    tombstone
}

/// Asks for what the intent's policy asks for, and for all that an earlier try at retiring `entry` did.
fn set_terms(tombstone: &mut Tombstone, intent: &Intent, entry: Option<&Entry>) {
    let proof = &mut tombstone.proof;
    proof.lock = intent
        .lock
        .as_ref()
        .or(intent.interrupted_lock.as_ref())
        .map(|lock| lock.origin());
    proof.absence = intent
        .policy
        .as_ref()
        .and_then(|policy| policy.absence.clone())
        .unwrap_or_default();
    if let Some(earlier) = entry.and_then(|entry| entry.proof.as_deref()) {
        proof.lock = proof.lock.or(earlier.lock);
        proof.absence.widen(&earlier.absence);
        proof.dependants.extend(earlier.dependants.iter().cloned());
        proof.defines = proof.defines.take().or(earlier.defines.clone());
        proof.successor = earlier.successor.clone();
    }
}
