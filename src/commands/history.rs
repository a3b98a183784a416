//! Listing a release's generations, and exporting their receipts.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    audit::{CHAIN_FILE, PLANS_FOLDER},
    document::{BreakGlass, Kind, Outcome, Plan, Receipt, Stored},
    engine::{
        Session, fork,
        state::{self, ReleaseState},
    },
    model::{Code, Digest, Error, Release, Result, limits},
    safe_fs::{self, Authority, Output},
};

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

impl Generation {
    fn of(receipt: &Stored<Receipt>) -> Self {
        Self {
            generation: receipt.generation,
            finished_at: receipt.finished_at,
            actor: receipt.actor.clone(),
            kind: receipt.kind,
            version: receipt.lock.as_ref().and_then(|lock| lock.version.clone()),
            outcome: receipt.outcome,
            reason: receipt.remarks.reason.clone(),
            break_glass: receipt.authorisation.break_glass.clone(),
            receipt: receipt.digest(),
        }
    }
}

/// Oldest first. With `export`, the receipts, their signatures and the plans at hand are copied there.
pub fn history(
    session: &Session<'_>,
    release: &Release,
    export: Option<&Path>,
) -> Result<Vec<Generation>> {
    let (state, mut generations) = (ReleaseState::known(session, release)?, Vec::new());
    fork::warn(session, &state)?;
    export.map(make_folder).transpose()?;
    let mut next = state.last;
    while let Some(receipt) = next {
        export
            .map(|folder| export_receipt(session, folder, &receipt))
            .transpose()?;
        generations.push(Generation::of(&receipt));
        next = earlier(session, &receipt)?;
    }
    generations.reverse();
    if let (Some(folder), Some(first), Some(last)) =
        (export, generations.first(), generations.last())
    {
        record_ends(folder, first, last)?;
    }
    Ok(generations)
}

/// The receipt before this one or, where that is missing, the newest that this workspace has from before the gap.
fn earlier(session: &Session<'_>, receipt: &Receipt) -> Result<Option<Stored<Receipt>>> {
    let Some(previous) = receipt.previous else {
        return Ok(None);
    };
    if let Some(found) = state::receipt(session, &receipt.release, previous)? {
        return Ok(Some(found));
    }
    let missing = receipt.generation.saturating_sub(1);
    let known = session
        .workspace
        .receipts_of(&receipt.release, &session.pin.cluster.uid)?;
    let before = known
        .iter()
        .rfind(|other| other.generation < missing && other.finished_at <= receipt.finished_at);
    let gap = match before.map(|before| before.generation + 1) {
        None => format!("generations before {} are", receipt.generation),
        Some(first) if first == missing => format!("generation {missing} is"),
        Some(first) => format!("generations {first} to {missing} are"),
    };
    session.observer.warn(&format!(
        "{gap} neither in the cluster nor in this workspace; an export from another workspace can add to the same folder"
    ));
    before.map_or(Ok(None), |before| session.workspace.find(before.digest))
}

fn record_ends(folder: &Path, first: &Generation, last: &Generation) -> Result<()> {
    let ends = format!(
        "{} {}\n{} {}\n",
        first.generation, first.receipt, last.generation, last.receipt
    );
    let name = format!("{CHAIN_FILE}-{:06}", last.generation);
    match put(&folder.join(&name), ends.as_bytes()) {
        // Another workspace's export ends at the same receipt, and starts at another.
        Err(error) if error.code == Code::OutputExists => put(
            &folder.join(format!("{name}-from-{:06}", first.generation)),
            ends.as_bytes(),
        ),
        written => written,
    }
}

fn make_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|cause| {
            Error::input(
                Code::FileUnwritable,
                format!("cannot make the folder {}: {cause}", path.display()),
            )
            .hint("choose another place")
        })
}

/// Locks stay behind: they hold Secret values.
fn export_receipt(session: &Session<'_>, folder: &Path, receipt: &Stored<Receipt>) -> Result<()> {
    let name = format!("{:06}.json", receipt.generation);
    put(&folder.join(&name), receipt.bytes()).map_err(|error| match error.code {
        Code::OutputExists => error
            .hint("that folder holds another history, of another release or from before a fork: export into a new one"),
        _ => error,
    })?;
    if let Some(signature) = session.workspace.signature(receipt.digest())? {
        put(&folder.join(format!("{name}.sig")), signature.as_bytes())?;
    }
    if let Some(plan) = receipt
        .plan
        .map(|plan| session.workspace.find::<Plan>(plan.digest))
        .transpose()?
        .flatten()
    {
        make_folder(&folder.join(PLANS_FOLDER))?;
        put(&folder.join(PLANS_FOLDER).join(name), plan.bytes())?;
    }
    Ok(())
}

/// Exporting again into the same folder adds to it, and replaces nothing.
fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.is_file() && safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)? == bytes {
        return Ok(());
    }
    Output::reserve(path)?.write(bytes)
}
