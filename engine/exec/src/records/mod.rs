//! Keyed records, sorted into the state store's shards. They spill when memory is spent.

mod gather;
mod layers;
mod signed;

use arrow_array::ArrayRef;
use deltaic_storage::state::Shard;
use deltaic_vector::{RowCodec, Rows};
use parking_lot::Mutex;

pub(crate) use gather::gather;
pub(crate) use layers::write_layers;
pub(crate) use signed::{balances, signed_rows, split_sign};

use crate::spill::{SpillFile, Spilled};
use crate::tasks::Inbox;
use crate::{Error, Reservation, Result};

/// A shard's chunks start small, so that a small batch takes little, and double up to a size that wastes little.
const FIRST_CHUNK_BYTES: usize = 1 << 10;
const CHUNK_BYTES: usize = 64 << 10;
/// A worker may hold this much whatever the budget says, or it would spill every few records.
const UNRESERVED_BYTES: usize = 4 << 20;
const HEADER_BYTES: usize = 3 * size_of::<u32>();

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub key: &'a [u8],
    /// Orders the records of one key.
    pub tag: &'a [u8],
    pub values: &'a [u8],
}

impl<'a> Record<'a> {
    /// Those that `bytes` hold one after another.
    pub fn all_in(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::take_from(&mut bytes))
    }

    fn take_from(rest: &mut &'a [u8]) -> Option<Self> {
        let lengths = rest.split_off(..HEADER_BYTES)?.as_chunks().0;
        let mut part = |at: usize| rest.split_off(..u32::from_le_bytes(lengths[at]) as usize);
        Some(Self { key: part(0)?, tag: part(1)?, values: part(2)? })
    }
}

/// One worker's records.
pub(crate) struct RecordBuffer {
    shards: Vec<Vec<Vec<u8>>>,
    records: usize,
    memory: Reservation,
    held: usize,
    spill: SpillFile,
    /// By shard.
    spilled: Vec<Vec<Spilled>>,
}

impl RecordBuffer {
    pub(crate) fn new(memory: Reservation) -> Self {
        let (shards, spilled) = (vec![Vec::new(); Shard::COUNT], vec![Vec::new(); Shard::COUNT]);
        Self { shards, records: 0, memory, held: 0, spill: SpillFile::default(), spilled }
    }

    #[inline]
    pub(crate) fn push(&mut self, shard: Shard, record: Record) -> Result<()> {
        let parts = [record.key, record.tag, record.values];
        let size = HEADER_BYTES + parts.iter().map(|part| part.len()).sum::<usize>();
        let shard = shard.index();
        let chunk = match self.shards[shard].last_mut() {
            Some(chunk) if chunk.capacity() - chunk.len() >= size => chunk,
            _ => self.new_chunk(shard, size)?,
        };
        parts.iter().for_each(|part| chunk.extend_from_slice(&(part.len() as u32).to_le_bytes()));
        parts.iter().for_each(|part| chunk.extend_from_slice(part));
        self.records += 1;
        Ok(())
    }

    #[cold]
    fn new_chunk(&mut self, shard: usize, needed: usize) -> Result<&mut Vec<u8>> {
        if u32::try_from(needed).is_err() {
            return Err(Error::RowTooLarge);
        }
        let last = self.shards[shard].last().map_or(0, Vec::capacity);
        let size = (2 * last).clamp(FIRST_CHUNK_BYTES, CHUNK_BYTES).max(needed);
        if self.held > UNRESERVED_BYTES && !self.memory.try_grow(size) {
            self.spill()?;
        }
        self.held += size;
        Ok(self.shards[shard].push_mut(Vec::with_capacity(size)))
    }

    fn spill(&mut self) -> Result<()> {
        for (chunks, spilled) in self.shards.iter_mut().zip(&mut self.spilled) {
            for chunk in chunks.drain(..) {
                spilled.push(self.spill.write_bytes(&chunk)?);
            }
        }
        self.held = 0;
        self.memory.clear();
        Ok(())
    }
}

/// All workers' records.
pub(crate) struct ShardedRecords {
    buffers: Vec<Mutex<RecordBuffer>>,
    /// Those that other processes have sent.
    inbox: Option<Inbox>,
    records: usize,
}

impl ShardedRecords {
    pub fn new(buffers: Vec<RecordBuffer>) -> Self {
        let records = buffers.iter().map(|buffer| buffer.records).sum();
        Self { buffers: buffers.into_iter().map(Mutex::new).collect(), inbox: None, records }
    }

    pub fn received(inbox: Inbox) -> Self {
        Self { buffers: Vec::new(), records: inbox.estimated_records(), inbox: Some(inbox) }
    }

    pub fn len(&self) -> usize {
        self.records
    }

    /// Hands a shard over, so that its memory is freed as soon as it has been applied.
    pub fn take(&self, shard: Shard) -> Result<ShardRecords> {
        let mut chunks = self.inbox.as_ref().map_or(Ok(Vec::new()), |inbox| inbox.read(shard))?;
        self.drain(shard, |chunk| {
            chunks.push(chunk);
            Ok(())
        })?;
        Ok(ShardRecords::new(&chunks))
    }

    /// Hands over this process's records of a shard, some at a time.
    pub fn drain(&self, shard: Shard, mut visit: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        self.buffers.iter().try_for_each(|buffer| {
            let buffer = &mut *buffer.lock();
            buffer.memory.go_on()?;
            buffer.spilled[shard.index()].iter().try_for_each(|spilled| visit(spilled.read()?))?;
            buffer.shards[shard.index()].drain(..).try_for_each(&mut visit)
        })
    }
}

/// In the order of the first bytes of their keys. A shard is larger than the cache, so its records are moved there once,
/// by loads that overlap, and all later passes read straight through.
pub(crate) struct ShardRecords {
    bytes: Vec<u8>,
    count: usize,
}

impl ShardRecords {
    fn new(chunks: &[Vec<u8>]) -> Self {
        let mut order = Vec::new();
        for chunk in chunks {
            let (mut start, mut rest) = (&chunk[..], &chunk[..]);
            while let Some(record) = Record::take_from(&mut rest) {
                order.push((prefix(record.key), &start[..start.len() - rest.len()]));
                start = rest;
            }
        }
        order.sort_unstable_by_key(|(prefix, _)| *prefix);
        let mut bytes = Vec::with_capacity(chunks.iter().map(Vec::len).sum());
        order.iter().for_each(|(_, record)| bytes.extend_from_slice(record));
        Self { bytes, count: order.len() }
    }

    /// By key, then by tag.
    pub fn sorted(&self) -> Vec<Record<'_>> {
        let mut records = Vec::with_capacity(self.count);
        records.extend(Record::all_in(&self.bytes));
        for alike in records.chunk_by_mut(|a, b| prefix(a.key) == prefix(b.key)) {
            alike.sort_unstable_by_key(|record| (record.key, record.tag));
        }
        records
    }
}

/// The first 16 bytes, padded with zeros, as a number that orders as they do.
#[inline]
pub(crate) fn prefix(key: &[u8]) -> u128 {
    let padded = || std::array::from_fn(|at| key.get(at).copied().unwrap_or(0));
    u128::from_be_bytes(key.first_chunk().copied().unwrap_or_else(padded))
}

pub(crate) fn encode(codec: &RowCodec, columns: &[ArrayRef], rows: usize) -> Rows {
    let mut encoded = Rows::default();
    codec.encode(columns, rows, &mut encoded);
    encoded
}
