//! Parquet and Avro files. They carry their types, so a file's columns are matched once and converted whole. Only the
//! columns that the query takes are converted, and those that have something to rescue if it takes the rescued column.

mod fit;

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch, new_null_array};
use arrow_schema::{Fields, Schema, SchemaRef};
use deltaic_storage::Error as StorageError;
use deltaic_storage::store::{FileInfo, Store};
use deltaic_vector::{Batch, DataType, Field};

use crate::avro::AvroReader;
use crate::column::Column;
use crate::infer::{Node, Record, Rules};
use crate::morsel::Slice;
use crate::names::Found;
use crate::notes::Notes;
use crate::options::{Format, Options};
use crate::origin::Origin;
use crate::parquet::ParquetReader;
use crate::rescued::Rescued;
use crate::target::{Decoded, Target};
use crate::{Error, Result};
use fit::{Match, Matches};

/// Adds a file's columns to `columns`.
pub(crate) fn observe(store: &dyn Store, path: &str, columns: &mut Record, rules: &Rules) -> Result<()> {
    let file = match Stored::open(store, path, &Slice::Whole, rules.format, rules.options) {
        Err(Error::Storage(error)) if is_ignored(&error, rules.options) => return Ok(()),
        file => file?,
    };
    for field in &file.fields() {
        let field = engine_field(path, field)?;
        if let Some(position) = columns.see(&field.name, rules) {
            columns.node(position).merge(Node::found(&field.data_type), rules);
        }
    }
    Ok(())
}

/// Whether an option says to go on without the file.
pub(crate) fn is_ignored(error: &StorageError, options: &Options) -> bool {
    match error {
        StorageError::NotFound { .. } => options.ignore_missing_files,
        StorageError::Damaged { .. } => options.ignore_corrupt_files,
        _ => false,
    }
}

/// A file's columns in the file's own types.
enum Stored {
    Parquet(Box<ParquetReader>),
    Avro(Box<AvroReader>),
}

impl Stored {
    fn open(store: &dyn Store, path: &str, slice: &Slice, format: Format, options: &Options) -> Result<Self> {
        Ok(match format {
            Format::Avro => Self::Avro(Box::new(AvroReader::open(store, path, options)?)),
            _ => Self::Parquet(Box::new(ParquetReader::open(store, path, slice)?)),
        })
    }

    fn fields(&self) -> Fields {
        match self {
            Self::Parquet(file) => file.fields(),
            Self::Avro(file) => file.fields(),
        }
    }

    fn next(&mut self, columns: &SchemaRef, most_rows: usize) -> Result<Option<RecordBatch>> {
        match self {
            Self::Parquet(file) => file.next(columns, most_rows),
            Self::Avro(file) => file.next(columns, most_rows),
        }
    }
}

pub(crate) struct TypedFile<'a> {
    target: &'a Target,
    origin: Origin<'a>,
    stored: Stored,
    /// The stored columns that are read, and where each goes.
    read: SchemaRef,
    matches: Vec<(String, Match)>,
}

impl<'a> TypedFile<'a> {
    pub fn open(
        store: &dyn Store,
        info: &'a FileInfo,
        slice: &Slice,
        format: Format,
        target: &'a Target,
        notes: &mut Notes,
    ) -> Result<Self> {
        let (path, options) = (&info.path, &target.options);
        let stored = Stored::open(store, path, slice, format, options)?;
        let origin = Origin::new(info, slice, target, notes)?;
        let matters = |field: &&arrow_schema::FieldRef| match target.names.find(field.name()).position() {
            Some(column) => origin.folder_value(column).is_none(),
            None => !options.ignores_unknown_names(),
        };
        let fields = stored.fields();
        let fields = fields.iter().filter(matters).map(|field| engine_field(path, field));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let matches = Matches::new(&fields, &target.data, &target.names, options)?;
        if let Some(column) = matches.growth(options.widens()) {
            target.meet_new_column(path, &column)?;
        }
        for (name, matched) in &matches.0 {
            if let (Match::Column(..), Found::OtherCase(_)) = (matched, target.names.find(name)) {
                notes.other_case(0, name, options);
            }
        }
        let taken = target.taken_data();
        let is_read = |matched: &Match| {
            matches!(matched, Match::Column(column, _) if taken[*column])
                || (matched.is_lossy() && target.takes_rescued())
        };
        let read = fields.iter().map(Field::to_arrow).zip(matches.0).filter(|(_, (_, matched))| is_read(matched));
        let (read, matches): (Vec<_>, _) = read.unzip();
        Ok(Self { target, origin, stored, read: Arc::new(Schema::new(read)), matches })
    }

    pub fn next(&mut self, notes: &mut Notes) -> Result<Option<Batch>> {
        let stored = self.stored.next(&self.read, self.target.batch_rows())?;
        stored.map(|stored| self.convert(&stored, notes)).transpose()
    }

    fn convert(&self, stored: &RecordBatch, notes: &mut Notes) -> Result<Batch> {
        let (target, rows) = (self.target, stored.num_rows());
        let mut data = vec![None; target.data.len()];
        for ((_, matched), stored) in self.matches.iter().zip(stored.columns()) {
            if let Match::Column(column, fit) = matched {
                data[*column] = Some(fit.convert(stored, &target.data[*column].data_type.to_arrow())?);
            }
        }
        let unused: ArrayRef = Arc::new(NullArray::new(rows));
        let nulls = |data_type: &DataType| new_null_array(&data_type.to_arrow(), rows);
        let filled = |((column, field), is_taken): ((Option<ArrayRef>, &Field), bool)| {
            column.unwrap_or_else(|| if is_taken { nulls(&field.data_type) } else { unused.clone() })
        };
        let decoded = Decoded {
            data: data.into_iter().zip(&target.data).zip(target.taken_data()).map(filled).collect(),
            rescued: self.rescue(stored, notes)?.unwrap_or_else(|| nulls(&DataType::String)),
            corrupt: if target.options.has_corrupt_column() { nulls(&DataType::String) } else { unused.clone() },
        };
        target.assemble(&decoded, &[(&self.origin, rows)])
    }

    /// The rescued column, unless there is nothing for it.
    fn rescue(&self, stored: &RecordBatch, notes: &mut Notes) -> Result<Option<ArrayRef>> {
        let target = self.target;
        let columns = self.matches.iter().zip(stored.columns());
        let lossy: Vec<_> = columns.filter(|((_, matched), _)| matched.is_lossy()).collect();
        if lossy.is_empty() && !self.origin.has_misfits() {
            return Ok(None);
        }
        let mut on_loss = |path: &str, wanted: Option<&DataType>, value: &str| match wanted {
            Some(wanted) => notes.mismatch(0, path, wanted, value, target.mismatch_outcome()),
            None if target.has_rescued() => notes.unmatched(0, path, "rescued"),
            None => {}
        };
        let (mut rescued, mut column) = (Rescued::default(), Column::new(&DataType::String));
        for row in 0..stored.num_rows() {
            for ((name, matched), stored) in &lossy {
                matched.rescue(name, name, stored, row, &mut rescued, &mut on_loss);
            }
            self.origin.push_rescued(&mut rescued, &mut column);
        }
        Ok(Some(column.finish()?))
    }
}

fn engine_field(path: &str, field: &arrow_schema::Field) -> Result<Field> {
    let feature = || format!("the type {} in the column `{}`", field.data_type(), field.name());
    Ok(Field::from_arrow(field).ok_or_else(|| StorageError::unsupported(path, feature()))?)
}
