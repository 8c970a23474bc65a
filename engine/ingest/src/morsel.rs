//! Cutting files into morsels: a large file into several, many tiny ones into one.

use std::ops::Range;
use std::sync::Arc;

use deltaic_storage::Error as StorageError;
use deltaic_storage::store::{FileInfo, ReadAt, Store};
use memchr::memchr;
use rayon::prelude::*;

use crate::bytes::Compression;
use crate::options::{Format, Options};
use crate::target::Target;
use crate::text::{Text, count_lines};
use crate::{Error, Result, csv};

/// A morsel has at most this many files, so that they too are shared among the workers.
const FILES_IN_MORSEL: u64 = 128;

/// What one worker reads at a go.
pub(crate) type Morsel = Vec<Part>;

#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// A position in the list of files.
    pub file: usize,
    pub slice: Slice,
}

#[derive(Clone, Debug)]
pub(crate) enum Slice {
    Whole,
    /// The lines that start in these bytes. If a JSON file cannot be read so, the first slice takes it all.
    Lines(Range<u64>),
    RowGroup(usize),
}

/// Morsels in the order of the files. `slices` holds those of each file.
pub(crate) fn pack(files: &[FileInfo], slices: Vec<Vec<Slice>>, options: &Options) -> Vec<Morsel> {
    let full = options.limits.morsel;
    let mut morsels: Vec<Morsel> = Vec::new();
    let mut filled = full;
    for (file, slices) in slices.into_iter().enumerate() {
        for slice in slices {
            let weight =
                if matches!(slice, Slice::Whole) { files[file].size.max(full / FILES_IN_MORSEL) } else { full };
            match morsels.last_mut().filter(|_| filled + weight <= full) {
                Some(morsel) => morsel.push(Part { file, slice }),
                None => {
                    morsels.push(vec![Part { file, slice }]);
                    filled = 0;
                }
            }
            filled += weight;
        }
    }
    morsels
}

/// The morsels of files other than Parquet. `known` holds the columns, where there are any yet.
pub(crate) fn of_text(
    store: &dyn Store,
    files: &[FileInfo],
    format: Format,
    options: &Options,
    known: Option<&Target>,
) -> Vec<Morsel> {
    let may_be_cut = |file: &FileInfo| {
        file.size / options.limits.morsel >= 2
            && options.text.line_separator.is_none()
            && Compression::of(&file.path).0 == Compression::None
    };
    let ahead = reading_ahead(store, files.iter().filter(|file| may_be_cut(file)), format, options);
    let store = ahead.as_deref().unwrap_or(store);
    let slices = |file: &FileInfo| {
        if !may_be_cut(file) {
            return vec![Slice::Whole];
        }
        let count = file.size / options.limits.morsel;
        let even: Vec<_> =
            (0..count).map(|slice| share(file.size, slice, count)..share(file.size, slice + 1, count)).collect();
        // A file that cannot be opened stays whole, and reading it says why.
        let ranges = match format {
            Format::Json if options.text.multi_line != Some(true) => Some(even),
            Format::Text if !options.whole_text => Text::is_utf8_file(store, &file.path, options).then_some(even),
            Format::Csv => csv::slices(store, file, &even, options, known).ok(),
            _ => None,
        };
        let ranges = ranges.filter(|ranges| ranges.len() > 1);
        ranges.map_or_else(|| vec![Slice::Whole], |ranges| ranges.into_iter().map(Slice::Lines).collect())
    };
    pack(files, files.par_iter().map(slices).collect(), options)
}

/// [`Store::reading_ahead`], for those of `files` that are read through. Of a large Parquet file only some columns may be.
pub(crate) fn reading_ahead<'a>(
    store: &dyn Store,
    files: impl IntoIterator<Item = &'a FileInfo>,
    format: Format,
    options: &Options,
) -> Option<Arc<dyn Store>> {
    let whole = files.into_iter().filter(|file| format != Format::Parquet || file.size <= options.limits.morsel);
    store.reading_ahead(&mut whole.map(|file| (file.path.clone(), file.size)))
}

/// `parts` in `of` of `total`, rounded down. Differences of such shares add up to the total.
pub(crate) fn share(total: u64, parts: u64, of: u64) -> u64 {
    (u128::from(total) * u128::from(parts) / u128::from(of)) as u64
}

impl Slice {
    /// The bytes of its whole lines.
    pub fn bytes(&self, file: &dyn ReadAt) -> Result<Range<u64>> {
        if let Self::Lines(range) = self { whole_lines(file, range) } else { Ok(0..file.size()) }
    }

    /// Tells the slices of a file apart, and orders them.
    pub fn start(&self) -> u64 {
        match self {
            Self::Whole => 0,
            Self::Lines(range) => range.start,
            Self::RowGroup(group) => *group as u64,
        }
    }
}

/// The bytes of the lines that start within `range`.
pub(crate) fn whole_lines(file: &dyn ReadAt, range: &Range<u64>) -> Result<Range<u64>> {
    let start = line_start(file, range.start, range.end.min(file.size()))?;
    Ok(if start >= range.end { start..start } else { start..line_start(file, range.end, file.size())? })
}

/// The first position from `from` on that follows a line feed, or else `limit`.
fn line_start(file: &dyn ReadAt, from: u64, limit: u64) -> Result<u64> {
    const STEP: u64 = 16 << 10;
    let Some(mut at) = from.checked_sub(1) else { return Ok(0) };
    while at < limit {
        let end = limit.min(at + STEP);
        if let Some(found) = memchr(b'\n', &file.read_range(at..end)?) {
            return Ok(at + found as u64 + 1);
        }
        at = end;
    }
    Ok(limit)
}

/// The lines before the slice that starts at `start`. Only a message needs them, so they are counted on demand.
pub(crate) fn lines_before(store: &dyn Store, path: &str, start: u64) -> Result<u64> {
    const STEP: u64 = 1 << 20;
    if start == 0 {
        return Ok(0);
    }
    let file = store.open(path)?;
    let end = line_start(file.as_ref(), start, file.size())?;
    let count = |at: u64| {
        let bytes = file.read_range(at..end.min(at + STEP + 1))?;
        Ok(count_lines(&bytes, bytes.len().min(STEP as usize)))
    };
    (0..end).step_by(STEP as usize).map(count).sum()
}

/// `error`, with its line counted from the start of the file instead of the slice.
pub(crate) fn locate(mut error: Error, store: &dyn Store, slice: &Slice) -> Error {
    if let Error::Malformed { path, line, .. } | Error::Unreadable { path, line, .. } = &mut error {
        match lines_before(store, path, slice.start()) {
            Ok(lines) => *line += lines,
            Err(other) => return other,
        }
    }
    error
}

/// `None` for a file that is gone, under `ignoreMissingFiles`.
pub(crate) fn open(store: &dyn Store, path: &str, options: &Options) -> Result<Option<Arc<dyn ReadAt>>> {
    match store.open(path) {
        Err(StorageError::NotFound { .. }) if options.ignore_missing_files => Ok(None),
        opened => Ok(Some(opened?)),
    }
}
