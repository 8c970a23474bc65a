//! Reading the data files of a Delta table.

mod copies;
mod diff;
mod hidden;
mod late;
mod skipping;
mod statistics;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;
use deltaic_sql::plan::Scan;
use deltaic_storage::delta::{AddFile, DataFile, FileRows, Opener, Snapshot};
use deltaic_storage::store::FileInfo;
use deltaic_vector::{BATCH_ROWS, Batch, Scalar};
use parking_lot::Mutex;

use crate::{Batches, Morsels, Result};
pub use copies::{ChangeSide, CopiedRows};
use hidden::hidden_column;
pub use hidden::hidden_columns;
pub(crate) use hidden::split_row_id;
use late::LateColumns;
use skipping::Test;
pub use statistics::{change_statistics, table_statistics};

/// The rows of some files of a snapshot, less the files, row groups and pages that statistics rule out.
///
/// A morsel is a share of a file's row groups. The log tells how many shares a file is worth, so no file is opened
/// before a worker comes to it, and none stays open after its last share.
pub struct TableScan {
    snapshot: Snapshot,
    files: Vec<SharedFile>,
    /// The table's positions of the columns to read.
    columns: Vec<usize>,
    tests: Vec<Test>,
    late: Option<LateColumns>,
    copies: Option<(Arc<CopiedRows>, ChangeSide)>,
    /// Made by the first morsel, when no more files can be ruled out.
    opener: OnceLock<Opener>,
}

struct SharedFile {
    /// Among the files that the scan was given.
    place: usize,
    rows: FileRows,
    first_morsel: usize,
    shares: usize,
    opened: Mutex<Opened>,
    /// The row groups before this one have been read, or are being fetched.
    fetched_until: AtomicUsize,
}

#[derive(Default)]
struct Opened {
    file: Option<Arc<DataFile>>,
    shares_begun: usize,
}

impl TableScan {
    pub fn new(snapshot: &Snapshot, files: &[AddFile], scan: &Scan) -> Result<Self> {
        Self::of_rows(snapshot, files.iter().cloned().map(FileRows::from).collect(), scan)
    }

    /// Of only some rows of each file, such as those that changed. The [`hidden_columns`] follow the rows' own.
    pub fn of_rows(snapshot: &Snapshot, rows: Vec<FileRows>, scan: &Scan) -> Result<Self> {
        let files = rows.into_iter().enumerate().map(|(place, rows)| SharedFile {
            place,
            first_morsel: 0,
            shares: shares(&rows.file),
            rows,
            opened: Mutex::default(),
            fetched_until: AtomicUsize::new(0),
        });
        let columns: Vec<_> = scan.columns.iter().map(|(_, position)| *position).collect();
        let reads_only_stored = columns.iter().all(|column| *column < snapshot.schema().fields().len());
        let mut table = Self {
            snapshot: snapshot.clone(),
            files: files.collect(),
            columns,
            tests: Vec::new(),
            late: LateColumns::new(scan).filter(|_| reads_only_stored),
            copies: None,
            opener: OnceLock::new(),
        };
        table.skip_by(Test::new(scan));
        Ok(table)
    }

    /// For a scan that was given all of one side of a change.
    pub fn without(self, copies: Option<(Arc<CopiedRows>, ChangeSide)>) -> Self {
        Self { copies, ..self }
    }

    fn skip_by(&mut self, test: Test) {
        self.files.retain(|file| test.may_pass(&|column| self.snapshot.statistics(&file.rows.file, column)));
        self.tests.push(test);
        let mut morsels = 0;
        for file in &mut self.files {
            file.first_morsel = morsels;
            morsels += file.shares;
        }
    }

    fn read_row_group(&self, shared: &SharedFile, file: &DataFile, row_group: usize) -> Result<Batches<'_>> {
        if !self.may_pass(file, row_group) {
            return Ok(Box::new(std::iter::empty()));
        }
        let mut rows = file.live_rows(row_group);
        if rows.count_set_bits() == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        if file.is_remote() {
            self.fetch_ahead(shared, file, row_group);
        }
        if let Some((copies, side)) = &self.copies
            && let Some(others) = copies.others((*side, shared.place, file), row_group, &self.columns)?
        {
            return Ok(Box::new(others.into_iter().map(Ok)));
        }
        for test in &self.tests {
            rows = &rows & &test.rows_by_pages(file, row_group, rows.len())?;
        }
        if self.columns.iter().any(|column| *column >= file.width()) {
            return self.read_with_hidden(shared, file, row_group, rows);
        }
        match self.late.as_ref().filter(|late| late.pays()) {
            Some(late) => late.read(file, row_group, &rows),
            None => Ok(Box::new(
                file.read_rows(row_group, &self.columns, &rows, BATCH_ROWS)?.map(|batch| checked(batch?.into())),
            )),
        }
    }

    fn may_pass(&self, file: &DataFile, row_group: usize) -> bool {
        self.tests.iter().all(|test| test.may_pass(&|column| file.statistics(row_group, column)))
    }

    /// Starts on the row groups from `current` on, so that workers need not wait for the network in turn.
    fn fetch_ahead(&self, shared: &SharedFile, file: &DataFile, current: usize) {
        const ROW_GROUPS_AHEAD: usize = 6;
        let end = file.row_groups().min(current + ROW_GROUPS_AHEAD);
        let new = shared.fetched_until.fetch_max(end, Ordering::Relaxed).max(current)..end;
        let wanted = new.filter(|&group| self.may_pass(file, group) && file.live_rows(group).count_set_bits() > 0);
        wanted.for_each(|group| file.expect(group, &self.columns));
    }

    fn read_with_hidden(
        &self,
        shared: &SharedFile,
        file: &DataFile,
        row_group: usize,
        rows: BooleanBuffer,
    ) -> Result<Batches<'_>> {
        let (place, logged, width) = (shared.place, &shared.rows.file, file.width());
        let path = self.snapshot.table().locate(&logged.path);
        let info = FileInfo { path, size: logged.size, modified: logged.modification_time.saturating_mul(1000) };
        let stored: Vec<_> = self.columns.iter().copied().filter(|column| *column < width).collect();
        let batches = file.read_rows(row_group, &stored, &rows, BATCH_ROWS)?;
        let mut positions = file.positions(row_group).enumerate().filter(move |(row, _)| rows.value(*row));
        Ok(Box::new(batches.map(move |batch| {
            let (_, mut arrays, count) = batch?.into_parts();
            let positions: Vec<_> = positions.by_ref().take(count).map(|(_, position)| position).collect();
            for (at, column) in self.columns.iter().enumerate().filter(|(_, column)| **column >= width) {
                arrays.insert(at, hidden_column(column - width, place, &info, &positions)?);
            }
            checked(Batch::new(arrays, count))
        })))
    }

    /// Two workers that come at once both open the file, rather than one wait for the other.
    fn open(&self, shared: &SharedFile) -> Result<Arc<DataFile>> {
        let opened = || shared.opened.lock();
        let known = opened().file.clone();
        let opener = self.opener.get_or_init(|| self.snapshot.opener(self.files.iter().map(|file| &file.rows.file)));
        let file = known.map_or_else(|| opener.open_rows(&shared.rows).map(Arc::new), Ok)?;
        let mut opened = opened();
        opened.shares_begun += 1;
        opened.file = (opened.shares_begun < shared.shares).then(|| file.clone());
        Ok(file)
    }
}

impl Morsels for TableScan {
    fn count(&self) -> usize {
        self.files.last().map_or(0, |last| last.first_morsel + last.shares)
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        let shared = &self.files[self.files.partition_point(|file| file.first_morsel <= morsel) - 1];
        let file = self.open(shared)?;
        let share = morsel - shared.first_morsel;
        let [first, end] = [share, share + 1].map(|share| (share * file.row_groups()).div_ceil(shared.shares));
        Ok(Box::new((first..end).flat_map(move |row_group| -> Batches {
            self.read_row_group(shared, &file, row_group).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        })))
    }

    fn restrict(&mut self, column: usize, low: &Scalar, high: &Scalar) {
        self.skip_by(Test::between(self.columns[column], low, high));
    }

    /// A file that compresses very well is still as much work as its values are many.
    fn estimated_bytes(&self) -> u64 {
        let row_bytes = (self.columns.len() * size_of::<u32>()) as u64;
        let bytes = |file: &AddFile| file.size.max(file.live_rows().unwrap_or(0).saturating_mul(row_bytes));
        self.files.iter().map(|file| bytes(&file.rows.file)).fold(0, u64::saturating_add)
    }
}

/// Storage checks every type but the variant, which to it is two columns of bytes.
fn checked(batch: Batch) -> Result<Batch> {
    batch.check_variants()?;
    Ok(batch)
}

/// Errs on the side of too many: a share with no row group costs next to nothing.
fn shares(file: &AddFile) -> usize {
    const SHARE_BYTES: u64 = 4 << 20;
    const SHARE_ROWS: u64 = 64 << 10;
    const MAX_SHARES: u64 = 1024;
    file.size.div_ceil(SHARE_BYTES).max(file.rows().unwrap_or(0).div_ceil(SHARE_ROWS)).clamp(1, MAX_SHARES) as usize
}
