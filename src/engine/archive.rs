//! Storing a ceremony's plan and lock in the cluster, so that any machine can resume it, show it or roll back to it.
//!
//! A deploy goes on without them. Its receipt then says what is missing, and why.

use super::session::Session;
use crate::{
    cluster::RecordInfo,
    document::{Intent, Lock, Plan, Storage, Stored},
    model::{Digest, Result},
};

pub fn is_stored(records: &[RecordInfo], digest: Digest) -> bool {
    records
        .iter()
        .any(|record| record.is_first() && record.digest == digest)
}

/// Stores what `allowed` lets it, and returns what is there afterwards. `records` were there before.
pub fn store(
    session: &Session<'_>,
    plan: &Stored<Plan>,
    lock: Option<&Stored<Lock>>,
    allowed: &Storage,
    records: &[RecordInfo],
) -> Storage {
    let (cluster, release) = (&session.cluster, &plan.release);
    let generation = plan.base.generation.saturating_add(1);
    let store_plan = || -> Result<()> {
        if allowed.plan {
            cluster.store(release, generation, plan, None)
        } else {
            Ok(())
        }
    };
    let store_lock = || match lock {
        Some(lock) if allowed.lock && !is_stored(records, lock.digest()) => {
            cluster.store(release, generation, lock, None)
        }
        _ => Ok(()),
    };
    let (plan_stored, lock_stored) = cluster.both(store_plan, store_lock);
    let mut storage = Storage {
        plan: allowed.plan && plan_stored.is_ok(),
        lock: allowed.lock && lock_stored.is_ok(),
        why_not: allowed.why_not.clone(),
    };
    if let Err(error) = lock_stored.and(plan_stored) {
        storage.why_not.get_or_insert(error.message);
    }
    storage
}

/// What an earlier attempt at this ceremony has stored. `None` for a rebuild, which has no plan.
pub fn found(session: &Session<'_>, intent: &Intent) -> Option<Storage> {
    let plan = intent.plan?;
    let Ok(records) = session.cluster.secret_records(&intent.release) else {
        return Some(Storage::neither(
            "whoever ended the ceremony could not list Secrets to look for them",
        ));
    };
    let mut storage = Storage {
        plan: is_stored(&records, plan.digest),
        lock: intent
            .lock
            .as_ref()
            .is_some_and(|lock| is_stored(&records, lock.digest)),
        why_not: None,
    };
    if !storage.plan || intent.lock.is_some() && !storage.lock {
        storage.why_not = Some("the attempt that began the ceremony did not store it".into());
    }
    Some(storage)
}
