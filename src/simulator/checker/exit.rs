//! Each exit code means what the manual says.

use super::evidence::{Evidence, Violation, has_content, require};
use crate::{
    document::{Head, Outcome, Plan},
    model::{ObjectId, word},
    simulator::{documents::Documents, operator::Ending, script::Verb},
};

/// A plan that has nothing to do answers with the last receipt.
pub fn check_plan(plan: &Plan, documents: &Documents) -> Result<(), Violation> {
    let last = plan
        .base
        .receipt
        .and_then(|digest| documents.receipts.get(&digest));
    let follows_a_success = last.is_some_and(|last| last.outcome.is_success());
    require(
        !plan.nothing_to_do || follows_a_success,
        "there is nothing to do only after a success",
        || format!("generation {} was none", plan.base.generation),
    )
}

pub fn check(evidence: &Evidence<'_>, head: Option<&Head>) -> Result<(), Violation> {
    let Evidence { command, run, .. } = evidence;
    require(run.ending != Ending::Panic, "nothing panics", || {
        "the command did".into()
    })?;
    let code = run.code().map(|code| word(&code)).unwrap_or_default();
    let is_plain_deploy = command.verb == Verb::Deploy
        && !command.choices.retire_removed
        && command.choices.replace.is_empty();
    require(
        !is_plain_deploy || !["absence_unproved", "not_retired"].contains(&code.as_str()),
        "an unproved retirement does not hold up a plain deploy",
        || code.clone(),
    )?;
    require(
        code != "not_retired" || !run.rolled_back,
        "deletes that were skipped set off no rollback",
        || code.clone(),
    )?;

    if command.verb == Verb::Verify
        || command.only_plans
        || !matches!(run.ending, Ending::Exit(0 | 4))
    {
        return Ok(());
    }
    let is_free = head.is_some_and(|head| head.holder.is_none());
    require(
        is_free && run.receipt.is_some(),
        "exit 0 and exit 4 leave a receipt and a free head",
        || {
            if is_free {
                "there is no receipt"
            } else {
                "the head is not free"
            }
            .into()
        },
    )?;
    let Some(receipt) = run.receipt.as_ref().filter(|_| run.succeeded()) else {
        return Ok(());
    };
    let outcome = || format!("the receipt says {}", word(&receipt.outcome));
    require(
        receipt.outcome != Outcome::Failed,
        "no exit 0 carries a failed receipt",
        outcome,
    )?;
    let may_abort = matches!(command.verb, Verb::Abort | Verb::Rebuild) || receipt.plan.is_none();
    require(
        may_abort || receipt.outcome.is_success(),
        "exit 0 from a change carries a success",
        outcome,
    )?;
    let is_latest = head.is_some_and(|head| head.receipt == Some(receipt.digest()));
    require(is_latest, "exit 0 carries the head's receipt", || {
        format!("it has generation {}", receipt.generation)
    })?;
    if evidence.was_raced {
        Ok(())
    } else {
        check_cluster(evidence)
    }
}

/// What was asked for is so, even if the engine found nothing to do.
fn check_cluster(evidence: &Evidence<'_>) -> Result<(), Violation> {
    let Evidence {
        command,
        run,
        store,
        manager,
        ..
    } = evidence;
    for wanted in run.lock.iter().flat_map(|lock| &lock.objects) {
        let id = ObjectId::of(wanted);
        let is_there = store
            .get(&id)
            .is_some_and(|live| !live.terminating && has_content(&live.body, wanted));
        require(
            is_there,
            "exit 0 means that the lock is in the cluster",
            || format!("{id} is not as locked"),
        )?;
    }
    for live in store
        .all()
        .filter(|live| command.choices.retire_all || command.objects.contains(&live.id))
    {
        require(
            !live.is_managed_by(manager),
            "exit 0 from retire means that the objects have left",
            || format!("{} is there, with the release's field manager", live.id),
        )?;
    }
    Ok(())
}
