//! From records to the state store, some shards to a thread.

use deltaic_storage::state::{Run, RunWriter, Shard, StateFolder};
use rayon::prelude::*;

use crate::Result;

/// `N` layers of what `write` puts for each shard. There are about `records` entries.
pub(crate) fn write_layers<const N: usize>(
    folder: &StateFolder,
    records: usize,
    write: impl Fn(Shard, &mut [RunWriter; N]) -> Result<()> + Sync,
) -> Result<[Vec<Run>; N]> {
    /// Fewer do not get a thread and a run of their own.
    const RECORDS_PER_WRITER: usize = 20_000;
    let shards = Vec::from_iter(Shard::all());
    let threads = (records / RECORDS_PER_WRITER).clamp(1, rayon::current_num_threads());
    let written = shards.par_chunks(Shard::COUNT.div_ceil(threads)).map(|shards| {
        let mut writers = std::array::from_fn(|_| folder.writer());
        shards.iter().try_for_each(|&shard| write(shard, &mut writers))?;
        Ok(writers.into_iter().map(RunWriter::finish).collect::<Result<Vec<_>, _>>()?)
    });
    let mut written = written.collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|at| written.iter_mut().filter_map(|runs| runs[at].take()).collect()))
}
