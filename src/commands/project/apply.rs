//! Applying an environment's plans: all are checked before the first write, and then run in their order.

use std::{
    path::Path,
    sync::{Condvar, Mutex, PoisonError},
};

use super::{
    clusters::{Clusters, Problem, aimed_at},
    gate::Earlier,
    missing_locks::MissingLocks,
    observer::RunObserver,
    plan::Start,
};
use crate::{
    cluster::{Rights, side_by_side},
    document::{Plan, Stored, approval::Approval},
    engine::{self, Conclusion, ResumeFrom, RunOptions, Session, state::ReleaseState},
    model::{Code, Error, Result, locked},
    policy,
    process::StepSink,
    project::{self, Ended, Plans, Progress},
};

pub struct Applying<'a, 'c> {
    pub clusters: &'a Clusters<'c>,
    pub earlier: &'a Earlier<'c>,
    pub plans: &'a Plans,
    pub options: &'a RunOptions,
    /// Whether a wave has to be proved, and not only to succeed, before the next begins.
    pub needs_proof: bool,
}

impl Applying<'_, '_> {
    /// For saved plans: where each stands in its cluster, and that this workspace has the locks of the open ones.
    /// They may come from the folder `locks`, or be made again from the project file.
    pub fn survey(&self, locks: Option<&Path>, project: Option<&Path>) -> Result<Vec<Start>> {
        let index = &self.plans.index;
        self.clusters
            .check_pins(&index.environment, index.contexts().into_iter())?;
        let missing = MissingLocks::new(self.clusters, index, locks, project);
        let surveyed = self.clusters.each(&index.contexts(), |context, workers| {
            let places: Vec<usize> = (0..index.plans.len())
                .filter(|it| index.plans[*it].context == *context)
                .collect();
            let session = self
                .clusters
                .connect(context, Rights::Read, self.clusters.observer)?;
            let found = side_by_side(&places, workers, |_, place| {
                let plan = self.plans.get(*place)?;
                let ended = find_progress(&session, &plan)?;
                if !ended.progress.has_succeeded() {
                    missing.fetch(&session, &plan)?;
                }
                Ok(Start {
                    ended,
                    steps: Vec::new(),
                })
            });
            Ok(places
                .into_iter()
                .zip(found)
                .collect::<Vec<(usize, Result<Start>)>>())
        });
        let (mut starts, mut problems) = (Vec::new(), Vec::new());
        for (context, surveyed) in index.contexts().into_iter().zip(surveyed) {
            for (place, found) in surveyed
                .map_err(|error| problems.push(Problem::new(context, None, error)))
                .unwrap_or_default()
            {
                match found {
                    Ok(start) => starts.push(start),
                    Err(error) => problems.push(self.problem(place, error)),
                }
            }
        }
        Problem::report(problems).map(|()| starts)
    }

    fn problem(&self, place: usize, error: Error) -> Problem {
        let entry = &self.plans.index.plans[place];
        Problem::new(&entry.context, Some(&entry.release.name), error)
    }

    /// Does `check` for each plan that has something to do and has not begun, and reports every refusal.
    fn check_each(
        &self,
        starts: &[Start],
        check: impl Fn(&Stored<Plan>) -> Result<()> + Sync,
    ) -> Result<()> {
        let checked = side_by_side(starts, self.clusters.parallel, |place, start| {
            if start.ended.progress != Progress::NotBegun
                || self.plans.index.plans[place].nothing_to_do
            {
                return None;
            }
            let checked = self.plans.get(place).and_then(|plan| check(&plan));
            checked.err().map(|error| self.problem(place, error))
        });
        Problem::report(checked.into_iter().flatten().collect())
    }

    /// For plans that are only saved. Nobody should be asked to review one that the gate would refuse.
    pub fn check_gates(&self, starts: &[Start]) -> Result<()> {
        self.check_each(starts, |plan| {
            let earlier = self.earlier.histories(plan)?;
            Error::all(engine::unmet_gates(plan, &earlier, jiff::Timestamp::now()))
        })
    }

    /// Refuses the whole if the rules would refuse any part. They are weighed again when that part's turn comes.
    pub fn authorise(&self, starts: &[Start]) -> Result<()> {
        let index = &self.plans.index;
        if !self.options.wait && self.needs_proof && index.waves().len() > 1 {
            return Err(Error::refused(
                Code::NeedsWait,
                "a wave begins only once the one before it is proved, and --no-wait proves none",
            )
            .hint("leave out --no-wait, or add --accept-unverified"));
        }
        self.check_each(starts, |plan| {
            engine::authorise(plan, &self.options_for(plan)?, "").map(drop)
        })
    }

    fn options_for(&self, plan: &Stored<Plan>) -> Result<RunOptions> {
        let earlier = match self.earlier.histories(plan) {
            // The earlier environment may be what the emergency is about.
            Err(_) if self.options.break_glass.is_some() => Vec::new(),
            earlier => earlier?,
        };
        Ok(RunOptions {
            ask: false,
            approvals: self.approvals_for(plan),
            index: Some(self.plans.index.clone()),
            earlier,
            ..self.options.clone()
        })
    }

    /// Releases may have different signers. Where this plan knows some of them, the others are no concern of its.
    fn approvals_for(&self, plan: &Plan) -> Vec<Approval> {
        let (proposed, now) = (plan.proposed_rules(), jiff::Timestamp::now());
        let is_known = |approval: &&Approval| {
            let (rules, index) = ([&plan.recorded_rules, &proposed], self.plans.index.digest());
            let weighed = policy::authorise(
                &rules,
                &index,
                std::slice::from_ref(*approval),
                now,
                true,
                false,
            );
            !weighed.is_err_and(|error| error.code == Code::UnknownSigner)
        };
        let known: Vec<Approval> = self
            .options
            .approvals
            .iter()
            .filter(is_known)
            .cloned()
            .collect();
        if known.is_empty() {
            self.options.approvals.clone()
        } else {
            known
        }
    }

    /// Runs whatever may run, until nothing more can begin.
    pub fn run(&self, starts: &[Start], observer: &dyn RunObserver) -> Vec<Ended> {
        let plans = &self.plans.index.plans;
        let board = Mutex::new(starts.iter().map(|it| it.ended.clone()).collect::<Vec<_>>());
        let changed = Condvar::new();
        let work = |_, _: &()| {
            let mut ends = locked(&board);
            loop {
                let progress: Vec<Progress> = ends.iter().map(|it| it.progress).collect();
                let next = project::next(plans, &progress, self.needs_proof);
                let Some(place) = next.filter(|_| self.clusters.stop.check().is_ok()) else {
                    if !progress.contains(&Progress::Running) {
                        return;
                    }
                    ends = changed.wait(ends).unwrap_or_else(PoisonError::into_inner);
                    continue;
                };
                ends[place].progress = Progress::Running;
                observer.progressed(plans, &ends, place);
                drop(ends);
                let ended = self.run_one(place, &starts[place], observer);
                ends = locked(&board);
                ends[place] = ended;
                observer.progressed(plans, &ends, place);
                changed.notify_all();
            }
        };
        side_by_side(
            &vec![(); self.clusters.parallel],
            self.clusters.parallel,
            work,
        );
        std::mem::take(&mut *locked(&board))
    }

    fn run_one(&self, place: usize, start: &Start, observer: &dyn RunObserver) -> Ended {
        let entry = &self.plans.index.plans[place];
        let observer = observer.of_ceremony(&entry.to_string());
        let is_resumed = start.ended.progress == Progress::Interrupted;
        let carry_out = || -> Result<Conclusion> {
            let plan = self.plans.get(place)?;
            let session =
                self.clusters
                    .connect(&entry.context, Rights::Write(&entry.release), &*observer)?;
            start
                .steps
                .iter()
                .for_each(|step| session.steps.record(step.clone()));
            if !is_resumed {
                return engine::apply(&session, &plan, None, &self.options_for(&plan)?);
            }
            let state = ReleaseState::read(&session, &entry.release)?;
            let Some(intent) = state
                .unfinished(&session, None)?
                .filter(|it| it.plan.is_some_and(|it| it.digest == entry.plan))
            else {
                return engine::apply(&session, &plan, None, &self.options_for(&plan)?);
            };
            session.workspace.keep(&plan)?;
            let from = ResumeFrom {
                ceremony: Some(&intent.ceremony),
                ..ResumeFrom::default()
            };
            engine::resume(&session, &entry.release, &from, self.options)
        };
        let aimed = |error| aimed_at(error, &entry.context);
        match carry_out() {
            Ok(Conclusion {
                receipt,
                repeated,
                error,
                notes,
                ..
            }) => Ended {
                notes,
                ..Ended::with_receipt(&receipt, !repeated, error.map(aimed))
            },
            Err(error) => Ended::stopped(aimed(error)),
        }
    }
}

fn find_progress(session: &Session<'_>, plan: &Stored<Plan>) -> Result<Ended> {
    engine::check_target(session, plan)?;
    let state = ReleaseState::read(session, &plan.release)?;
    let unfinished = state.unfinished(session, None)?;
    let progress = project::progress_of(
        plan,
        state.head(),
        state.last.as_deref(),
        unfinished.and_then(|intent| Some(intent.plan?.digest)),
    )?;
    Ok(Ended::found(
        progress,
        state.last.as_ref().filter(|_| progress.has_succeeded()),
    ))
}
