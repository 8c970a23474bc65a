//! Reading a Parquet file, whoever wrote it.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Field, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::basic::{ColumnOrder, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};

use super::chunks::Chunks;
use super::convert::convert;
use super::flat::FlatColumn;
use super::guard::decode;
use super::pages::{self, PageStatistics};
use super::types::{decoded_field, engine_field, find_stored};
use super::{Summary, leaf_count, seal};
use crate::store::{ReadAt, Store};
use crate::{Error, Result};

/// Most footers fit in this much, and so take one call.
const FOOTER_GUESS_BYTES: u64 = 32 << 10;
/// The footer's length and the magic number.
const TRAILER_BYTES: usize = 8;

/// An open file and its footer. Any number of threads may read its row groups at once.
#[derive(Clone)]
pub struct ParquetFile {
    path: Arc<str>,
    file: Arc<dyn ReadAt>,
    metadata: ArrowReaderMetadata,
    schema: SchemaRef,
    /// The position of each row group's first row, and then the number of rows.
    starts: Arc<[u64]>,
    /// For each top-level column, the place of its first leaf.
    first_leaves: Arc<[usize]>,
}

impl ParquetFile {
    pub fn open(store: &dyn Store, path: &str) -> Result<Self> {
        let file = store.open(path)?;
        let footer = read_footer(file.as_ref(), path)?;
        let metadata = decode(path, || {
            let metadata = without_false_dictionaries(ParquetMetaDataReader::decode_metadata(&footer)?)?;
            let columns = metadata.file_metadata().schema_descr();
            // Like Spark, go by the Parquet types alone, not by an Arrow schema that a writer left beside them.
            let default = parquet_to_arrow_schema(columns, None)?;
            let mut leaves = columns.columns().iter();
            let fields: Vec<_> = default.fields().iter().map(|field| decoded_field(field, &mut leaves)).collect();
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            ArrowReaderMetadata::try_new(Arc::new(metadata), options)
        })?;
        let schema = Arc::new(Schema::new(metadata.schema().fields().iter().map(engine_field).collect::<Vec<_>>()));
        let starts = row_starts(metadata.metadata().row_groups())
            .ok_or_else(|| Error::damaged(path, "its footer's row counts do not agree with its columns"))?;
        let leaves = metadata.schema().fields().iter().map(|field| leaf_count(field.data_type()));
        let first_leaves = leaves.scan(0, |before, own| Some(std::mem::replace(before, *before + own))).collect();
        Ok(Self { path: path.into(), file, metadata, schema, starts: starts.into(), first_leaves })
    }

    /// Holds all the bytes against the file's checksum. Other writers' files have none, and pass.
    pub(crate) fn check_seal(&self) -> Result<()> {
        let mut pairs = self.metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let Some(pair) = pairs.find(|pair| pair.key == seal::KEY) else { return Ok(()) };
        match seal::holds(&self.file.read_range(0..self.file.size())?, pair.value.as_deref().unwrap_or_default()) {
            true => Ok(()),
            false => Err(Error::damaged(&*self.path, "it does not match its checksum")),
        }
    }

    /// The file's columns in the engine's types, all nullable. A column of a type that Spark lacks (TIME,
    /// INTERVAL, a decimal of over 38 digits) keeps Arrow's type for it, for the caller to refuse or leave out.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn has_field_ids(&self) -> bool {
        self.metadata.parquet_schema().root_schema().get_fields().iter().any(|field| field.get_basic_info().has_id())
    }

    pub fn row_groups(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self) -> u64 {
        self.starts[self.row_groups()]
    }

    /// The positions in the file of a row group's rows.
    pub fn positions(&self, row_group: usize) -> Range<u64> {
        self.starts[row_group]..self.starts[row_group + 1]
    }

    /// The rows of one row group as `wanted`. Columns and struct fields are found by name, in any letter case,
    /// and are NULL where the file lacks them. A stored type is converted only where no value changes.
    pub fn read(&self, row_group: usize, wanted: &SchemaRef, batch_rows: usize) -> Result<ParquetBatches> {
        self.read_rows(row_group, wanted, None, batch_rows)
    }

    /// As [`Self::read`], of only the rows that `rows` has set. A page that has none of them is not decompressed.
    pub(crate) fn read_rows(
        &self,
        row_group: usize,
        wanted: &SchemaRef,
        rows: Option<&BooleanBuffer>,
        batch_rows: usize,
    ) -> Result<ParquetBatches> {
        let stored = self.metadata.schema().fields();
        let found: Vec<_> = wanted.fields().iter().map(|field| find_stored(stored, field)).collect();
        let mut roots: Vec<usize> = found.iter().flatten().copied().collect();
        roots.sort_unstable();
        roots.dedup();
        let batch_rows = batch_rows.max(1);
        let positions = self.positions(row_group);
        let all = positions.end - positions.start;
        let rows_left = rows.map_or(all, |rows| rows.count_set_bits() as u64);
        let rows = rows.filter(|_| rows_left < all);
        let needs_decoder = !roots.is_empty() && rows_left > 0;
        let decoder = needs_decoder.then(|| self.decoder(row_group, &roots, rows, batch_rows)).transpose()?;
        Ok(ParquetBatches {
            path: self.path.clone(),
            decoder,
            sources: found.iter().map(|root| roots.binary_search(root.as_ref()?).ok()).collect(),
            wanted: wanted.clone(),
            batch_rows,
            rows_left,
        })
    }

    fn decoder(
        &self,
        row_group: usize,
        roots: &[usize],
        rows: Option<&BooleanBuffer>,
        batch_rows: usize,
    ) -> Result<Decoder> {
        let (columns, stored) = (self.metadata.parquet_schema(), self.metadata.schema().fields());
        let ranges = self.ranges(row_group, &ProjectionMask::roots(columns, roots.iter().copied()));
        let ranges = ranges.ok_or_else(|| Error::damaged(&*self.path, "a column has no place"))?;
        let chunks = Chunks::fetch(self.file.clone(), ranges)?;
        let open = |&root: &usize| match self.top_level_chunk(row_group, root) {
            Some(chunk) => decode(&self.path, || FlatColumn::open(&chunks, chunk, stored[root].data_type(), rows)),
            None => Ok(None),
        };
        let flat = roots.iter().map(open).collect::<Result<Vec<_>>>()?;
        let others = Vec::from_iter(roots.iter().zip(&flat).filter(|(_, flat)| flat.is_none()).map(|(root, _)| *root));
        if others.is_empty() {
            return Ok(Decoder { flat, general: None, chunks });
        }
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), self.metadata.clone())
            .with_row_groups(vec![row_group])
            .with_projection(ProjectionMask::roots(columns, others))
            .with_batch_size(batch_rows);
        if let Some(rows) = rows {
            builder = builder.with_row_selection(RowSelection::from_boolean_buffer(rows.clone()));
        }
        Ok(Decoder { flat, general: Some(decode(&self.path, || builder.build())?), chunks })
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    /// Starts to fetch columns that will probably be read soon.
    pub(crate) fn expect<'a>(&self, row_group: usize, wanted: impl Iterator<Item = &'a Field>) {
        let roots = wanted.filter_map(|field| find_stored(self.metadata.schema().fields(), field));
        let ranges = self.ranges(row_group, &ProjectionMask::roots(self.metadata.parquet_schema(), roots));
        self.file.expect(&ranges.unwrap_or_default());
    }

    fn ranges(&self, row_group: usize, mask: &ProjectionMask) -> Option<Vec<Range<u64>>> {
        let columns = self.row_group(row_group).columns().iter().enumerate();
        columns.filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, column)| byte_range(column)).collect()
    }

    /// What the footer says of a top-level column in a row group. Nothing, unless it is stored in `field`'s own type.
    pub(crate) fn summary(&self, row_group: usize, field: &Field) -> Summary {
        self.flat_chunk(row_group, field)
            .map_or_else(Summary::default, |chunk| Summary::of_chunk(chunk, field.data_type()))
    }

    /// The same for each page. None where the file has no index of them.
    pub(crate) fn pages(&self, row_group: usize, field: &Field) -> Result<Vec<PageStatistics>> {
        let Some(chunk) = self.flat_chunk(row_group, field) else { return Ok(Vec::new()) };
        let (Some(bounds), Some(offsets)) = (chunk.column_index_range(), chunk.offset_index_range()) else {
            return Ok(Vec::new());
        };
        let parts = self.file.read_ranges(&[bounds, offsets])?;
        decode(&self.path, || pages::decode(chunk, &parts[0], &parts[1], field.data_type()))
    }

    fn flat_chunk(&self, row_group: usize, field: &Field) -> Option<&ColumnChunkMetaData> {
        let stored = self.metadata.schema().fields();
        let root = find_stored(stored, field)?;
        let chunk = self.top_level_chunk(row_group, root).filter(|_| stored[root].data_type() == field.data_type())?;
        // Numbers have always been in one order. Bounds of bytes mean nothing unless the footer names theirs.
        let is_ordered = match self.metadata.metadata().file_metadata().column_order(self.first_leaves[root]) {
            ColumnOrder::UNKNOWN => false,
            ColumnOrder::UNDEFINED => {
                !matches!(chunk.column_type(), PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY)
            }
            _ => true,
        };
        is_ordered.then_some(chunk)
    }

    /// `None` if the column is nested.
    fn top_level_chunk(&self, row_group: usize, root: usize) -> Option<&ColumnChunkMetaData> {
        let is_nested = self.metadata.schema().field(root).data_type().is_nested();
        (!is_nested).then(|| self.row_group(row_group).column(self.first_leaves[root]))
    }

    /// How often the leaf at `path` is NULL in a row group, if the footer says.
    pub(crate) fn null_count(&self, row_group: usize, path: &[&str]) -> Option<u64> {
        let column = self.row_group(row_group).columns().iter().find(|column| column.column_path().parts() == path);
        column?.statistics()?.null_count_opt()
    }

    fn row_group(&self, row_group: usize) -> &RowGroupMetaData {
        self.metadata.metadata().row_group(row_group)
    }
}

/// The batches of one row group. They end after an error.
pub struct ParquetBatches {
    path: Arc<str>,
    /// `None` where no wanted column is stored.
    decoder: Option<Decoder>,
    /// For each wanted column, its place among the decoded ones.
    sources: Vec<Option<usize>>,
    wanted: SchemaRef,
    batch_rows: usize,
    rows_left: u64,
}

struct Decoder {
    /// For each stored column that is wanted. `None` for those of the `general` decoder.
    flat: Vec<Option<FlatColumn>>,
    general: Option<ParquetRecordBatchReader>,
    chunks: Chunks,
}

impl Decoder {
    /// Its columns, and how many rows they have: from 1 to `rows`.
    fn next(&mut self, path: &str, mut rows: usize) -> Result<(Vec<ArrayRef>, usize)> {
        let mut others = Vec::new();
        if let Some(reader) = &mut self.general {
            let batch = decode(path, || reader.next().transpose());
            let batch = batch.map_err(|error| self.chunks.take_failure().unwrap_or(error))?;
            let batch = batch.filter(|batch| (1..=rows).contains(&batch.num_rows()));
            let batch = batch.ok_or_else(|| Error::damaged(path, "its pages and its footer count different rows"))?;
            (_, others, rows) = batch.into_parts();
        }
        let mut others = others.into_iter();
        let columns = self.flat.iter_mut().filter_map(|flat| match flat {
            Some(flat) => Some(flat.next(rows)),
            None => others.next().map(Ok),
        });
        Ok((decode(path, || columns.collect::<Result<_, _>>())?, rows))
    }
}

impl Iterator for ParquetBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.rows_left.min(self.batch_rows as u64);
        (rows > 0).then(|| {
            let batch = self.next_batch(rows as usize);
            self.rows_left = batch.as_ref().map_or(0, |batch| self.rows_left - batch.num_rows() as u64);
            batch
        })
    }
}

impl ParquetBatches {
    /// Of at most `rows` rows.
    fn next_batch(&mut self, rows: usize) -> Result<RecordBatch> {
        let path = &*self.path;
        let (decoded, rows) = self.decoder.as_mut().map_or(Ok((Vec::new(), rows)), |it| it.next(path, rows))?;
        let columns = self.wanted.fields().iter().zip(&self.sources).map(|(field, source)| match source {
            Some(source) => convert(&decoded[*source], field.data_type())
                .map_err(|reason| Error::refused(path, format!("column `{}`: {reason}", field.name()))),
            None => Ok(new_null_array(field.data_type(), rows)),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.wanted.clone(), columns.collect::<Result<_>>()?, &options)
            .map_err(|error| Error::refused(path, error))
    }
}

fn read_footer(file: &dyn ReadAt, path: &str) -> Result<Bytes> {
    let size = file.size();
    let tail = file.read_range(size.saturating_sub(FOOTER_GUESS_BYTES)..size)?;
    let length = match tail.last_chunk::<TRAILER_BYTES>() {
        Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => u32::from_le_bytes([a, b, c, d]),
        Some([.., b'P', b'A', b'R', b'E']) => return Err(Error::unsupported(path, "Parquet encryption")),
        _ => return Err(Error::damaged(path, "it does not end as a Parquet file does")),
    };
    let before_trailer = tail.len() - TRAILER_BYTES;
    if let Some(start) = before_trailer.checked_sub(length as usize) {
        return Ok(tail.slice(start..before_trailer));
    }
    let end = size - TRAILER_BYTES as u64;
    let start =
        end.checked_sub(length.into()).ok_or_else(|| Error::damaged(path, "its footer is longer than itself"))?;
    file.read_range(start..end)
}

/// Some writers give a column without a dictionary the offset 0 for one, where the decoder would look for its pages.
fn without_false_dictionaries(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let mut builder = metadata.into_builder();
    let mut row_groups = builder.take_row_groups();
    for column in row_groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        if column.dictionary_page_offset() == Some(0) {
            *column = column.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(builder.set_row_groups(row_groups).build())
}

fn row_starts(row_groups: &[RowGroupMetaData]) -> Option<Vec<u64>> {
    let mut starts = vec![0_u64];
    for group in row_groups {
        let agrees = |column: &ColumnChunkMetaData| match column.column_descr().max_rep_level() {
            0 => column.num_values() == group.num_rows(),
            _ => column.num_values() >= group.num_rows(),
        };
        // Readers keep a bit for each row of a row group.
        let rows =
            u32::try_from(group.num_rows()).ok().map(u64::from).filter(|_| group.columns().iter().all(agrees))?;
        starts.push(starts.last()?.checked_add(rows)?);
    }
    Some(starts)
}

fn byte_range(column: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(column.dictionary_page_offset().unwrap_or(column.data_page_offset())).ok()?;
    Some(start..start + u64::try_from(column.compressed_size()).ok()?)
}
