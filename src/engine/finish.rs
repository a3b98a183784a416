//! From a held head to a free one: execute, conclude, and store the receipt.

use std::{path::PathBuf, sync::atomic::Ordering, time::Duration};

use jiff::Timestamp;

use super::{
    ceremony::Ceremony,
    change_set::ChangeSet,
    conclude::{self, Circumstances, Concluded, Ended, Repeat},
    execute,
    session::Session,
    state::keep_receipt,
    trim::trim,
};
use crate::{
    document::{Kind, Lock, Receipt, Stored},
    model::{Code, Error, Result},
    release::Ending,
    workspace::Event,
};

const LAST_CONTACT: Duration = Duration::from_secs(20);

/// How a command that may write has ended.
pub struct Conclusion {
    pub receipt: Stored<Receipt>,
    pub path: PathBuf,
    /// The receipt is an earlier one: there was nothing to do.
    pub repeated: bool,
    /// The command exits 0 only without one.
    pub error: Option<Error>,
    /// The second half of `--rollback-on-failure`.
    pub rollback: Option<Box<Conclusion>>,
    /// What the chart has to say after a deploy.
    pub notes: Option<String>,
}

impl Conclusion {
    pub(super) fn with_notes_of(mut self, lock: Option<&Stored<Lock>>) -> Self {
        if self.receipt.kind == Kind::Deploy && self.receipt.outcome.is_success() {
            self.notes = lock.and_then(|lock| lock.chart.as_ref()?.notes.clone());
        }
        self
    }
}

/// Answers with an earlier receipt.
pub fn repeated(
    session: &Session<'_>,
    receipt: &Stored<Receipt>,
    asked: Repeat,
) -> Result<Conclusion> {
    let (path, error) = (
        session.workspace.keep(receipt)?,
        conclude::repeat(receipt, asked),
    );
    Ok(Conclusion {
        path,
        receipt: receipt.clone(),
        repeated: true,
        error,
        rollback: None,
        notes: None,
    })
}

/// Carries out the change set. One that could not be prepared fails the ceremony.
pub fn carry_out(ceremony: &Ceremony<'_>, prepared: Result<ChangeSet<'_>>) -> Result<Conclusion> {
    finish(ceremony, prepared, Ended::Completed)
}

/// Ends the ceremony where it stands.
pub fn give_up(ceremony: &Ceremony<'_>) -> Result<Conclusion> {
    finish(ceremony, Ok(ChangeSet::default()), Ended::Aborted)
}

/// Leaves a receipt or, where none can be written in good faith, leaves the ceremony to be resumed.
fn finish(
    ceremony: &Ceremony<'_>,
    prepared: Result<ChangeSet<'_>>,
    unless_stopped: Ended,
) -> Result<Conclusion> {
    let (cluster, release) = (&ceremony.session.cluster, &ceremony.intent.release);
    let stored =
        run(ceremony, prepared, unless_stopped).and_then(|concluded| store(ceremony, concluded));
    stored.map_err(|error| {
        // Without a server, or with a write that may still land, the next holder has to wait for the lease.
        let was_killed = cluster.clock.stop.forced().load(Ordering::SeqCst);
        if !was_killed && ![Code::Unreachable, Code::WrongCluster].contains(&error.code) {
            ceremony.lease.step_down().ok();
        }
        ceremony.log([]).ok();
        conclude::unfinished(error, release)
    })
}

fn run(
    ceremony: &Ceremony<'_>,
    prepared: Result<ChangeSet<'_>>,
    unless_stopped: Ended,
) -> Result<Concluded> {
    let (session, mut observations) = (ceremony.session, ceremony.earlier.clone());
    let executed = prepared.and_then(|change_set| {
        let execution = execute::execute(ceremony, change_set);
        observations.extend(execution.observations);
        execution.result
    });
    let ended = match executed.and_then(|()| session.inputs.check_again()) {
        Ok(()) => unless_stopped,
        Err(error) if conclude::allows_no_receipt(&error) => return Err(error),
        Err(error) => Ended::Stopped(error),
    };
    observations.extend(execute::settle(ceremony, &observations)?);
    session
        .cluster
        .check_identity(&session.pin.cluster, LAST_CONTACT)?;
    ceremony.log([])?;
    let circumstances = Circumstances {
        actor: ceremony.lease.holder.attempt.actor.clone(),
        remarks: ceremony.options.remarks.clone(),
        finished_at: Timestamp::now(),
        target: session.pin.target(),
        kubectl: session.pin.kubectl,
        interruptions: ceremony.lease.holder.interruptions.clone(),
        children: ceremony.children(),
        storage: ceremony.storage.clone(),
    };
    Ok(conclude::conclude(
        &ceremony.previous,
        &ceremony.intent,
        &observations,
        ended,
        circumstances,
    ))
}

fn store(ceremony: &Ceremony<'_>, concluded: Concluded) -> Result<Conclusion> {
    let (session, receipt) = (ceremony.session, concluded.receipt.sealed()?);
    let signature = ceremony
        .options
        .signer
        .as_ref()
        .map(|key| key.sign_receipt(receipt.bytes()))
        .transpose()?;
    ceremony.lease.confirm()?;
    session.cluster.store(
        &receipt.release,
        receipt.generation,
        &receipt,
        signature.as_deref(),
    )?;
    ceremony.lease.finish(&Ending::of(&receipt))?;

    let lost = |error: Error| {
        error.about("the ceremony has ended in the cluster, but its receipt is not on disk")
    };
    let path = keep_receipt(&session.workspace, &receipt, signature.as_deref()).map_err(lost)?;
    ceremony
        .log([Event::Finished {
            outcome: receipt.outcome,
            receipt: receipt.digest(),
        }])
        .ok();
    trim(ceremony, &receipt);
    Ok(Conclusion {
        receipt,
        path,
        repeated: false,
        error: concluded.error,
        rollback: None,
        notes: None,
    })
}
