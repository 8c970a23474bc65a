//! One budget for everything that operators hold. Every operator has it, so it also tells them when to stop.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::{Error, Result};

const SMALL_SHARES: usize = 32;

/// A budget of bytes. Clones share it.
#[derive(Clone, Debug)]
pub struct Memory {
    limit: usize,
    used: Arc<AtomicUsize>,
    spilled: Arc<AtomicU64>,
    stop_flag: Arc<AtomicBool>,
}

impl Memory {
    pub fn new(limit_bytes: usize) -> Self {
        Self { limit: limit_bytes, used: Arc::default(), spilled: Arc::default(), stop_flag: Arc::default() }
    }

    /// Once `stop_flag` is raised, all work under this budget ends with [`Error::Stopped`].
    pub fn stopped_by(self, stop_flag: Arc<AtomicBool>) -> Self {
        Self { stop_flag, ..self }
    }

    /// The scheduler asks at each batch. So must any loop that can run long without pushing one.
    #[inline]
    pub(crate) fn go_on(&self) -> Result<()> {
        if self.stop_flag.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    /// A budget of its own, for work that a reservation of `bytes` pays for.
    pub(crate) fn apart(&self, bytes: usize) -> Self {
        Self::new(bytes).stopped_by(self.stop_flag.clone())
    }

    /// A reservation of no bytes yet.
    pub fn reserve(&self) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0 }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Whether an operator that can spill may go on holding `bytes`, which it has reserved. It leaves at least as much
    /// free, for the operators that run beside it, but has a right to a small share however much those have taken.
    pub(crate) fn can_spare(&self, bytes: usize) -> bool {
        bytes <= self.free().max(self.limit / SMALL_SHARES)
    }

    /// The room in which an operator that has spilled works through its parts.
    pub(crate) fn workspace(&self) -> Reservation {
        let mut workspace = self.reserve();
        workspace.record((self.free() / 3).max(self.limit / SMALL_SHARES));
        workspace
    }

    pub(crate) fn count_spilled(&self, bytes: usize) {
        self.spilled.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn spilled(&self) -> u64 {
        self.spilled.load(Relaxed)
    }

    fn free(&self) -> usize {
        self.limit.saturating_sub(self.used.load(Relaxed))
    }
}

/// A share of the budget, given back when it is dropped.
#[derive(Debug)]
pub struct Reservation {
    memory: Memory,
    bytes: usize,
}

impl Reservation {
    /// Takes `bytes` more, unless the budget lacks them.
    #[must_use]
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        let Memory { limit, used, .. } = &self.memory;
        let grown = used.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|used| used <= limit));
        if grown.is_ok() {
            self.bytes += bytes;
        }
        grown.is_ok()
    }

    pub fn clear(&mut self) {
        self.shrink(self.bytes);
    }

    /// As [`Self::try_grow`], for an operator that cannot go on without the memory.
    pub(crate) fn grow(&mut self, bytes: usize, operator: &'static str) -> Result<()> {
        // Others may have overdrawn the budget, and then even no bytes do not fit.
        let fits = bytes == 0 || self.try_grow(bytes);
        if fits { Ok(()) } else { Err(Error::OutOfMemory { operator, limit: self.memory.limit }) }
    }

    /// Grows or shrinks to `bytes` in all.
    pub(crate) fn resize(&mut self, bytes: usize, operator: &'static str) -> Result<()> {
        self.shrink(self.bytes.saturating_sub(bytes));
        self.grow(bytes - self.bytes, operator)
    }

    pub(crate) fn go_on(&self) -> Result<()> {
        self.memory.go_on()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Becomes `bytes` in all even if that overdraws the budget: for memory that is taken already, by an operator that
    /// spills as soon as it sees the lack.
    pub(crate) fn record(&mut self, bytes: usize) {
        self.shrink(self.bytes.saturating_sub(bytes));
        self.memory.used.fetch_add(bytes - self.bytes, Relaxed);
        self.bytes = bytes;
    }

    /// As [`Self::resize`], but the little that it takes to work on a batch is never refused.
    pub(crate) fn insist(&mut self, bytes: usize, operator: &'static str) -> Result<()> {
        const WORKING_BYTES: usize = 1 << 20;
        if bytes > WORKING_BYTES.max(self.bytes) {
            return self.resize(bytes, operator);
        }
        self.record(bytes);
        Ok(())
    }

    fn shrink(&mut self, bytes: usize) {
        self.memory.used.fetch_sub(bytes, Relaxed);
        self.bytes -= bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::Memory;

    #[test]
    fn an_overdrawn_budget_refuses_only_growth() {
        let memory = Memory::new(100);
        let (mut own, mut other) = (memory.reserve(), memory.reserve());
        own.resize(50, "a test").unwrap();
        other.record(200);
        assert_eq!([10, 10, 11].map(|bytes| own.resize(bytes, "a test").is_ok()), [true, true, false]);
    }
}
