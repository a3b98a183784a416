//! Locks that outlast a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread that died holding the lock must not keep the others from ending the ceremony.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
