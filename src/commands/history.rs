//! Listing a release's generations, and exporting their receipts.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    audit::{CHAIN_FILE, PLANS_FOLDER},
    document::{BreakGlass, Kind, Outcome, Plan, Receipt, Stored},
    engine::{Session, state::ReleaseState},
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

/// Oldest first. With `export`, the receipts, their signatures and the plans at hand are copied there.
pub fn history(session: &Session<'_>, release: &Release, export: Option<&Path>) -> Result<Vec<Generation>> {
    let (state, mut generations) = (ReleaseState::known(session, release)?, Vec::new());
    export.map(make_folder).transpose()?;
    state.walk(session, |receipt| {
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
        Error::input(Code::FileUnwritable, format!("cannot make the folder {}: {cause}", path.display()))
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
    if path.is_file() && safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)? == bytes {
        return Ok(());
    }
    Output::reserve(path)?.write(bytes)
}
