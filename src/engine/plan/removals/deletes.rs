//! What the deletes would take with them, and whether each of them is allowed.

use std::collections::{HashMap, HashSet};

use super::{draft::Draft, findings::Removals};
use crate::{
    cluster::side_by_side,
    document::{Plan, Sighting, Tombstone, condensed},
    engine::{
        plan::{departures::how_to_let_go, protect::Protections, shared},
        session::Session,
        sweep::{Snapshot, referrers},
    },
    model::{Code, Error, ObjectId, Result},
};

pub fn plan_deletes(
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
