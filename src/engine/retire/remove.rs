//! Making the planned removals: look again, confirm the head, then delete with preconditions.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;

use super::{absence::Prover, census::Resident, owed, plan::content_digest};
use crate::{
    cluster::{Address, Fault, Permit, side_by_side},
    diff::{self, retirement_rank},
    document::{Action, Retirement, WriteOutcome},
    engine::apply::Ceremony,
    model::{Code, Error, Json, ObjectId, Result},
    release::went_stale,
    workspace::Event,
};

/// Objects that share one confirmation of the head and one journal entry.
const CHUNK: usize = 128;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Retirement,
    /// The name is about to be used again, so selectors, probes and referrers have no say.
    Replacement,
}

type Target<'a> = (&'a Retirement, Address);

pub fn remove(ceremony: &Ceremony<'_>, removals: &[&Retirement], purpose: Purpose) -> Result<()> {
    let (orphans, deletes): (Vec<&Retirement>, Vec<&Retirement>) =
        removals.iter().partition(|removal| removal.action == Action::Orphan);
    if !orphans.is_empty() {
        orphan(ceremony, &orphans)?;
    }
    if !deletes.is_empty() {
        delete(ceremony, deletes, purpose)?;
    }
    Ok(())
}

fn orphan(ceremony: &Ceremony<'_>, orphans: &[&Retirement]) -> Result<()> {
    let cluster = &ceremony.session.cluster;
    let (discovery, mut targets) = (cluster.discovery()?, Vec::new());
    for removal in orphans {
        match discovery.address(&removal.object, &removal.api_version) {
            Ok(address) => targets.push((*removal, address)),
            Err(error) if error.code == Code::UnknownKind => {}
            Err(error) => return Err(error),
        }
    }
    ceremony.session.observer.note(&format!("letting go of {} object(s)", orphans.len()));
    if !targets.is_empty() {
        let editor = cluster.ownership_editor(targets.iter().map(|(_, address)| address))?;
        let look = |(removal, address): &Target<'_>| {
            let is_ours = |live: &Value| live.uid() == removal.uid && diff::footprint(live, &ceremony.manager).managed;
            Ok(cluster.read(address)?.filter(is_ours))
        };
        let let_go = |permit, address: &Address, live: &Value| {
            editor.set_managers(permit, address, live, diff::orphan_managers(live, &ceremony.manager)).map(drop)
        };
        in_rounds(ceremony, &targets, &look, &let_go)?;
    }
    orphans.iter().for_each(|removal| ceremony.progress().removed(removal));
    Ok(())
}

fn delete(ceremony: &Ceremony<'_>, mut removals: Vec<&Retirement>, purpose: Purpose) -> Result<()> {
    let cluster = &ceremony.session.cluster;
    // An earlier proof of this ceremony says nothing of these.
    ceremony.progress().absence.iter_mut().for_each(|proof| proof.proved = false);
    removals.sort_by_key(|removal| retirement_rank(&removal.object));
    let mut prover = Prover::new(ceremony, &removals);
    let mut settled = ceremony.gone_with_their_crd(&removals)?;
    let discovery = cluster.discovery()?;
    let open = removals.iter().filter(|removal| !settled.contains(&removal.object));
    let targets: Vec<Target<'_>> = open
        .map(|removal| Ok((*removal, discovery.address(&removal.object, &removal.api_version)?)))
        .collect::<Result<_>>()?;
    let deleter = cluster.deleter(targets.iter().map(|(_, address)| address))?;
    check_surroundings(ceremony, &mut prover, &removals)?;

    let mut done: Vec<&Retirement> = Vec::new();
    let stages: Vec<&[Target<'_>]> =
        targets.chunk_by(|(a, _), (b, _)| retirement_rank(&a.object) == retirement_rank(&b.object)).collect();
    for (index, stage) in stages.iter().enumerate() {
        let these: Vec<&Retirement> = stage.iter().map(|(removal, _)| *removal).collect();
        let within = |earlier: &&Retirement| {
            these.iter().any(|removal| removal.object.is_crd() && removal.contains(&earlier.object))
        };
        // The last stage may have taken minutes.
        if !done.is_empty() {
            let resources: HashSet<&ObjectId> =
                done.iter().copied().filter(within).map(|removal| &removal.object).collect();
            if !resources.is_empty() {
                prover.prove(&done, &settled, None)?;
                settled.extend(resources);
            }
            check_surroundings(ceremony, &mut prover, &these)?;
        }
        ceremony.session.observer.note(&format!("deleting {} object(s)", stage.len()));
        let look = |(removal, address): &Target<'_>| {
            let live = look_again(ceremony, &prover, removal, deleter.read(address))?;
            if live.is_none() {
                ceremony.progress().already_going(removal);
            }
            Ok(live)
        };
        in_rounds(ceremony, stage, &look, &|permit, address, live| deleter.delete(permit, address, live))?;
        if index + 1 < stages.len() {
            prover.await_gone(&these)?;
        }
        done.extend(these);
    }
    let wider = (purpose == Purpose::Retirement).then(|| owed::wider_proof(ceremony, &removals));
    prover.prove(&removals, &settled, wider.as_ref())?;
    removals.iter().for_each(|removal| ceremony.progress().removed(removal));
    Ok(())
}

/// Refuses if something that the plan did not show would now go with one of `removals`.
fn check_surroundings(ceremony: &Ceremony<'_>, prover: &mut Prover<'_>, removals: &[&Retirement]) -> Result<()> {
    let census = prover.census(removals)?;
    if let Some(gap) = census.blinding_gaps(removals).first() {
        return Err(Error::failed(
            Code::AbsenceUnproved,
            format!("cannot list {}, so absence could not be proved", gap.text),
        ));
    }
    let all = &ceremony.intent.removals;
    let along = all.iter().flat_map(Retirement::takes_along).map(|seen| seen.uid.as_str());
    let planned: HashSet<&str> = along.chain(all.iter().map(|removal| removal.uid.as_str())).collect();
    let going = census.dependants(&removals.iter().map(|removal| removal.uid.as_str()).collect());
    let deliberate = going.iter().filter(|(_, resident)| resident.release.is_some() || !resident.sighting.derived);
    match deliberate.map(|(_, resident)| &resident.sighting).find(|seen| !planned.contains(&*seen.uid)) {
        Some(new) => Err(went_stale(format!("{} would be deleted too, and the plan did not show it", new.object))),
        None => Ok(()),
    }
}

/// The live object if it is still to be deleted, and still what was reviewed.
fn look_again(
    ceremony: &Ceremony<'_>,
    prover: &Prover<'_>,
    removal: &Retirement,
    live: Result<Option<Value>, Fault>,
) -> Result<Option<Value>> {
    let id = &removal.object;
    let Some(live) = live.map_err(|fault| Error::from(fault).about(id))? else { return Ok(None) };
    if live.uid() != removal.uid {
        let news = prover.came_back(Resident::of(&live, &ceremony.manager).sighting);
        return Err(went_stale(format!("{news}: that is not the planned object, so it is left alone")));
    }
    if live.is_terminating() {
        return Ok(None);
    }
    let same_secret = removal.resource_version.as_ref().is_none_or(|version| version == live.resource_version());
    let taken = diff::owning_release(&live, &ceremony.manager)
        .is_some_and(|owner| owner != ceremony.intent.release.to_string());
    if content_digest(&live) != removal.content || !same_secret || taken {
        return Err(went_stale(format!("{id} has changed since it was reviewed, so it is not deleted")));
    }
    Ok(Some(live))
}

type Look<'a> = dyn Fn(&Target<'_>) -> Result<Option<Value>> + Sync + 'a;
type Act<'a> = dyn Fn(Permit, &Address, &Value) -> Result<(), Fault> + Sync + 'a;

/// Every attempt, retries included, reads the object, confirms the head, journals, and only then acts.
fn in_rounds(ceremony: &Ceremony<'_>, targets: &[Target<'_>], look: &Look<'_>, act: &Act<'_>) -> Result<()> {
    let cluster = &ceremony.session.cluster;
    for chunk in targets.chunks(CHUNK) {
        let (mut open, mut backoff): (Vec<&Target<'_>>, _) =
            (chunk.iter().collect(), ceremony.session.cluster.clock.backoff(PATIENCE));
        while !open.is_empty() {
            cluster.check_stop()?;
            let found = side_by_side(&open, cluster.concurrency, |_, target| look(target))
                .into_iter()
                .collect::<Result<Vec<_>>>()?;
            let due: Vec<(&Target<'_>, Value)> =
                open.iter().zip(found).filter_map(|(target, live)| Some((*target, live?))).collect();
            if due.is_empty() {
                break;
            }
            let permit = ceremony.confirm()?;
            ceremony.log([Event::WriteOutcomeUnknown {
                objects: due.iter().map(|((removal, _), _)| removal.object.clone()).collect(),
            }])?;
            let results = side_by_side(&due, cluster.concurrency, |_, ((removal, address), live)| {
                if cluster.check_stop().is_err() {
                    return Ok(());
                }
                let result = act(permit, address, live);
                let outcome = match &result {
                    Ok(()) => WriteOutcome::ConfirmedApplied,
                    Err(fault) if fault.is_transient() => WriteOutcome::UnknownAfterDispatch,
                    Err(_) => WriteOutcome::ConfirmedNoWrite,
                };
                ceremony.progress().removing(removal, outcome);
                result
            });
            cluster.check_stop()?;
            let (taken, failed): (Vec<_>, Vec<_>) =
                due.iter().map(|(target, _)| *target).zip(results).partition(|(_, result)| result.is_ok());
            ceremony.log([Event::AppliedPendingVerification {
                objects: taken.iter().map(|((removal, _), _)| removal.object.clone()).collect(),
            }])?;
            let failed: Vec<(&Target<'_>, Fault)> =
                failed.into_iter().filter_map(|(target, result)| Some((target, result.err()?))).collect();
            let error =
                |((removal, _), fault): &(&Target<'_>, Fault)| Error::from(fault.clone()).about(&removal.object);
            let may_pass = |fault: &Fault| fault.is_transient() || fault.has_code(409) || fault.has_code(404);
            Error::all(failed.iter().filter(|(_, fault)| !may_pass(fault)).map(error).collect())?;
            if let Some(first) = failed.first() {
                ceremony.pause(backoff.next_pause().ok_or_else(|| error(first))?)?;
            }
            open = failed.iter().map(|(target, _)| *target).collect();
        }
    }
    Ok(())
}
