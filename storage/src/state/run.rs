//! A run's file.
//!
//! ```text
//! for each shard that it holds:   its blocks, then its index and the index's CRC-32
//! the directory:                  for each such shard, where its index starts and ends (u64 each)
//!                                 the format version (u32), "DLTS", and the CRC-32 of the directory
//! ```
//!
//! Numbers are little-endian. The manifest says which shards a run holds, and so how long its directory is.
//! Blocks are not compressed: a probe is one positioned read and one checksum, however large the run.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::block::{self, BLOCK_BYTES, CHECKSUM_BYTES};
use super::index::{Index, IndexBuilder};
use super::{Run, Shard, StateFolder};
use crate::store::{ReadAt, Upload};
use crate::{Error, Result};

const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 4] = b"DLTS";
const TRAILER_BYTES: usize = 8;
const DIRECTORY_ENTRY_BYTES: usize = 16;
const WRITE_BYTES: usize = 256 << 10;

pub(super) struct OpenRun {
    path: String,
    file: Arc<dyn ReadAt>,
    shards: u64,
    directory: Bytes,
}

impl OpenRun {
    pub fn open(folder: &StateFolder, run: &Run) -> Result<Self> {
        let path = folder.path(run);
        let file = folder.environment.store.open(&path)?;
        let entries = run.shards.count_ones() as usize * DIRECTORY_ENTRY_BYTES;
        let length = (entries + TRAILER_BYTES + CHECKSUM_BYTES) as u64;
        let mut directory = past_damaged_copy(&*file, || {
            if file.size() != run.bytes || run.bytes < length {
                return Err(Error::damaged(&path, format!("it has {} bytes, not {}", file.size(), run.bytes)));
            }
            let sealed = file.read_range(run.bytes - length..run.bytes)?;
            block::unseal(sealed).ok_or_else(|| Error::damaged(&path, "its directory fails its checksum"))
        })?;
        if directory.split_off(entries) != [FORMAT_VERSION.to_le_bytes(), *MAGIC].concat() {
            return Err(Error::unsupported(path, "a later version of the state format"));
        }
        Ok(Self { path, file, shards: run.shards, directory })
    }

    /// The index of a shard that the run holds.
    pub fn index(&self, shard: Shard) -> Result<Index> {
        let place = (self.shards & (shard.bit() - 1)).count_ones() as usize;
        let word = |at: usize| u64::from_le_bytes(self.directory.as_chunks().0[2 * place + at]);
        let bytes = self.read_sealed(&[Range { start: word(0), end: word(1) }])?.pop();
        bytes.and_then(Index::new).ok_or_else(|| self.damaged("an index is cut short"))
    }

    pub fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    pub fn damaged(&self, reason: impl ToString) -> Error {
        Error::damaged(&self.path, reason)
    }

    pub fn read_sealed(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let damaged = |range: &Range<u64>| self.damaged(format!("bytes {range:?} fail their checksum"));
        if let Some(range) = ranges.iter().find(|range| range.start > range.end || range.end > self.file.size()) {
            return Err(damaged(range));
        }
        past_damaged_copy(&*self.file, || {
            let read = self.file.read_ranges(ranges)?.into_iter().zip(ranges);
            read.map(|(bytes, range)| block::unseal(bytes).ok_or_else(|| damaged(range))).collect()
        })
    }
}

/// A run in a bucket is read from a cache, which a power cut may have damaged.
fn past_damaged_copy<T>(file: &dyn ReadAt, read: impl Fn() -> Result<T>) -> Result<T> {
    match read() {
        Err(Error::Damaged { .. }) => file.drop_copy().and_then(|()| read()),
        outcome => outcome,
    }
}

/// Writes one run. The file comes into being with its first key.
pub struct RunWriter {
    folder: StateFolder,
    file: String,
    upload: Option<Box<dyn Upload>>,
    /// What follows the `written` bytes that the store has.
    buffer: Vec<u8>,
    written: u64,
    /// Where in the buffer the open block starts.
    block: Option<usize>,
    last_key: Vec<u8>,
    shard: Option<(Shard, IndexBuilder)>,
    shards: u64,
    directory: Vec<u8>,
    last_expiry: Option<i64>,
}

impl RunWriter {
    pub(super) fn new(folder: StateFolder) -> Self {
        Self {
            file: format!("{}.run", folder.environment.ids.next()),
            folder,
            upload: None,
            buffer: Vec::new(),
            written: 0,
            block: None,
            last_key: Vec::new(),
            shard: None,
            shards: 0,
            directory: Vec::new(),
            last_expiry: None,
        }
    }

    /// Shards come in ascending order, and so do the keys of each.
    pub fn put(&mut self, shard: Shard, key: &[u8], value: &[u8]) -> Result<()> {
        self.put_parts(shard, key, [&[], value])
    }

    /// As [`Self::put`], in a keyspace whose entries expire. A key's expiry may not fall, or the older entry would show.
    pub fn put_until(&mut self, shard: Shard, key: &[u8], expiry: i64, value: &[u8]) -> Result<()> {
        self.last_expiry = self.last_expiry.max(Some(expiry));
        self.put_parts(shard, key, [&expiry.to_le_bytes(), value])
    }

    #[inline]
    fn put_parts(&mut self, shard: Shard, key: &[u8], value: [&[u8]; 2]) -> Result<()> {
        if self.shard.as_ref().is_some_and(|(open, _)| *open == shard) {
            debug_assert!(*key > *self.last_key);
        } else {
            debug_assert!(shard.bit() > self.shards);
            self.close_shard();
        }
        let bytes = key.len() + value[0].len() + value[1].len();
        if self.block.is_some_and(|start| self.buffer.len() - start + bytes > BLOCK_BYTES) {
            self.close_block();
        }
        if self.block.is_none() && self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        let offset = self.offset();
        let (_, index) = self.shard.get_or_insert_with(|| (shard, IndexBuilder::default()));
        if self.block.is_none() {
            self.block = Some(self.buffer.len());
            self.shards |= shard.bit();
            index.start_block(offset, &self.last_key, key);
        }
        index.add_key(key);
        block::push_entry(&mut self.buffer, key, value);
        key.clone_into(&mut self.last_key);
        Ok(())
    }

    /// `None` if no key was put. The caller syncs the file with the rest of its batch.
    pub fn finish(mut self) -> Result<Option<Run>> {
        if self.shards == 0 {
            return Ok(None);
        }
        self.close_shard();
        let start = self.buffer.len();
        self.buffer.extend([&self.directory[..], &FORMAT_VERSION.to_le_bytes(), MAGIC].concat());
        block::seal(&mut self.buffer, start);
        self.flush()?;
        self.upload.map_or(Ok(()), Upload::finish)?;
        Ok(Some(Run { file: self.file, shards: self.shards, bytes: self.written, last_expiry: self.last_expiry }))
    }

    fn offset(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn close_block(&mut self) {
        if let Some(start) = self.block.take() {
            block::seal(&mut self.buffer, start);
        }
    }

    fn close_shard(&mut self) {
        self.close_block();
        if let Some((_, index)) = self.shard.take() {
            let (offset, start) = (self.offset(), self.buffer.len());
            index.finish(offset, &mut self.buffer);
            block::seal(&mut self.buffer, start);
            self.directory.extend([offset, self.offset()].into_iter().flat_map(u64::to_le_bytes));
        }
    }

    fn flush(&mut self) -> Result<()> {
        let path = self.folder.path_of(&self.file);
        let upload = match &mut self.upload {
            Some(upload) => upload,
            None => self.upload.insert(self.folder.environment.store.create(&path)?),
        };
        upload.write_all(&self.buffer).map_err(|source| Error::Io { action: "write", path, source })?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
