//! The order of a ceremony's work: waves and stages, read-back, rollout, checks, and retirement last.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{Ceremony, rollout::Rollout, task::Task, write::Writer};
use crate::{
    cluster::{Address, Resource},
    diff::{Rank, Stage},
    document::{Action, Lock, Outcome, Plan, Retirement, State, policy::FindingState, rollout::Verdict},
    engine::{
        assertions,
        plan::{Assessor, Item, Steady},
        retire::{self, Purpose},
    },
    model::{Code, Error, Json, Result},
    readiness::Subject,
};

/// What is to be done with a lock's objects.
pub struct Work<'a> {
    pub lock: &'a Lock,
    pub assessor: &'a Assessor<'a>,
    pub tasks: Vec<Task<'a>>,
    pub steady: Vec<(&'a Item<'a>, Steady)>,
}

pub fn execute(ceremony: &Ceremony<'_>, plan: &Plan, work: Option<Work<'_>>) -> Result<Outcome> {
    let owed = retire::forget(ceremony, plan);
    work.map(|work| deploy(ceremony, work)).transpose()?;
    let proved = ceremony.progress().unproved.is_empty();
    if proved {
        retire::remove_and_prove(ceremony, &plan.retirements, &owed)?;
    } else if let left @ 1.. = plan.retirements.len() + owed.len() {
        ceremony
            .progress()
            .unproved
            .push(format!("{left} object(s) were not retired, since the rollout is not proved"));
    }
    let mut progress = ceremony.progress();
    plan.kept.iter().for_each(|id| progress.mark(id, State::Kept));
    Ok(if proved { Outcome::Verified } else { Outcome::AppliedUnverified })
}

fn deploy(ceremony: &Ceremony<'_>, work: Work<'_>) -> Result<()> {
    let Work { lock, assessor, mut tasks, steady } = work;
    let mut subjects: Vec<(Rank, Subject)> = Vec::new();
    for (item, Steady { entry, reading }) in steady {
        subjects.extend(reading.map(|mut before| {
            before.ceremony = ceremony.intent.ceremony.clone();
            let (id, uid, generation) = (item.id().clone(), entry.uid.clone(), before.generation);
            (item.rank, Subject { id, uid, generation, before: Some(before), spec_changed: false, written: false })
        }));
        ceremony.progress().observed(entry);
    }
    tasks.sort_by_key(|task| task.item.rank);
    let mut waves: Vec<i64> =
        tasks.iter().map(|task| task.item.rank.wave).chain(subjects.iter().map(|(rank, _)| rank.wave)).collect();
    waves.sort_unstable();
    waves.dedup();

    let mut rollout = Rollout::new(ceremony, !tasks.is_empty());
    let (writer, mut rest) = (Writer { ceremony, assessor }, &mut tasks[..]);
    let mut unread: Vec<&Task<'_>> = Vec::new();
    for (index, wave) in waves.iter().enumerate() {
        while let Some(rank) = rest.first().map(|task| task.item.rank).filter(|rank| rank.wave == *wave) {
            let (stage, later) = rest.split_at_mut(rest.partition_point(|task| task.item.rank == rank));
            rest = later;
            write_stage(&writer, &mut rollout, stage, rank.stage)?;
            subjects.extend(stage.iter().filter_map(|task| Some((rank, rollout.subject(task)?))));
            unread.extend(stage.iter());
        }
        // Groundwork is awaited with the last wave: a claim, say, may need a provisioner that comes later.
        if *wave != Rank::GROUNDWORK && index + 1 < waves.len() {
            read_back(ceremony, assessor, &std::mem::take(&mut unread))?;
            rollout.await_wave(subjects.extract_if(.., |(rank, _)| rank.wave == *wave).map(|(_, subject)| subject))?;
        }
    }
    read_back(ceremony, assessor, &unread)?;
    let subjects = subjects.into_iter().map(|(_, subject)| subject);
    let checks = lock.policy.as_ref().map_or(&[][..], |policy| &policy.checks);
    if ceremony.intent.wait {
        let deadline = rollout.await_all(subjects)?;
        check(ceremony, checks, deadline)?;
    } else {
        rollout.skip(subjects);
        let checks = if checks.is_empty() { "" } else { ", and the policy's checks did not run" };
        ceremony.progress().unproved.push(format!("--no-wait: the rollout was not awaited{checks}"));
    }
    let mut progress = ceremony.progress();
    for evidence in progress.rollouts.clone() {
        if evidence.verdict == Verdict::Unproved && ceremony.intent.wait {
            progress.unproved.push(format!("{}: {}", evidence.object, evidence.summary));
        }
    }
    Ok(())
}

fn write_stage(writer: &Writer<'_>, rollout: &mut Rollout<'_>, tasks: &mut [Task<'_>], stage: Stage) -> Result<()> {
    let ceremony = writer.ceremony;
    replace(ceremony, tasks)?;
    rollout.watch_jobs(tasks.iter().map(|task| task.item.id()))?;
    ceremony.session.observer.note(&format!("writing {}", count_by_kind(tasks)));
    writer.write(tasks)?;
    if stage == Stage::Containers {
        await_served(ceremony, tasks)?;
    }
    Ok(())
}

fn count_by_kind(tasks: &[Task<'_>]) -> String {
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    tasks.iter().for_each(|task| *counts.entry(&task.item.id().kind).or_default() += 1);
    counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
}

/// Retires what this stage replaces, unless an earlier attempt has already put the new object there.
fn replace(ceremony: &Ceremony<'_>, tasks: &[Task<'_>]) -> Result<()> {
    let mut due: Vec<&Retirement> = Vec::new();
    for task in tasks.iter().filter(|task| task.write.action == Action::Replace) {
        let Some(removal) = &task.reviewed.replaces else { continue };
        let live = ceremony.session.cluster.read(&task.item.address)?;
        match live.map(|live| crate::diff::footprint(&live, &ceremony.manager)) {
            Some(now) if now.uid != removal.uid && now.managed => ceremony.progress().removed(removal),
            _ => due.push(removal),
        }
    }
    retire::remove(ceremony, &due, Purpose::Replacement)
}

/// Through discovery, which even a user who may not read CRDs can ask, and which is what kubectl goes by.
fn await_served(ceremony: &Ceremony<'_>, tasks: &[Task<'_>]) -> Result<()> {
    let crds = tasks.iter().map(|task| task.item).filter(|item| item.id().is_crd());
    let versions = |crd: &serde_json::Value| -> Vec<Resource> {
        crd.list("/spec/versions")
            .iter()
            .filter_map(|version| Resource::defined_by(crd, version.text("/name")))
            .collect()
    };
    let kinds: Vec<Resource> = crds.flat_map(|crd| versions(crd.source())).collect();
    let mut backoff = ceremony
        .session
        .cluster
        .clock
        .backoff(ceremony.options.timeout.clamp(Duration::from_secs(10), Duration::from_secs(60)));
    while !kinds.is_empty() {
        let discovery = ceremony.session.cluster.rediscover()?;
        let is_served = |kind: &&Resource| {
            discovery.exact(&kind.api_version(), &kind.kind).is_some_and(|served| served.plural == kind.plural)
        };
        let Some(missing) = kinds.iter().find(|kind| !is_served(kind)) else { break };
        let late = || {
            Error::failed(
                Code::RolloutTimeout,
                format!("CRD {} is not being served at {}", missing.full_name(), missing.version),
            )
            .hint(format!("`kubectl describe crd {}` shows its conditions", missing.full_name()))
        };
        ceremony.pause(backoff.next_pause().ok_or_else(late)?.min(Duration::from_millis(250)))?;
    }
    Ok(())
}

fn read_back(ceremony: &Ceremony<'_>, assessor: &Assessor<'_>, tasks: &[&Task<'_>]) -> Result<()> {
    let landed: Vec<_> = tasks.iter().filter_map(|task| Some((task.item, task.landed.as_ref()?))).collect();
    let addresses: Vec<&Address> = landed.iter().map(|(item, _)| &item.address).collect();
    let results = ceremony.session.cluster.read_each(&addresses, |index, live| {
        let (item, landed) = landed[index];
        landed.check(item, live.map_err(|fault| assessor.error(item, &fault))?.as_ref(), &ceremony.manager)
    });
    let by_message: HashMap<String, Error> =
        results.into_iter().filter_map(Result::err).map(|error| (error.message.clone(), error)).collect();
    let mut problems: Vec<Error> = by_message.into_values().collect();
    problems.sort_by_key(|problem| (problem.code != Code::Unreachable, problem.message.clone()));
    Error::all(problems)
}

/// The policy's `checks`: a violation fails at once, and what is pending is watched until the deadline.
fn check(
    ceremony: &Ceremony<'_>,
    checks: &[crate::document::policy::Assertion],
    deadline: std::time::Instant,
) -> Result<()> {
    let mut announced = HashSet::new();
    loop {
        let findings = assertions::evaluate(ceremony.session, &ceremony.intent.release, checks)?;
        ceremony.progress().checks = findings.clone();
        let is_final = findings.iter().any(|finding| finding.state == FindingState::Violated)
            || ceremony.session.cluster.clock.now() >= deadline;
        let broken: Vec<Error> = (findings.iter().filter(|finding| finding.state != FindingState::Holds))
            .map(|finding| {
                Error::failed(
                    Code::CheckFailed,
                    format!("the policy checks that {}: {}", finding.assertion, finding.detail),
                )
            })
            .map(|error| error.hint("mend the release and deploy again, or run `kubectl ceremony rollback`"))
            .collect();
        if broken.is_empty() || is_final {
            return Error::all(broken);
        }
        for finding in findings.iter().filter(|finding| finding.state == FindingState::Pending) {
            if announced.insert(finding.assertion.clone()) {
                ceremony.session.observer.note(&format!("waiting until {}: {}", finding.assertion, finding.detail));
            }
        }
        ceremony.pause(Duration::from_secs(1))?;
    }
}
