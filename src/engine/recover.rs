//! The ways out of an unfinished ceremony: resume it or abort it.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use super::{
    assertions,
    ceremony::Ceremony,
    change_set::ChangeSet,
    conclude::{self, Repeat},
    fallback::fall_back,
    fetch::{self, find_lock},
    finish::{self, Conclusion, repeated},
    fork,
    options::RunOptions,
    plan::{Item, arrange, assessor_for_writes, chart, place, successors},
    prepare::{self, Deploy},
    request::Inheritance,
    session::Session,
    state::{ReleaseState, named, unknown_release},
    succession::{EarlierAttempts, take_over},
};
use crate::{
    document::{Entry, Lock, LockRef, Plan, Remarks, Stored},
    model::{Code, Error, ObjectId, Release, Result},
    release::tombstones,
    safe_fs::quoted,
    workspace::{Event, Past, carry_in},
};

#[derive(Default)]
pub struct ResumeFrom<'a> {
    pub ceremony: Option<&'a str>,
    pub plan: Option<&'a Path>,
    pub lock: Option<&'a Path>,
}

pub fn resume(
    session: &Session<'_>,
    release: &Release,
    from: &ResumeFrom<'_>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let mut state = ReleaseState::read(session, release)?;
    if let Some(warning) = fork::check(session, &state)? {
        session.observer.warn(&warning);
    }
    let Some(intent) = state.unfinished(session, from.ceremony)? else {
        return nothing_to_resume(session, &state, from.ceremony);
    };
    let Some(wanted) = intent.plan else {
        // A rebuild has no plan, and no steps.
        return finish::carry_out(
            &take_over(session, &state, &intent, true, options)?,
            Ok(ChangeSet::default()),
        );
    };
    let plan = match from.plan {
        Some(path) => carry_in::<Plan>(path)?,
        None => {
            fetch::find_plan(session, release, wanted.digest).map_err(|error| match error.code {
                Code::PlanMissing => error
                    .hint("pass it with --plan, and its lock with --lock; `abort` needs neither"),
                _ => error,
            })?
        }
    };
    if plan.digest() != wanted.digest {
        return Err(Error::refused(
            Code::PlanChanged,
            format!(
                "that plan is {}, and the ceremony is applying {}",
                plan.digest(),
                wanted.digest
            ),
        )
        .hint("pass the plan with that digest, or abort the ceremony"));
    }
    let lock = intent
        .lock
        .as_ref()
        .or(plan.lock_to_write())
        .map(|wanted| find_lock(session, release, wanted, from.lock))
        .transpose()?;
    session.workspace.keep(&plan)?;
    if let Some(chart) = lock.as_ref().and_then(|lock| lock.chart.as_ref())
        && let Some(warning) = chart::other_version(&session.cluster, chart)?
    {
        session.observer.warn(&warning);
    }
    if plan.choices.from_helm && !intent.inherited.is_empty() {
        state.inherited = Some(Inheritance {
            predecessor: None,
            inventory: intent.inherited.clone(),
            warnings: Vec::new(),
        });
    }
    // An intent that an earlier release of the tool stored says nothing of what the plan found gone.
    let mut unknown: HashSet<&ObjectId> = plan.forgotten.iter().collect();
    for id in intent
        .tombstones
        .iter()
        .map(|tombstone| &tombstone.object)
        .chain(&intent.dropped)
    {
        unknown.remove(id);
    }
    let entries: Vec<&Entry> = state
        .inventory()
        .iter()
        .filter(|entry| unknown.contains(&entry.object))
        .collect();
    let successors = if entries.is_empty() {
        HashMap::new()
    } else {
        successors(session, release, &entries)?
    };
    let mut ceremony = take_over(session, &state, &intent, true, options)?;
    ceremony.purges_locks = plan.choices.retire_all;

    tombstones::add_departures(
        &mut ceremony.intent,
        &plan,
        &ceremony.previous.inventory,
        &successors,
    );
    let mut conclusion = fall_back(
        session,
        &plan,
        carry_on(&ceremony, &state, &plan, lock.as_ref())?.with_notes_of(lock.as_ref()),
        options,
    );
    conclusion.error = conclusion
        .error
        .or_else(|| conclude::after_resume(&conclusion.receipt));
    Ok(conclusion)
}

pub fn abort(
    session: &Session<'_>,
    release: &Release,
    ceremony: Option<&str>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let state = ReleaseState::known(session, release)?;
    if let Some(warning) = fork::check(session, &state)? {
        session.observer.warn(&warning);
    }
    match (state.unfinished(session, ceremony)?, &state.last) {
        (Some(intent), _) => finish::give_up(&take_over(session, &state, &intent, false, options)?),
        (None, Some(last)) => {
            named(ceremony, &last.ceremony).and_then(|()| repeated(session, last, Repeat::Abort))
        }
        (None, None) => Err(unknown_release(release)),
    }
}

/// `--take-over`: aborts the ceremony that holds the head, if one does. One whose holder is still at work is refused.
pub fn abort_if_stopped(
    session: &Session<'_>,
    release: &Release,
    options: &RunOptions,
) -> Result<()> {
    let state = ReleaseState::read(session, release)?;
    fork::check(session, &state)?;
    let Some(intent) = state.unfinished(session, None)? else {
        return Ok(());
    };
    let question = format!(
        "Ceremony {} of {release} is unfinished. Abort it first?",
        intent.ceremony
    );
    if options.ask && !session.observer.confirm(&question)? {
        return Err(Error::refused(
            Code::Declined,
            "not confirmed; nothing was written",
        ));
    }
    // The operator's own remarks are about the ceremony that follows.
    let options = RunOptions {
        remarks: Remarks {
            reason: Some("aborted by --take-over".into()),
            ..Remarks::default()
        },
        ..options.clone()
    };
    let aborted = finish::give_up(&take_over(session, &state, &intent, false, &options)?)?;
    session.observer.note(&format!(
        "aborted ceremony {}; its receipt is generation {}",
        intent.ceremony, aborted.receipt.generation
    ));
    aborted.error.map_or(Ok(()), Err)
}

/// A script that resumes after a crash takes exit 0 to mean that its deploy is done, so that must be true.
fn nothing_to_resume(
    session: &Session<'_>,
    state: &ReleaseState,
    wanted: Option<&str>,
) -> Result<Conclusion> {
    let release = &state.slot.release;
    let local = Past::latest(&session.workspace, release, &session.pin.cluster.uid);
    let open = local.as_ref().filter(|past| !past.has_ended());
    if let Some(Event::Prepared {
        ceremony,
        plan: Some(plan),
        ..
    }) = open.and_then(|past| past.events.first())
        && let Some(plan) = session
            .workspace
            .find::<Plan>(*plan)?
            .filter(|plan| plan.base == state.base())
    {
        return Err(Error::refused(
            Code::NeverBegan,
            format!("ceremony {ceremony} stopped before it took the head, and wrote none of the release's objects"),
        )
        .hint(format!("run `kubectl ceremony apply {}`", quoted(&session.workspace.keep(&plan)?))));
    }
    let last = state
        .last
        .as_ref()
        .ok_or_else(|| unknown_release(release))?;
    named(wanted, &last.ceremony)?;
    repeated(session, last, Repeat::Resume)
}

fn carry_on(
    ceremony: &Ceremony<'_>,
    state: &ReleaseState,
    plan: &Plan,
    lock: Option<&Stored<Lock>>,
) -> Result<Conclusion> {
    let (cluster, intent) = (&ceremony.session.cluster, &ceremony.intent);
    let named = lock.zip(intent.lock.as_ref().or(plan.lock_to_write()));
    let items = match named
        .map(|(lock, named)| place_again(ceremony.session, plan, lock, named))
        .transpose()
    {
        Ok(items) => items.unwrap_or_default(),
        Err(error) => return finish::carry_out(ceremony, Err(error)),
    };
    let choices = plan.choices.once_replaced();
    let assessor = named.map(|(lock, named)| {
        assessor_for_writes(ceremony.session, state, lock, named, &choices, &items)
    });
    let deploy = lock.zip(assessor.as_ref()).map(|(lock, assessor)| Deploy {
        lock,
        items: &items,
        assessor,
    });
    let earlier = EarlierAttempts::of(ceremony);
    let work = prepare::resumed(cluster, intent, plan, deploy, |id| {
        earlier.may_have_sent(id)
    });
    let change_set =
        work.map(|work| prepare::change_set(intent, plan, &ceremony.previous.inventory, work));
    finish::carry_out(ceremony, change_set)
}

/// The lock's objects, if the cluster still serves their kinds and meets what the policy requires.
fn place_again<'a>(
    session: &Session<'_>,
    plan: &Plan,
    lock: &'a Stored<Lock>,
    named: &LockRef,
) -> Result<Vec<Item<'a>>> {
    let (items, unplaced) = place(&session.cluster, lock, named, &plan.release.namespace, &[])?;
    // A retirement may have deleted the CRDs of what it does not write.
    if plan.lock.is_none() {
        return Ok(arrange(items, plan.hooks.as_ref()));
    }
    Error::all(unplaced.into_iter().map(|(_, problem)| problem).collect())?;
    if let Some(policy) = &lock.policy {
        session.cluster.secrets.learn_lock(lock);
        assertions::require(session, &plan.release, &policy.requires)?;
    }
    Ok(arrange(items, plan.hooks.as_ref()))
}
