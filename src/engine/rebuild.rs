//! Restoring a head from its records.

use jiff::Timestamp;

use super::{
    Conclusion, RunOptions, Session,
    apply::{Candidate, Ceremony, new_id},
    state::{self, ReleaseState, unknown_release},
    succession::await_vacancy,
};
use crate::{
    cluster::{HeadState, RecordKind},
    document::{Authorisation, Document, Intent, Kind, Outcome, Receipt, Stored},
    model::{Code, Error, ObjectId, Release, Result},
    release::{self, Ending},
};

/// Restores a deleted or damaged head from the newest receipt, and settles whatever began after that.
pub fn rebuild(session: &Session<'_>, release: &Release, options: &RunOptions) -> Result<Conclusion> {
    let (cluster, mut slot) = (&session.cluster, session.cluster.head(release)?);
    slot.head().err().filter(|error| error.code == Code::HeadTooNew).map_or(Ok(()), Err)?;
    let records = cluster.records(release)?;
    let stored = |digest| records.iter().any(|record| record.digest == digest);
    let mut candidates: Vec<_> = records
        .iter()
        .filter(|record| record.kind == RecordKind::Receipt && record.is_first())
        .map(|record| (record.generation, record.digest))
        .collect();
    match slot.state.clone() {
        HeadState::Missing if records.is_empty() => return Err(unknown_release(release)),
        HeadState::Damaged(_) if records.is_empty() => {
            let message =
                format!("ConfigMap {} is no head, and there are no records of {release}", release.head_name());
            return Err(
                Error::refused(Code::ForeignObject, message).hint("it is left alone: give the release another name")
            );
        }
        HeadState::Sound(head) => {
            let readable = ReleaseState::read(session, release).and_then(|state| state.unfinished(session, None));
            if readable.is_ok() && head.receipt.is_none_or(stored) {
                return Err(Error::refused(Code::HeadSound, format!("the head of {release} is sound"))
                    .hint("`resume` or `abort` ends an unfinished ceremony"));
            }
            candidates.extend(head.receipt.map(|digest| (head.generation, digest)));
            slot = head.holder.as_ref().map_or(Ok(slot.clone()), |holder| {
                await_vacancy(session, slot.clone(), holder).map(|(slot, _)| slot)
            })?;
        }
        _ => {}
    }
    candidates.sort_by_key(|(generation, _)| std::cmp::Reverse(*generation));
    let mut last: Option<Stored<Receipt>> = None;
    for (generation, digest) in candidates {
        if last.as_ref().is_some_and(|last| last.generation > generation) {
            break;
        }
        // Of two receipts of one generation, the head can only have reached that of the later attempt.
        let rank = |receipt: &Receipt| (receipt.interruptions.len(), receipt.finished_at);
        let found = state::receipt(session, release, digest)?
            .filter(|found| found.release == *release && found.generation == generation);
        last = last.into_iter().chain(found).max_by_key(|receipt| rank(receipt));
    }
    let state = ReleaseState { slot, last, inherited: None };
    let base = state.base();
    let mut intent = Intent {
        schema: Intent::SCHEMA.into(),
        release: release.clone(),
        ceremony: new_id()?,
        kind: Kind::Rebuild,
        base,
        predecessor: None,
        inherited: Vec::new(),
        started_at: Timestamp::now(),
        plan: None,
        lock: None,
        interrupted_lock: None,
        policy: None,
        wait: false,
        remarks: options.remarks.clone(),
        authorisation: Authorisation::default(),
        writes: Vec::new(),
        removals: Vec::new(),
    };
    let mut later: Vec<_> = records
        .iter()
        .filter(|record| record.kind == RecordKind::Intent && record.is_first() && record.generation > base.generation)
        .collect();
    later.sort_by_key(|record| std::cmp::Reverse(record.generation));
    for record in later {
        let Some(begun) = cluster.record::<Intent>(release, record.digest)? else { continue };
        intent.interrupted_lock = intent.interrupted_lock.or(begun.document.lock.clone());
        // Its proof of absence is owed by whatever it deleted.
        intent.policy = intent.policy.or(begun.document.policy.clone());
        if begun.document.predecessor.is_some() && begun.document.base == base {
            (intent.predecessor, intent.inherited) =
                (begun.document.predecessor.clone(), begun.document.inherited.clone());
        }
        let known: std::collections::HashSet<ObjectId> =
            intent.writes.iter().map(|write| write.object.clone()).collect();
        intent.writes.extend(begun.document.writes.iter().filter(|write| !known.contains(&write.object)).cloned());
        let known: std::collections::HashSet<ObjectId> =
            intent.removals.iter().map(|removal| removal.object.clone()).collect();
        intent
            .removals
            .extend(begun.document.removals.iter().filter(|removal| !known.contains(&removal.object)).cloned());
    }
    intent.remarks.reason.get_or_insert("the head was rebuilt from its records".into());
    let intent = Stored::new(intent)?;
    let candidate = Candidate::prepare(session, &intent, cluster.actor()?, options)?;
    let ending = |last: &Stored<Receipt>| Ending {
        receipt: last.digest(),
        outcome: last.outcome,
        lock: last.status.lock.clone(),
    };
    let restored = state.last.as_ref().map(|last| release::rebuilt(release, last.generation, ending(last)));
    let next = release::take(restored.as_ref(), release, base, candidate.holder(&intent))?;
    cluster.store(release, base.generation.saturating_add(1), &intent, None)?;
    if let Some(last) = state.last.as_ref().filter(|last| !stored(last.digest())) {
        cluster.store(release, last.generation, last, session.workspace.signature(last.digest())?.as_deref())?;
    }
    let ceremony = candidate.seize(session, &state, &state.slot, next, intent, options)?;
    ceremony.progress().doubt_all(&ceremony.intent);
    rebuilt(ceremony, &state)
}

/// A release that had failed, or was halfway through a ceremony, must not come out of this as a success.
pub fn rebuilt(ceremony: Ceremony<'_>, state: &ReleaseState) -> Result<Conclusion> {
    let intent = &ceremony.intent;
    let was_halfway = intent.interrupted_lock.is_some() || !intent.removals.is_empty();
    if was_halfway || !state.last.as_ref().is_some_and(|last| last.outcome.is_success()) {
        return ceremony.conclude(Ok(Outcome::Aborted));
    }
    ceremony.progress().unproved.push("the head was rebuilt from its records; no rollout was checked".into());
    ceremony.conclude(Ok(Outcome::AppliedUnverified))
}
