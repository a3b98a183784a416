//! Nothing outside the plan is written or deleted.

use std::{collections::HashSet, rc::Rc, sync::Arc};

use super::evidence::{
    Delete, Evidence, Memory, Violation, has_content, inventory_before, require,
};
use crate::{
    document::{Action, Plan, Stored},
    model::{ObjectId, Release},
    simulator::{
        cluster::{Change, Event, Kind, Object, Write, is_ready},
        documents::{Documents, head_in},
        operator::Ending,
        script::Verb,
    },
};

const PLANNED: &str = "nothing outside the plan is written or deleted";

pub fn check(
    evidence: &Evidence<'_>,
    memory: &mut Memory,
    documents: &mut Documents,
) -> Result<(), Violation> {
    for event in evidence.events {
        match event {
            Event::OutOfScope(attempt) => {
                return Err(Violation {
                    promise: "each request is within its proxy's scope",
                    detail: attempt.clone(),
                });
            }
            Event::Write(write) if !is_head_or_record(&write.object.id) => {
                check_write(write, evidence, memory, documents)?;
            }
            Event::Write(_) | Event::Read(_) => {}
        }
    }
    Ok(())
}

fn is_head_or_record(id: &ObjectId) -> bool {
    (Kind::CONFIG_MAP.includes(id) || id.is_secret()) && Release::name_in(&id.name).is_some()
}

fn check_write(
    write: &Write,
    evidence: &Evidence<'_>,
    memory: &mut Memory,
    documents: &mut Documents,
) -> Result<(), Violation> {
    let Object { id, uid, body, .. } = &*write.object;
    let was_refused = matches!(evidence.run.ending, Ending::Exit(1..=3));
    require(
        !was_refused,
        "a refusal leaves the release's objects untouched",
        || format!("{id} was written"),
    )?;
    let may_write = !matches!(evidence.command.verb, Verb::Abort | Verb::Rebuild)
        && !evidence.command.only_plans;
    require(may_write, PLANNED, || {
        format!("{id} was written by a command that carries out no plan")
    })?;

    let plan = plan_in_force(write, evidence, documents)?;
    let change = plan.changes.iter().find(|change| change.object == *id);
    let removes = |action| {
        plan.removals()
            .any(|removal| removal.uid == *uid && removal.action == action)
    };
    if !matches!(write.change, Change::Deleted { .. }) {
        memory
            .writes
            .insert((plan.base.generation, id.clone()), write.object.clone());
    }
    match &write.change {
        Change::Applied => {
            require(change.is_some(), PLANNED, || format!("{id} was applied"))?;
            let is_the_reviewed_object =
                change.is_some_and(|it| it.action.creates() || it.uid.as_ref() == Some(uid));
            require(is_the_reviewed_object, PLANNED, || {
                format!("{id} was applied, and has another uid than planned")
            })?;
            let mut locked = plan
                .lock
                .iter()
                .flat_map(|lock| &documents.locks[&lock.digest].objects);
            require(
                locked.any(|wanted| has_content(body, wanted)),
                PLANNED,
                || format!("{id} is not as locked"),
            )
        }
        Change::ManagersSet => {
            let takes_over = change.is_some_and(|change| !change.takes_over.is_empty());
            require(takes_over || removes(Action::Orphan), PLANNED, || {
                format!("the managers of {id} were changed")
            })
        }
        Change::Stored => require(false, PLANNED, || {
            format!("{id} was written without an apply")
        }),
        Change::Deleted { dependants } => {
            require(removes(Action::Delete), PLANNED, || {
                format!("{id} was deleted")
            })?;
            let is_known = inventory_before(&plan, documents)
                .iter()
                .any(|entry| entry.uid == *uid);
            require(
                is_known,
                "no uid unknown to the inventory is deleted",
                || format!("{id} has uid {uid}"),
            )?;
            if plan.retirements.iter().any(|removal| removal.uid == *uid) {
                let mut locked = plan
                    .lock
                    .iter()
                    .flat_map(|lock| &documents.locks[&lock.digest].objects);
                require(
                    locked.all(is_ready),
                    "a deploy retires nothing until its rollout is proved",
                    || id.to_string(),
                )?;
            }
            if !evidence.was_raced {
                check_dependants(id, dependants, &plan)?;
            }
            memory.deletes.insert(
                uid.clone(),
                Delete {
                    plan,
                    dependants: dependants.clone(),
                },
            );
            Ok(())
        }
    }
}

/// The plan of the ceremony that held the head at the moment of the write.
fn plan_in_force(
    write: &Write,
    evidence: &Evidence<'_>,
    documents: &mut Documents,
) -> Result<Rc<Stored<Plan>>, Violation> {
    let violation = |why: &str| Violation {
        promise: PLANNED,
        detail: format!("{} was written {why}", write.object.id),
    };
    let head = write
        .head
        .as_deref()
        .and_then(head_in)
        .ok_or_else(|| violation("without a head"))?;
    let digest = documents
        .plan_holding(&head, evidence.store)
        .map_err(|why| violation(&format!("and {why}")))?;
    let digest = digest.ok_or_else(|| violation("while no plan held the head"))?;
    let plan = documents
        .plans
        .get(&digest)
        .ok_or_else(|| violation("under an unknown plan"))?;
    let declares_it =
        |reviewed| plan.lock.is_some() && documents.plans[reviewed].fallback == plan.lock;
    if documents.reviewed.contains(&digest) || documents.reviewed.iter().any(declares_it) {
        return Ok(plan.clone());
    }
    Err(violation("under a plan that nobody was shown"))
}

/// Only what controllers replace as a matter of course may go along unannounced.
fn check_dependants(
    id: &ObjectId,
    dependants: &[Arc<Object>],
    plan: &Plan,
) -> Result<(), Violation> {
    let along = plan
        .removals()
        .flat_map(|removal| removal.takes_along())
        .map(|seen| &seen.uid);
    let announced: HashSet<&String> = plan
        .removals()
        .map(|removal| &removal.uid)
        .chain(along)
        .collect();
    for dependant in dependants {
        let churns = Kind::POD.includes(&dependant.id) || Kind::REPLICA_SET.includes(&dependant.id);
        require(
            churns || announced.contains(&dependant.uid),
            PLANNED,
            || format!("{} went with {id}", dependant.id),
        )?;
    }
    Ok(())
}
