//! Listing a release's generations, and exporting their receipts.

use std::path::Path;

use serde::Serialize;

use crate::{
    audit::{CHAIN_FILE, PLANS_FOLDER, REVIEWS_FOLDER, SUMMARIES_FOLDER, unfinished_file},
    document::{Generation, Plan, Receipt, Stored, encode},
    engine::{
        Session, fetch, fork,
        generations::{self, Found},
        state::ReleaseState,
    },
    model::{Code, Release, Result, limits},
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
    let (mut listed, mut plans_are_forbidden) = (Vec::new(), false);
    generations::walk(session, &state, |Found { summary, receipt }| {
        if let Some((folder, receipt)) = export.zip(receipt.as_ref()) {
            export_receipt(session, folder, receipt)?;
            match export_plan(session, folder, receipt) {
                Err(error) if error.code == Code::Forbidden => plans_are_forbidden = true,
                exported => exported?,
            }
        }
        listed.push(Listed {
            summary,
            summary_only: receipt.is_none(),
        });
        Ok(())
    })?;
    listed.reverse();
    warn_of_gaps(session, &listed);
    if let Some(folder) = export {
        export_summaries_and_reviews(session, release, folder, &listed)?;
        let mut exported = listed
            .iter()
            .filter(|each| !each.summary_only)
            .map(|each| &each.summary);
        if let Some(first) = exported.next() {
            record_ends(folder, first, exported.next_back().unwrap_or(first))?;
        }
        warn_of_summaries(session, &listed);
        if state.head().is_some_and(|head| head.holder.is_some()) {
            let generation = state.base().generation.saturating_add(1);
            put(&folder.join(unfinished_file(generation)), b"")?;
            session.observer.warn(&format!("generation {generation} of {release} is unfinished, and has no receipt to export yet"));
        }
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

/// A summary is no evidence, so an audit takes it for a gap.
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

fn warn_of_gaps(session: &Session<'_>, listed: &[Listed]) {
    let mut expected = 1;
    for generation in listed.iter().map(|each| each.summary.generation) {
        if generation > expected && expected == 1 {
            warn_of_gap(session, &format!("generations before {generation} are"));
        } else if generation > expected {
            warn_of_gap(session, &are(expected, generation - 1));
        }
        expected = generation.saturating_add(1);
    }
}

fn export_summaries_and_reviews(
    session: &Session<'_>,
    release: &Release,
    folder: &Path,
    listed: &[Listed],
) -> Result<()> {
    let put_in = |subfolder: &str, name: String, bytes: &[u8]| {
        make_folder(&folder.join(subfolder))?;
        put(&folder.join(subfolder).join(name), bytes)
    };
    for Listed { summary, .. } in listed.iter().filter(|each| each.summary_only) {
        let name = format!("{:06}.json", summary.generation);
        if !folder.join(&name).exists() {
            put_in(SUMMARIES_FOLDER, name, &encode(summary)?)?;
        }
    }
    if listed.iter().any(|each| each.summary.break_glass.is_some()) {
        for review in session.cluster.reviews(release)? {
            put_in(
                REVIEWS_FOLDER,
                format!(
                    "{:06}-{:.12}.json",
                    review.generation,
                    review.digest().hex()
                ),
                review.bytes(),
            )?;
        }
    }
    Ok(())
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
