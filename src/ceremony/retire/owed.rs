//! A proof of absence that failed stays owed: repeating the retirement repeats all of it.

use std::collections::BTreeSet;

use super::{Purpose, absence::Prover, plan::removal_of, remove};
use crate::{
    ceremony::apply::Ceremony,
    document::{
        Entry, Intent, Kind, Plan, Retirement, Sighting, State,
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
pub fn owe(entry: &mut Entry, intent: &Intent, dependants: BTreeSet<Sighting>) {
    let absence = absence_of(intent.policy.as_ref(), [&*entry]);
    entry.state = State::Retiring;
    let owed = entry.owed.get_or_insert_default();
    owed.lock = intent.lock.as_ref().or(intent.interrupted_lock.as_ref()).map(|lock| lock.digest).or(owed.lock);
    owed.absence = absence;
    owed.dependants = dependants;
}

/// What `policy` asks of a proof, and what `entries` still owe.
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

/// Makes the plan's removals, and gives the proofs that are `owed`.
pub fn remove_and_prove(ceremony: &Ceremony<'_>, removals: &[Retirement], owed: &[Retirement]) -> Result<()> {
    let recall = |removal: &Retirement| {
        let dependants = ceremony.progress().dependants_of(removal).into_iter().collect();
        Retirement { dependants, ..removal.clone() }
    };
    let removals: Vec<Retirement> = removals.iter().map(recall).collect();
    // A resource cannot be asked about once its CRD has gone.
    let loses_its_crd =
        |owed: &Retirement| removals.iter().any(|removal| removal.object.is_crd() && removal.contains(&owed.object));
    let (first, last): (Vec<_>, Vec<_>) = owed.iter().map(recall).partition(loses_its_crd);
    prove(ceremony, &first, &[])?;
    remove(ceremony, &removals.iter().collect::<Vec<_>>(), Purpose::Retirement)?;
    prove(ceremony, &last, &removals)
}

/// What was inside one of `gone` is proved gone with it.
fn prove(ceremony: &Ceremony<'_>, owed: &[Retirement], gone: &[Retirement]) -> Result<()> {
    if owed.is_empty() {
        return Ok(());
    }
    let owed: Vec<&Retirement> = owed.iter().collect();
    let is_contained = |id: &&ObjectId| gone.iter().any(|removal| removal.contains(id));
    let settled = owed.iter().map(|removal| &removal.object).filter(is_contained).collect();
    Prover::new(ceremony, &owed).prove(&owed, &settled, Some(&wider_proof(ceremony, &owed))).map_err(|error| {
        let hint = error.hint.clone().unwrap_or_default();
        error.hint(format!("{hint}; `retire --orphan` lets what was deleted earlier go unproved"))
    })?;
    owed.iter().for_each(|removal| ceremony.progress().forget(removal));
    Ok(())
}
