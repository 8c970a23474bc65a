//! Taking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A worker's panic ends the whole run, so a poisoned lock is no further fault.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
