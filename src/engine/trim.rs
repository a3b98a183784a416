//! Deleting the records that a release no longer keeps. The ceremony has ended by then, so a failure is a warning.

use super::{ceremony::Ceremony, session::Session, state};
use crate::{
    cluster::{RecordInfo, RecordKind, purge_command},
    document::{
        Receipt, Stored,
        policy::{Keep, Policy},
    },
    model::{Code, Release, Result},
    release::retention::{self, LOCKS_KEPT, StoredLock, StoredReceipt},
};

pub fn trim(ceremony: &Ceremony<'_>, receipt: &Stored<Receipt>) {
    let session = ceremony.session;
    if ceremony.purges_locks
        && receipt.outcome.is_success()
        && let Err(error) = purge_locks(session, &receipt.release, receipt.generation)
    {
        session.observer.warn(&format!(
            "any locks that the cluster has of this release were not purged: {error}. To purge them, run `{}`",
            purge_command(&receipt.release, &session.pin.context, &[])
        ));
    }
    if let Err(error) = trim_old(ceremony, receipt) {
        session
            .observer
            .warn(&format!("old records were not trimmed: {error}"));
    }
}

fn purge_locks(session: &Session<'_>, release: &Release, newest: u64) -> Result<()> {
    let mut records = session.cluster.secret_records(release)?;
    // The next ceremony may have begun already.
    records.retain(|record| record.kind == RecordKind::Lock && record.generation <= newest);
    session.cluster.discard(release, &records)
}

/// Drops old records, and what interrupted attempts stored that no head ever reached.
fn trim_old(ceremony: &Ceremony<'_>, receipt: &Stored<Receipt>) -> Result<()> {
    let (session, release, newest) = (ceremony.session, &receipt.release, receipt.generation);
    let keep = Policy::history_of(receipt.status.policy.as_ref())
        .keep
        .unwrap_or_default();
    let keeps_all = matches!(keep, Keep::Generations(count) if newest <= count.into());
    if keeps_all && newest <= LOCKS_KEPT as u64 && receipt.interruptions.is_empty() {
        return Ok(());
    }
    let cluster = &session.cluster;
    // Whoever stores nothing leaves the Secrets alone.
    let stores = receipt.storage.as_ref().is_some_and(|storage| storage.plan);
    let (records, secrets) = cluster.both(
        || cluster.records(release),
        || {
            if stores {
                cluster.secret_records(release)
            } else {
                Ok(Vec::new())
            }
        },
    );
    let mut records = [records?, secrets?].concat();
    let whole = |kind| {
        records
            .iter()
            .filter(move |record| record.kind == kind && record.is_first())
    };
    let receipts: Vec<StoredReceipt> = whole(RecordKind::Receipt)
        .map(|record| StoredReceipt {
            generation: record.generation,
            created_at: record.created_at,
        })
        .collect();
    let locks: Vec<StoredLock> = whole(RecordKind::Lock)
        .map(|record| StoredLock {
            digest: record.digest,
            generation: record.generation,
        })
        .collect();
    let oldest = retention::oldest_kept(keep, newest, &receipts);
    let locks_kept = retention::locks_kept(&receipt.status, &locks);
    let mut reached = vec![receipt.digest(), ceremony.lease.holder.intent];
    reached.extend(receipt.plan.map(|plan| plan.digest));

    records.retain(|record| match record.kind {
        // The next ceremony may have begun already.
        _ if record.generation > newest => false,
        RecordKind::Lock => !locks_kept.contains(&record.digest),
        _ => {
            record.generation < oldest
                || record.generation == newest && !reached.contains(&record.digest)
        }
    });
    let going: Vec<&RecordInfo> = records
        .iter()
        .filter(|record| {
            record.kind == RecordKind::Receipt && record.is_first() && record.generation < oldest
        })
        .collect();
    match summarise(session, release, &going) {
        // A Role or a quota that leaves no room for summaries would otherwise make records pile up for good.
        Err(error) if error.code == Code::Forbidden => {
            session
                .observer
                .warn(&format!("receipts are trimmed without a summary: {error}"));
        }
        summarised => summarised?,
    }
    cluster.discard(release, &records)
}

/// Comes before the receipts are deleted, so that every generation has one or the other at all times.
fn summarise(session: &Session<'_>, release: &Release, receipts: &[&RecordInfo]) -> Result<()> {
    if receipts.is_empty() {
        return Ok(());
    }
    let summaries = session.cluster.summaries(release)?;
    let (known, mut new) = (summaries.receipts(), Vec::new());
    for record in receipts
        .iter()
        .filter(|record| !known.contains(&record.digest))
    {
        if let Some(receipt) = state::receipt(session, release, record.digest)? {
            new.push(state::summary(&session.workspace, &receipt)?);
        }
    }
    new.sort_by_key(|summary| summary.generation);
    session.cluster.add_summaries(summaries, &new)
}
