//! Ending the ceremonies that an earlier run left unfinished, so that the rest can be planned.

use super::{
    clusters::{Clusters, Problem},
    observer::RunObserver,
};
use crate::{
    cluster::{Rights, side_by_side},
    document::Kind,
    engine::{self, ResumeFrom, RunOptions, Session, state::ReleaseState},
    model::{Code, Error, ErrorKind, Release, Result},
    policy::some_of,
    project::Environment,
    release,
};

pub struct Unfinished {
    context: String,
    release: Release,
    ceremony: String,
    /// `None` unless it is this environment's.
    kind: Option<Kind>,
    /// Why nothing else can begin.
    refusal: Error,
}

impl Unfinished {
    pub(super) fn find(
        session: &Session<'_>,
        release: Release,
        environment: &Environment,
    ) -> Result<Option<Self>> {
        let slot = session.cluster.head(&release)?;
        let Err(refusal) = release::when_free(slot.sound()) else {
            return Ok(None);
        };
        let intent = ReleaseState::at(session, slot)?.unfinished(session, None)?;
        Ok(intent.map(|intent| {
            let is_ours =
                (intent.project.as_ref()).is_some_and(|it| it.environment == environment.name);
            Self {
                context: session.pin.context.clone(),
                ceremony: intent.ceremony.clone(),
                kind: is_ours.then_some(intent.kind),
                release,
                refusal,
            }
        }))
    }

    fn label(&self) -> String {
        format!("{} in {}", self.release.name, self.context)
    }

    fn problem(&self, error: Error) -> Problem {
        Problem::new(&self.context, Some(&self.release.name), error)
    }

    /// For a command that only plans.
    pub fn refusal(all: &[Self]) -> Error {
        let problems = all.iter().map(|it| it.problem(it.refusal.clone()));
        let error = Problem::report(problems.collect()).err();
        error.unwrap_or_else(|| Error::refused(Code::HeadHeld, "a ceremony is unfinished"))
    }
}

/// Resumes those that a command of the same `kind` began, since they were agreed to then. `take_over` aborts them all.
pub fn finish_unfinished(
    clusters: &Clusters<'_>,
    observer: &dyn RunObserver,
    all: &[Unfinished],
    kind: Kind,
    take_over: bool,
    options: &RunOptions,
) -> Result<()> {
    if !take_over && all.iter().any(|it| it.kind != Some(kind)) {
        let mut refusal = Unfinished::refusal(all);
        refusal.hint = refusal
            .hint
            .map(|hint| format!("{hint}\nor add --take-over, which aborts what has stopped"));
        return Err(refusal);
    }
    let (verb, names) = (
        if take_over { "abort" } else { "finish" },
        some_of(all.iter().map(Unfinished::label).collect()),
    );
    let question = format!("An earlier run left {names} unfinished. First {verb} that?");
    if options.ask && !clusters.observer.confirm(&question)? {
        return Err(Error::refused(
            Code::Declined,
            "not confirmed; nothing was written",
        ));
    }
    let options = RunOptions {
        ask: false,
        ..options.clone()
    };
    let ended = side_by_side(all, clusters.parallel, |_, it| {
        let observer = observer.of_ceremony(&it.label());
        let session = clusters.connect(&it.context, Rights::Write(&it.release), &*observer)?;
        if take_over {
            return engine::abort_if_stopped(&session, &it.release, &options);
        }
        observer.note("resuming what an earlier run began");
        let from = ResumeFrom {
            ceremony: Some(&it.ceremony),
            ..ResumeFrom::default()
        };
        engine::resume(&session, &it.release, &from, &options)?
            .error
            .map_or(Ok(()), Err)
    });
    let has = |kind| {
        ended
            .iter()
            .any(|it| it.as_ref().is_err_and(|error| error.kind == kind))
    };
    let has_written = has(ErrorKind::Failed) || ended.iter().any(Result::is_ok);
    let kind = has(ErrorKind::Unfinished)
        .then_some(ErrorKind::Unfinished)
        .or(has_written.then_some(ErrorKind::Failed));
    let problems = all
        .iter()
        .zip(ended)
        .filter_map(|(it, ended)| Some(it.problem(ended.err()?)));
    Problem::report(problems.collect()).map_err(|error| Error {
        kind: kind.unwrap_or(error.kind),
        ..error
    })
}
