//! Reading a table's rows from one of its files.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use arrow_select::take::take;
use roaring::RoaringTreemap;

use super::columns::Columns;
use super::schema::Mapping;
use super::{AddFile, FileRows, Table, feed_fields, partition, vector};
use crate::data::{ColumnStatistics, PageStatistics, ParquetFile, relabel};
use crate::{Error, Result};

/// A Parquet file under a table's schema, with its partition values and its deletion vector. Cheap to clone.
#[derive(Clone)]
pub struct DataFile {
    path: Arc<str>,
    parquet: ParquetFile,
    columns: Arc<Columns>,
    /// For each column, its one value if it has only one, as a partition column has.
    constants: Arc<[Option<ArrayRef>]>,
    deleted: Arc<RoaringTreemap>,
    /// If only some rows are wanted, which are then few: those.
    only: Option<Arc<RoaringTreemap>>,
}

impl DataFile {
    pub(super) fn open(table: &Table, file: &AddFile, columns: &Arc<Columns>) -> Result<Self> {
        let path = table.locate(&file.path);
        let parquet = ParquetFile::open(table.store(), &path)?;
        if columns.mapping == Mapping::Id && !parquet.has_field_ids() {
            return Err(Error::refused(path, "its table maps columns by id, and it has no field ids"));
        }
        let deleted = vector::deleted_rows(table, file)?;
        if deleted.max().is_some_and(|last| last >= parquet.rows()) {
            return Err(Error::damaged(path, "its deletion vector names a row that it does not have"));
        }
        let constants = columns.physical.fields().iter().map(|field| partition::value_in(file, field).transpose());
        let constants = constants.collect::<Result<_, _>>().map_err(|reason| Error::damaged(&path, reason))?;
        Ok(Self {
            path: path.into(),
            parquet,
            columns: columns.clone(),
            constants,
            deleted: Arc::new(deleted),
            only: None,
        })
    }

    pub(super) fn open_rows(table: &Table, rows: &FileRows, columns: &Arc<Columns>) -> Result<Self> {
        let mut file = Self::open(table, &rows.file, columns)?;
        if let Some(less) = &rows.less {
            file.only = Some(Arc::new(vector::deleted_rows(table, less)? - &*file.deleted));
        }
        if let Some(mark) = rows.mark {
            file.columns = Arc::new(columns.followed_by(&feed_fields()));
            file.constants = file.constants.iter().cloned().chain(mark.values()).collect();
        }
        Ok(file)
    }

    /// How many columns it has.
    pub fn width(&self) -> usize {
        self.constants.len()
    }

    pub fn row_groups(&self) -> usize {
        self.parquet.row_groups()
    }

    /// The positions in the file of a row group's rows, deleted ones too.
    pub fn positions(&self, row_group: usize) -> Range<u64> {
        self.parquet.positions(row_group)
    }

    /// What is known of a column in a row group without reading it.
    pub fn statistics(&self, row_group: usize, column: usize) -> ColumnStatistics {
        let Some(field) = self.columns.physical.fields().get(column) else { return ColumnStatistics::UNKNOWN };
        let positions = self.positions(row_group);
        match &self.constants[column] {
            Some(value) => ColumnStatistics::of_constant(value.clone()),
            None => self
                .parquet
                .summary(row_group, field)
                .into_statistics(field.data_type(), Some(positions.end - positions.start)),
        }
    }

    /// The same for each of its pages. None where the file does not tell.
    pub fn pages(&self, row_group: usize, column: usize) -> Result<Vec<PageStatistics>> {
        match self.constants.get(column) {
            Some(None) => self.parquet.pages(row_group, self.columns.physical.field(column)),
            _ => Ok(Vec::new()),
        }
    }

    /// Whether reading waits for round trips, so that [`Self::expect`] pays.
    pub fn is_remote(&self) -> bool {
        self.parquet.is_remote()
    }

    /// Starts to fetch `columns` of a row group.
    pub fn expect(&self, row_group: usize, columns: &[usize]) {
        let stored = columns.iter().filter(|column| matches!(self.constants.get(**column), Some(None)));
        self.parquet.expect(row_group, stored.map(|column| self.columns.physical.field(*column)));
    }

    /// A bit for each row of a row group, set unless the row is deleted.
    pub fn live_rows(&self, row_group: usize) -> BooleanBuffer {
        let positions = self.positions(row_group);
        let rows = (positions.end - positions.start) as usize;
        let (listed, are_live) = self.only.as_ref().map_or((&self.deleted, false), |only| (only, true));
        let (mut live, mut listed) = (BooleanBufferBuilder::new(rows), listed.iter());
        live.append_n(rows, !are_live);
        listed.advance_to(positions.start);
        for position in listed.take_while(|position| *position < positions.end) {
            live.set_bit((position - positions.start) as usize, are_live);
        }
        live.finish()
    }

    /// The live rows of a row group, in batches of 1 to `batch_rows` rows. `columns` are places in the table's
    /// schema, in any order. The batches' fields are all nullable: other writers do not always keep `NOT NULL`.
    pub fn read(
        &self,
        row_group: usize,
        columns: &[usize],
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        self.read_rows(row_group, columns, &self.live_rows(row_group), batch_rows)
    }

    /// As [`Self::read`], of the rows that `rows` has set: some of [`Self::live_rows`].
    pub fn read_rows(
        &self,
        row_group: usize,
        columns: &[usize],
        rows: &BooleanBuffer,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let field = |schema: &Schema, column: usize| schema.field(column).clone().with_nullable(true);
        let wanted = columns.iter().map(|column| field(&self.columns.logical, *column));
        let stored = columns.iter().filter(|column| self.constants[**column].is_none());
        let stored = stored.map(|column| field(&self.columns.physical, *column));
        let [wanted, stored] = [Vec::from_iter(wanted), Vec::from_iter(stored)].map(|it| Arc::new(Schema::new(it)));
        let (file, columns) = (self.clone(), columns.to_vec());
        let batches = self.parquet.read_rows(row_group, &stored, Some(rows), batch_rows)?;
        Ok(batches.map(move |batch| {
            file.complete(batch?, &columns, &wanted).map_err(|error| Error::damaged(&*file.path, error))
        }))
    }

    /// Puts the partition columns among the stored ones, and gives nested fields their logical names.
    fn complete(&self, stored: RecordBatch, columns: &[usize], wanted: &SchemaRef) -> Result<RecordBatch, ArrowError> {
        let (_, mut arrays, rows) = stored.into_parts();
        for (place, column) in columns.iter().enumerate() {
            if let Some(value) = &self.constants[*column] {
                arrays.insert(place, take(value, &UInt32Array::from_value(0, rows), None)?);
            } else {
                arrays[place] = relabel(&arrays[place], wanted.field(place).data_type())?;
            }
        }
        RecordBatch::try_new_with_options(wanted.clone(), arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))
    }
}
