//! A state run, read from its copy on the local disk if there is one.
//!
//! Without one it is read by range, until the waits have cost as much as fetching it whole would. So a small update on
//! a new machine fetches only what it probes, and a large one pays at most twice.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parking_lot::RwLock;

use super::cache::Cache;
use super::file::RemoteFile;
use super::requests::{Object, PIECE_BYTES};
use crate::Result;
use crate::store::ReadAt;

/// What could be fetched in the time of one wait for a reply.
const BYTES_PER_WAIT: u64 = 4 << 20;
const PIECES_AT_ONCE: usize = 4;

pub(super) struct CachedRun {
    object: Object,
    cache: Arc<Cache>,
    source: RwLock<Arc<dyn ReadAt>>,
    spent: AtomicU64,
}

impl CachedRun {
    /// `before_fetching` runs if there is no copy.
    pub fn open(object: Object, cache: Arc<Cache>, before_fetching: impl FnOnce() -> Result<()>) -> Result<Self> {
        let source = match cache.open(&object.path()) {
            Some(copy) => copy,
            None => before_fetching().and_then(|()| RemoteFile::open(object.clone())).map(Arc::new)?,
        };
        Ok(Self { object, cache, source: RwLock::new(source), spent: AtomicU64::new(0) })
    }

    fn source(&self) -> Arc<dyn ReadAt> {
        self.source.read().clone()
    }

    fn read_from(&self, source: Arc<dyn ReadAt>) {
        *self.source.write() = source;
    }

    fn fetch_whole(&self, remote: &dyn ReadAt) -> Option<()> {
        let (url, size) = (self.object.path(), remote.size());
        let mut copy = self.cache.begin_fetched(&url, size)?;
        let starts = (0..size).step_by(PIECE_BYTES as usize);
        for pieces in Vec::from_iter(starts.map(|start| start..size.min(start + PIECE_BYTES))).chunks(PIECES_AT_ONCE) {
            copy = remote.read_ranges(pieces).ok()?.iter().try_fold(copy, |copy, piece| copy.with(piece))?;
        }
        copy.keep();
        self.cache.open(&url).map(|copy| self.read_from(copy))
    }
}

impl ReadAt for CachedRun {
    fn size(&self) -> u64 {
        self.source().size()
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let source = self.source();
        if source.is_remote() {
            // Only the call that crosses the line fetches, and the others go on by range meanwhile.
            let before = self.spent.fetch_add(BYTES_PER_WAIT, Ordering::Relaxed);
            if (before..before + BYTES_PER_WAIT).contains(&source.size()) && self.fetch_whole(&*source).is_some() {
                return self.source().read_ranges(ranges);
            }
        }
        source.read_ranges(ranges)
    }

    fn drop_copy(&self) -> Result<()> {
        self.cache.remove(&self.object.path());
        RemoteFile::open(self.object.clone()).map(|remote| self.read_from(Arc::new(remote)))
    }
}
