//! From a pipeline's rows to records.

use deltaic_vector::Batch;

use super::RecordBuffer;
use crate::pipeline::Pipeline;
use crate::{Memory, Reservation, Result, Sink};

/// Runs `rows` to their end, and has `encode` make `N` kinds of records of them.
pub(crate) fn gather<const N: usize>(
    rows: Pipeline,
    memory: &Memory,
    encode: impl Fn(&Batch, &mut [RecordBuffer; N]) -> Result<()> + Sync,
) -> Result<[Vec<RecordBuffer>; N]> {
    rows.run(&Gather { encode, memory }, memory)
}

struct Gather<'a, F, const N: usize> {
    encode: F,
    memory: &'a Memory,
}

impl<F: Fn(&Batch, &mut [RecordBuffer; N]) -> Result<()> + Sync, const N: usize> Sink for Gather<'_, F, N> {
    type Local = [RecordBuffer; N];
    type Output = [Vec<RecordBuffer>; N];

    fn start(&self, _memory: Reservation) -> Self::Local {
        std::array::from_fn(|_| RecordBuffer::new(self.memory.reserve()))
    }

    fn push(&self, records: &mut Self::Local, batch: &Batch) -> Result<()> {
        (self.encode)(batch, records)
    }

    fn finish(&self, locals: Vec<Self::Local>) -> Result<Self::Output> {
        let mut kinds = std::array::from_fn(|_| Vec::new());
        locals.into_iter().for_each(|local| kinds.iter_mut().zip(local).for_each(|(kind, own)| kind.push(own)));
        Ok(kinds)
    }
}
