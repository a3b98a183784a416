//! Planning a rollback of an environment.

use super::{
    clusters::Problem,
    left,
    locks::choices_for,
    plan::{Part, Planned, Planner, indexed},
};
use crate::{
    cluster::{Rights, side_by_side},
    document::{Kind, Success},
    engine::{self, Request, Session, fetch::find_lock, generations, state::ReleaseState},
    model::{Code, Error, Result},
    project::{Context, PastReceipt, Spec, newly_installed, rollback_targets},
};

impl Planner<'_> {
    pub fn rollback(&self) -> Result<Planned> {
        let contexts = Vec::from_iter(&self.environment.contexts);
        let read = self.clusters.each(&contexts, |context, workers| {
            let mut part = Part::default();
            let histories = self
                .histories(context, workers, &mut part)
                .unwrap_or_else(|error| {
                    part.problems
                        .push(Problem::new(&context.name, None, or_one_by_one(error)));
                    Vec::new()
                });
            (part, histories)
        });
        let (parts, histories): (Vec<Part>, Vec<_>) = read.into_iter().unzip();
        if let blocked @ Planned::Blocked(_) = self.gather(Kind::Rollback, parts)? {
            return Ok(blocked);
        }
        let all = histories.iter().flatten();
        let all: Vec<_> = all
            .map(|(spec, receipts)| (spec.name.as_str(), &receipts[..]))
            .collect();
        let mut targets = rollback_targets(&all, !self.names.is_empty()).into_iter();
        let places = (contexts.iter().zip(&histories))
            .flat_map(|(context, own)| own.iter().map(move |(spec, _)| (context, spec)));
        let mut warnings = Vec::new();
        for ((context, spec), _) in places
            .zip(newly_installed(&all))
            .filter(|(_, is_new)| *is_new)
        {
            let release = self.clusters.release(&context.name, spec)?;
            warnings.push(format!(
                "{release} stays in {}, since that deploy installed it; {} deletes it",
                context.name,
                left::retirement(&release, &context.name)
            ));
        }
        let mut work: Vec<(&Context, Vec<(&Spec, Success)>)> = Vec::new();
        for (context, histories) in contexts.iter().copied().zip(&histories) {
            let own = histories.iter().zip(targets.by_ref());
            // A release goes back before those that it needs.
            let mut own: Vec<_> = own
                .filter_map(|((spec, _), target)| Some((*spec, target?)))
                .collect();
            own.reverse();
            work.extend((!own.is_empty()).then_some((context, own)));
        }
        if work.is_empty() {
            warnings
                .iter()
                .for_each(|text| self.clusters.observer.warn(text));
            let message = format!(
                "the latest deploy to {} replaced no lock that had succeeded, or its releases have been retired or taken further back since",
                self.environment.name
            );
            return Err(Error::refused(Code::NoRollbackTarget, message).hint(
                "name a release to take back its own latest deploy; `rollback NAME --to GENERATION` goes further back in one cluster",
            ));
        }
        let mut parts = self.clusters.each(&work, |(context, targets), workers| {
            let mut part = Part::default();
            let planned = self.plan_back(context, targets, workers, &mut part);
            part.problems.extend(
                planned
                    .err()
                    .map(|error| Problem::new(&context.name, None, error)),
            );
            part
        });
        parts.push(Part {
            warnings,
            ..Part::default()
        });
        self.gather(Kind::Rollback, parts)
    }

    fn histories<'c>(
        &self,
        context: &'c Context,
        workers: usize,
        part: &mut Part,
    ) -> Result<Vec<(&'c Spec, Vec<PastReceipt>)>> {
        let session = self
            .clusters
            .connect(&context.name, Rights::Read, self.clusters.observer)?;
        let specs = context.chosen(self.names);
        self.are_free(&session, &specs, part)?;
        let histories = side_by_side(&specs, workers, |_, spec| {
            let state = ReleaseState::read(&session, &self.clusters.release(&context.name, spec)?)?;
            Ok((*spec, back_to_another_revision(&session, &state)?))
        });
        histories.into_iter().collect()
    }

    fn plan_back(
        &self,
        context: &Context,
        targets: &[(&Spec, Success)],
        workers: usize,
        part: &mut Part,
    ) -> Result<()> {
        let session = self
            .clusters
            .connect(&context.name, Rights::Plan, self.clusters.observer)?;
        let made = side_by_side(targets, workers, |_, (spec, target)| {
            let release = self.clusters.release(&context.name, spec)?;
            let state = ReleaseState::known(&session, &release)?;
            let lock = find_lock(&session, &release, &target.lock, None)?;
            let commit = generations::commit_of(&session, &state, &target.lock);
            let (choices, membership) = (choices_for(spec, self.choices), self.membership(None));
            let request = Request {
                commit: commit.as_ref(),
                project: Some(&membership),
                ..Request::new(Kind::Rollback, Some(&lock), &choices)
            };
            let dependants = targets
                .iter()
                .filter(|(other, _)| other.needs.contains(&spec.name));
            let needs = dependants.map(|(other, _)| other.name.clone()).collect();
            Ok(indexed(
                &engine::plan(&session, &release, request)?,
                &state,
                context,
                needs,
            ))
        });
        for ((spec, _), made) in targets.iter().zip(made) {
            match made {
                Ok(made) => part.plans.push(made),
                Err(error) => {
                    part.problems
                        .push(Problem::new(&context.name, Some(&spec.name), error))
                }
            }
        }
        Ok(())
    }
}

/// What the latest deploy was cannot be told without every cluster.
fn or_one_by_one(error: Error) -> Error {
    let first = error
        .hint
        .as_ref()
        .map(|hint| format!("{hint}; or "))
        .unwrap_or_default();
    error.hint(format!(
        "{first}roll back in the other clusters with `rollback NAME -n NAMESPACE --context CONTEXT`"
    ))
}

/// Newest first, up to and with the first deploy whose revision is not that of the latest.
fn back_to_another_revision(
    session: &Session<'_>,
    state: &ReleaseState,
) -> Result<Vec<PastReceipt>> {
    let (mut receipts, mut latest) = (Vec::new(), None);
    state.walk(session, |receipt| {
        let past = PastReceipt::of(receipt);
        let revision = past.release_revision();
        latest = latest.or(revision);
        receipts.push(past);
        Ok(revision.is_none() || revision == latest)
    })?;
    Ok(receipts)
}
