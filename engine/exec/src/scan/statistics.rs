//! What a table's log tells the optimizer.

use arrow_array::ArrayRef;
use deltaic_sql::plan::{ColumnStatistics, Statistics};
use deltaic_storage::delta::{AddFile, FileRows, Snapshot};
use deltaic_vector::{DataType, RowCodec, Scalar};

use super::skipping::key;

/// Bounds are taken from this many files, spread over the table, so that planning costs the same however many it has.
const SAMPLED_FILES: usize = 16;
/// As many as writers log by default.
const BOUNDED_COLUMNS: usize = 32;

/// `None` if a file's rows were not counted.
pub fn table_statistics(snapshot: &Snapshot) -> Option<Statistics> {
    let rows =
        snapshot.files().iter().map(AddFile::live_rows).try_fold(0u64, |total, rows| total.checked_add(rows?))?;
    let sample = sample(snapshot.files().iter());
    let columns = bounded_columns(snapshot).map(|(column, data_type)| {
        let files =
            data_type.as_ref().map(|data_type| bounds(snapshot, &sample, column, data_type)).unwrap_or_default();
        let range = hull(&files).zip(data_type).map(|([least, greatest], data_type)| {
            (Scalar::at(&least.value, 0, data_type.clone()), Scalar::at(&greatest.value, 0, data_type))
        });
        let spans = files.iter().map(|[least, greatest]| span([least, greatest], &files, sample.len()));
        let file_span = (!files.is_empty()).then(|| spans.sum::<f64>() / files.len() as f64);
        ColumnStatistics { range, file_span, part_span: None }
    });
    Some(Statistics { rows, part: None, columns: columns.collect() })
}

/// Of some `rows` that the table has or had, as a part of its `whole`.
pub fn change_statistics(snapshot: &Snapshot, whole: Option<&Statistics>, rows: &[FileRows]) -> Statistics {
    const BYTES_PER_ROW: u64 = 20;
    let bytes = snapshot.size();
    let mut statistics = whole.cloned().unwrap_or(Statistics { rows: bytes / BYTES_PER_ROW, ..Statistics::default() });
    // The log does not repeat what it knew of a file that is removed.
    let rows_per_byte = if bytes == 0 { 1.0 / BYTES_PER_ROW as f64 } else { statistics.rows as f64 / bytes as f64 };
    let count = |rows: &FileRows| rows.count().unwrap_or((rows.file.size as f64 * rows_per_byte) as u64);
    statistics.part = Some(rows.iter().map(count).fold(0, u64::saturating_add));

    let (all, own) = (sample(snapshot.files().iter()), sample(rows.iter().map(|rows| &rows.file)));
    for ((column, data_type), known) in bounded_columns(snapshot).zip(&mut statistics.columns) {
        let Some(data_type) = data_type else { continue };
        let changed = bounds(snapshot, &own, column, &data_type);
        let covered = hull(&changed).filter(|_| changed.len() == own.len());
        known.part_span = covered.map(|covered| span(covered, &bounds(snapshot, &all, column, &data_type), all.len()));
    }
    statistics
}

struct Bound {
    value: ArrayRef,
    key: Vec<u8>,
}

fn sample<'a>(files: impl ExactSizeIterator<Item = &'a AddFile> + Clone) -> Vec<&'a AddFile> {
    let step = files.len().div_ceil(SAMPLED_FILES).max(1);
    files.clone().step_by(step).chain(files.last().filter(|_| step > 1)).collect()
}

pub(super) fn bounded_columns(snapshot: &Snapshot) -> impl Iterator<Item = (usize, Option<DataType>)> {
    snapshot.schema().fields().iter().take(BOUNDED_COLUMNS).map(|it| DataType::from_arrow(it.data_type())).enumerate()
}

/// The least and the greatest value of each file that tells them.
fn bounds(snapshot: &Snapshot, files: &[&AddFile], column: usize, data_type: &DataType) -> Vec<[Bound; 2]> {
    let codec = RowCodec::keys([data_type.clone()]);
    let known = files.iter().map(|file| snapshot.statistics(file, column));
    known
        .filter_map(|file| Some([file.min?, file.max?].map(|value| Bound { key: key(&codec, &value), value })))
        .collect()
}

fn hull(files: &[[Bound; 2]]) -> Option<[&Bound; 2]> {
    let side = |at: usize| files.iter().map(move |file| &file[at]);
    Some([side(0).min_by_key(|bound| &bound.key)?, side(1).max_by_key(|bound| &bound.key)?])
}

/// The share of `sampled` files that may hold a value of the range. Only `files` have known bounds.
fn span([least, greatest]: [&Bound; 2], files: &[[Bound; 2]], sampled: usize) -> f64 {
    let outside = files.iter().filter(|[start, end]| end.key < least.key || start.key > greatest.key).count();
    1.0 - outside as f64 / sampled.max(1) as f64
}
