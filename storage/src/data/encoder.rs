//! Writing a Parquet file: zstd at level 1, version 1 pages, and a dictionary only where values repeat.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::strings::StringColumn;
use super::{leaf_count, seal};
use crate::Error;

/// A row group is the unit of a scan's work, and is held in memory until it is whole.
const ROW_GROUP_ROWS: usize = 128 << 10;
const ROW_GROUP_BYTES: usize = 32 << 20;
/// Rows between two looks at a row group's size.
const STEP_ROWS: usize = 8192;
/// Small enough that a page is still in the cache when it is compressed.
const PAGE_BYTES: usize = 256 << 10;
/// Footers keep this much of a string: more than the 33 characters that the log's bounds are cut from.
pub(super) const BOUND_BYTES: usize = 160;
const SAMPLE_ROWS: usize = 4096;
/// Less than this is compressed sooner than another thread wakes.
const SHARED_END_BYTES: usize = 256 << 10;

pub(crate) struct Encoder<W: Write + Send> {
    file: SerializedFileWriter<Counted<W>>,
    factory: ArrowRowGroupWriterFactory,
    /// The open row group. Empty between row groups.
    columns: Vec<Column>,
    open_rows: usize,
    open_bytes: usize,
}

enum Column {
    Strings(Box<StringColumn>),
    /// One writer a leaf.
    Other(Vec<ArrowColumnWriter>),
}

/// A column's compressed pages, with the footer's entries for them.
enum Closed {
    Strings(Bytes, Box<ColumnCloseResult>),
    Other(Vec<ArrowColumnChunk>),
}

pub(super) fn zstd_level() -> Result<ZstdLevel> {
    ZstdLevel::try_new(1)
}

impl<W: Write + Send> Encoder<W> {
    /// A file for batches like `sample`, which decides the encodings and is not written.
    pub fn new(out: W, sample: &RecordBatch) -> Result<Self> {
        let schema = ArrowSchemaConverter::new().convert(sample.schema_ref())?;
        let mut properties = WriterProperties::builder()
            .set_writer_version(WriterVersion::PARQUET_1_0)
            .set_compression(Compression::ZSTD(zstd_level()?))
            .set_data_page_size_limit(PAGE_BYTES)
            .set_statistics_truncate_length(Some(BOUND_BYTES));
        let mut distinct = Vec::new();
        sample.columns().iter().for_each(|column| judge_leaves(column, &mut distinct));
        for (leaf, _) in schema.columns().iter().zip(distinct).filter(|(_, distinct)| *distinct) {
            properties = properties.set_column_dictionary_enabled(leaf.path().clone(), false);
        }
        let file = SerializedFileWriter::new(
            Counted { out, bytes: 0 },
            schema.root_schema_ptr(),
            Arc::new(properties.build()),
        )?;
        let factory = ArrowRowGroupWriterFactory::try_new(&file, sample.schema())?;
        Ok(Self { file, factory, columns: Vec::new(), open_rows: 0, open_bytes: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while done < batch.num_rows() {
            if self.columns.is_empty() {
                self.start_row_group(batch.schema_ref())?;
            }
            let rows = (batch.num_rows() - done).min(STEP_ROWS).min(ROW_GROUP_ROWS - self.open_rows);
            let mut bytes = 0;
            for ((field, values), column) in
                batch.schema_ref().fields().iter().zip(batch.columns()).zip(&mut self.columns)
            {
                bytes += column.write(field, &values.slice(done, rows))?;
            }
            done += rows;
            self.open_rows += rows;
            self.open_bytes = bytes;
            if self.open_rows == ROW_GROUP_ROWS || bytes >= ROW_GROUP_BYTES {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    fn start_row_group(&mut self, schema: &Schema) -> Result<()> {
        let writers = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        let mut leaves = writers.into_iter().zip(self.file.schema_descr().columns());
        for field in schema.fields() {
            let own = leaves.by_ref().take(leaf_count(field.data_type()));
            match field.data_type() {
                DataType::Utf8View => self.columns.extend(own.map(|(_, leaf)| {
                    let uses_dictionary = self.file.properties().dictionary_enabled(leaf.path());
                    Column::Strings(Box::new(StringColumn::new(leaf.clone(), uses_dictionary)))
                })),
                _ => self.columns.push(Column::Other(own.map(|(writer, _)| writer).collect())),
            }
        }
        Ok(())
    }

    pub fn end_row_group(&mut self) -> Result<()> {
        let columns = std::mem::take(&mut self.columns);
        self.append_row_group(columns.into_iter().map(Column::close))
    }

    fn append_row_group(&mut self, columns: impl ExactSizeIterator<Item = Result<Closed>>) -> Result<()> {
        if columns.len() == 0 {
            return Ok(());
        }
        (self.open_rows, self.open_bytes) = (0, 0);
        let mut row_group = self.file.next_row_group()?;
        for column in columns {
            match column? {
                Closed::Strings(bytes, entry) => row_group.append_column(&bytes, *entry)?,
                Closed::Other(leaves) => {
                    leaves.into_iter().try_for_each(|leaf| leaf.append_to_row_group(&mut row_group))?;
                }
            }
        }
        row_group.close().map(drop)
    }

    /// About the size of the row group that has not ended.
    pub fn open_bytes(&self) -> usize {
        self.open_bytes
    }

    /// The size of the row groups that have ended.
    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    pub fn finish(mut self) -> Result<Written<W>> {
        // All of a small file is in its last pages and dictionaries, and nothing else is left to do.
        if self.open_bytes >= SHARED_END_BYTES && rayon::current_thread_index().is_some() {
            let closed = Vec::from_par_iter(self.columns.par_drain(..).with_max_len(1).map(Column::close));
            self.append_row_group(closed.into_iter())?;
        }
        self.end_row_group()?;
        let row_groups = self.file.flushed_row_groups().to_vec();
        let Counted { out, bytes } = self.file.into_inner()?;
        Ok(Written { out, size: bytes, row_groups })
    }
}

impl Encoder<Vec<u8>> {
    /// As [`Self::finish`], with a checksum for [`ParquetFile::check_seal`](super::ParquetFile::check_seal).
    pub fn finish_sealed(mut self) -> Result<Written<Vec<u8>>> {
        self.file.append_key_value_metadata(seal::blank());
        let mut written = self.finish()?;
        seal::fill(&mut written.out);
        Ok(written)
    }
}

impl Column {
    /// Gives about the bytes that the column then holds.
    fn write(&mut self, field: &Field, values: &ArrayRef) -> Result<usize> {
        match self {
            Self::Strings(column) => column.write(values.as_string_view()).map(|()| column.bytes()),
            Self::Other(writers) => {
                compute_leaves(field, values)?
                    .iter()
                    .zip(&mut *writers)
                    .try_for_each(|(leaf, writer)| writer.write(leaf))?;
                Ok(writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum())
            }
        }
    }

    fn close(self) -> Result<Closed> {
        let close_leaf = |writer: ArrowColumnWriter| {
            let mut leaf = writer.close()?;
            drop_bounds_that_omit_nan(leaf.close_mut()).map(|()| leaf)
        };
        match self {
            Self::Strings(column) => column.close().map(|(bytes, entry)| Closed::Strings(bytes, entry.into())),
            Self::Other(writers) => writers.into_iter().map(close_leaf).collect::<Result<_>>().map(Closed::Other),
        }
    }
}

pub(crate) struct Written<W> {
    pub out: W,
    pub size: u64,
    pub row_groups: Vec<RowGroupMetaData>,
}

/// The Parquet writer gives back its output or its final size, but not both.
struct Counted<W> {
    out: W,
    bytes: u64,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|taken| self.bytes += *taken as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Error {
    /// What went wrong in an [`Encoder`] that wrote to `path`.
    pub(crate) fn encoding(path: &str, error: ParquetError) -> Self {
        let source = match error {
            ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
            other => io::Error::other(other),
        };
        Self::Io { action: "write", path: path.to_owned(), source }
    }
}

/// NaN is Spark's greatest value. A reader that skipped by bounds without it would lose its rows.
fn drop_bounds_that_omit_nan(chunk: &mut ColumnCloseResult) -> Result<()> {
    fn counts<T>(of: &ValueStatistics<T>) -> ValueStatistics<T> {
        ValueStatistics::new(None, None, None, of.null_count_opt(), false).with_nan_count(of.nan_count_opt())
    }
    let without_bounds = match chunk.metadata.statistics().filter(|statistics| statistics.nan_count_opt() > Some(0)) {
        Some(Statistics::Float(of)) => Statistics::Float(counts(of)),
        Some(Statistics::Double(of)) => Statistics::Double(counts(of)),
        _ => return Ok(()),
    };
    chunk.metadata = chunk.metadata.clone().into_builder().set_statistics(without_bounds).build()?;
    chunk.column_index = None;
    Ok(())
}

/// Notes for each leaf of `array` whether its values are mostly distinct.
fn judge_leaves(array: &dyn Array, distinct: &mut Vec<bool>) {
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().for_each(|field| judge_leaves(field, distinct)),
        DataType::List(_) => judge_leaves(array.as_list::<i32>().values(), distinct),
        DataType::Map(..) => judge_leaves(array.as_map().entries(), distinct),
        _ => distinct.push(is_mostly_distinct(&array.slice(0, array.len().min(SAMPLE_ROWS)))),
    }
}

fn is_mostly_distinct(sample: &dyn Array) -> bool {
    let mut hashes: Vec<u64> = match (sample.data_type(), sample.data_type().primitive_width()) {
        (DataType::Utf8View, _) => sample.as_string_view().iter().flatten().map(str::as_bytes).map(xxh3_64).collect(),
        (DataType::BinaryView, _) => sample.as_binary_view().iter().flatten().map(xxh3_64).collect(),
        (_, Some(width)) => {
            let data = sample.to_data();
            let values = data.buffers()[0].chunks_exact(width).skip(data.offset()).take(data.len());
            values.enumerate().filter(|(row, _)| data.is_valid(*row)).map(|(_, value)| xxh3_64(value)).collect()
        }
        _ => return false,
    };
    let values = hashes.len();
    hashes.sort_unstable();
    hashes.dedup();
    hashes.len() * 5 > values * 4
}
