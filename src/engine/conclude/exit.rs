//! What a command exits with where its own receipt does not settle that: it has none, it answers with an earlier
//! one, or it has two.

use crate::{
    document::{Kind, LockRef, Outcome, Receipt},
    model::{Code, Error, ErrorKind, Release, word},
};

/// Whether no receipt can be written in good faith after this error.
pub fn allows_no_receipt(error: &Error) -> bool {
    matches!(
        error.code,
        Code::Unreachable
            | Code::Unauthorized
            | Code::Interrupted
            | Code::HeadLost
            | Code::JournalUnwritable
            | Code::WrongCluster
            | Code::InputChanged
    )
}

/// The error of a ceremony that still holds the head.
pub fn unfinished(error: Error, release: &Release) -> Error {
    let Release { name, namespace } = release;
    let way_on = match error.code {
        Code::HeadLost => format!(
            "see what became of it with `kubectl ceremony status {name} -n {namespace}`, and check for drift with `verify`"
        ),
        _ => format!(
            "the ceremony is unfinished: run `kubectl ceremony resume {name} -n {namespace}`, \
             or `kubectl ceremony abort {name} -n {namespace} --reason TEXT`"
        ),
    };
    let hint = match &error.hint {
        Some(first) if error.code != Code::Unreachable => format!("{first}\n{way_on}"),
        _ => way_on,
    };
    error.with_kind(ErrorKind::Unfinished).hint(hint)
}

/// What was asked of a release whose last receipt already answers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// A plan that has been applied, or that has nothing to do.
    Plan,
    CommandFile,
    Resume,
    Abort,
}

/// A script takes exit 0 to mean that what it asked for is done, so a `failed` receipt always comes with an error.
pub fn repeat(receipt: &Receipt, asked: Repeat) -> Option<Error> {
    let kind = match receipt.outcome {
        Outcome::Verified | Outcome::AppliedUnverified if asked == Repeat::Resume => {
            return after_resume(receipt);
        }
        Outcome::Verified | Outcome::AppliedUnverified => return None,
        Outcome::Aborted if asked == Repeat::Abort => return None,
        Outcome::Aborted => ErrorKind::Refused,
        Outcome::Failed => ErrorKind::Failed,
    };
    let outcome = word(&receipt.outcome);
    let cause = receipt
        .failure
        .as_ref()
        .map(|failure| format!(": {}", failure.message))
        .unwrap_or_default();
    let (code, message) = match asked {
        Repeat::Resume => (
            Code::NothingToResume,
            format!("there is nothing to resume: the last ceremony has ended as {outcome}"),
        ),
        Repeat::Abort => (
            Code::AlreadyEnded,
            format!("there is nothing to abort: the last ceremony has ended as {outcome}{cause}"),
        ),
        Repeat::Plan | Repeat::CommandFile => (
            Code::AlreadyEnded,
            format!("this command has already ended as {outcome}{cause}"),
        ),
    };
    let Release { name, namespace } = &receipt.release;
    let hint = match asked {
        Repeat::Plan | Repeat::CommandFile => "mend the cause, and make a new plan".into(),
        _ if receipt.kind == Kind::Retire => {
            "mend the cause, and run the same `retire` again".into()
        }
        _ => format!("deploy again, or run `kubectl ceremony rollback {name} -n {namespace}`"),
    };
    Some(Error::new(kind, code, message).hint(hint))
}

/// The second half of `--rollback-on-failure` may succeed, but what was asked for is not running.
pub fn after_resume(receipt: &Receipt) -> Option<Error> {
    receipt.authorisation.declared_by?;
    let failure = Error::failed(
        Code::RolledBack,
        "the deploy failed, and the earlier lock was restored",
    );
    Some(failure.hint("mend the cause and deploy again"))
}

/// Whether this failure sets off `--rollback-on-failure`. Deletes that were held back say nothing against the lock.
pub fn calls_for_fallback(error: &Error) -> bool {
    error.kind == ErrorKind::Failed && error.code != Code::NotRetired
}

/// The error of a failed deploy once its rollback has been tried. `rollback` is how that ceremony ended, or why it
/// left no receipt.
pub fn after_fallback(
    mut failure: Error,
    release: &Release,
    lock: &LockRef,
    rollback: Result<Option<&Error>, &Error>,
) -> Error {
    let how = match rollback {
        Ok(None) => {
            failure.hint = Some("mend the cause and deploy again".into());
            "succeeded".into()
        }
        Ok(Some(error)) => format!("failed too: {error}"),
        Err(error) => {
            failure.hint.clone_from(&error.hint);
            if error.kind == ErrorKind::Unfinished {
                failure.kind = error.kind;
                format!("is unfinished: {error}")
            } else {
                let command = format!(
                    "run `kubectl ceremony rollback {} -n {} --keep-removed`",
                    release.name, release.namespace
                );
                failure.hint = Some(
                    error
                        .hint
                        .as_ref()
                        .map_or(command.clone(), |hint| format!("{command}, and {hint}")),
                );
                format!("was refused: {error}")
            }
        }
    };
    failure
        .message
        .push_str(&format!("\n  - the rollback to {lock} {how}"));
    failure
}
