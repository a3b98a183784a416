//! A proof of absence that failed stays owed: repeating the retirement repeats all of it.

use std::collections::{BTreeSet, HashSet};

use super::{Purpose, absence::Prover, plan::removal_of, remove};
use crate::{
    document::{
        Entry, Intent, Kind, Plan, Retirement, Sighting, State,
        policy::{Absence, Policy},
    },
    engine::apply::Ceremony,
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

/// Marks `entry` as deleted and not proved gone.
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
    let removals: Vec<&Retirement> = removals.iter().collect();
    let crds: Vec<&Retirement> = removals.iter().copied().filter(|removal| removal.object.is_crd()).collect();
    let owed: Vec<Retirement> = owed.iter().map(recall).collect();
    let (resources, rest): (Vec<&Retirement>, Vec<&Retirement>) =
        owed.iter().partition(|owed| crds.iter().any(|crd| crd.contains(&owed.object)));
    hand_over(ceremony, &resources, &crds)?;
    remove(ceremony, &removals, Purpose::Retirement)?;

    // Their Namespace has just been proved gone.
    let is_contained = |id: &&ObjectId| removals.iter().any(|removal| removal.contains(id));
    let settled = rest.iter().map(|owed| &owed.object).filter(is_contained).collect();
    prove(ceremony, &rest, &settled, Some(&wider_proof(ceremony, &rest)))?;
    rest.iter().for_each(|owed| ceremony.progress().forget(owed));
    Ok(())
}

/// A resource cannot be asked about once its CRD has gone. So it is proved absent now, and its selectors and probes,
/// which may need the plan's deletes, become part of the CRD's proof.
fn hand_over(ceremony: &Ceremony<'_>, resources: &[&Retirement], crds: &[&Retirement]) -> Result<()> {
    if resources.is_empty() {
        return Ok(());
    }
    let mut settled = ceremony.gone_with_their_crd(&[resources, crds].concat())?;
    // One that came back is among the CRD's reviewed contents.
    settled.extend(crds.iter().flat_map(|crd| &crd.contents).map(|seen| &seen.object));
    prove(ceremony, resources, &settled, None)?;
    let absence = wider_proof(ceremony, resources);
    let mut progress = ceremony.progress();
    resources.iter().for_each(|resource| progress.forget(resource));
    for crd in crds {
        if let Some(entry) = progress.inventory.get_mut(&crd.object) {
            entry.owed.get_or_insert_default().absence.widen(&absence);
        }
    }
    Ok(())
}

fn prove(
    ceremony: &Ceremony<'_>,
    owed: &[&Retirement],
    settled: &HashSet<&ObjectId>,
    wider: Option<&Absence>,
) -> Result<()> {
    if owed.is_empty() {
        return Ok(());
    }
    Prover::new(ceremony, owed).prove(owed, settled, wider).map_err(|error| {
        let hint = error.hint.clone().unwrap_or_default();
        error.hint(format!("{hint}; `retire --orphan` lets what was deleted earlier go unproved"))
    })
}
