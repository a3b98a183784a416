//! Deleting hooks that have run. The plan names them, and their uids are those that this ceremony wrote or read.

use super::{absence, remove, run::Run};
use crate::{
    document::{
        Action, Entry, Plan, Retirement, Tombstone,
        rollout::{Evidence, Verdict},
    },
    engine::{observation::Observation, sweep::Depth},
    model::{Code, Error, Json, ObjectId, Result},
    release,
};

pub fn delete_temporary(run: &mut Run<'_>, plan: &Plan, evidence: &[Evidence]) -> Result<()> {
    let hooks = &run.ceremony.intent.temporary_hooks;
    let is_a_run = |id: &ObjectId| id.is_job() || id.is("", "Pod");
    // One that has vanished has no uid, and nothing is left to cut short.
    let may_be_running = |it: &&Evidence| {
        hooks.contains(&it.object)
            && is_a_run(&it.object)
            && it.verdict != Verdict::Ready
            && !it.uid.is_empty()
    };
    if let Some(hook) = evidence.iter().find(may_be_running) {
        let message = format!(
            "{} was not seen to succeed, so no hook is deleted: {}",
            hook.object, hook.summary
        );
        return Err(Error::failed(Code::RolloutFailed, message)
            .hint("see to that, and run the same command again"));
    }
    delete(run, plan, hooks)
}

/// The pods' logs have been shown by now.
pub fn delete_failed(run: &mut Run<'_>, plan: &Plan, evidence: &[Evidence]) -> Result<()> {
    let has_failed = |id: &&ObjectId| {
        evidence
            .iter()
            .any(|it| it.object == **id && it.verdict == Verdict::Violated)
    };
    let planned = plan
        .hooks
        .iter()
        .flat_map(|hooks| &hooks.deleted_on_failure);
    delete(
        run,
        plan,
        &planned.filter(has_failed).cloned().collect::<Vec<_>>(),
    )
}

fn delete(run: &mut Run<'_>, plan: &Plan, hooks: &[ObjectId]) -> Result<()> {
    let cluster = &run.ceremony.session.cluster;
    let latest = |id: &ObjectId| run.entries().rfind(|entry| entry.object == *id).cloned();
    let entries: Vec<Entry> = hooks.iter().filter_map(latest).collect();
    let mut removals: Vec<Retirement> = Vec::new();
    for entry in &entries {
        let mut removal = entry.removal(Action::Delete);
        run.add_tombstone(Tombstone::of_removal(&removal));
        let address = cluster
            .discovery()?
            .address(&entry.object, &entry.api_version)?;
        // Hooks write to each other, such as a certificate into a Secret, so no content was reviewed.
        if let Some(live) = cluster
            .read(&address)?
            .filter(|live| live.uid() == entry.uid)
        {
            removal.content = release::reviewed_content(&live);
            removals.push(removal);
        }
    }
    let due: Vec<&Retirement> = removals.iter().collect();
    if !due.is_empty() {
        remove::check_surroundings(run, plan, &due)?;
    }
    for entry in &entries {
        run.observe(Observation::DeletingHook(Tombstone::of_removal(
            &entry.removal(Action::Delete),
        )));
    }
    if !due.is_empty() {
        remove::delete(
            run,
            &remove::open_deleter(run.ceremony, &due)?,
            &due,
            &entries,
        )?;
    }
    if !entries.is_empty() {
        let objects: Vec<ObjectId> = entries.into_iter().map(|entry| entry.object).collect();
        absence::prove(run, &objects, Depth::SelectorsAndProbes)?;
    }
    for id in hooks {
        let by_us = removals.iter().any(|removal| removal.object == *id);
        run.observe(Observation::HookGone {
            object: id.clone(),
            by_us,
        });
    }
    Ok(())
}
