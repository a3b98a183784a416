//! Reading a release's past: status, history, export, and what a rollback would restore.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Session,
    ledger::{Ledger, find_lock},
};
use crate::{
    authority::{self, Authority, Output},
    cluster::{HeadSlot, HeadState},
    document::{BreakGlass, Entry, Head, Holder, Kind, Lock, Outcome, Plan, Receipt, Stored, Success},
    model::{Digest, Error, Release, Result, limits, word},
};

/// Names the two ends of an exported chain, so that a missing first or last receipt is noticed too.
pub(super) const CHAIN_FILE: &str = "CHAIN";
pub(super) const PLANS_FOLDER: &str = "plans";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub name: String,
    pub namespace: String,
    pub generation: u64,
    /// The head's phase, or `damaged`.
    pub phase: String,
    pub version: Option<String>,
    pub outcome: Option<Outcome>,
    pub lock: Option<Digest>,
    pub receipt: Option<Digest>,
    pub holder: Option<Holder>,
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    pub actor: String,
    pub finished_at: Timestamp,
    pub failure: Option<String>,
    pub unproved: Vec<String>,
    pub break_glass: Option<BreakGlass>,
    pub rollback: Option<Success>,
    pub inventory: Vec<Entry>,
}

impl Status {
    fn of(slot: &HeadSlot, detail: Option<Detail>) -> Self {
        let head: Option<&Head> = slot.sound();
        let lock = head.and_then(|head| head.lock.clone());
        Self {
            name: slot.release.name.clone(),
            namespace: slot.release.namespace.clone(),
            generation: head.map_or(0, |head| head.generation),
            phase: if let HeadState::Sound(head) = &slot.state { word(&head.phase) } else { "damaged".into() },
            lock: lock.as_ref().map(|lock| lock.digest),
            version: lock.and_then(|lock| lock.version),
            outcome: head.and_then(|head| head.outcome),
            receipt: head.and_then(|head| head.receipt),
            holder: head.and_then(|head| head.holder.clone()),
            detail,
        }
    }
}

pub fn status(session: &Session<'_>, release: &Release) -> Result<Status> {
    let ledger = Ledger::known(session, release)?;
    let detail = ledger.last.as_ref().map(|last| Detail {
        actor: last.actor.clone(),
        finished_at: last.finished_at,
        failure: last.failure.as_ref().map(|failure| failure.message.clone()),
        unproved: last.unproved.clone(),
        break_glass: last.authorisation.break_glass.clone(),
        rollback: last.rollback.clone(),
        inventory: last.inventory.clone(),
    });
    Ok(Status::of(&ledger.slot, detail))
}

/// The releases in `namespace`, or everywhere when that is empty.
pub fn releases(session: &Session<'_>, namespace: &str) -> Result<Vec<Status>> {
    Ok(session.cluster.heads(namespace)?.iter().map(|slot| Status::of(slot, None)).collect())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    pub generation: u64,
    pub finished_at: Timestamp,
    pub actor: String,
    pub kind: Kind,
    pub version: Option<String>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub break_glass: Option<BreakGlass>,
    pub receipt: Digest,
}

/// Oldest first. With `export`, the receipts, their signatures and the plans at hand are copied there.
pub fn history(session: &Session<'_>, release: &Release, export: Option<&Path>) -> Result<Vec<Generation>> {
    let (ledger, mut generations) = (Ledger::known(session, release)?, Vec::new());
    export.map(make_folder).transpose()?;
    ledger.walk(session, |receipt| {
        export.map(|folder| export_receipt(session, folder, receipt)).transpose()?;
        generations.push(Generation {
            generation: receipt.generation,
            finished_at: receipt.finished_at,
            actor: receipt.actor.clone(),
            kind: receipt.kind,
            version: receipt.lock.as_ref().and_then(|lock| lock.version.clone()),
            outcome: receipt.outcome,
            reason: receipt.remarks.reason.clone(),
            break_glass: receipt.authorisation.break_glass.clone(),
            receipt: receipt.digest(),
        });
        Ok(true)
    })?;
    generations.reverse();
    if let (Some(first), Some(last)) = (generations.first(), generations.last()) {
        if first.generation > 1 {
            session.observer.warn(&format!(
                "generations before {} are neither in the cluster nor in this workspace",
                first.generation
            ));
        }
        let ends = format!("{} {}\n{} {}\n", first.generation, first.receipt, last.generation, last.receipt);
        export
            .map(|folder| put(&folder.join(format!("{CHAIN_FILE}-{:06}", last.generation)), ends.as_bytes()))
            .transpose()?;
    }
    Ok(generations)
}

fn make_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(|cause| {
        Error::input("file_unwritable", format!("cannot make the folder {}: {cause}", path.display()))
            .hint("choose another place")
    })
}

/// Locks stay behind: they hold Secret values.
fn export_receipt(session: &Session<'_>, folder: &Path, receipt: &Stored<Receipt>) -> Result<()> {
    let name = format!("{:06}.json", receipt.generation);
    put(&folder.join(&name), receipt.bytes())?;
    if let Some(signature) = session.workspace.signature(receipt.digest())? {
        put(&folder.join(format!("{name}.sig")), signature.as_bytes())?;
    }
    if let Some(plan) = receipt.plan.map(|plan| session.workspace.find::<Plan>(plan.digest)).transpose()?.flatten() {
        make_folder(&folder.join(PLANS_FOLDER))?;
        put(&folder.join(PLANS_FOLDER).join(name), plan.bytes())?;
    }
    Ok(())
}

/// Exporting again into the same folder adds to it, and replaces nothing.
fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.is_file() && authority::read(path, Authority::Plain, limits::DOCUMENT_BYTES)? == bytes {
        return Ok(());
    }
    Output::reserve(path)?.write(bytes)
}

/// The lock of generation `to`, or of the last success before the current lock.
pub fn rollback_lock(
    session: &Session<'_>,
    release: &Release,
    to: Option<u64>,
    given: Option<&Path>,
) -> Result<Stored<Lock>> {
    let ledger = Ledger::known(session, release)?;
    let standing = ledger.standing();
    let refused = |why: String| {
        Error::refused("no_rollback_target", why)
            .hint(format!("`kubectl ceremony history {} -n {}` lists the generations", release.name, release.namespace))
    };
    let Some(generation) = to else {
        let target =
            standing.rollback_target().ok_or_else(|| refused(format!("no earlier lock of {release} has succeeded")))?;
        return find_lock(&session.workspace, &target.lock, given);
    };
    let mut found = standing
        .succeeded
        .iter()
        .find(|success| success.generation == generation)
        .map(|success| Ok(success.lock.clone()));
    if found.is_none() {
        ledger.walk(session, |receipt| {
            if receipt.generation == generation {
                let what = || {
                    refused(format!(
                        "generation {generation} is a {} that ended as {}, so it is no rollback target",
                        word(&receipt.kind),
                        word(&receipt.outcome)
                    ))
                };
                found = Some(receipt.lock.clone().filter(|_| receipt.outcome.is_success()).ok_or_else(what));
            }
            Ok(receipt.generation > generation)
        })?;
    }
    let lock = found.unwrap_or_else(|| Err(refused(format!("there is no receipt of generation {generation}"))))?;
    find_lock(&session.workspace, &lock, given)
}
