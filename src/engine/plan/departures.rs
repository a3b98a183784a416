//! What becomes of inventory entries that a plan does not write: retired, kept or forgotten.

use std::collections::HashSet;

use crate::{
    cluster::Lookup,
    document::{Choices, Entry, Plan, State},
    engine::{Session, retire, state::ReleaseState},
    model::{Code, Error, Json, ObjectId, Result},
};

#[derive(Default)]
pub struct Departures<'a> {
    pub leaving: Vec<&'a Entry>,
    pub kept: Vec<ObjectId>,
    pub forgotten: Vec<ObjectId>,
    pub warnings: Vec<String>,
    pub problems: Vec<Error>,
}

impl<'a> Departures<'a> {
    /// The entries that are no longer in the lock.
    pub fn from_lock(
        session: &Session<'_>,
        state: &'a ReleaseState,
        plan: &Plan,
        is_locked: impl Fn(&ObjectId) -> bool,
    ) -> Result<Self> {
        let (mut departures, choices) = (Self::default(), &plan.choices);
        let is_left_behind = |entry: &Entry| entry.state == State::Retiring && !retire::is_repeated(plan, entry);
        let departed = state.inventory().iter().filter(|entry| !is_locked(&entry.object)).collect();
        for entry in departures.still_there(session, departed)? {
            let id = &entry.object;
            if is_left_behind(entry) {
                departures.warnings.push(format!("{id} was retired and is still terminating"));
            } else if entry.state == State::Kept {
                continue;
            } else if choices.keep_removed {
                departures.kept.push(id.clone());
            } else if choices.retire_removed && is_home(state, id) {
                departures.warnings.push(format!("{id} is kept: it is the release's home"));
                departures.kept.push(id.clone());
            } else if choices.retire_removed {
                departures.leaving.push(entry);
            } else {
                let problem =
                    Error::refused(Code::ObjectRemoved, format!("{id} is in the release but not in this lock"));
                departures.problems.push(
                    problem.hint("add --retire-removed to delete what was left out, or --keep-removed to keep it"),
                );
            }
        }
        let forgotten: HashSet<&ObjectId> = departures.forgotten.iter().collect();
        let unproved = state.inventory().iter().filter(|entry| is_left_behind(entry));
        for id in unproved.map(|entry| &entry.object).filter(|id| forgotten.contains(id)) {
            departures.warnings.push(format!("{id} was retired, and no ceremony has proved that it stayed gone"));
        }
        Ok(departures)
    }

    /// The entries that `retire` names.
    pub fn from_choices(session: &Session<'_>, state: &'a ReleaseState, choices: &Choices) -> Result<Self> {
        let (mut departures, discovery, release) = (Self::default(), session.cluster.discovery()?, &state.slot.release);
        let mut named = HashSet::new();
        for reference in &choices.retire {
            let matches =
                state.inventory().iter().filter(|entry| discovery.names(reference, &entry.object, &release.namespace));
            let matches: Vec<&ObjectId> = matches.map(|entry| &entry.object).collect();
            if reference.name == release.head_name() && matches.is_empty() {
                departures.problems.push(
                    Error::refused(Code::Protected, format!("{reference} is the release's head"))
                        .hint("no flag lifts this: the history hangs on it"),
                );
            } else if matches.is_empty() {
                let hint = format!(
                    "`kubectl ceremony status {} -n {} --objects` lists it; write NAMESPACE/KIND/NAME for another namespace",
                    release.name, release.namespace
                );
                departures.problems.push(
                    Error::refused(Code::NotInInventory, format!("{reference} is not in the release's inventory"))
                        .hint(hint),
                );
            }
            named.extend(matches);
        }
        let chosen =
            state.inventory().iter().filter(|entry| choices.retire_all || named.contains(&entry.object)).collect();
        for entry in departures.still_there(session, chosen)? {
            let id = &entry.object;
            if !is_home(state, id) || choices.orphan {
                departures.leaving.push(entry);
            } else if choices.retire_all {
                departures.warnings.push(format!("{id} stays: it is the release's home"));
            } else {
                let problem = Error::refused(Code::Protected, format!("{id} is the release's home"));
                departures.problems.push(problem.hint("no flag lifts this: the head and the history live there"));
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

    /// Forgets the entries whose objects are proved gone, and returns the rest.
    pub(super) fn still_there(&mut self, session: &Session<'_>, entries: Vec<&'a Entry>) -> Result<Vec<&'a Entry>> {
        let names = entries.iter().map(|entry| (&entry.object, &entry.api_version));
        let uids = session.cluster.read_named(names, |_, lookup| match lookup {
            Lookup::Read(_, live) => Some(live.map(|live| live.uid().to_owned())),
            Lookup::Unserved(_) | Lookup::Failed(_) => None,
        })?;
        for (entry, uid) in entries.iter().zip(uids) {
            match uid {
                Some(Some(uid)) if uid != entry.uid => {
                    self.warnings.push(format!(
                        "{} was deleted and made again by someone else (uid {uid}): it is left alone",
                        entry.object
                    ));
                    self.forgotten.push(entry.object.clone());
                }
                Some(None) => self.forgotten.push(entry.object.clone()),
                _ => {}
            }
        }
        let gone: HashSet<&ObjectId> = self.forgotten.iter().collect();
        Ok(entries.into_iter().filter(|entry| !gone.contains(&entry.object)).collect())
    }
}

fn is_home(state: &ReleaseState, id: &ObjectId) -> bool {
    *id == ObjectId::of_namespace(&state.slot.release.namespace)
}
