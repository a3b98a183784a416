//! Restoring a head from its records, or from this workspace's receipts after the cluster has gone back in time.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use super::{
    ceremony::{Candidate, new_id},
    change_set::ChangeSet,
    conclude,
    finish::{self, Conclusion},
    fork,
    options::RunOptions,
    session::Session,
    state::{self, ReleaseState, unknown_release},
    succession::{EarlierAttempts, await_vacancy},
};
use crate::{
    cluster::{Fault, HeadSlot, HeadState, Lookup, RecordInfo, RecordKind},
    diff,
    document::{Authorisation, Document, Entry, Intent, Kind, Receipt, Stored},
    model::{Code, Digest, Error, ObjectId, Release, Result},
    policy,
    release::{self, Ending},
};

/// As many of the lost receipts are stored again as the cluster keeps.
const RECEIPTS_RESTORED: usize = 20;

/// Restores a deleted, damaged or outdated head from the newest receipt, and settles whatever began after that.
pub fn rebuild(
    session: &Session<'_>,
    release: &Release,
    options: &RunOptions,
) -> Result<Conclusion> {
    let (cluster, mut slot) = (&session.cluster, session.cluster.head(release)?);
    let records = cluster.records(release)?;
    refuse_if_needless(session, &slot, &records)?;
    if let Some(holder) = slot.sound().and_then(|head| head.holder.clone()) {
        slot = await_vacancy(session, slot, &holder)?.0;
    }
    let last = newest_receipt(session, &slot, &records)?;
    let state = ReleaseState {
        slot,
        last,
        inherited: None,
    };
    let base = state.base();

    let granted = Authorisation {
        recorded_rules: state.status().rules,
        ..Authorisation::default()
    };
    policy::check_ending(
        &granted,
        &options.remarks,
        options.key(),
        false,
        Timestamp::now(),
    )?;
    let mut intent = empty_intent(&state, options)?;
    let lost = lost_receipts(session, &state, &records)?;
    if let Some(restored) = restored_receipt(session, &state)? {
        intent.inherited = inventory_after_restore(session, &state, &restored)?;
        intent.interrupted_lock = restored.status.lock.clone();
    }
    add_unfinished(session, &records, &mut intent)?;
    let intent = Stored::new(intent)?;
    let candidate = Candidate::prepare(session, &intent, cluster.actor()?, options)?;
    let free = state
        .last
        .as_ref()
        .map(|last| release::rebuilt(release, last.generation, Ending::of(last)));
    let next = release::take(free.as_ref(), release, base, candidate.holder(&intent))?;
    cluster.store(release, base.generation.saturating_add(1), &intent, None)?;
    for receipt in lost.iter().rev() {
        cluster.store(
            release,
            receipt.generation,
            receipt,
            session.workspace.signature(receipt.digest())?.as_deref(),
        )?;
    }
    let mut ceremony = candidate.seize(session, &state, &state.slot, next, &intent, options)?;
    ceremony.earlier = EarlierAttempts::of(&ceremony).observations(&intent);
    finish::carry_out(&ceremony, Ok(ChangeSet::default()))
}

fn is_stored(records: &[RecordInfo], digest: Digest) -> bool {
    records.iter().any(|record| record.digest == digest)
}

fn refuse_if_needless(
    session: &Session<'_>,
    slot: &HeadSlot,
    records: &[RecordInfo],
) -> Result<()> {
    let release = &slot.release;
    if let Err(error) = slot.head()
        && error.code == Code::HeadTooNew
    {
        return Err(error);
    }
    match &slot.state {
        HeadState::Missing if records.is_empty() => Err(unknown_release(release)),
        HeadState::Damaged(_) if records.is_empty() => {
            let message = format!(
                "ConfigMap {} is no head, and there are no records of {release}",
                release.head_name()
            );
            Err(Error::refused(Code::ForeignObject, message)
                .hint("it is left alone: give the release another name"))
        }
        HeadState::Sound(head) => {
            let usable = ReleaseState::read(session, release).and_then(|state| {
                fork::check(session, &state).and_then(|_| state.unfinished(session, None))
            });
            match usable {
                Ok(_) if head.receipt.is_none_or(|digest| is_stored(records, digest)) => Err(
                    Error::refused(Code::HeadSound, format!("the head of {release} is sound"))
                        .hint("`resume` or `abort` ends an unfinished ceremony"),
                ),
                Err(error) if error.code == Code::Unreachable => Err(error),
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

/// The newest receipt in the cluster or, if the workspace has one that came after that, in the workspace.
fn newest_receipt(
    session: &Session<'_>,
    slot: &HeadSlot,
    records: &[RecordInfo],
) -> Result<Option<Stored<Receipt>>> {
    let release = &slot.release;
    let mut by_generation: BTreeMap<u64, Vec<Digest>> = BTreeMap::new();
    for record in records
        .iter()
        .filter(|record| record.kind == RecordKind::Receipt && record.is_first())
    {
        by_generation
            .entry(record.generation)
            .or_default()
            .push(record.digest);
    }
    if let Some(head) = slot.sound() {
        by_generation
            .entry(head.generation)
            .or_default()
            .extend(head.receipt);
    }
    for (generation, digests) in by_generation.into_iter().rev() {
        let mut found = Vec::new();
        for digest in digests {
            found.extend(state::receipt(session, release, digest)?);
        }
        found.retain(|receipt| receipt.release == *release && receipt.generation == generation);
        // Of two receipts of one generation, the head can only have reached that of the later attempt.
        let Some(last) = found
            .into_iter()
            .max_by_key(|receipt| (receipt.interruptions.len(), receipt.finished_at))
        else {
            continue;
        };
        let known = session
            .workspace
            .receipts_of(release, &session.pin.cluster.uid)?;
        return match fork::newest_after(&last, last.digest(), &known) {
            Some(newer) => session.workspace.find(newer.digest),
            None => Ok(Some(last)),
        };
    }
    Ok(None)
}

/// The newest receipts that only the workspace has, the newest first.
fn lost_receipts(
    session: &Session<'_>,
    state: &ReleaseState,
    records: &[RecordInfo],
) -> Result<Vec<Stored<Receipt>>> {
    let mut lost = Vec::new();
    state.walk(session, |receipt| {
        let is_lost = !is_stored(records, receipt.digest());
        lost.extend(is_lost.then(|| receipt.clone()));
        Ok(is_lost && lost.len() < RECEIPTS_RESTORED)
    })?;
    Ok(lost)
}

/// The receipt that the head names, where the head has gone back to an earlier one than the newest.
fn restored_receipt(
    session: &Session<'_>,
    state: &ReleaseState,
) -> Result<Option<Stored<Receipt>>> {
    match state.head().and_then(|head| head.receipt) {
        Some(digest) if state.base().receipt != Some(digest) => {
            state::receipt(session, &state.slot.release, digest)
        }
        _ => Ok(None),
    }
}

/// Each object may be as any receipt since the restored one left it, so the live objects decide.
fn inventory_after_restore(
    session: &Session<'_>,
    state: &ReleaseState,
    restored: &Receipt,
) -> Result<Vec<Entry>> {
    let mut candidates: Vec<Entry> = Vec::new();
    state.walk(session, |receipt| {
        candidates.extend_from_slice(&receipt.inventory);
        Ok(receipt.generation > restored.generation + 1)
    })?;
    candidates.extend_from_slice(&restored.inventory);
    let one_of_each: Vec<&Entry> = candidates
        .iter()
        .map(|entry| (&entry.object, entry))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect();
    let manager = state.slot.release.field_manager();
    let names = one_of_each
        .iter()
        .map(|entry| (&entry.object, &entry.api_version));
    let answers = session.cluster.read_named(names, |index, lookup| {
        let Entry { object, locked, .. } = one_of_each[index];
        match lookup {
            Lookup::Read(_, live) => Ok(Some((
                object,
                live.map(|live| diff::entry(object, &live, &manager, locked.clone())),
            ))),
            // Its CRD came after the state that was restored.
            Lookup::Unserved(error) if error.code == Code::UnknownKind => Ok(Some((object, None))),
            Lookup::Failed(fault @ Fault::Unreachable(_)) => Err(fault),
            Lookup::Unserved(_) | Lookup::Failed(_) => Ok(None),
        }
    })?;
    let mut live: HashMap<&ObjectId, Option<Entry>> = HashMap::new();
    for answer in answers {
        live.extend(answer?);
    }
    Ok(conclude::after_restore(&candidates, &live))
}

fn empty_intent(state: &ReleaseState, options: &RunOptions) -> Result<Intent> {
    let mut remarks = options.remarks.clone();
    remarks
        .reason
        .get_or_insert("the head was rebuilt from its records".into());
    Ok(Intent {
        temporary_hooks: Vec::new(),
        schema: Intent::SCHEMA.into(),
        release: state.slot.release.clone(),
        ceremony: new_id()?,
        kind: Kind::Rebuild,
        base: state.base(),
        predecessor: None,
        inherited: Vec::new(),
        started_at: Timestamp::now(),
        plan: None,
        lock: None,
        commit: None,
        interrupted_lock: None,
        policy: None,
        project: None,
        wait: false,
        remarks,
        authorisation: Authorisation::default(),
        writes: Vec::new(),
        removals: Vec::new(),
        tombstones: Vec::new(),
        kept: Vec::new(),
        dropped: Vec::new(),
        restored: Vec::new(),
    })
}

/// Takes on what the ceremonies that began after the newest receipt set out to do. The latest word on an object counts.
fn add_unfinished(
    session: &Session<'_>,
    records: &[RecordInfo],
    intent: &mut Intent,
) -> Result<()> {
    let is_later = |record: &&RecordInfo| {
        record.kind == RecordKind::Intent
            && record.is_first()
            && record.generation > intent.base.generation
    };
    let mut later: Vec<&RecordInfo> = records.iter().filter(is_later).collect();
    later.sort_by_key(|record| std::cmp::Reverse(record.generation));
    let mut interrupted_lock = None;
    for record in later {
        let Some(begun) = session
            .cluster
            .record::<Intent>(&intent.release, record.digest)?
        else {
            continue;
        };
        let begun = begun.document;
        interrupted_lock = interrupted_lock
            .or(begun.lock.clone())
            .or(begun.interrupted_lock.clone());
        // An intent from an earlier release of the tool has no tombstones, and they are made from this policy.
        intent.policy = intent.policy.take().or(begun.policy.clone());
        if !begun.inherited.is_empty() && begun.base == intent.base {
            intent.predecessor.clone_from(&begun.predecessor);
            intent.inherited.clone_from(&begun.inherited);
        }
        add_new(&mut intent.writes, &begun.writes, |write| &write.object);
        add_new(&mut intent.removals, &begun.removals, |removal| {
            &removal.object
        });
        add_new(&mut intent.tombstones, &begun.tombstones, |tombstone| {
            &tombstone.object
        });
    }
    intent.interrupted_lock = interrupted_lock.or(intent.interrupted_lock.take());
    Ok(())
}

fn add_new<T: Clone>(known: &mut Vec<T>, more: &[T], object: impl Fn(&T) -> &ObjectId) {
    let ids: HashSet<ObjectId> = known.iter().map(|it| object(it).clone()).collect();
    known.extend(more.iter().filter(|it| !ids.contains(object(it))).cloned());
}
