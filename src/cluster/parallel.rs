//! Working side by side.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use crate::model::{Result, locked};

/// Does two things at once, if there may be two workers.
pub fn both<A: Send, B>(
    workers: usize,
    first: impl Fn() -> A + Sync,
    second: impl FnOnce() -> B,
) -> (A, B) {
    if workers < 2 {
        return (first(), second());
    }
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, &first);
        let second = second();
        (
            other
                .ok()
                .and_then(|other| other.join().ok())
                .unwrap_or_else(&first),
            second,
        )
    })
}

/// Maps `items` on up to `workers` threads, keeping their order.
pub fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    workers: usize,
    work: impl Fn(usize, &T) -> R + Sync,
) -> Vec<R> {
    let (next, results) = (
        AtomicUsize::new(0),
        Mutex::new(Vec::with_capacity(items.len())),
    );
    let drain = || {
        loop {
            let index = next.fetch_add(1, SeqCst);
            let Some(item) = items.get(index) else { break };
            let result = work(index, item);
            locked(&results).push((index, result));
        }
    };
    thread::scope(|scope| {
        // If the system has no thread to give, this one does the work alone.
        (1..workers.min(items.len()))
            .for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, drain)));
        drain();
    });
    let mut results = std::mem::take(&mut *locked(&results));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The same, but nothing more is begun after a failure.
pub fn until_one_fails<T: Sync, R: Send>(
    items: &[T],
    workers: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let has_failed = AtomicBool::new(false);
    let results = side_by_side(items, workers, |_, item| {
        (!has_failed.load(SeqCst))
            .then(|| work(item).inspect_err(|_| has_failed.store(true, SeqCst)))
    });
    results.into_iter().flatten().collect()
}
