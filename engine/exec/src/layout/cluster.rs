//! Sorting the rows of some files into a cube.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType as Arrow, Fields};
use deltaic_storage::delta::{AddFile, ColumnPath, Transaction};
use deltaic_storage::layout::CLUSTERED_GROUP_ROWS;
use deltaic_vector::{BATCH_ROWS, Batch, DataType, SortOrder};
use rayon::prelude::*;

use super::curve::Curve;
use super::sample::sample;
use crate::expression::Expression;
use crate::operators::sort::{Sort, Sorted};
use crate::pipeline::Pipeline;
use crate::{Batches, Memory, Morsels, Result};

const SAMPLE_ROWS: u64 = 32 << 10;

pub(super) fn cluster(
    transaction: &Transaction,
    files: &[AddFile],
    file_bytes: u64,
    memory: &Memory,
) -> Result<Vec<AddFile>> {
    let base = transaction.base().expect("only a table that exists has files to cluster");
    let find = |path: &ColumnPath| {
        Key::find(transaction.schema().fields(), path).ok_or_else(|| {
            let reason = format!("it is laid out by `{}`, which is no column that has an order", path.join("."));
            deltaic_storage::Error::refused(base.table().root(), reason)
        })
    };
    let keys = base.layout_keys().iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let counts = files.iter().map(|file| file.live_rows().map_or_else(|| count_rows(transaction, file), Ok));
    let rows = counts.sum::<Result<u64>>()?;

    // One key needs no curve.
    let curve = (keys.len() > 1).then(|| fit_curve(transaction, files, &keys, rows)).transpose()?;
    let order = if curve.is_some() { DataType::BigInt } else { keys[0].data_type.clone() };
    let last_column = Expression::of_column(transaction.schema().fields().len());
    let sort = Sort::by(vec![last_column], vec![(order, SortOrder::ASCENDING)], memory);
    let sorted = Pipeline::new(Box::new(Positioned { transaction, files, keys, curve })).run(&sort, memory)?;

    let (morsels, bytes) = (sorted.count(), AddFile::total_size(files));
    let most_files = (rows / CLUSTERED_GROUP_ROWS).min(morsels as u64).max(1);
    let count = bytes.div_ceil(file_bytes).clamp(1, most_files) as usize;
    let written = (0..count).into_par_iter().map(|file| {
        let own = file * morsels / count..(file + 1) * morsels / count;
        let own_rows = rows * own.len() as u64 / morsels.max(1) as u64;
        write_file(transaction, &sorted, own, own_rows)
    });
    Ok(written.collect::<Result<Vec<_>>>()?.concat())
}

fn count_rows(transaction: &Transaction, file: &AddFile) -> Result<u64> {
    let file = transaction.open(file)?;
    Ok((0..file.row_groups()).map(|row_group| file.live_rows(row_group).count_set_bits() as u64).sum())
}

fn fit_curve(transaction: &Transaction, files: &[AddFile], keys: &[Key], rows: u64) -> Result<Curve> {
    let columns: Vec<_> = keys.iter().map(|key| key.column).collect();
    let samples = files.par_iter().map(|file| {
        let file = transaction.open(file)?;
        let groups = (0..file.row_groups()).map(|row_group| sample(&file, row_group, &columns, rows / SAMPLE_ROWS));
        Ok(groups.collect::<Result<Vec<_>>>()?.concat())
    });
    let samples = samples.collect::<Result<Vec<_>>>()?.concat();
    let values = |(at, key): (usize, &Key)| {
        (key.data_type.clone(), samples.iter().map(|batch| key.within(&batch.columns()[at])).collect())
    };
    Ok(Curve::new(keys.iter().enumerate().map(values).collect()))
}

/// The morsels hold about `rows` rows, which make row groups of equal size.
fn write_file(transaction: &Transaction, sorted: &Sorted, morsels: Range<usize>, rows: u64) -> Result<Vec<AddFile>> {
    let (schema, mut writer) = (transaction.schema(), transaction.writer());
    let columns: Vec<_> = (0..schema.fields().len()).collect();
    let mut groups_left = (rows / CLUSTERED_GROUP_ROWS).max(1);
    let group_rows = (rows / groups_left) as usize;
    let mut open_rows = 0;
    for morsel in morsels {
        for batch in sorted.read(morsel)? {
            let mut rest = batch?.project(&columns);
            while groups_left > 1 && open_rows + rest.rows() >= group_rows {
                let fitting = group_rows - open_rows;
                writer.write(&rest.slice(0, fitting).to_record_batch(schema)?)?;
                writer.end_row_group()?;
                (rest, open_rows, groups_left) = (rest.slice(fitting, rest.rows() - fitting), 0, groups_left - 1);
            }
            open_rows += rest.rows();
            writer.write(&rest.to_record_batch(schema)?)?;
        }
    }
    Ok(writer.finish()?)
}

/// A column, or a field within one.
struct Key {
    column: usize,
    fields: Vec<usize>,
    data_type: DataType,
}

impl Key {
    fn find(columns: &Fields, path: &[String]) -> Option<Self> {
        let (name, rest) = path.split_first()?;
        let column = columns.iter().position(|field| field.name().to_lowercase() == name.to_lowercase())?;
        match columns[column].data_type() {
            Arrow::Struct(fields) => {
                let inner = Self::find(fields, rest)?;
                Some(Self { column, fields: [vec![inner.column], inner.fields].concat(), ..inner })
            }
            leaf if rest.is_empty() && !leaf.is_nested() => {
                Some(Self { column, fields: Vec::new(), data_type: DataType::from_arrow(leaf)? })
            }
            _ => None,
        }
    }

    fn within(&self, column: &ArrayRef) -> ArrayRef {
        self.fields.iter().fold(column, |outer, field| outer.as_struct().column(*field)).clone()
    }
}

/// The files' rows, each followed by what it is sorted by.
struct Positioned<'a> {
    transaction: &'a Transaction,
    files: &'a [AddFile],
    keys: Vec<Key>,
    curve: Option<Curve>,
}

impl Positioned<'_> {
    fn with_position(&self, batch: Batch) -> Batch {
        let (rows, mut columns) = (batch.rows(), batch.into_columns());
        let mut keys: Vec<_> = self.keys.iter().map(|key| key.within(&columns[key.column])).collect();
        columns.push(match &self.curve {
            Some(curve) => Arc::new(curve.positions(&keys)),
            None => keys.swap_remove(0),
        });
        Batch::new(columns, rows)
    }
}

impl Morsels for Positioned<'_> {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        let file = self.transaction.open(&self.files[morsel])?;
        let columns: Vec<_> = (0..self.transaction.schema().fields().len()).collect();
        Ok(Box::new((0..file.row_groups()).flat_map(move |row_group| -> Batches {
            match file.read(row_group, &columns, BATCH_ROWS) {
                Ok(batches) => Box::new(batches.map(|batch| Ok(self.with_position(batch?.into())))),
                Err(error) => Box::new(std::iter::once(Err(error.into()))),
            }
        })))
    }

    fn estimated_bytes(&self) -> u64 {
        AddFile::total_size(self.files)
    }
}
