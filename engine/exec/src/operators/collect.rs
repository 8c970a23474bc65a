//! Batches in memory: the sink that gathers them, and the source that hands them out again.

use deltaic_vector::Batch;

use crate::{Batches, Morsels, Reservation, Result, Sink, held};

/// Gathers a pipeline's rows in their order, for the caller: they leave the engine, and its budget with it.
pub(crate) struct Collect;

impl Sink for Collect {
    type Local = InOrder<Batch>;
    type Output = Vec<Batch>;

    fn start(&self, _memory: Reservation) -> Self::Local {
        InOrder::default()
    }

    fn enter(&self, local: &mut Self::Local, morsel: usize) {
        local.morsel = morsel;
    }

    fn push(&self, local: &mut Self::Local, batch: &Batch) -> Result<()> {
        local.push(held::compact(batch));
        Ok(())
    }

    fn finish(&self, locals: Vec<Self::Local>) -> Result<Vec<Batch>> {
        Ok(InOrder::merge(locals))
    }
}

/// What one worker made of its morsels, to be put back among what the others made.
pub(crate) struct InOrder<T> {
    /// The morsel that the worker is in.
    pub morsel: usize,
    pub items: Vec<(usize, T)>,
}

impl<T> InOrder<T> {
    pub fn push(&mut self, item: T) {
        self.items.push((self.morsel, item));
    }

    pub fn merge(workers: impl IntoIterator<Item = Self>) -> Vec<T> {
        let mut items: Vec<_> = workers.into_iter().flat_map(|worker| worker.items).collect();
        items.sort_by_key(|(morsel, _)| *morsel);
        items.into_iter().map(|(_, item)| item).collect()
    }
}

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        Self { morsel: 0, items: Vec::new() }
    }
}

/// The result of one pipeline as the source of the next. Each batch is a morsel.
pub(crate) struct Buffered {
    batches: Vec<Batch>,
    bytes: usize,
    _memory: Reservation,
}

impl Buffered {
    pub fn new(batches: Vec<Batch>, mut memory: Reservation, operator: &'static str) -> Result<Self> {
        let bytes = batches.iter().map(held::memory).sum();
        memory.insist(bytes, operator)?;
        Ok(Self { batches, bytes, _memory: memory })
    }
}

impl Morsels for Buffered {
    fn count(&self) -> usize {
        self.batches.len()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        Ok(Box::new(std::iter::once(Ok(self.batches[morsel].clone()))))
    }

    fn estimated_bytes(&self) -> u64 {
        self.bytes as u64
    }
}
