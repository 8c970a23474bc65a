//! Taking rows out of a table's files: by deletion vectors, or else by writing the files again without them.

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use deltaic_storage::delta::{AddFile, Transaction};
use deltaic_vector::BATCH_ROWS;
use rayon::prelude::*;
use roaring::RoaringTreemap;

use crate::Result;

const BYTES_PER_WRITER: u64 = 8 << 20;

/// Where the other rows of the files are now.
pub(crate) enum Survivors {
    /// Where they were, in these files with new vectors.
    InPlace(Vec<AddFile>),
    Copied(Vec<AddFile>),
}

/// A file, and the positions of the rows that are to go.
pub(crate) type Removal = (AddFile, RoaringTreemap);

/// Takes the live rows at some positions out of each file.
pub(crate) fn remove_rows(transaction: &mut Transaction, rows: Vec<Removal>) -> Result<Survivors> {
    remove_rows_with(transaction, rows, |transaction, rows| copy_survivors(transaction, rows))
}

/// The same, with `copy` in the place of [`copy_survivors`].
pub(crate) fn remove_rows_with(
    transaction: &mut Transaction,
    mut rows: Vec<Removal>,
    copy: impl FnOnce(&mut Transaction, &[Removal]) -> Result<Vec<AddFile>>,
) -> Result<Survivors> {
    let emptied = rows.extract_if(.., |(file, positions)| file.live_rows() == Some(positions.len()));
    emptied.for_each(|(file, _)| transaction.remove(&file));
    let bytes = AddFile::total_size(rows.iter().map(|(file, _)| file));
    // A vector needs its file's row count, which another tool may not have logged.
    let counted = rows.iter().all(|(file, _)| file.rows().is_some());
    if rows.is_empty() || (counted && transaction.prefers_vectors(bytes)) {
        return Ok(Survivors::InPlace(transaction.delete_rows(rows)?));
    }
    let copies = copy(transaction, &rows)?;
    rows.iter().for_each(|(file, _)| transaction.remove(file));
    transaction.add(copies.clone());
    Ok(Survivors::Copied(copies))
}

/// New files of the rows that stay.
pub(crate) fn copy_survivors(transaction: &Transaction, rows: &[Removal]) -> Result<Vec<AddFile>> {
    let copy = |files: &[Removal]| {
        let mut writer = transaction.writer();
        for (file, removed) in files {
            read_positions(transaction, file, |at| !removed.contains(at), |batch| Ok(writer.write(&batch)?))?;
        }
        Ok(writer.finish()?)
    };
    let bytes = AddFile::total_size(rows.iter().map(|(file, _)| file));
    let writers = ((bytes / BYTES_PER_WRITER) as usize).clamp(1, rayon::current_num_threads());
    Ok(rows.par_chunks(rows.len().div_ceil(writers).max(1)).map(copy).collect::<Result<Vec<_>>>()?.concat())
}

/// Shows `visit` all the columns of a file's live rows at the positions that are `wanted`.
pub(crate) fn read_positions(
    transaction: &Transaction,
    file: &AddFile,
    wanted: impl Fn(u64) -> bool,
    mut visit: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let file = transaction.open(file)?;
    let columns = Vec::from_iter(0..file.width());
    for row_group in 0..file.row_groups() {
        let rows = &BooleanBuffer::from_iter(file.positions(row_group).map(&wanted)) & &file.live_rows(row_group);
        file.read_rows(row_group, &columns, &rows, BATCH_ROWS)?.try_for_each(|batch| visit(batch?))?;
    }
    Ok(())
}
