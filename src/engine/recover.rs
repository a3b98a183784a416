//! The ways out of an unfinished ceremony: resume it or abort it.

use std::{collections::HashMap, path::Path};

use super::{
    Conclusion, RunOptions, Session,
    apply::{Ceremony, Task, Work, execute, fall_back, repeated},
    assertions,
    plan::{Assessor, Item, Verdict, place},
    rebuild::rebuilt,
    state::{ReleaseState, find_lock, named, unknown_release},
    succession::{journals, take_over},
};
use crate::{
    cluster::Address,
    document::{Choices, Lock, Outcome, Plan, Stored},
    model::{Code, Error, ErrorKind, ObjectId, Release, Result, word},
    release::went_stale,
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
    let state = ReleaseState::read(session, release)?;
    let Some(intent) = state.unfinished(session, from.ceremony)? else {
        return nothing_to_resume(session, &state, from.ceremony);
    };
    let Some(wanted) = intent.plan else { return rebuilt(take_over(session, &state, intent, options)?, &state) };
    let plan = match from.plan {
        Some(path) => carry_in::<Plan>(path)?,
        None => session.workspace.find(wanted.digest)?.ok_or_else(|| {
            Error::refused(Code::PlanMissing, format!("plan {} is not in this workspace", wanted.digest))
                .hint("pass it with --plan, and its lock with --lock; `abort` needs neither")
        })?,
    };
    if plan.digest() != wanted.digest {
        return Err(Error::refused(
            Code::PlanChanged,
            format!("that plan is {}, and the ceremony is applying {}", plan.digest(), wanted.digest),
        )
        .hint("pass the plan with that digest, or abort the ceremony"));
    }
    let lock = plan.lock.as_ref().map(|wanted| find_lock(&session.workspace, wanted, from.lock)).transpose()?;
    session.workspace.keep(&plan)?;
    let ceremony = take_over(session, &state, intent, options)?;
    let result = match &lock {
        Some(lock) => continue_deploy(&ceremony, &state, &plan, lock),
        None => execute(&ceremony, &plan, None),
    };
    Ok(still_a_failure(fall_back(session, &plan, ceremony.conclude(result)?, options)))
}

pub fn abort(
    session: &Session<'_>,
    release: &Release,
    ceremony: Option<&str>,
    options: &RunOptions,
) -> Result<Conclusion> {
    let state = ReleaseState::known(session, release)?;
    match (state.unfinished(session, ceremony)?, &state.last) {
        (Some(intent), _) => take_over(session, &state, intent, options)?.conclude(Ok(Outcome::Aborted)),
        (None, Some(last)) => named(ceremony, &last.ceremony).and_then(|()| repeated(session, last)),
        (None, None) => Err(unknown_release(release)),
    }
}

/// A script that resumes after a crash takes exit 0 to mean that its deploy is done, so that must be true.
fn nothing_to_resume(session: &Session<'_>, state: &ReleaseState, wanted: Option<&str>) -> Result<Conclusion> {
    let release = &state.slot.release;
    let local = Past::latest(&session.workspace, release, &session.pin.cluster.uid);
    let open = local.as_ref().filter(|past| !past.has_ended());
    if let Some(Event::Prepared { ceremony, plan: Some(plan), .. }) = open.and_then(|past| past.events.first())
        && let Some(plan) = session.workspace.find::<Plan>(*plan)?.filter(|plan| plan.base == state.base())
    {
        return Err(Error::refused(
            Code::NeverBegan,
            format!("ceremony {ceremony} stopped before it took the head, and wrote none of the release's objects"),
        )
        .hint(format!("run `kubectl ceremony apply {}`", quoted(&session.workspace.keep(&plan)?))));
    }
    let last = state.last.as_ref().ok_or_else(|| unknown_release(release))?;
    named(wanted, &last.ceremony)?;
    let message = format!("there is nothing to resume: the last ceremony has ended as {}", word(&last.outcome));
    let kind = if last.outcome == Outcome::Failed { ErrorKind::Failed } else { ErrorKind::Refused };
    let error = (!last.outcome.is_success()).then(|| {
        Error::new(kind, Code::NothingToResume, message).hint("deploy again, or run `kubectl ceremony rollback`")
    });
    Ok(still_a_failure(Conclusion { error, ..repeated(session, last)? }))
}

/// The second half of `--rollback-on-failure` may succeed, but what was asked for is not running.
fn still_a_failure(mut conclusion: Conclusion) -> Conclusion {
    if conclusion.receipt.authorisation.declared_by.is_some() {
        let failure = Error::failed(Code::RolledBack, "the deploy failed, and the earlier lock was restored");
        conclusion.error.get_or_insert(failure.hint("mend the cause and deploy again"));
    }
    conclusion
}

/// Every planned write is looked at afresh: it has landed, or is still the reviewed change, or fails the ceremony.
fn continue_deploy(ceremony: &Ceremony<'_>, state: &ReleaseState, plan: &Plan, lock: &Stored<Lock>) -> Result<Outcome> {
    let (session, release) = (ceremony.session, &plan.release);
    let (items, unplaced) = place(lock, &release.namespace, &*session.cluster.discovery()?)?;
    Error::all(unplaced.into_iter().map(|(_, problem)| problem).collect())?;
    let items = super::plan::arrange(items, plan.hooks.as_ref());
    let choices = Choices { replace: Vec::new(), ..plan.choices.clone() };
    let assessor = Assessor::new(&session.cluster, state, lock, &choices);
    lock.policy.as_ref().map(|policy| assertions::require(session, release, &policy.requires)).transpose()?;

    let writes: HashMap<&ObjectId, _> = ceremony.intent.writes.iter().map(|write| (&write.object, write)).collect();
    let changes: HashMap<&ObjectId, _> = plan.changes.iter().map(|change| (&change.object, change)).collect();
    let journals = journals(ceremony);
    let (mut tasks, mut others): (Vec<Task<'_>>, Vec<&Item<'_>>) = (Vec::new(), Vec::new());
    for item in &items {
        let Some((write, change)) = writes.get(item.id()).zip(changes.get(item.id())) else {
            others.push(item);
            continue;
        };
        let may_have_run = write.ephemeral
            && journals.iter().any(|past| past.as_ref().is_none_or(|past| past.may_have_written(item.id())));
        tasks.push(Task { item, write, reviewed: (*change).clone(), ready: None, may_have_run, landed: None });
    }
    let addresses: Vec<&Address> = others.iter().map(|item| &item.address).collect();
    let steady = session.cluster.read_each(&addresses, |index, live| {
        let item = others[index];
        match assessor.assess(item, live.map_err(|fault| assessor.error(item, &fault))?)?.verdict {
            Verdict::Steady(steady) => Ok((item, *steady)),
            Verdict::Rejected(fault, _) => Err(assessor.error(item, &fault)),
            Verdict::Changing(_) => {
                Err(went_stale(format!("{} has drifted since it was planned as unchanged", item.id())))
            }
        }
    });
    let steady = steady.into_iter().collect::<Result<_>>()?;
    execute(ceremony, plan, Some(Work { lock, assessor: &assessor, tasks, steady }))
}
