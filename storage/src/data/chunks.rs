//! The bytes of a row group's columns, as the Parquet decoder asks for them.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::store::ReadAt;
use crate::{Error, Result};

/// Columns up to this size are fetched in one call. Larger ones are read page by page, which bounds memory.
const MOST_PREFETCHED_BYTES: u64 = 64 << 20;
/// In a bucket each page would cost two round trips, so a column is read up to this much at a time.
const MOST_WINDOW_BYTES: u64 = 8 << 20;
/// A page's header has no stated length, so it is read in steps.
const HEADER_STEP_BYTES: u64 = 4096;

#[derive(Clone)]
pub(super) struct Chunks(Arc<Shared>);

struct Shared {
    file: Arc<dyn ReadAt>,
    /// By where they start.
    prefetched: Vec<(u64, Bytes)>,
    /// Otherwise, for a remote file: each column's place and window.
    windows: Vec<(Range<u64>, Window)>,
    /// The decoder turns errors into text, which would make a failing store look like a damaged file.
    failure: Mutex<Option<Error>>,
}

/// Where a column was last read, and its bytes from there.
type Window = Mutex<(u64, Bytes)>;

impl Chunks {
    pub fn fetch(file: Arc<dyn ReadAt>, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        let total = ranges.iter().fold(0, |total: u64, range| total.saturating_add(range.end - range.start));
        let (mut prefetched, mut windows) = (Vec::new(), Vec::new());
        ranges.sort_by_key(|range| range.start);
        if total <= MOST_PREFETCHED_BYTES {
            prefetched.extend(ranges.iter().map(|range| range.start).zip(file.read_ranges(&ranges)?));
        } else if file.is_remote() {
            windows.extend(ranges.into_iter().map(|range| (range, Mutex::default())));
        }
        Ok(Self(Arc::new(Shared { file, prefetched, windows, failure: Mutex::new(None) })))
    }

    pub fn is_in_memory(&self) -> bool {
        !self.0.prefetched.is_empty()
    }

    /// The store's error, if one lies behind the decoder's.
    pub fn take_failure(&self) -> Option<Error> {
        self.0.failure.lock().take()
    }

    /// The rest of the prefetched column that holds `position`.
    fn prefetched_from(&self, position: u64) -> Option<Bytes> {
        let after = self.0.prefetched.partition_point(|(start, _)| *start <= position);
        let (start, bytes) = &self.0.prefetched[after.checked_sub(1)?];
        let skipped = (position - start) as usize;
        (skipped < bytes.len()).then(|| bytes.slice(skipped..))
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let windows = &self.0.windows;
        let own = windows.partition_point(|(column, _)| column.start <= range.start).checked_sub(1);
        let Some((column, window)) = own.map(|own| &windows[own]) else { return self.read_stored(range) };
        let (start, bytes) = &mut *window.lock();
        if range.start < *start || range.end > *start + bytes.len() as u64 {
            let share = (MOST_PREFETCHED_BYTES / windows.len() as u64).min(MOST_WINDOW_BYTES);
            let end = column.end.min(range.start + share).max(range.end);
            (*start, *bytes) = (range.start, self.read_stored(range.start..end)?);
        }
        Ok(bytes.slice((range.start - *start) as usize..(range.end - *start) as usize))
    }

    fn read_stored(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.0.file.read_range(range).map_err(|error| {
            *self.0.failure.lock() = Some(error);
            io::Error::other("the store failed")
        })
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.file.size()
    }
}

impl ChunkReader for Chunks {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        let ahead = self.prefetched_from(start).unwrap_or_default();
        Ok(Cursor { chunks: self.clone(), next: start + ahead.len() as u64, ahead })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self.prefetched_from(start) {
            Some(bytes) if bytes.len() >= length => Ok(bytes.slice(..length)),
            _ => Ok(self.read(start..start.saturating_add(length as u64))?),
        }
    }
}

pub(super) struct Cursor {
    chunks: Chunks,
    ahead: Bytes,
    /// Where `ahead` ends in the file.
    next: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.next < self.chunks.len() {
            let end = self.chunks.len().min(self.next + HEADER_STEP_BYTES);
            self.ahead = self.chunks.read(self.next..end)?;
            self.next = end;
        }
        (&mut self.ahead).reader().read(out)
    }
}
