//! Planning removals: only from the inventory, by uid, with our field manager, and never by label.

mod deletes;
mod draft;
mod findings;

use std::collections::{HashMap, HashSet};

use super::place::Item;
use crate::{
    document::{Entry, Kind, Plan, Sighting, State},
    engine::{session::Session, state::ReleaseState, sweep},
    model::{Code, Error, ObjectId, Result},
    policy,
};
use deletes::plan_deletes;
use draft::{Draft, draft_each};
use findings::Removals;

/// The entries that a plan takes out of the inventory.
pub struct Going<'a> {
    pub leaving: &'a [Entry],
    pub replaced: Vec<&'a Entry>,
    /// Their objects are gone already, and only the proof is left.
    pub to_prove: Vec<&'a Entry>,
}

pub fn plan(
    session: &Session<'_>,
    state: &ReleaseState,
    plan: &Plan,
    going: &Going<'_>,
    items: &[Item<'_>],
) -> Result<Removals> {
    let mut removals = Removals {
        problems: unpinned_probes(session, plan, going),
        ..Removals::default()
    };
    if !going.to_prove.is_empty() {
        let count = going.to_prove.len();
        let unless = if plan.lock.is_some() {
            ", which --no-wait skips"
        } else {
            ""
        };
        removals.warnings.push(format!(
            "{count} object(s) that are gone already are forgotten only once proved absent{unless}"
        ));
    }
    let mut lingering = Vec::new();
    if plan.kind == Kind::Retire && plan.choices.retire_all && !plan.choices.orphan {
        lingering = sweep::still_there(&session.cluster, state.status().lingering)?;
    }
    let entries: Vec<&Entry> = going
        .leaving
        .iter()
        .chain(going.replaced.iter().copied())
        .collect();
    if entries.is_empty() {
        removals
            .problems
            .extend(lingering.iter().map(outlasted_its_owner));
        return Ok(removals);
    }
    let mut drafts = Vec::new();
    for draft in draft_each(session, plan, &entries)? {
        match draft {
            Ok(draft) => drafts.push(draft),
            Err(problem) => removals.problems.push(problem),
        }
    }

    let out: HashSet<&ObjectId> = going
        .leaving
        .iter()
        .map(|entry| &entry.object)
        .chain(&plan.forgotten)
        .collect();
    let stays = |entry: &&Entry| !out.contains(&entry.object) && entry.state != State::Retiring;
    let old: Vec<&Entry> = state.inventory().iter().filter(stays).collect();
    if let Some(policy) = &plan.policy
        && !going.leaving.is_empty()
    {
        let locked = old
            .iter()
            .map(|entry| &entry.locked)
            .chain(items.iter().map(|item| &item.locked));
        let images: Vec<String> = locked.flat_map(|locked| locked.images.clone()).collect();
        let leaving: Vec<_> = going
            .leaving
            .iter()
            .map(|entry| (entry.object.clone(), entry.locked.images.clone()))
            .collect();
        removals
            .problems
            .extend(policy::images::check_retirement(policy, &leaving, &images));
    }
    if plan.choices.orphan {
        plan_orphans(session, drafts, &mut removals);
    } else if !drafts.is_empty() {
        let staying = old
            .iter()
            .map(|entry| &entry.object)
            .chain(items.iter().map(Item::id))
            .collect();
        plan_deletes(session, plan, drafts, &staying, &mut removals)?;
    }
    // Retiring everything has to prove these gone as well.
    if let Some(last) = removals.planned.last_mut() {
        last.dependants.extend(lingering);
    }
    Ok(removals)
}

fn outlasted_its_owner(seen: &Sighting) -> Error {
    let message = format!(
        "{} should have gone with an earlier retirement, and is still there",
        seen.object
    );
    Error::refused(Code::AbsenceUnproved, message)
        .hint("delete it yourself, or see to whatever holds it, then run this again")
}

fn unpinned_probes(session: &Session<'_>, plan: &Plan, going: &Going<'_>) -> Vec<Error> {
    if plan.choices.orphan || going.leaving.is_empty() && going.to_prove.is_empty() {
        return Vec::new();
    }
    let mut absence = plan
        .policy
        .as_ref()
        .and_then(|policy| policy.absence.clone())
        .unwrap_or_default();
    for entry in going.leaving.iter().chain(going.to_prove.iter().copied()) {
        entry
            .proof
            .iter()
            .for_each(|earlier| absence.widen(&earlier.absence));
    }
    let unpinned = absence
        .probes
        .iter()
        .filter(|name| !session.pin.probes.contains_key(*name));
    unpinned.map(|name| sweep::unpinned_probe(name)).collect()
}

fn plan_orphans(session: &Session<'_>, drafts: Vec<Draft>, removals: &mut Removals) {
    let addresses = drafts.iter().filter_map(|draft| draft.address.as_ref());
    let collections: HashMap<_, _> = addresses
        .map(|address| {
            (
                (address.resource.full_name(), &address.id.namespace),
                address,
            )
        })
        .collect();
    for address in collections.into_values() {
        let allowed = session.cluster.require(
            "patch",
            &address.resource,
            &address.id.namespace,
            "",
            "to let go of it",
        );
        removals.problems.extend(allowed.err());
    }
    removals.planned = drafts.into_iter().map(|draft| draft.removal).collect();
}
