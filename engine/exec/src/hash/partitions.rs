//! Rows on disk, split by the hash of their keys, so that each part can be joined or grouped alone.

use arrow_array::UInt32Array;
use deltaic_vector::{BATCH_ROWS, Batch};
use parking_lot::Mutex;

use super::{Buckets, Keys, Partitioning};
use crate::spill::{SpillFile, SpilledBatch};
use crate::{Memory, Reservation, Result, held};

/// Any number of threads add rows. These wait in a buffer until each part's share is worth a write.
pub(crate) struct Partitions {
    partitioning: Partitioning,
    file: SpillFile,
    buffer: Mutex<Buffer>,
    /// For each part, its pieces with the numbers of their buffers.
    written: Mutex<Vec<Vec<(u64, SpilledBatch)>>>,
    memory: Memory,
}

struct Buffer {
    /// How many came before it.
    number: u64,
    batches: Vec<Batch>,
    /// The part of each row.
    homes: Vec<u32>,
    memory: Reservation,
}

impl Partitions {
    /// `depth` is how often the rows have been split before.
    pub fn new(depth: u32, memory: &Memory) -> Self {
        let partitioning = Partitioning::for_spill(depth);
        let written = Mutex::new(vec![Vec::new(); partitioning.parts()]);
        let buffer = Mutex::new(Buffer::new(0, memory));
        Self { partitioning, file: SpillFile::default(), buffer, written, memory: memory.clone() }
    }

    /// `keys` has the key of each row.
    pub fn add(&self, batch: &Batch, keys: &Keys) -> Result<()> {
        self.add_to(batch, self.partitioning.homes(keys))
    }

    /// Adds all rows to the first part.
    pub fn add_together(&self, batch: &Batch) -> Result<()> {
        self.add_to(batch, vec![0; batch.rows()])
    }

    fn add_to(&self, batch: &Batch, homes: Vec<u32>) -> Result<()> {
        const MAX_BUFFER_BYTES: usize = 32 << 20;
        let batch = held::compact(batch);
        // The rows exist twice while they are sorted into parts.
        let bytes = 2 * (held::memory(&batch) + size_of_val(homes.as_slice()));
        let mut buffer = self.buffer.lock();
        buffer.batches.push(batch);
        buffer.homes.extend(homes);
        let bytes = buffer.memory.bytes() + bytes;
        buffer.memory.record(bytes);
        if bytes < (self.memory.limit() / 16 / rayon::current_num_threads()).min(MAX_BUFFER_BYTES) {
            return Ok(());
        }
        let full = buffer.take(&self.memory);
        drop(buffer);
        self.write(full)
    }

    /// Writes what is still in the buffer.
    pub fn flush(&self) -> Result<()> {
        let rest = self.buffer.lock().take(&self.memory);
        self.write(rest)
    }

    pub fn parts(&self) -> usize {
        self.partitioning.parts()
    }

    /// The rows written so far.
    pub fn rows(&self) -> usize {
        self.written.lock().iter().flatten().map(|(_, piece)| piece.rows()).sum()
    }

    /// The rows of one part, once all rows have been added and flushed. They are in the order in which they came.
    pub fn part(&self, part: usize) -> Vec<SpilledBatch> {
        let mut pieces = self.written.lock()[part].clone();
        pieces.sort_by_key(|(buffer, _)| *buffer);
        pieces.into_iter().map(|(_, piece)| piece).collect()
    }

    fn write(&self, buffer: Buffer) -> Result<()> {
        if buffer.homes.is_empty() {
            return Ok(());
        }
        let rows = held::concatenate_serially(buffer.batches)?;
        let buckets = Buckets::new(self.parts(), &buffer.homes, 0..rows.rows() as u32);
        for part in 0..self.parts() {
            for picked in buckets.get(part).chunks(BATCH_ROWS) {
                let piece = self.file.write(&held::compact(&rows.take(&UInt32Array::from(picked.to_vec()))?))?;
                self.memory.count_spilled(piece.bytes());
                self.written.lock()[part].push((buffer.number, piece));
            }
        }
        Ok(())
    }
}

impl Buffer {
    fn new(number: u64, memory: &Memory) -> Self {
        Self { number, batches: Vec::new(), homes: Vec::new(), memory: memory.reserve() }
    }

    /// Leaves the next buffer in its place.
    fn take(&mut self, memory: &Memory) -> Self {
        std::mem::replace(self, Self::new(self.number + 1, memory))
    }
}
