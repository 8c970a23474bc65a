//! Reading a keyspace: probes, a batch at a time, and scans in key order.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::block::{next_entry, precedes};
use super::index::Index;
use super::run::{OpenRun, RunWriter};
use super::{Run, Shard, StateFolder};
use crate::{Error, Result};

/// The blocks asked of the store in one call, which bounds a reader's memory.
const BLOCKS_PER_READ: usize = 128;
/// From a disk, a probe takes so few that they are searched in the first-level cache.
const BLOCKS_IN_CACHE: usize = 8;

/// A keyspace as one manifest names it. Threads may share it.
pub struct KeyspaceReader {
    folder: StateFolder,
    /// Newest first.
    runs: Vec<(Run, Mutex<Option<Arc<OpenRun>>>)>,
    /// If entries have expiries, the last that has passed.
    expired: Option<i64>,
}

impl KeyspaceReader {
    pub(super) fn new(folder: &StateFolder, layers: &[Vec<Run>], expired: Option<i64>) -> Self {
        let runs = layers.iter().rev().flatten().map(|run| (run.clone(), Mutex::default())).collect();
        let expires = layers.iter().flatten().any(|run| run.last_expiry.is_some());
        Self { folder: folder.clone(), runs, expired: expires.then(|| expired.unwrap_or(i64::MIN)) }
    }

    /// Calls `found` with the place in `keys` and the value of each key that is there. `keys` ascend.
    pub fn probe(&self, shard: Shard, keys: &[&[u8]], mut found: impl FnMut(usize, &[u8])) -> Result<()> {
        debug_assert!(keys.is_sorted_by(|a, b| a < b));
        let mut settled = vec![false; keys.len()];
        let mut runs = self.runs_of(shard);
        while settled.contains(&false)
            && let Some(run) = runs.next()
        {
            let run = run?;
            let index = run.index(shard)?;
            let wanted = (0..keys.len()).filter(|&key| !settled[key] && index.may_hold(keys[key]));
            let probes: Vec<_> = wanted.map(|key| (index.block_of(keys[key]), key)).collect();
            let by_block: Vec<_> = probes.chunk_by(|a, b| a.0 == b.0).collect();
            for blocks in by_block.chunks(if run.is_remote() { BLOCKS_PER_READ } else { BLOCKS_IN_CACHE }) {
                let ranges: Vec<_> = blocks.iter().map(|probes| index.range(probes[0].0)).collect();
                for (block, probes) in run.read_sealed(&ranges)?.iter().zip(blocks) {
                    let mut rest = &block[..];
                    let mut entries = std::iter::from_fn(|| next_entry(&mut rest)).peekable();
                    for &(_, key) in *probes {
                        while entries.next_if(|(stored, _)| precedes(stored, keys[key])).is_some() {}
                        if let Some((_, value)) = entries.next_if(|(stored, _)| *stored == keys[key]) {
                            settled[key] = true;
                            self.live(value).into_iter().for_each(|(_, value)| found(key, value));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Calls `visit` with each key of `shard` that starts with `prefix`, in order, and its value.
    pub fn scan(&self, shard: Shard, prefix: &[u8], visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.scan_prefixes(shard, &[prefix], visit)
    }

    /// The same for each of `prefixes`, which ascend, and of which none starts with another.
    pub fn scan_prefixes<E: From<Error>>(
        &self,
        shard: Shard,
        prefixes: &[&[u8]],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut cursors = if prefixes.is_empty() { Vec::new() } else { self.cursors(shard)? };
        prefixes.iter().try_for_each(|prefix| {
            self.walk(&mut cursors, prefix, |key| key.starts_with(prefix), |key, _, value| visit(key, value))
        })
    }

    /// The same for the keys from `first` on, for as long as they are `within` the range.
    pub fn scan_range<E: From<Error>>(
        &self,
        shard: Shard,
        first: &[u8],
        within: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.walk(&mut self.cursors(shard)?, first, within, |key, _, value| visit(key, value))
    }

    pub(super) fn copy(
        &self,
        shard: Shard,
        run: &mut RunWriter,
        mut keeps: impl FnMut(&[u8], &[u8]) -> bool,
    ) -> Result<()> {
        self.walk(
            &mut self.cursors(shard)?,
            &[],
            |_| true,
            |key, expiry, value| match expiry {
                _ if !keeps(key, value) => Ok(()),
                Some(expiry) => run.put_until(shard, key, expiry, value),
                None => run.put(shard, key, value),
            },
        )
    }

    fn walk<E: From<Error>>(
        &self,
        cursors: &mut [Cursor],
        first: &[u8],
        within: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(&[u8], Option<i64>, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        cursors.iter_mut().try_for_each(|cursor| cursor.skip_to(first))?;
        let mut key = Vec::new();
        // Of equal keys `min_by_key` takes the first, which is the newest. Runs are few, so a heap would not pay.
        while let Some((least, stored)) = cursors.iter().filter_map(Cursor::entry).min_by_key(|(key, _)| *key)
            && within(least)
        {
            if let Some((expiry, value)) = self.live(stored) {
                visit(least, expiry, value)?;
            }
            least.clone_into(&mut key);
            for cursor in &mut *cursors {
                if cursor.entry().is_some_and(|(own, _)| own == key) {
                    cursor.advance_past(&key)?;
                }
            }
        }
        Ok(())
    }

    /// The expiry and the value in what an entry stores, unless it has expired.
    #[inline]
    fn live<'a>(&self, stored: &'a [u8]) -> Option<(Option<i64>, &'a [u8])> {
        let Some(expired) = self.expired else { return Some((None, stored)) };
        let (expiry, value) = stored.split_first_chunk()?;
        let expiry = i64::from_le_bytes(*expiry);
        (expiry > expired).then_some((Some(expiry), value))
    }

    fn cursors(&self, shard: Shard) -> Result<Vec<Cursor>> {
        self.runs_of(shard).map(|run| Cursor::new(run?, shard)).collect()
    }

    fn runs_of(&self, shard: Shard) -> impl Iterator<Item = Result<Arc<OpenRun>>> {
        self.runs.iter().filter(move |(run, _)| run.shards & shard.bit() != 0).map(|(run, open)| {
            let mut open = open.lock();
            match &*open {
                Some(open) => Ok(open.clone()),
                None => Ok(open.insert(Arc::new(OpenRun::open(&self.folder, run)?)).clone()),
            }
        })
    }
}

/// A place in one shard of one run. It only moves forward.
struct Cursor {
    run: Arc<OpenRun>,
    index: Index,
    /// The block after the current one.
    next: usize,
    /// Those from `next` on that have been read.
    blocks: std::vec::IntoIter<Bytes>,
    /// How many blocks the next read takes. It doubles for as long as none is skipped.
    read_ahead: usize,
    /// The current entry and the rest of its block. Empty before the start and at the end.
    rest: Bytes,
}

impl Cursor {
    fn new(run: Arc<OpenRun>, shard: Shard) -> Result<Self> {
        let index = run.index(shard)?;
        Ok(Self { run, index, next: 0, blocks: Default::default(), read_ahead: 1, rest: Bytes::new() })
    }

    /// To the first key that is not less than `key`.
    fn skip_to(&mut self, key: &[u8]) -> Result<()> {
        if self.entry().is_some_and(|(own, _)| own >= key) {
            return Ok(());
        }
        if let Some(skipped) = self.index.block_of(key).checked_sub(self.next) {
            if skipped > self.blocks.len() {
                self.read_ahead = 1;
            }
            self.blocks.by_ref().take(skipped).for_each(drop);
            self.next += skipped;
            self.next_block()?;
        }
        while self.entry().is_some_and(|(own, _)| own < key) {
            self.advance()?;
        }
        Ok(())
    }

    fn entry(&self) -> Option<(&[u8], &[u8])> {
        next_entry(&mut &self.rest[..])
    }

    /// From `key`. A checksum does not prove that its writer was right, and a merge must not pass a fault on.
    fn advance_past(&mut self, key: &[u8]) -> Result<()> {
        self.advance()?;
        match self.rest.is_empty() || self.entry().is_some_and(|(next, _)| next > key) {
            true => Ok(()),
            false => Err(self.run.damaged("an entry is out of order, or cut short")),
        }
    }

    fn advance(&mut self) -> Result<()> {
        let mut rest = &self.rest[..];
        next_entry(&mut rest);
        let used = self.rest.len() - rest.len();
        bytes::Buf::advance(&mut self.rest, used);
        if self.rest.is_empty() { self.next_block() } else { Ok(()) }
    }

    fn next_block(&mut self) -> Result<()> {
        if self.blocks.len() == 0 && self.next < self.index.blocks() {
            let blocks = self.next..self.index.blocks().min(self.next + self.read_ahead);
            self.blocks =
                self.run.read_sealed(&Vec::from_iter(blocks.map(|block| self.index.range(block))))?.into_iter();
            self.read_ahead = BLOCKS_PER_READ.min(2 * self.read_ahead);
        }
        self.rest = self.blocks.next().unwrap_or_default();
        self.next += 1;
        Ok(())
    }
}
