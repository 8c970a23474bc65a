//! Keyed records, sorted into the state store's shards. They spill when memory is spent.

use std::sync::{Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};
use deltaic_storage::state::{Run, RunWriter, Shard, StateFolder};
use deltaic_vector::{Batch, RowCodec, Rows};
use rayon::prelude::*;

use crate::pipeline::Pipeline;
use crate::spill::{SpillFile, Spilled};
use crate::tasks::Inbox;
use crate::{Error, Memory, Reservation, Result, Sink};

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
            let buffer = &mut *buffer.lock().unwrap_or_else(PoisonError::into_inner);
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

/// A change's last column, which is true for a removed row, and its others.
pub(crate) fn split_sign(change: &Batch) -> (&BooleanArray, Batch) {
    let (is_removed, columns) = change.columns().split_last().expect("a change has a sign");
    (is_removed.as_boolean(), Batch::new(columns.to_vec(), change.rows()))
}

/// A record for each row of a change, whose key is the row and whose tag is its sign.
pub(crate) fn signed_rows(change: Pipeline, codec: &RowCodec, memory: &Memory) -> Result<ShardedRecords> {
    let [records] = gather(change, memory, |batch, [records]| {
        let (is_removed, rows) = split_sign(batch);
        encode(codec, rows.columns(), rows.rows()).iter().zip(is_removed.values()).try_for_each(|(key, is_removed)| {
            records.push(Shard::of(key), Record { key, tag: &[u8::from(is_removed)], values: &[] })
        })
    })?;
    Ok(ShardedRecords::new(records))
}

/// Each row among sorted [`signed_rows`], with how much more often it is added than removed.
pub(crate) fn balances<'r>(records: &[Record<'r>]) -> impl Iterator<Item = (&'r [u8], i64)> {
    let balance = |copies: &[Record]| copies.iter().map(|copy| 1 - 2 * i64::from(copy.tag[0])).sum();
    records.chunk_by(|a, b| a.key == b.key).map(move |copies| (copies[0].key, balance(copies)))
}
