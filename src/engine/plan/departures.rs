//! What becomes of inventory entries that a plan does not write: retired, kept or forgotten.

use std::collections::{HashMap, HashSet};

use crate::{
    cluster::Lookup,
    diff,
    document::{Entry, Plan, State, Tombstone},
    engine::{
        session::Session,
        state::ReleaseState,
        sweep::{Depth, Sweeper},
    },
    model::{Code, Error, Json, ObjectId, ObjectRef, Release, Result},
    release::tombstones::{Fate, fate, is_left_behind},
};

#[derive(Default)]
pub struct Departures {
    /// To be deleted or let go of.
    pub leaving: Vec<Entry>,
    pub kept: Vec<ObjectId>,
    /// Their objects are gone. `release::tombstones` decides which of them need a proof.
    pub forgotten: Vec<ObjectId>,
    /// By object, the uid of someone else's that has taken its name.
    pub successors: HashMap<ObjectId, String>,
    /// Restored objects that stay in the release, each with its new uid.
    pub restored: Vec<Entry>,
    pub warnings: Vec<String>,
    pub problems: Vec<Error>,
}

/// What stands under an entry's name.
enum Presence {
    /// The object itself, or no answer that says otherwise.
    There,
    Gone,
    /// Someone else's object, with this uid.
    Successor(String),
    /// The release's field manager under a new uid, as after a restore from backup. This is its new entry.
    Restored(Box<Entry>),
}

impl Departures {
    /// The entries that a lock does not write: those that left it, and the hooks that do not fire.
    pub fn from_lock(
        session: &Session<'_>,
        state: &ReleaseState,
        plan: &Plan,
        is_written: impl Fn(&ObjectId) -> bool,
    ) -> Result<Self> {
        let (mut departures, mut left_behind) = (Self::default(), Vec::new());
        let skipped: HashSet<&ObjectId> =
            plan.hooks.iter().flat_map(|hooks| &hooks.skipped).collect();
        let entries: Vec<&Entry> = state
            .inventory()
            .iter()
            .filter(|entry| !is_written(&entry.object))
            .collect();
        for (entry, presence) in entries.iter().zip(look(session, &plan.release, &entries)?) {
            let id = &entry.object;
            if entry.is_helm_record() && entry.state != State::Retiring {
                if matches!(presence, Presence::There) && !plan.choices.keep_helm_records {
                    departures.leaving.push((*entry).clone());
                }
                continue;
            }
            let is_taken_back =
                plan.choices.keep_removed && matches!(presence, Presence::Restored(_));
            if is_left_behind(plan, entry) && !is_taken_back {
                match presence {
                    Presence::There => departures
                        .warnings
                        .push(format!("{id} was retired and is still terminating")),
                    Presence::Successor(uid)
                        if entry.tombstone().is_some_and(|it| !it.is_return(&uid)) =>
                    {
                        left_behind.push(*entry)
                    }
                    Presence::Gone => left_behind.push(*entry),
                    _ => departures.warnings.push(format!(
                        "{id} was retired and has come back; {}",
                        how_to_let_go(plan, id)
                    )),
                }
                continue;
            }
            match presence {
                // A Job that has run may be gone without that being drift.
                Presence::Gone | Presence::Successor(_)
                    if skipped.contains(id) && entry.state == State::Finished => {}
                Presence::Gone => departures.forgotten.push(id.clone()),
                Presence::Successor(uid) => departures.leave_alone(plan, entry, uid),
                Presence::There if skipped.contains(id) => {}
                Presence::There => departures.left_the_lock(plan, entry),
                Presence::Restored(new) if skipped.contains(id) => departures.take_back(*new),
                Presence::Restored(new) => {
                    if plan.choices.retire_removed
                        && entry.state != State::Kept
                        && !is_home(plan, id)
                    {
                        departures
                            .problems
                            .push(not_the_known_object(plan, entry, &new));
                    } else {
                        departures.left_the_lock(plan, entry);
                        departures.take_back(*new);
                    }
                }
            }
        }
        departures.clear_if_provable(session, state, &left_behind)?;
        Ok(departures)
    }

    fn left_the_lock(&mut self, plan: &Plan, entry: &Entry) {
        let (id, choices) = (&entry.object, &plan.choices);
        if entry.state == State::Kept {
            return;
        }
        if choices.keep_removed {
            self.kept.push(id.clone());
        } else if choices.retire_removed && is_home(plan, id) {
            self.warnings
                .push(format!("{id} is kept: it is the release's home"));
            self.kept.push(id.clone());
        } else if choices.retire_removed {
            self.leaving.push(entry.clone());
        } else {
            let problem = Error::refused(
                Code::ObjectRemoved,
                format!("{id} is in the release but not in this lock"),
            );
            self.problems.push(problem.hint(
                "add --retire-removed to delete what was left out, or --keep-removed to keep it",
            ));
        }
    }

    /// Earlier releases' tombstones are taken on only if a sweep is clean now, so that they hold no deploy up.
    fn clear_if_provable(
        &mut self,
        session: &Session<'_>,
        state: &ReleaseState,
        entries: &[&Entry],
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let Release { name, namespace } = &state.slot.release;
        let tombstones: Vec<Tombstone> = entries
            .iter()
            .filter_map(|entry| entry.tombstone())
            .collect();
        let manager = state.slot.release.field_manager();
        let inventory = state.inventory().iter().collect();
        let sweeper = Sweeper {
            session,
            manager: &manager,
            tombstones: tombstones.iter().collect(),
            inventory,
        };
        let obstacle = match sweeper.sweep(Depth::SelectorsAndProbes) {
            Ok(swept) => swept.obstacles.into_iter().next(),
            Err(error) if error.code == Code::Unreachable => return Err(error),
            Err(error) => Some(error.message),
        };
        for id in entries.iter().map(|entry| &entry.object) {
            match &obstacle {
                None => self.forgotten.push(id.clone()),
                Some(obstacle) => self.warnings.push(format!(
                    "{id} was retired, and no ceremony has proved that it stayed gone ({obstacle}); \
                     `kubectl ceremony retire {name} -n {namespace} {id}` repeats the proof"
                )),
            }
        }
        Ok(())
    }

    /// The entries that `retire` names.
    pub fn from_choices(session: &Session<'_>, state: &ReleaseState, plan: &Plan) -> Result<Self> {
        let (mut departures, choices, release) = (Self::default(), &plan.choices, &plan.release);
        let named = departures.named(session, state, plan)?;
        let entries: Vec<&Entry> = state
            .inventory()
            .iter()
            .filter(|entry| choices.retire_all || named.contains(&entry.object))
            // These are deleted once they have done their work.
            .filter(|entry| !plan.temporary_hooks().contains(&entry.object))
            .collect();
        for (entry, presence) in entries.iter().zip(look(session, release, &entries)?) {
            let id = &entry.object;
            match presence {
                Presence::Gone => departures.forgotten.push(id.clone()),
                Presence::There if choices.orphan => departures.leaving.push((*entry).clone()),
                Presence::Restored(new) if choices.orphan => departures.leaving.push(*new),
                _ if is_home(plan, id) && !choices.orphan => departures.spare_the_home(plan, id),
                Presence::Successor(uid) => departures.leave_alone(plan, entry, uid),
                Presence::There => departures.leaving.push((*entry).clone()),
                Presence::Restored(new) => departures
                    .problems
                    .push(not_the_known_object(plan, entry, &new)),
            }
        }
        if choices.retire_all {
            departures.warnings.push(format!(
                "the head (ConfigMap {}) and the history stay in namespace {}",
                release.head_name(),
                release.namespace
            ));
        }
        Ok(departures)
    }

    fn named<'a>(
        &mut self,
        session: &Session<'_>,
        state: &'a ReleaseState,
        plan: &Plan,
    ) -> Result<HashSet<&'a ObjectId>> {
        let (discovery, mut named) = (session.cluster.discovery()?, HashSet::new());
        let Release { name, namespace } = &plan.release;
        for reference in &plan.choices.retire {
            let ids = state.inventory().iter().map(|entry| &entry.object);
            let matches: Vec<&ObjectId> = ids
                .filter(|id| discovery.may_name(reference, id, namespace))
                .collect();
            if !matches
                .iter()
                .all(|id| discovery.names(reference, id, namespace))
            {
                self.problems.push(needs_its_group(reference, &matches));
                continue;
            }
            if matches.is_empty() && reference.name == plan.release.head_name() {
                let problem = Error::refused(
                    Code::Protected,
                    format!("{reference} is the release's head"),
                );
                self.problems
                    .push(problem.hint("no flag lifts this: the history hangs on it"));
            } else if matches.is_empty() {
                let problem = Error::refused(
                    Code::NotInInventory,
                    format!("{reference} is not in the release's inventory"),
                );
                self.problems.push(problem.hint(format!(
                    "`kubectl ceremony status {name} -n {namespace} --objects` lists it; \
                     write NAMESPACE/KIND/NAME for another namespace"
                )));
            }
            named.extend(matches);
        }
        Ok(named)
    }

    fn spare_the_home(&mut self, plan: &Plan, id: &ObjectId) {
        if plan.choices.retire_all {
            self.warnings
                .push(format!("{id} stays: it is the release's home"));
        } else {
            let problem = Error::refused(Code::Protected, format!("{id} is the release's home"));
            self.problems
                .push(problem.hint("no flag lifts this: the head and the history live there"));
        }
    }

    fn leave_alone(&mut self, plan: &Plan, entry: &Entry, uid: String) {
        let id = &entry.object;
        if !plan.choices.orphan
            && entry
                .tombstone()
                .is_some_and(|tombstone| tombstone.is_return(&uid))
        {
            let let_go = how_to_let_go(plan, id);
            self.warnings.push(format!(
                "{id} was retired and has come back (uid {uid}), which fails its proof; {let_go}"
            ));
        } else {
            self.warnings.push(format!(
                "{id} was deleted and made again by someone else (uid {uid}): it is left alone"
            ));
        }
        self.forgotten.push(id.clone());
        self.successors.insert(id.clone(), uid);
    }

    fn take_back(&mut self, entry: Entry) {
        self.warnings.push(taken_back(&entry));
        self.restored.push(entry);
    }

    /// The entries whose objects are gone, and whose absence this plan has to prove.
    pub fn to_prove<'a>(&self, plan: &Plan, inventory: &'a [Entry]) -> Vec<&'a Entry> {
        let gone: HashSet<&ObjectId> = self.forgotten.iter().collect();
        inventory
            .iter()
            .filter(|entry| gone.contains(&entry.object) && fate(plan, entry) == Fate::Prove)
            .collect()
    }
}

/// By object, the uid of someone else's that now has the name of one of `entries`.
pub fn successors(
    session: &Session<'_>,
    release: &Release,
    entries: &[&Entry],
) -> Result<HashMap<ObjectId, String>> {
    let mut successors = HashMap::new();
    for (entry, presence) in entries.iter().zip(look(session, release, entries)?) {
        if let Presence::Successor(uid) = presence {
            successors.insert(entry.object.clone(), uid);
        }
    }
    Ok(successors)
}

pub fn taken_back(entry: &Entry) -> String {
    format!(
        "{} has a new uid ({}), as after a restore: the release takes it back",
        entry.object, entry.uid
    )
}

pub fn how_to_let_go(plan: &Plan, id: &ObjectId) -> String {
    let Release { name, namespace } = &plan.release;
    format!(
        "`kubectl ceremony retire {name} -n {namespace} --orphan {id}` lets it leave the release undeleted"
    )
}

fn not_the_known_object(plan: &Plan, known: &Entry, live: &Entry) -> Error {
    let Release { name, namespace } = &plan.release;
    let message = format!(
        "{} has this release's field manager, but uid {} and not {}, as after a restore from backup; \
         a uid that the inventory does not know is never deleted",
        known.object, live.uid, known.uid
    );
    Error::refused(Code::RestoredObject, message).hint(format!(
        "run `kubectl ceremony deploy {name} -n {namespace} --keep-removed` with the release's manifests to take it back, \
         and then retire it"
    ))
}

fn is_home(plan: &Plan, id: &ObjectId) -> bool {
    *id == ObjectId::of_namespace(&plan.release.namespace)
}

fn look(session: &Session<'_>, release: &Release, entries: &[&Entry]) -> Result<Vec<Presence>> {
    let manager = release.field_manager();
    let names = entries
        .iter()
        .map(|entry| (&entry.object, &entry.api_version));
    let mut found = session.cluster.read_named(names, |index, lookup| {
        let entry = entries[index];
        match lookup {
            Lookup::Read(_, None) => Presence::Gone,
            Lookup::Read(_, Some(live)) if live.uid() != entry.uid => {
                if diff::footprint(&live, &manager).managed {
                    let state = if entry.state == State::Retiring {
                        State::Active
                    } else {
                        entry.state
                    };
                    let new = diff::entry(&entry.object, &live, &manager, entry.locked.clone());
                    // What the last receipt left stays the measure of drift.
                    Presence::Restored(Box::new(Entry {
                        state,
                        owned: entry.owned,
                        shared: entry.shared.clone(),
                        resource_version: entry.resource_version.clone(),
                        ..new
                    }))
                } else {
                    Presence::Successor(live.uid().into())
                }
            }
            _ => Presence::There,
        }
    })?;
    // A kind that is not served is no proof of absence, unless the release itself retired its CRD.
    let gone = entries
        .iter()
        .zip(&found)
        .filter(|(_, presence)| matches!(presence, Presence::Gone));
    let crds: Vec<Tombstone> = gone
        .filter(|(entry, _)| entry.object.is_crd())
        .filter_map(|(entry, _)| entry.tombstone())
        .collect();
    for (entry, presence) in entries.iter().zip(&mut found) {
        if crds.iter().any(|crd| crd.contains(&entry.object)) {
            *presence = Presence::Gone;
        }
    }
    Ok(found)
}

/// kubectl would take the first group that serves the kind. A delete is not left to that.
fn needs_its_group(reference: &ObjectRef, matches: &[&ObjectId]) -> Error {
    let spelled = |id: &&ObjectId| {
        // The core group has no name, so its version stands for it.
        let group = if id.group.is_empty() {
            "v1."
        } else {
            &id.group
        };
        let kind = format!("{}.{group}", id.kind);
        ObjectRef {
            kind,
            ..reference.clone()
        }
        .to_string()
    };
    let choices: std::collections::BTreeSet<String> = matches.iter().map(spelled).collect();
    Error::input(
        Code::AmbiguousKind,
        format!("more than one group serves the kind of {reference}"),
    )
    .hint(format!(
        "name the group: {}",
        Vec::from_iter(choices).join(" or ")
    ))
}
