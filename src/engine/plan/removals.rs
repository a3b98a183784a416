//! Planning removals: only from the inventory, by uid, with our field manager, and never by label.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{departures::how_to_let_go, place::Item, protect::Protections, shared};
use crate::{
    cluster::{Address, Lookup, side_by_side},
    diff::{self, Claims, Drift, FieldSet},
    document::{Action, Entry, Kind, Plan, Retirement, Sighting, State, Tombstone, condensed},
    engine::{
        session::Session,
        state::ReleaseState,
        sweep::{self, Snapshot, referrers},
    },
    model::{Code, Digest, Error, Json, ObjectId, Result},
    policy,
    release::{self, Custody},
};

/// The entries that a plan takes out of the inventory.
pub struct Going<'a> {
    pub leaving: &'a [Entry],
    pub replaced: Vec<&'a Entry>,
    /// Their objects are gone already, and only the proof is left.
    pub to_prove: Vec<&'a Entry>,
}

#[derive(Default)]
pub struct Removals {
    /// Of what leaves and what is replaced. It is complete only if there is no problem.
    pub planned: Vec<Retirement>,
    pub warnings: Vec<String>,
    pub problems: Vec<Error>,
}

/// A removal of which only the object itself has been read so far.
struct Draft {
    removal: Retirement,
    /// `None` when its kind is no longer served.
    address: Option<Address>,
    claims: Claims,
    is_marked_to_keep: bool,
    has_our_manager: bool,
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
            .extend(policy::check_retirement(policy, &leaving, &images));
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

fn draft_each(
    session: &Session<'_>,
    plan: &Plan,
    entries: &[&Entry],
) -> Result<Vec<Result<Draft>>> {
    let names = entries
        .iter()
        .map(|entry| (&entry.object, &entry.api_version));
    session.cluster.read_named(names, |index, lookup| {
        session.cluster.check_stop()?;
        match lookup {
            Lookup::Read(address, live) => draft(plan, entries[index], address, live),
            Lookup::Unserved(error) => draft_unserved(plan, entries[index], error),
            Lookup::Failed(fault) => Err(Error::from(fault).about(&entries[index].object)),
        }
    })
}

fn bare_removal(plan: &Plan, entry: &Entry) -> Retirement {
    Retirement {
        object: entry.object.clone(),
        api_version: entry.api_version.clone(),
        action: if plan.choices.orphan {
            Action::Orphan
        } else {
            Action::Delete
        },
        uid: entry.uid.clone(),
        content: Digest::default(),
        resource_version: None,
        drift: None,
        finalizers: Vec::new(),
        defines: None,
        dependants: Vec::new(),
        contents: Vec::new(),
        deletes_claims: Vec::new(),
        staying: Vec::new(),
        referrers: Vec::new(),
    }
}

fn draft_unserved(plan: &Plan, entry: &Entry, error: Error) -> Result<Draft> {
    if error.code != Code::UnknownKind {
        return Err(error);
    }
    if !plan.choices.orphan {
        return Err(error.hint(format!(
            "that is no proof that it is gone; {}",
            how_to_let_go(plan, &entry.object)
        )));
    }
    let removal = Retirement {
        drift: Some("its kind is no longer served".into()),
        ..bare_removal(plan, entry)
    };
    Ok(Draft {
        removal,
        address: None,
        claims: Claims::default(),
        is_marked_to_keep: false,
        has_our_manager: false,
    })
}

fn draft(plan: &Plan, entry: &Entry, address: &Address, live: Option<Value>) -> Result<Draft> {
    let (id, manager) = (&entry.object, plan.release.field_manager());
    let Some(live) = live.filter(|live| live.uid() == entry.uid) else {
        return Err(Error::refused(
            Code::StalePlan,
            format!("{id} went while it was being planned"),
        )
        .hint("plan again"));
    };
    let mut drift =
        diff::drift(entry, Some(&live), &manager).map(|drift| describe(drift, &live, &manager));
    if !plan.choices.orphan {
        match release::custody(entry, &live, &plan.release) {
            Custody::Ours => {}
            Custody::EditedAway if plan.choices.force_conflicts => {
                drift = Some(describe_edits(&live))
            }
            Custody::EditedAway => {
                let message = format!(
                    "{id} is not deleted, because it has drifted: {}",
                    describe_edits(&live)
                );
                let hint = format!(
                    "add --force-conflicts to delete it all the same; {}",
                    how_to_let_go(plan, id)
                );
                return Err(Error::refused(Code::ForeignObject, message).hint(hint));
            }
            Custody::Taken(taker) => {
                let message = format!("{id} is not deleted: {taker} has taken it over");
                return Err(
                    Error::refused(Code::ForeignObject, message).hint(how_to_let_go(plan, id))
                );
            }
        }
    }
    let removal = Retirement {
        content: release::reviewed_content(&live),
        resource_version: id.is_secret().then(|| live.resource_version().into()),
        drift,
        finalizers: live
            .list("/metadata/finalizers")
            .iter()
            .filter_map(Value::as_str)
            .map(Into::into)
            .collect(),
        defines: id.is_crd().then(|| live.text("/spec/names/kind").into()),
        ..bare_removal(plan, entry)
    };
    Ok(Draft {
        removal,
        address: Some(address.clone()),
        claims: Claims::of(&live),
        is_marked_to_keep: release::is_marked_to_keep(&live),
        has_our_manager: diff::owning_release(&live, &manager).is_some(),
    })
}

fn describe(drift: Drift, live: &Value, manager: &str) -> String {
    if drift == Drift::Terminating {
        return "it is already being deleted".into();
    }
    let others = diff::other_managers(live, manager);
    let others = if others.is_empty() {
        "none".into()
    } else {
        others.join(", ")
    };
    format!("it was changed after the last receipt (other managers: {others})")
}

/// Who holds which fields, now that the release holds none.
fn describe_edits(live: &Value) -> String {
    const SHOWN: usize = 10;
    let mut text = String::from("none of the release's fields is left");
    for manager in diff::managers(live) {
        let fields: Vec<String> = FieldSet::of([manager])
            .claims()
            .iter()
            .map(ToString::to_string)
            .collect();
        text += &format!(
            "; {} set {}",
            manager.text("/manager"),
            fields[..fields.len().min(SHOWN)].join(", ")
        );
        if fields.len() > SHOWN {
            text += &format!(" and {} more", fields.len() - SHOWN);
        }
    }
    text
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

fn plan_deletes(
    session: &Session<'_>,
    plan: &Plan,
    mut drafts: Vec<Draft>,
    staying: &HashSet<&ObjectId>,
    removals: &mut Removals,
) -> Result<()> {
    let cluster = &session.cluster;
    removals
        .problems
        .extend(listed_by_others(session, plan, &drafts)?);
    removals.problems.extend(dry_run_deletes(session, &drafts)?);
    let bare: Vec<Tombstone> = drafts
        .iter()
        .map(|draft| Tombstone::of_removal(&draft.removal))
        .collect();
    let snapshot = Snapshot::around(
        cluster,
        &plan.release.field_manager(),
        &bare.iter().collect::<Vec<_>>(),
    )?;
    let for_good = bare
        .iter()
        .map(|tombstone| &tombstone.object)
        .filter(|id| !staying.contains(id))
        .collect();
    let referrers = referrers::find(cluster, &for_good)?;

    let doomed: HashSet<&str> = bare
        .iter()
        .map(|tombstone| tombstone.uid.as_str())
        .collect();
    let mut dependants: HashMap<&str, Vec<Sighting>> = HashMap::new();
    for (root, found) in snapshot.dependants(&doomed) {
        dependants
            .entry(root)
            .or_default()
            .push(found.sighting.clone());
    }
    let all_claims = snapshot
        .neighbours
        .iter()
        .map(|found| &found.sighting)
        .filter(|seen| seen.object.is_claim());
    let unnamed_claims: Vec<&Sighting> = all_claims
        .filter(|seen| !doomed.contains(&*seen.uid))
        .collect();
    for Draft {
        removal, claims, ..
    } in &mut drafts
    {
        let found = dependants.remove(&*removal.uid).unwrap_or_default();
        removal.dependants = found
            .into_iter()
            .filter(|seen| !removal.contains(&seen.object))
            .collect();
        removal.dependants.sort();
        removal.contents = snapshot
            .inside(removal)
            .map(|found| found.sighting.clone())
            .collect();
        removal.contents.sort();
        let pointing = referrers
            .iter()
            .filter(|(_, target)| *target == removal.object);
        removal.referrers = pointing.map(|(referrer, _)| referrer.clone()).collect();
        for claim in unnamed_claims
            .iter()
            .filter(|seen| claims.includes(&seen.object) && !removal.dependants.contains(seen))
        {
            if claims.may_go_with_it(&claim.object) {
                removal.deletes_claims.push((*claim).clone());
            } else {
                removal.staying.push(claim.object.clone());
            }
        }
    }

    let tombstones: Vec<Tombstone> = drafts
        .iter()
        .map(|draft| Tombstone::of_removal(&draft.removal))
        .collect();
    for draft in drafts
        .iter()
        .filter(|draft| draft.claims.are_deleted_with_it())
    {
        let id = &draft.removal.object;
        if let Some(gap) = snapshot.gap_hiding_claims(&id.namespace) {
            let message = format!(
                "the claims that {id} would delete cannot be named: cannot list {}",
                gap.text
            );
            removals
                .problems
                .push(Error::refused(Code::Forbidden, message).hint(gap.hint));
        }
    }
    for tombstone in &tombstones {
        for gap in snapshot.gaps_forbidding_delete(&[tombstone]) {
            let message = format!(
                "{} is not deleted, since what would go with it is not known: cannot list {}",
                tombstone.object, gap.text
            );
            removals
                .problems
                .push(Error::refused(Code::Forbidden, message).hint(gap.hint));
        }
    }
    let discovery = cluster.discovery()?;
    let protections = Protections {
        plan,
        discovery: &discovery,
    };
    for draft in drafts {
        removals
            .problems
            .extend(protections.of_object(&draft.removal.object, draft.is_marked_to_keep));
        removals.planned.push(draft.removal);
    }
    removals
        .problems
        .extend(protections.of_surroundings(&snapshot, &removals.planned, staying));
    let unlisted: Vec<&str> = snapshot.gaps.iter().map(|gap| gap.text.as_str()).collect();
    if !unlisted.is_empty() {
        removals.warnings.push(format!(
            "not searched for dependants or contents: {}",
            condensed(&unlisted)
        ));
    }
    Ok(())
}

/// Any release may have a cluster-scoped object, and an object without our field manager may be anyone's.
fn listed_by_others(session: &Session<'_>, plan: &Plan, drafts: &[Draft]) -> Result<Vec<Error>> {
    let in_doubt: Vec<&Draft> = drafts
        .iter()
        .filter(|draft| draft.removal.object.namespace.is_empty() || !draft.has_our_manager)
        .collect();
    if in_doubt.is_empty() {
        return Ok(Vec::new());
    }
    let theirs = in_doubt
        .iter()
        .map(|draft| draft.removal.object.namespace.as_str())
        .filter(|name| !name.is_empty());
    let namespaces = theirs.chain([plan.release.namespace.as_str()]).collect();
    let others = shared::other_inventories(&session.cluster, &plan.release, &namespaces)?;
    let mut refusals = Vec::new();
    for draft in in_doubt {
        let id = &draft.removal.object;
        let why = match others.listed_by.get(&draft.removal.uid) {
            Some(other) => format!("release {other} lists it too"),
            None if !others.is_complete && id.namespace.is_empty() && !draft.has_our_manager => {
                "this release's field manager is not on it, and you may not read which other releases list it".into()
            }
            None => continue,
        };
        refusals.push(
            Error::refused(Code::ForeignObject, format!("{id} is not deleted: {why}"))
                .hint(how_to_let_go(plan, id)),
        );
    }
    Ok(refusals)
}

fn dry_run_deletes(session: &Session<'_>, drafts: &[Draft]) -> Result<Vec<Error>> {
    let cluster = &session.cluster;
    let deleter = cluster.deleter(drafts.iter().filter_map(|draft| draft.address.as_ref()))?;
    let dry_run = |_, draft: &Draft| {
        cluster.check_stop()?;
        let Some(address) = &draft.address else {
            return Ok(());
        };
        deleter
            .dry_delete(address, &draft.removal.uid)
            .map_err(|fault| Error::from(fault).about(&address.id))
    };
    Ok(side_by_side(drafts, cluster.concurrency, dry_run)
        .into_iter()
        .filter_map(Result::err)
        .collect())
}
