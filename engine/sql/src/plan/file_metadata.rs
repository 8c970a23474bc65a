//! The hidden column `_metadata`, which tells the file that a row comes from.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringViewArray, TimestampMicrosecondArray};
use deltaic_vector::{DataType, Field};

pub struct FileMetadata {
    pub uri: String,
    pub size: u64,
    pub modified: i64,
}

impl FileMetadata {
    pub fn fields() -> Vec<Field> {
        vec![
            Field::new("file_path", DataType::String),
            Field::new("file_name", DataType::String),
            Field::new("file_size", DataType::BigInt),
            Field::new("file_block_start", DataType::BigInt),
            Field::new("file_block_length", DataType::BigInt),
            Field::new("file_modification_time", DataType::Timestamp),
        ]
    }

    /// A row for each file. Its block is the whole file, so that no value depends on how the work was cut.
    pub fn columns(files: &[Self]) -> Vec<ArrayRef> {
        let sizes = Arc::new(Int64Array::from_iter_values(files.iter().map(|file| file.size.cast_signed())));
        let modified = TimestampMicrosecondArray::from_iter_values(files.iter().map(|file| file.modified));
        vec![
            Arc::new(StringViewArray::from_iter_values(files.iter().map(|file| &file.uri))),
            Arc::new(files.iter().map(|file| file.uri.rsplit('/').next()).collect::<StringViewArray>()),
            sizes.clone(),
            Arc::new(Int64Array::from_value(0, files.len())),
            sizes,
            Arc::new(modified.with_data_type(DataType::Timestamp.to_arrow())),
        ]
    }
}
