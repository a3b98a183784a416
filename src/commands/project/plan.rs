//! Planning a deploy of an environment: an ordinary plan for each release and context, and their index.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;

use super::{
    clusters::{Clusters, Problem},
    gate::Earlier,
    inputs::Inputs,
    left,
    locks::{Locked, Locker, check_apart},
    recover::Unfinished,
};
use crate::{
    cluster::{Rights, side_by_side},
    commands::lock::Pinning,
    document::{
        Choices, Commit, Document, Index, Indexed, Kind, Lock, Membership, Plan, ProjectDeploy,
        Stored, step::Step,
    },
    engine::{self, Groundwork, Request, Session, state::ReleaseState},
    model::{Code, Digest, Error, Result},
    project::{Context, Ended, Environment, Plans, Progress, Project, Spec, levels},
};

pub struct Planner<'a> {
    pub clusters: &'a Clusters<'a>,
    pub project: &'a Project,
    pub environment: &'a Environment,
    /// The releases to plan. Empty for all.
    pub names: &'a [String],
    pub choices: &'a Choices,
    /// What `--commit` claims.
    pub commit: Option<Commit>,
    pub pinning: Option<Pinning>,
}

pub enum Planned {
    Ready(Plans, Vec<Start>),
    /// These have to end before anything can be planned.
    Blocked(Vec<Unfinished>),
}

/// What planning has found out about a plan, which applying it in the same run need not find out again.
pub struct Start {
    pub ended: Ended,
    /// The programs that made its lock.
    pub steps: Vec<Step>,
}

/// What has come of one context.
#[derive(Default)]
pub(super) struct Part {
    pub plans: Vec<(Indexed, Start)>,
    pub warnings: Vec<String>,
    pub problems: Vec<Problem>,
    pub unfinished: Vec<Unfinished>,
}

/// The digest of the inputs of the whole deploy, and of each release's.
struct Revisions {
    all: Digest,
    by_release: BTreeMap<String, Digest>,
}

impl Planner<'_> {
    pub fn check(&self) -> Result<()> {
        self.project.check_names(self.environment, self.names)?;
        self.clusters.check(self.project, self.environment)
    }

    pub fn deploy(&self, earlier: &Earlier<'_>) -> Result<Planned> {
        let inputs = Inputs::read(
            self.clusters,
            self.project,
            self.environment,
            self.names,
            self.pinning.as_ref(),
        )?;
        let revisions = self.revisions(&inputs)?;
        let parts = self
            .clusters
            .each(&self.environment.contexts, |context, workers| {
                let mut part = Part::default();
                let planned =
                    self.plan_context(context, &inputs, &revisions, earlier, workers, &mut part);
                part.problems.extend(
                    planned
                        .err()
                        .map(|error| Problem::new(&context.name, None, error)),
                );
                part
            });
        (inputs.warnings().iter()).for_each(|text| self.clusters.observer.warn(text));
        self.gather(Kind::Deploy, parts)
    }

    pub(super) fn gather(&self, kind: Kind, parts: Vec<Part>) -> Result<Planned> {
        let mut all = Part::default();
        for part in parts {
            all.plans.extend(part.plans);
            all.problems.extend(part.problems);
            all.unfinished.extend(part.unfinished);
            for warning in part.warnings {
                all.warnings
                    .extend((!all.warnings.contains(&warning)).then_some(warning));
            }
        }
        self.clusters.stop.check()?;
        if !all.unfinished.is_empty() {
            return Ok(Planned::Blocked(all.unfinished));
        }
        Problem::report(all.problems)?;
        let (plans, starts): (Vec<Indexed>, Vec<Start>) = all.plans.into_iter().unzip();
        all.warnings.extend(self.twice_in_a_cluster(&plans));
        let index = Index {
            schema: Index::SCHEMA.into(),
            environment: self.environment.name.clone(),
            kind,
            created_at: Timestamp::now(),
            plans,
            warnings: all.warnings,
        };
        Ok(Planned::Ready(
            Plans::made(index, self.clusters.settings.workspace()?)?,
            starts,
        ))
    }

    fn twice_in_a_cluster(&self, plans: &[Indexed]) -> BTreeSet<String> {
        let (mut first, mut warnings) = (BTreeMap::new(), BTreeSet::new());
        for plan in plans.iter().filter(|plan| !plan.nothing_to_do) {
            let cluster = self
                .clusters
                .open(&plan.context)
                .ok()
                .map(|it| it.pin.cluster.uid);
            let other = *first
                .entry((cluster, plan.release.to_string()))
                .or_insert(&plan.context);
            if *other != plan.context {
                warnings.insert(format!(
                    "{other} and {} are one cluster, so the later plan of a release that both have will be stale",
                    plan.context
                ));
            }
        }
        warnings
    }

    fn revisions(&self, inputs: &Inputs) -> Result<Revisions> {
        let mut by_release = BTreeMap::<String, Vec<_>>::new();
        for context in &self.environment.contexts {
            for spec in context.chosen(self.names) {
                let input = inputs.of(spec)?;
                let own = (&context.name, input.digest, input.candidate.shared);
                by_release.entry(spec.name.clone()).or_default().push(own);
            }
        }
        let digest = |(name, own): (&String, &Vec<_>)| (name.clone(), Digest::of_json(&json!(own)));
        Ok(Revisions {
            all: Digest::of_json(&json!(by_release)),
            by_release: by_release.iter().map(digest).collect(),
        })
    }

    pub(super) fn membership(&self, deploy: Option<ProjectDeploy>) -> Membership {
        Membership {
            environment: self.environment.name.clone(),
            releases: self.project.releases.clone(),
            deploy,
        }
    }

    /// Notes the unfinished ceremonies among `specs`, and returns whether there is none.
    pub(super) fn are_free(
        &self,
        session: &Session<'_>,
        specs: &[&Spec],
        part: &mut Part,
    ) -> Result<bool> {
        let found = side_by_side(specs, session.cluster.concurrency, |_, spec| {
            Unfinished::find(
                session,
                self.clusters.release(&session.pin.context, spec)?,
                self.environment,
            )
        });
        for found in found {
            part.unfinished.extend(found?);
        }
        Ok(part.unfinished.is_empty())
    }

    fn plan_context(
        &self,
        context: &Context,
        inputs: &Inputs,
        revisions: &Revisions,
        earlier: &Earlier<'_>,
        workers: usize,
        part: &mut Part,
    ) -> Result<()> {
        let session = self
            .clusters
            .connect(&context.name, Rights::Plan, self.clusters.observer)?;
        let specs = context.chosen(self.names);
        if !self.are_free(&session, &specs, part)? {
            return Ok(());
        }
        self.check_needs_are_there(&session, context, &specs)?;
        let locker = Locker {
            clusters: self.clusters,
            inputs,
            choices: self.choices,
        };
        let all = match locker.lock_all(&session, &specs, workers) {
            Ok(all) => all,
            Err(problems) => {
                part.problems.extend(problems);
                return Ok(());
            }
        };
        check_apart(self.project, &session, &all)?;

        let mut done: Vec<Option<(Indexed, Start, Groundwork)>> =
            specs.iter().map(|_| None).collect();
        for level in levels(&specs) {
            let made = side_by_side(&level, workers, |_, place| {
                let needed = (specs.iter().zip(&done))
                    .filter(|(it, _)| specs[*place].needs.contains(&it.name));
                // What a plan that was refused would have brought is not known, so those that need it have to wait.
                let groundwork: Option<Vec<&Groundwork>> =
                    needed.map(|(_, it)| Some(&it.as_ref()?.2)).collect();
                Some(self.plan_release(
                    &session,
                    context,
                    &all[*place],
                    &groundwork?,
                    revisions,
                    earlier,
                ))
            });
            for (place, made) in level.into_iter().zip(made) {
                match made.transpose() {
                    Ok(made) => done[place] = made,
                    Err(error) => part.problems.push(Problem::new(
                        &context.name,
                        Some(&specs[place].name),
                        error,
                    )),
                }
            }
        }
        part.plans.extend(
            done.into_iter()
                .flatten()
                .map(|(entry, start, _)| (entry, start)),
        );
        for release in left::left_behind(self.clusters, self.project, self.environment, &session)? {
            part.warnings.push(left::warning(&release, &context.name));
        }
        part.warnings
            .extend(specs.iter().filter_map(|spec| self.ungated(spec)));
        Ok(())
    }

    fn ungated(&self, spec: &Spec) -> Option<String> {
        let earlier = self
            .project
            .environment(&self.environment.after.as_ref()?.environment)
            .ok()?;
        let is_skipped = earlier
            .contexts
            .iter()
            .all(|it| it.release(&spec.name).is_none());
        is_skipped.then(|| {
            format!(
                "{} skips {}, so the project file gives it no gate",
                earlier.name, spec.name
            )
        })
    }

    /// A release that is needed and was not named is not deployed, and has to be there already.
    fn check_needs_are_there(
        &self,
        session: &Session<'_>,
        context: &Context,
        specs: &[&Spec],
    ) -> Result<()> {
        for needed in context
            .releases
            .iter()
            .filter(|it| specs.iter().all(|spec| spec.name != it.name))
        {
            let Some(spec) = specs.iter().find(|spec| spec.needs.contains(&needed.name)) else {
                continue;
            };
            let state =
                ReleaseState::read(session, &self.clusters.release(&context.name, needed)?)?;
            if state.status().succeeded.is_empty() || state.inventory().is_empty() {
                let message = format!("{} needs {}, which is not deployed", spec.name, needed.name);
                return Err(Error::refused(Code::UnknownRelease, message)
                    .hint(format!("name {} too, or name no release", needed.name)));
            }
        }
        Ok(())
    }

    fn plan_release(
        &self,
        session: &Session<'_>,
        context: &Context,
        locked: &Locked<'_>,
        groundwork: &[&Groundwork],
        revisions: &Revisions,
        earlier: &Earlier<'_>,
    ) -> Result<(Indexed, Start, Groundwork)> {
        let Locked {
            spec,
            input,
            release,
            lock,
            choices,
            ..
        } = locked;
        let state = ReleaseState::read(session, release)?;
        let recorded = state.status().rules.after;
        let after = match &self.environment.after {
            Some(after) => earlier.gate(self.project, after, &spec.name, recorded.as_ref())?,
            None => None,
        };
        let membership = self.membership(Some(ProjectDeploy {
            revision: revisions.all,
            release_revision: revisions
                .by_release
                .get(&spec.name)
                .copied()
                .unwrap_or_default(),
            made_from: locked.made_from,
            candidate: input.candidate.clone(),
            after,
        }));
        let commit = self
            .commit
            .clone()
            .or_else(|| input.commit(self.project, lock));
        let request = Request {
            commit: commit.as_ref(),
            project: Some(&membership),
            groundwork,
            ..Request::new(Kind::Deploy, Some(lock), choices)
        };
        let plan = engine::plan(session, release, request)?;
        let needs = groundwork.iter().map(|it| it.release.clone()).collect();
        let (entry, mut start) = indexed(&plan, &state, context, needs);
        start.steps.clone_from(&locked.steps);
        Ok((entry, start, Groundwork::of(&plan, lock as &Lock)))
    }
}

pub(super) fn indexed(
    plan: &Stored<Plan>,
    state: &ReleaseState,
    context: &Context,
    needs: Vec<String>,
) -> (Indexed, Start) {
    let entry = Indexed {
        wave: context.wave,
        context: context.name.clone(),
        release: plan.release.clone(),
        needs,
        plan: plan.digest(),
        summary: plan.summary,
        nothing_to_do: plan.nothing_to_do,
    };
    // `state` was read just before the plan was made.
    let ended = match &state.last {
        Some(last) if plan.nothing_to_do && plan.base == state.base() => {
            Ended::with_receipt(last, false, None)
        }
        _ => Ended::found(Progress::NotBegun, None),
    };
    (
        entry,
        Start {
            ended,
            steps: Vec::new(),
        },
    )
}
