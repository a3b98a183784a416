//! How each ceremony of a run ended, and what the run as a whole comes to.

use serde::Serialize;

use super::schedule::Progress;
use crate::{
    document::{Indexed, Outcome, Receipt, Stored},
    model::{Code, Digest, Error, ErrorKind, Result},
    policy::some_of,
};

#[derive(Clone)]
pub struct Ended {
    pub progress: Progress,
    pub receipt: Option<ReceiptBrief>,
    /// This run made the receipt.
    pub is_new: bool,
    pub error: Option<Error>,
    /// What its chart has to say.
    pub notes: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ReceiptBrief {
    pub digest: Digest,
    pub generation: u64,
    pub outcome: Outcome,
    pub unproved: Vec<String>,
}

impl Ended {
    /// As it was before this run.
    pub fn found(progress: Progress, last: Option<&Stored<Receipt>>) -> Self {
        let brief = |receipt: &Stored<Receipt>| ReceiptBrief {
            digest: receipt.digest(),
            generation: receipt.generation,
            outcome: receipt.outcome,
            unproved: receipt.unproved.clone(),
        };
        Self {
            progress,
            receipt: last.map(brief),
            is_new: false,
            error: None,
            notes: None,
        }
    }

    pub fn with_receipt(receipt: &Stored<Receipt>, is_new: bool, error: Option<Error>) -> Self {
        let progress = match error {
            None => Progress::Succeeded {
                proved: receipt.status.proved,
            },
            Some(_) => Progress::Stopped,
        };
        Self {
            is_new,
            error,
            ..Self::found(progress, Some(receipt))
        }
    }

    pub fn stopped(error: Error) -> Self {
        Self {
            error: Some(error),
            ..Self::found(Progress::Stopped, None)
        }
    }
}

/// A run succeeds only if each of its ceremonies has. `stopped` is why it began no more of them, if it was told to
/// stop. With `has_written`, something was written before the first of them.
pub fn verdict(
    plans: &[Indexed],
    ends: &[Ended],
    stopped: Option<Error>,
    has_written: bool,
) -> Result<()> {
    if ends.iter().all(|it| it.progress.has_succeeded()) {
        return Ok(());
    }
    let all = || plans.iter().zip(ends);
    let mut problems: Vec<Error> = all()
        .filter_map(|(plan, ended)| Some(ended.error.clone()?.about(plan)))
        .collect();
    if problems.is_empty() {
        problems.push(stopped.unwrap_or_else(|| unproved(plans, ends)));
    }
    let has = |kind| problems.iter().any(|it| it.kind == kind);
    let is_unfinished = ends.iter().any(|it| it.progress == Progress::Interrupted);
    let kind = if has(ErrorKind::Unfinished) || is_unfinished {
        ErrorKind::Unfinished
    } else if has(ErrorKind::Failed) || has_written || ends.iter().any(|it| it.is_new) {
        ErrorKind::Failed
    } else {
        problems[0].kind
    };
    Error::all(problems).map_err(|error| error.with_kind(kind))
}

fn unproved(plans: &[Indexed], ends: &[Ended]) -> Error {
    let is_unproved =
        |(_, ended): &(&Indexed, &Ended)| ended.progress == Progress::Succeeded { proved: false };
    let names = plans.iter().zip(ends).filter(is_unproved);
    let names = some_of(names.map(|(plan, _)| plan.to_string()).collect());
    Error::refused(
        Code::Unproved,
        format!("a wave begins only once the one before it is proved, and these were applied without proof: {names}"),
    )
    .hint("give what is unproved a rule in the policy's `healthCheckExprs`, or check it yourself and add --accept-unverified")
}
