//! A proof of absence that failed stays owed: repeating the retirement repeats all of it.

use super::{absence::Prover, plan::removal_of};
use crate::{
    ceremony::apply::Ceremony,
    document::{
        Entry, Intent, Kind, Plan, Retirement, State,
        policy::{Absence, Policy},
    },
    model::{ObjectId, Result},
};

/// Whether `plan` repeats the retirement of `entry`. A later release does not, and so is not held up by it.
pub fn is_repeated(plan: &Plan, entry: &Entry) -> bool {
    let retired_by = entry.owed.as_ref().and_then(|owed| owed.lock);
    entry.state == State::Retiring
        && match &plan.lock {
            Some(lock) => plan.choices.retire_removed && retired_by == Some(lock.digest),
            None => plan.kind == Kind::Retire && !plan.choices.orphan,
        }
}

/// Marks `entry` as deleted by `removal` and not proved gone.
pub fn owe(entry: &mut Entry, intent: &Intent, removal: &Retirement) {
    let absence = absence_of(intent.policy.as_ref(), [&*entry]);
    entry.state = State::Retiring;
    let owed = entry.owed.get_or_insert_default();
    owed.lock = intent.lock.as_ref().map(|lock| lock.digest).or(owed.lock);
    owed.absence = absence;
    owed.dependants.extend(removal.dependants.iter().map(|seen| seen.uid.clone()));
}

/// The selectors and probes of `policy`, and those that `entries` still owe.
pub fn absence_of<'a>(policy: Option<&Policy>, entries: impl IntoIterator<Item = &'a Entry>) -> Absence {
    let owed = entries.into_iter().filter_map(|entry| Some(&entry.owed.as_ref()?.absence));
    let mut all = Absence::default();
    policy.and_then(|policy| policy.absence.as_ref()).into_iter().for_each(|absence| all.widen(absence));
    owed.for_each(|absence| all.widen(absence));
    all
}

pub fn wider_proof(ceremony: &Ceremony<'_>, removals: &[&Retirement]) -> Absence {
    let progress = ceremony.progress();
    let entries = removals.iter().filter_map(|removal| progress.inventory.get(&removal.object));
    absence_of(ceremony.intent.policy.as_ref(), entries)
}

/// Drops the entries that the plan found gone, but returns those whose retirement it repeats.
pub fn forget(ceremony: &Ceremony<'_>, plan: &Plan) -> Vec<Retirement> {
    let (mut progress, mut owed) = (ceremony.progress(), Vec::new());
    for id in &plan.forgotten {
        match progress.inventory.get(id) {
            Some(entry) if is_repeated(plan, entry) => owed.push(removal_of(plan, entry)),
            _ => drop(progress.inventory.remove(id)),
        }
    }
    owed
}

pub fn prove_owed(ceremony: &Ceremony<'_>, owed: &[Retirement]) -> Result<()> {
    if owed.is_empty() {
        return Ok(());
    }
    let owed: Vec<&Retirement> = owed.iter().collect();
    // Their Namespace or CRD has just been proved gone.
    let is_contained = |id: &&ObjectId| ceremony.intent.removals.iter().any(|removal| removal.contains(id));
    let settled = owed.iter().map(|removal| &removal.object).filter(is_contained).collect();
    Prover::new(ceremony, &owed).prove(&owed, &settled, Some(&wider_proof(ceremony, &owed))).map_err(|error| {
        let hint = error.hint.clone().unwrap_or_default();
        error.hint(format!("{hint}; `retire --orphan` lets what was deleted earlier go unproved"))
    })?;
    owed.iter().for_each(|removal| ceremony.progress().forget(removal));
    Ok(())
}
