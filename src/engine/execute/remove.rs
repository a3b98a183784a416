//! Making the planned removals: look again, confirm the head, then delete with preconditions.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde_json::Value;

use super::run::Run;
use crate::{
    cluster::{Address, Deleter, Fault, Permit, side_by_side},
    diff,
    document::{Entry, Plan, Retirement, Sighting},
    engine::{
        ceremony::Ceremony,
        observation::Observation,
        plan::Protections,
        sweep::{Neighbour, Snapshot},
    },
    model::{Code, Error, Json, ObjectId, Result},
    release::{self, Custody, went_stale},
    workspace::Event,
};

/// Objects that share one confirmation of the head and one journal entry.
const CHUNK: usize = 128;
const PATIENCE: Duration = Duration::from_secs(30);

struct Target<'a> {
    removal: &'a Retirement,
    address: Address,
}

/// What reading a target again showed.
enum Look {
    /// It is as reviewed, and this is the state to act on.
    Due(Value),
    NothingToDo,
    /// Another object has its name.
    Swapped(Sighting),
}

fn targets<'a>(
    ceremony: &Ceremony<'_>,
    removals: &[&'a Retirement],
) -> Result<Vec<Result<Target<'a>>>> {
    let discovery = ceremony.session.cluster.discovery()?;
    let target = |removal: &&'a Retirement| {
        Ok(Target {
            removal,
            address: discovery.address(&removal.object, &removal.api_version)?,
        })
    };
    Ok(removals.iter().map(target).collect())
}

pub fn orphan(run: &mut Run<'_>, removals: &[&Retirement]) -> Result<()> {
    let (ceremony, cluster) = (run.ceremony, &run.ceremony.session.cluster);
    let mut targets = targets(ceremony, removals)?;
    // There is nothing to let go of in a kind that is no longer served.
    targets.retain(|target| {
        !target
            .as_ref()
            .is_err_and(|error| error.code == Code::UnknownKind)
    });
    let targets: Vec<Target<'_>> = targets.into_iter().collect::<Result<_>>()?;
    ceremony
        .session
        .observer
        .note(&format!("letting go of {} object(s)", removals.len()));
    if !targets.is_empty() {
        let editor = cluster.ownership_editor(targets.iter().map(|target| &target.address))?;
        let look = |target: &Target<'_>, live: Value| {
            if !diff::footprint(&live, &ceremony.manager).managed {
                Ok(Look::NothingToDo)
            } else if live.uid() == target.removal.uid {
                Ok(Look::Due(live))
            } else {
                // Restored from a backup: forgetting it would leave the release's field manager on it.
                Ok(Look::Swapped(
                    Neighbour::of(&live, &ceremony.manager).sighting,
                ))
            }
        };
        let let_go = |permit, address: &Address, live: &Value| {
            editor
                .set_managers(
                    permit,
                    address,
                    live,
                    diff::orphan_managers(live, &ceremony.manager),
                )
                .map(drop)
        };
        in_rounds(run, &targets, &look, &let_go)?;
    }
    run.observations.extend(
        removals
            .iter()
            .map(|removal| Observation::Orphaned(removal.object.clone())),
    );
    Ok(())
}

pub fn open_deleter(ceremony: &Ceremony<'_>, removals: &[&Retirement]) -> Result<Deleter> {
    let targets: Vec<Target<'_>> = targets(ceremony, removals)?
        .into_iter()
        .collect::<Result<_>>()?;
    ceremony
        .session
        .cluster
        .deleter(targets.iter().map(|target| &target.address))
}

/// Only an object that `known` lists, with its uid, is deleted.
pub fn delete(
    run: &mut Run<'_>,
    deleter: &Deleter,
    removals: &[&Retirement],
    known: &[Entry],
) -> Result<()> {
    let ceremony = run.ceremony;
    let targets: Vec<Target<'_>> = targets(ceremony, removals)?
        .into_iter()
        .collect::<Result<_>>()?;
    ceremony
        .session
        .observer
        .note(&format!("deleting {} object(s)", targets.len()));
    let entries: HashMap<&ObjectId, &Entry> =
        known.iter().map(|entry| (&entry.object, entry)).collect();
    let look = |target: &Target<'_>, live: Value| {
        let id = &target.address.id;
        let entry = entries
            .get(id)
            .filter(|entry| entry.uid == target.removal.uid);
        let entry = entry.ok_or_else(|| {
            went_stale(format!(
                "{id} is not in the inventory, so it is not deleted"
            ))
        })?;
        compare_with_review(ceremony, target.removal, entry, live)
    };
    in_rounds(run, &targets, &look, &|permit, address, live| {
        deleter.delete(permit, address, live)
    })
}

fn compare_with_review(
    ceremony: &Ceremony<'_>,
    removal: &Retirement,
    entry: &Entry,
    live: Value,
) -> Result<Look> {
    if live.uid() != removal.uid {
        return Ok(Look::Swapped(
            Neighbour::of(&live, &ceremony.manager).sighting,
        ));
    }
    if live.is_terminating() {
        return Ok(Look::NothingToDo);
    }
    let id = &removal.object;
    if let Custody::Taken(rival) = release::custody(entry, &live, &ceremony.intent.release) {
        return Err(went_stale(format!(
            "{id} has been taken over by {rival} since it was reviewed, so it is not deleted"
        )));
    }
    let same_secret = removal
        .resource_version
        .as_ref()
        .is_none_or(|version| version == live.resource_version());
    if release::reviewed_content(&live) != removal.content || !same_secret {
        return Err(went_stale(format!(
            "{id} has changed since it was reviewed, so it is not deleted"
        )));
    }
    Ok(Look::Due(live))
}

/// Refuses if something would now go with one of `removals` that the plan did not show, or does not allow.
pub fn check_surroundings(run: &mut Run<'_>, plan: &Plan, removals: &[&Retirement]) -> Result<()> {
    let (ceremony, cluster) = (run.ceremony, &run.ceremony.session.cluster);
    let sweeper = run.sweeper(removals.iter().map(|removal| &removal.object));
    let snapshot = Snapshot::around(cluster, &ceremony.manager, &sweeper.tombstones)?;
    if let Some(gap) = snapshot.gaps_forbidding_delete(&sweeper.tombstones).first() {
        let message = format!("cannot list {}, so absence could not be proved", gap.text);
        return Err(Error::failed(Code::AbsenceUnproved, message).hint(gap.hint));
    }

    let all = &ceremony.intent.removals;
    let named: HashSet<&str> = all.iter().map(|removal| removal.uid.as_str()).collect();
    let shown: HashSet<&str> = all
        .iter()
        .flat_map(Retirement::takes_along)
        .map(|seen| seen.uid.as_str())
        .collect();
    let discovery = cluster.discovery()?;
    let protections = Protections {
        plan,
        discovery: &discovery,
    };
    for (root, found) in snapshot.dependants(
        &removals
            .iter()
            .map(|removal| removal.uid.as_str())
            .collect(),
    ) {
        let seen = &found.sighting;
        if named.contains(&*seen.uid) || seen.derived && found.release.is_none() {
            continue;
        }
        if !shown.contains(&*seen.uid) {
            return Err(went_stale(format!(
                "{} would be deleted too, and the plan did not show it",
                seen.object
            )));
        }
        if let Some(other) = found
            .release
            .as_ref()
            .filter(|release| **release != plan.release.to_string())
        {
            return Err(went_stale(format!(
                "{} would be deleted too, and is now release {other}'s",
                seen.object
            )));
        }
        let owner = removals.iter().find(|removal| removal.uid == root);
        if let Some(refusal) =
            owner.and_then(|owner| protections.of_dependant(found, &owner.object))
        {
            return Err(refusal);
        }
    }
    let new = sweeper.new_dependants(&snapshot);
    run.found_dependants(new);
    Ok(())
}

type LookAgain<'a> = dyn Fn(&Target<'_>, Value) -> Result<Look> + Sync + 'a;
type Act<'a> = dyn Fn(Permit, &Address, &Value) -> Result<(), Fault> + Sync + 'a;

/// Every try, retries included, reads the object, confirms the head, journals, and only then acts.
fn in_rounds(
    run: &mut Run<'_>,
    targets: &[Target<'_>],
    look: &LookAgain<'_>,
    act: &Act<'_>,
) -> Result<()> {
    let ceremony = run.ceremony;
    for chunk in targets.chunks(CHUNK) {
        let mut open: Vec<&Target<'_>> = chunk.iter().collect();
        let mut backoff = ceremony.session.cluster.clock.backoff(PATIENCE);
        loop {
            let due = still_due(run, &open, look)?;
            let failed = act_on(run, &due, act)?;
            let error =
                |(target, fault): &(&Target<'_>, Fault)| fault.error().about(&target.address.id);
            let may_pass =
                |fault: &Fault| fault.is_transient() || fault.has_code(409) || fault.has_code(404);
            Error::all(
                failed
                    .iter()
                    .filter(|(_, fault)| !may_pass(fault))
                    .map(error)
                    .collect(),
            )?;
            let Some(first) = failed.first() else { break };
            ceremony.pause(backoff.next_pause().ok_or_else(|| error(first))?)?;
            open = failed.iter().map(|(target, _)| *target).collect();
        }
    }
    Ok(())
}

/// The targets that are still to be acted on, each with its live object.
fn still_due<'t>(
    run: &mut Run<'_>,
    open: &[&'t Target<'t>],
    look: &LookAgain<'_>,
) -> Result<Vec<(&'t Target<'t>, Value)>> {
    let cluster = &run.ceremony.session.cluster;
    cluster.check_stop()?;
    let addresses: Vec<&Address> = open.iter().map(|target| &target.address).collect();
    let looks = cluster.read_each(&addresses, |index, live| match live {
        Ok(Some(live)) => look(open[index], live),
        Ok(None) => Ok(Look::NothingToDo),
        Err(fault) => Err(Error::from(fault).about(&addresses[index].id)),
    });
    let mut due = Vec::new();
    for (target, look) in open.iter().zip(looks) {
        match look? {
            Look::Due(live) => due.push((*target, live)),
            Look::NothingToDo => {}
            Look::Swapped(seen) => {
                let error = went_stale(format!(
                    "{}: that is not the planned object, so it is left alone",
                    seen.came_back()
                ));
                run.observe(Observation::CameBack(seen));
                return Err(error);
            }
        }
    }
    Ok(due)
}

/// Returns the targets whose request failed.
fn act_on<'t>(
    run: &mut Run<'_>,
    due: &[(&'t Target<'t>, Value)],
    act: &Act<'_>,
) -> Result<Vec<(&'t Target<'t>, Fault)>> {
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let (ceremony, cluster) = (run.ceremony, &run.ceremony.session.cluster);
    let permit = ceremony.confirm()?;
    ceremony.log([Event::WriteOutcomeUnknown {
        objects: due
            .iter()
            .map(|(target, _)| target.address.id.clone())
            .collect(),
    }])?;
    let answers = side_by_side(due, cluster.concurrency, |_, (target, live)| {
        cluster
            .check_stop()
            .ok()
            .map(|()| act(permit, &target.address, live))
    });
    let (mut accepted, mut failed): (Vec<ObjectId>, _) = (Vec::new(), Vec::new());
    for ((target, _), answer) in due.iter().zip(answers) {
        let id = target.address.id.clone();
        match answer {
            None => {}
            Some(Ok(())) => {
                accepted.push(id.clone());
                run.observe(Observation::RemovalAccepted(id));
            }
            Some(Err(fault)) => {
                if fault.is_transient() {
                    run.observe(Observation::RemovalInDoubt(id));
                }
                failed.push((*target, fault));
            }
        }
    }
    ceremony.log([Event::RemovalAccepted { objects: accepted }])?;
    cluster.check_stop()?;
    Ok(failed)
}
