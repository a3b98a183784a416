//! Which receipts and locks the cluster keeps.

use std::{cmp::Reverse, collections::HashSet};

use jiff::Timestamp;

use crate::{
    document::{LockRef, ReleaseStatus, policy::Keep},
    model::Digest,
};

pub const LOCKS_KEPT: usize = 10;

pub struct StoredReceipt {
    pub generation: u64,
    pub created_at: Option<Timestamp>,
}

/// The oldest generation that keeps its receipt. Ages are counted back from the newest receipt, by the server's clock,
/// so that a workstation whose clock is wrong deletes nothing early.
pub fn oldest_kept(keep: Keep, newest: u64, receipts: &[StoredReceipt]) -> u64 {
    let span = match keep {
        Keep::Generations(count) => {
            return newest.saturating_sub(u64::from(count).saturating_sub(1));
        }
        Keep::For(span) => span.duration(),
    };
    let now = receipts
        .iter()
        .find(|it| it.generation == newest)
        .and_then(|it| it.created_at);
    let is_old = |receipt: &StoredReceipt| match (receipt.created_at, now) {
        (Some(then), Some(now)) => then.checked_add(span).is_ok_and(|end| end < now),
        _ => false,
    };
    let young = receipts.iter().filter(|receipt| !is_old(receipt));
    young
        .map(|receipt| receipt.generation)
        .fold(newest, u64::min)
}

/// Whether going from one setting to the other can trim a receipt that would have stayed.
pub fn may_keep_less(before: Keep, after: Keep) -> bool {
    match (before, after) {
        (Keep::Generations(before), Keep::Generations(after)) => after < before,
        (Keep::For(before), Keep::For(after)) => after < before,
        _ => true,
    }
}

pub struct StoredLock {
    pub digest: Digest,
    /// The one that stored it.
    pub generation: u64,
}

/// The locks that were used last, and always the current one and the rollback target.
pub fn locks_kept(status: &ReleaseStatus, stored: &[StoredLock]) -> HashSet<Digest> {
    let files = |lock: &LockRef| [lock.digest, lock.origin()];
    let last_use = |lock: &StoredLock| {
        let success = status
            .succeeded
            .iter()
            .find(|success| success.lock.digest == lock.digest);
        success
            .map_or(0, |success| success.generation)
            .max(lock.generation)
    };
    let mut by_use: Vec<&StoredLock> = stored.iter().collect();
    by_use.sort_by_key(|lock| Reverse(last_use(lock)));
    let mut kept: HashSet<Digest> = by_use
        .iter()
        .take(LOCKS_KEPT)
        .map(|lock| lock.digest)
        .collect();
    let target = status.rollback_target().map(|target| &target.lock);
    for needed in status.lock.iter().chain(target) {
        kept.extend(
            files(needed)
                .into_iter()
                .find(|file| stored.iter().any(|lock| lock.digest == *file)),
        );
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(generation: u64) -> LockRef {
        let digest = Digest::of(&generation.to_be_bytes());
        LockRef {
            digest,
            version: None,
            content: Some(digest),
            first: None,
            report_digest: None,
            chart: None,
            has_delete_hooks: false,
        }
    }

    fn kept_of_thirty(status: &ReleaseStatus) -> Vec<u64> {
        let stored: Vec<StoredLock> = (1..=30)
            .map(|generation| StoredLock {
                digest: lock(generation).digest,
                generation,
            })
            .collect();
        let kept = locks_kept(status, &stored);
        (1..=30)
            .filter(|generation| kept.contains(&lock(*generation).digest))
            .collect()
    }

    #[test]
    fn a_run_of_failures_does_not_push_out_the_rollback_target() {
        let mut status = ReleaseStatus {
            lock: Some(lock(30)),
            ..ReleaseStatus::default()
        };
        status.record_success(1, &lock(1));
        status.record_success(2, &lock(2));
        assert_eq!(
            kept_of_thirty(&status),
            [2, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30]
        );
    }

    #[test]
    fn a_lock_counts_from_its_last_use() {
        let mut status = ReleaseStatus {
            lock: Some(lock(30)),
            ..ReleaseStatus::default()
        };
        status.record_success(27, &lock(3));
        status.record_success(29, &lock(29));
        status.record_success(30, &lock(30));
        assert_eq!(
            kept_of_thirty(&status),
            [3, 22, 23, 24, 25, 26, 27, 28, 29, 30]
        );
    }

    #[test]
    fn receipts_are_kept_by_count_or_by_age() {
        let on_day = |generation: u64| StoredReceipt {
            generation,
            created_at: Timestamp::from_second(86_400 * generation as i64).ok(),
        };
        let mut receipts: Vec<StoredReceipt> = (1..=30).map(on_day).collect();
        let week = Keep::For("7d".parse().unwrap());
        assert_eq!(oldest_kept(Keep::default(), 30, &receipts), 11);
        assert_eq!(oldest_kept(Keep::Generations(1), 30, &receipts), 30);
        assert_eq!(oldest_kept(Keep::Generations(0), 30, &receipts), 30);
        assert_eq!(oldest_kept(week, 30, &receipts), 23);
        receipts[4].created_at = None;
        assert_eq!(oldest_kept(week, 30, &receipts), 5);
        receipts.pop();
        assert_eq!(oldest_kept(week, 30, &receipts), 1);
    }
}
