//! Listing a release's generations, and exporting their receipts.

use std::path::Path;

use serde::Serialize;

use crate::{
    audit::{CHAIN_FILE, PLANS_FOLDER},
    document::{Generation, Plan, Receipt, Stored},
    engine::{
        Session, fetch, fork,
        generations::{Found, Generations},
        state::ReleaseState,
    },
    model::{Code, Digest, Release, Result, limits},
    safe_fs::{self, Authority, Output, make_folder},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(flatten)]
    pub summary: Generation,
    /// The receipt is gone, and its summary is unsigned.
    pub summary_only: bool,
}

/// Oldest first. With `export`, the receipts, their signatures and the plans that can be had are copied there.
pub fn history(
    session: &Session<'_>,
    release: &Release,
    export: Option<&Path>,
) -> Result<Vec<Listed>> {
    let state = ReleaseState::known(session, release)?;
    fork::warn(session, &state)?;
    export.map(make_folder).transpose()?;
    let (mut generations, mut listed) = (Generations::new(session, release), Vec::new());
    let mut plans_are_forbidden = false;
    let mut next = state.base().receipt;
    while let Some(digest) = next {
        let Some(Found { summary, receipt }) = generations.take(digest)? else {
            next = before_the_gap(session, release, &generations, listed.last())?;
            continue;
        };
        if let Some((folder, receipt)) = export.zip(receipt.as_ref()) {
            export_receipt(session, folder, receipt)?;
            match export_plan(session, folder, receipt) {
                Err(error) if error.code == Code::Forbidden => plans_are_forbidden = true,
                exported => exported?,
            }
        }
        next = summary.previous;
        listed.push(Listed {
            summary,
            summary_only: receipt.is_none(),
        });
    }
    listed.reverse();
    if let Some(folder) = export {
        let mut exported = listed
            .iter()
            .filter(|each| !each.summary_only)
            .map(|each| &each.summary);
        if let Some(first) = exported.next() {
            record_ends(folder, first, exported.next_back().unwrap_or(first))?;
        }
        warn_of_summaries(session, &listed);
    }
    if plans_are_forbidden {
        session.observer.warn("some plans were not exported: you may not read the Secrets in which the cluster keeps them");
    }
    Ok(listed)
}

fn warn_of_gap(session: &Session<'_>, generations: &str) {
    session.observer.warn(&format!(
        "{generations} neither in the cluster nor in this workspace; an export from another workspace can add to the same folder"
    ));
}

fn are(first: u64, last: u64) -> String {
    if first == last {
        format!("generation {last} is")
    } else {
        format!("generations {first} to {last} are")
    }
}

/// A summary is no evidence, so an export has none.
fn warn_of_summaries(session: &Session<'_>, listed: &[Listed]) {
    for run in listed.chunk_by(|a, b| a.summary_only == b.summary_only) {
        if let (Some(first), Some(last)) = (run.first(), run.last())
            && first.summary_only
        {
            let generations = are(first.summary.generation, last.summary.generation);
            warn_of_gap(session, &format!("apart from a summary, {generations}"));
        }
    }
}

/// Nothing is left of the generation before `later`. This is the newest receipt or summary from before that.
fn before_the_gap(
    session: &Session<'_>,
    release: &Release,
    generations: &Generations<'_>,
    later: Option<&Listed>,
) -> Result<Option<Digest>> {
    let Some(Listed { summary: later, .. }) = later else {
        return Ok(None);
    };
    let missing = later.generation.saturating_sub(1);
    let known = session
        .workspace
        .receipts_of(release, &session.pin.cluster.uid)?;
    let in_workspace = known
        .iter()
        .rfind(|other| other.generation < missing && other.finished_at <= later.finished_at)
        .map(|receipt| (receipt.generation, receipt.digest));
    let summarised = generations
        .summary_before(missing)
        .map(|summary| (summary.generation, summary.receipt));
    let before = in_workspace.max(summarised);
    let gap = match before {
        None => format!("generations before {} are", later.generation),
        Some((generation, _)) => are(generation + 1, missing),
    };
    warn_of_gap(session, &gap);
    Ok(before.map(|(_, digest)| digest))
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
    Ok(())
}

fn export_plan(session: &Session<'_>, folder: &Path, receipt: &Receipt) -> Result<()> {
    let Some(named) = receipt.plan else {
        return Ok(());
    };
    let plan = if receipt.storage.as_ref().is_some_and(|storage| storage.plan) {
        fetch::document::<Plan>(session, &receipt.release, named.digest)?
    } else {
        session.workspace.find(named.digest)?
    };
    let Some(plan) = plan else {
        return Ok(());
    };
    let folder = folder.join(PLANS_FOLDER);
    make_folder(&folder)?;
    put(
        &folder.join(format!("{:06}.json", receipt.generation)),
        plan.bytes(),
    )
}

/// Exporting again into the same folder adds to it, and replaces nothing.
fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.is_file() && safe_fs::read(path, Authority::Plain, limits::DOCUMENT_BYTES)? == bytes {
        return Ok(());
    }
    Output::reserve(path)?.write(bytes)
}
