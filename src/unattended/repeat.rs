//! Planning and applying so that a command can be run again: it repeats its answer, or resumes.

use std::path::Path;

use super::runner::Runner;
use crate::{
    document::{Document, Plan, Receipt, Stored},
    engine::{
        self, Conclusion, Repeat, ResumeFrom, RunOptions, Session, repeated, state::ReleaseState,
    },
    model::{Code, Error, ErrorKind, Result, limits},
    safe_fs::{self, Authority, Output, PrivateDir},
    workspace::Workspace,
};

/// How an apply command ended, and where its receipt is kept.
pub struct Applied {
    pub conclusion: Conclusion,
    pub workspace: Workspace,
}

/// A command's output: a free name, or the document that an earlier run left there.
pub enum Place<T> {
    Free(Output),
    Taken(Box<Stored<T>>),
}

impl<T: Document> Place<T> {
    fn at(path: &Path, is_ours: impl FnOnce(&Stored<T>) -> bool) -> Result<Self> {
        Output::reserve(path).map(Self::Free).or_else(|occupied| {
            let bytes = path
                .is_file()
                .then(|| safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES));
            let earlier = bytes
                .and_then(|bytes| bytes.and_then(Stored::parse).ok())
                .filter(is_ours);
            earlier
                .map(|earlier| Self::Taken(Box::new(earlier)))
                .ok_or(occupied)
        })
    }
}

pub fn receipt_place(path: &Path, plan: &Stored<Plan>) -> Result<Place<Receipt>> {
    Place::at(path, |receipt: &Stored<Receipt>| {
        if plan.nothing_to_do {
            plan.base.receipt == Some(receipt.digest())
        } else {
            receipt
                .plan
                .is_some_and(|done| done.digest == plan.digest())
        }
    })
}

impl Runner<'_> {
    /// The plan that this command has already left at `output`, or else a new one from `make`.
    pub fn plan_once(
        &self,
        workspace: &Path,
        output: &Path,
        make: impl FnOnce() -> Result<Stored<Plan>>,
    ) -> Result<Stored<Plan>> {
        let (notes, name) = (
            PrivateDir::ensure(workspace)?.subdir("commands")?,
            self.command.hex(),
        );
        let noted = notes.read(&name, limits::MIB)?;
        let note = |plan: &Stored<Plan>| plan.digest().to_string().into_bytes();
        let output = match Place::at(output, |plan| noted == Some(note(plan)))? {
            Place::Taken(plan) => return Ok(*plan),
            Place::Free(output) => output,
        };
        let plan = make()?;
        self.inputs.check_again()?;
        notes.replace(&name, &note(&plan))?;
        output.write(plan.bytes())?;
        Ok(plan)
    }

    /// `before` is asked only when the command has not begun yet. The plan's locks are in the workspace.
    pub fn apply_once(
        &self,
        session: &Session<'_>,
        plan: &Stored<Plan>,
        mut options: RunOptions,
        place: Place<Receipt>,
        before: impl FnOnce(&ReleaseState) -> Result<()>,
    ) -> Result<Applied> {
        options.remarks.command = Some(self.command);
        let is_mine = |remarks: &crate::document::Remarks| remarks.command == Some(self.command);
        let state = ReleaseState::read(session, &plan.release)?;
        let begun = state.unfinished(session, None)?;
        let ended = state
            .last
            .as_ref()
            .filter(|last| begun.is_none() && is_mine(&last.remarks));
        let mut conclusion =
            if let Some(intent) = begun.as_ref().filter(|intent| is_mine(&intent.remarks)) {
                session.workspace.keep(plan)?;
                let from = ResumeFrom {
                    ceremony: Some(&intent.ceremony),
                    ..ResumeFrom::default()
                };
                engine::resume(session, &plan.release, &from, &options)?
            } else if let Some(last) = ended {
                again(session, &state, last)?
            } else if let Place::Taken(earlier) = &place
                && state.base().receipt != Some(earlier.digest())
            {
                let message = format!(
                    "its output is the receipt of generation {}, which the head is not at",
                    earlier.generation
                );
                return Err(Error::refused(Code::StalePlan, message)
                    .hint("see `kubectl ceremony history`, and make a new plan"));
            } else {
                crate::release::when_free(state.head())?;
                before(&state)?;
                engine::apply(session, plan, None, &options)?
            };
        let written = match place {
            Place::Free(output) => output.write(conclusion.receipt.bytes()),
            Place::Taken(earlier) if earlier.digest() == conclusion.receipt.digest() => Ok(()),
            Place::Taken(_) => Err(Error::input(
                Code::OutputExists,
                "its output holds another receipt",
            )),
        };
        if let Err(lost) = written {
            let lost = lost.about("the ceremony has ended, but its receipt was not copied");
            let hint = "make room for the output, and run the command file again";
            conclusion
                .error
                .get_or_insert(lost.with_kind(ErrorKind::Unfinished).hint(hint));
        }
        Ok(Applied {
            conclusion,
            workspace: session.workspace.clone(),
        })
    }
}

/// How the command ended before. A failure stays a failure, even when `--rollback-on-failure` mended it.
fn again(
    session: &Session<'_>,
    state: &ReleaseState,
    last: &Stored<Receipt>,
) -> Result<Conclusion> {
    let mut conclusion = repeated(session, last, Repeat::CommandFile)?;
    if last.authorisation.declared_by.is_some()
        && let Some(failed) = last.previous
    {
        let failed = engine::state::receipt(session, &state.slot.release, failed)?;
        let failed = failed.ok_or_else(|| {
            state
                .slot
                .needs_rebuild("follows a receipt that is not there")
        })?;
        conclusion = Conclusion {
            rollback: Some(Box::new(conclusion)),
            ..repeated(session, &failed, Repeat::CommandFile)?
        };
    }
    Ok(conclusion)
}
