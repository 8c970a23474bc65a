//! The columns that a scan can give besides a table's own: `_metadata`, and then the id of each row.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StructArray, UInt32Array};
use arrow_select::take::take_arrays;
use deltaic_sql::plan::FileMetadata;
use deltaic_storage::store::FileInfo;
use deltaic_vector::{DataType, Field};

use crate::Result;

/// A row's id is the place of its file among the scanned ones, and then its position in so many bits.
const POSITION_BITS: u32 = 36;

/// They follow the table's own columns, in this order.
pub fn hidden_columns() -> [Field; 2] {
    [Field::new("_metadata", DataType::Struct(metadata_fields().into())), Field::new("_row_id", DataType::BigInt)]
}

/// The place of a row's file, and its position there.
pub(crate) fn split_row_id(id: u64) -> (usize, u64) {
    ((id >> POSITION_BITS) as usize, id & ((1 << POSITION_BITS) - 1))
}

/// The hidden column number `which`, for the rows at `positions` of the file at `place`.
pub(super) fn hidden_column(which: usize, place: usize, file: &FileInfo, positions: &[u64]) -> Result<ArrayRef> {
    let after = |start: u64| Int64Array::from_iter_values(positions.iter().map(|at| (start + at).cast_signed()));
    if which > 0 {
        return Ok(Arc::new(after((place as u64) << POSITION_BITS)));
    }
    let file = FileMetadata { uri: file.uri(), size: file.size, modified: file.modified };
    let mut columns = take_arrays(&FileMetadata::columns(&[file]), &UInt32Array::from_value(0, positions.len()), None)?;
    columns.push(Arc::new(after(0)));
    Ok(Arc::new(StructArray::new(metadata_fields().iter().map(Field::to_arrow).collect(), columns, None)))
}

fn metadata_fields() -> Vec<Field> {
    FileMetadata::fields().into_iter().chain([Field::new("row_index", DataType::BigInt)]).collect()
}
