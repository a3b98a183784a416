//! Walking the steps of a change set.

use std::{collections::BTreeMap, time::Duration};

use super::{
    absence, checks, hooks,
    landed::{self, Written},
    remove,
    rollout::Rollout,
    run::Run,
    write,
};
use crate::{
    cluster::{Deleter, Resource},
    document::Plan,
    engine::{
        ceremony::Ceremony,
        change_set::{ChangeSet, Step, Task},
        conclude,
        observation::Observation,
    },
    model::{Code, Error, Release, Result},
    safe_fs::quoted,
};

pub struct Execution {
    pub observations: Vec<Observation>,
    /// The error of the step that stopped it, if one did.
    pub result: Result<()>,
}

pub fn execute<'a>(ceremony: &'a Ceremony<'a>, change_set: ChangeSet<'a>) -> Execution {
    let ChangeSet {
        unchanged,
        earlier_tombstones,
        rules,
        steps,
        deletes_failed_hooks,
    } = change_set;
    let mut executor = Executor {
        run: Run::new(ceremony, earlier_tombstones),
        rollout: Rollout::new(ceremony, rules),
        unread: Vec::new(),
        deleter: None,
    };
    for steady in unchanged {
        executor.rollout.expect_unchanged(&steady);
        executor.run.observe(Observation::Unchanged(steady.entry));
    }
    let result = steps.into_iter().try_for_each(|step| executor.take(step));
    let Executor {
        mut run, rollout, ..
    } = executor;
    if let Some(plan) = deletes_failed_hooks
        && result
            .as_ref()
            .is_err_and(|error| error.code == Code::RolloutFailed)
        && let Err(error) = hooks::delete_failed(&mut run, plan, rollout.evidence())
    {
        ceremony
            .session
            .observer
            .warn(&format!("a hook that failed was not deleted: {error}"));
    }
    run.observations
        .extend(rollout.into_evidence().map(Observation::Rollouts));
    Execution {
        observations: run.observations,
        result,
    }
}

struct Executor<'a> {
    run: Run<'a>,
    rollout: Rollout<'a>,
    /// Written, and not read back yet.
    unread: Vec<Written<'a>>,
    deleter: Option<Deleter>,
}

impl<'a> Executor<'a> {
    fn take(&mut self, step: Step<'a>) -> Result<()> {
        let (run, rollout) = (&mut self.run, &mut self.rollout);
        match step {
            Step::Write { assessor, tasks } => {
                self.deleter = None;
                rollout.watch_jobs(tasks.iter().map(|task| task.item.id()))?;
                run.ceremony
                    .session
                    .observer
                    .note(&format!("writing {}", count_by_kind(&tasks)));
                let written = write::write_stage(run, assessor, tasks)?;
                written
                    .iter()
                    .for_each(|written| rollout.expect_written(written));
                self.unread.extend(written);
                Ok(())
            }
            Step::AwaitServed(kinds) => await_served(run.ceremony, &kinds),
            Step::ReadBack => landed::read_back(run, &std::mem::take(&mut self.unread)),
            Step::AwaitWave(objects) => rollout.await_wave(&objects),
            Step::Follow(objects) => {
                rollout.follow(&objects);
                Ok(())
            }
            Step::DeleteHooks(plan) => {
                self.deleter = None;
                hooks::delete_temporary(run, plan, rollout.evidence())
            }
            Step::AwaitRollout { objects, checks } => {
                let deadline = rollout.await_all(&objects)?;
                checks::await_checks(run, checks, deadline)
            }
            Step::SkipRollout(objects) => {
                rollout.skip(&objects);
                Ok(())
            }
            Step::RequireProvedRollout(plan) => {
                match conclude::unproved_rollouts(rollout.evidence()).as_slice() {
                    [] => Ok(()),
                    unproved => Err(not_retired(plan, unproved)),
                }
            }
            Step::Orphan(removals) => remove::orphan(run, &removals),
            Step::AllowDeletes(removals) => {
                self.deleter = Some(remove::open_deleter(run.ceremony, &removals)?);
                Ok(())
            }
            Step::CheckSurroundings { plan, removals } => {
                remove::check_surroundings(run, plan, &removals)
            }
            Step::Delete(removals) => match &self.deleter {
                Some(deleter) => {
                    remove::delete(run, deleter, &removals, &run.ceremony.previous.inventory)
                }
                None => Err(Error::failed(
                    Code::Incomplete,
                    "no step has allowed these deletes",
                )),
            },
            Step::AwaitGone(objects) => absence::await_gone(run, &objects),
            Step::ProveAbsent { objects, depth } => absence::prove(run, &objects, depth),
            Step::TryToProveAbsent(objects) => absence::try_to_prove(run, &objects),
        }
    }
}

fn count_by_kind(tasks: &[Task<'_>]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    tasks
        .iter()
        .for_each(|task| *counts.entry(&task.item.id().kind).or_default() += 1);
    counts
        .iter()
        .map(|(kind, count)| format!("{count} {kind}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Through discovery, which even a user who may not read CRDs can ask, and which is what kubectl goes by.
fn await_served(ceremony: &Ceremony<'_>, kinds: &[Resource]) -> Result<()> {
    let cluster = &ceremony.session.cluster;
    let mut backoff = cluster.clock.backoff(
        ceremony
            .options
            .timeout
            .clamp(Duration::from_secs(10), Duration::from_secs(60)),
    );
    loop {
        let discovery = cluster.rediscover()?;
        let is_served = |kind: &Resource| {
            discovery
                .exact(&kind.api_version(), &kind.kind)
                .is_some_and(|served| {
                    served.plural == kind.plural && served.namespaced == kind.namespaced
                })
        };
        let Some(missing) = kinds.iter().find(|kind| !is_served(kind)) else {
            return Ok(());
        };
        if discovery
            .exact(&missing.api_version(), &missing.kind)
            .is_some()
            && missing.is_guessed
        {
            let message = format!(
                "{} is served now, but with another scope or plural than the plan assumed",
                missing.kind
            );
            return Err(Error::failed(Code::UnknownKind, message).hint("deploy again"));
        }
        let Some(pause) = backoff.next_pause() else {
            let (name, version) = (missing.full_name(), &missing.version);
            return Err(Error::failed(
                Code::RolloutTimeout,
                format!("CRD {name} is not being served at {version}"),
            )
            .hint(format!(
                "`kubectl describe crd {name}` shows its conditions"
            )));
        };
        ceremony.pause(pause.min(Duration::from_millis(250)))?;
    }
}

fn not_retired(plan: &Plan, unproved: &[String]) -> Error {
    let Release { name, namespace } = &plan.release;
    let mut command = format!("kubectl ceremony retire {name} -n {namespace}");
    for removal in &plan.retirements {
        command += &format!(" {}", quoted(removal.object.to_string().as_ref()));
    }
    for allowed in &plan.choices.allow_protected {
        command += &format!(
            " --allow-protected {}",
            quoted(allowed.to_string().as_ref())
        );
    }
    if plan.choices.force_conflicts || !plan.choices.force_conflicts_of.is_empty() {
        command += " --force-conflicts";
    }
    let message = format!(
        "the lock is applied, but {} object(s) were not retired, since the rollout is not proved:\n  - {}",
        plan.retirements.len(),
        unproved.join("\n  - ")
    );
    Error::failed(Code::NotRetired, message).hint(format!(
        "once you have seen that the release works, run `{command}`"
    ))
}
