//! What a scan fills: the role of each column of the schema, and which of them the query takes.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use deltaic_vector::{BATCH_ROWS, Batch, DataType, Field};

use crate::listing::Listing;
use crate::names::{Names, same_name};
use crate::options::{Evolution, Options};
use crate::origin::{self, Origin};
use crate::{Error, FileSchema, FileSource, Result};

/// A batch holds about this many values at most, so that a very wide table gets fewer rows at a time.
const VALUES_IN_BATCH: usize = 1 << 20;

pub(crate) struct Target {
    pub options: Arc<Options>,
    pub listing: Arc<Listing>,
    /// The columns that files and folders fill.
    pub data: Vec<Field>,
    /// The names of `data`, and after them those of the rescued and the corrupt-record column.
    pub names: Names,
    /// How many of `data` were there before any was added by a later file.
    pub first_columns: usize,
    is_partition: Vec<bool>,
    has_rescued: bool,
    outputs: Vec<Output>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Data(usize),
    Rescued,
    Corrupt,
    Metadata,
}

/// The columns of a batch as they were decoded. One that the query does not take may be any array.
pub(crate) struct Decoded {
    pub data: Vec<ArrayRef>,
    pub rescued: ArrayRef,
    pub corrupt: ArrayRef,
}

impl Target {
    pub fn new(source: &FileSource, schema: &FileSchema, columns: &[usize]) -> Self {
        let options = source.options.clone();
        let (mut data, mut is_partition, mut reserved, mut roles) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for column in &schema.columns {
            if options.is_reserved(&column.name) {
                reserved.push(column.name.as_str());
                let is_rescued = options.rescued_column.as_ref().is_some_and(|name| same_name(name, &column.name));
                roles.push(if is_rescued { Output::Rescued } else { Output::Corrupt });
            } else {
                roles.push(Output::Data(data.len()));
                data.push(Field::new(&column.name, column.data_type.clone()));
                is_partition.push(column.partition);
            }
        }
        Self {
            names: data.iter().map(|field| field.name.as_str()).chain(reserved).collect(),
            outputs: columns.iter().map(|&column| roles.get(column).copied().unwrap_or(Output::Metadata)).collect(),
            // Later ones follow the rescued column.
            first_columns: roles
                .iter()
                .position(|role| *role == Output::Rescued)
                .filter(|_| options.schema.is_none())
                .unwrap_or(data.len()),
            has_rescued: roles.contains(&Output::Rescued),
            listing: source.listing.clone(),
            options,
            data,
            is_partition,
        }
    }

    pub fn has_rescued(&self) -> bool {
        self.has_rescued
    }

    /// For each data column, whether the query takes it.
    pub fn taken_data(&self) -> Vec<bool> {
        let mut taken = vec![false; self.data.len()];
        for output in &self.outputs {
            if let Output::Data(column) = output {
                taken[*column] = true;
            }
        }
        taken
    }

    pub fn takes_rescued(&self) -> bool {
        self.outputs.contains(&Output::Rescued)
    }

    pub fn partition_column(&self, key: &str) -> Option<usize> {
        self.names.find(key).position().filter(|&position| self.is_partition.get(position) == Some(&true))
    }

    /// The data columns that a file has to supply itself, since none of its folders does.
    pub fn columns_in(&self, path: &str) -> Vec<usize> {
        let folders = origin::folder_values(self.listing.below_root(path));
        let filled: Vec<_> = folders.filter_map(|(key, _)| self.partition_column(&key)).collect();
        (0..self.data.len()).filter(|column| !filled.contains(column)).collect()
    }

    pub fn batch_rows(&self) -> usize {
        fn width(data_type: &DataType) -> usize {
            match data_type {
                DataType::Struct(fields) => fields.iter().map(|field| width(&field.data_type)).sum(),
                DataType::Array(inner) | DataType::Map(_, inner) => width(inner),
                _ => 1,
            }
        }
        let values: usize = self.data.iter().map(|field| width(&field.data_type)).sum();
        (VALUES_IN_BATCH / values.max(1)).clamp(1, BATCH_ROWS)
    }

    pub fn mismatch_outcome(&self) -> &'static str {
        if self.has_rescued() { "so it is rescued" } else { "so it reads as NULL" }
    }

    /// Stops the scan at a column that the schema lacks, in the modes that do. A read that is no stream has inferred
    /// from all its files, so it has nothing to add.
    pub fn meet_new_column(&self, path: &str, column: &str) -> Result<()> {
        let (path, column) = (|| path.to_owned(), || column.to_owned());
        match self.options.evolution {
            Evolution::FailOnNewColumns => Err(Error::UnknownColumn { path: path(), column: column() }),
            Evolution::AddNewColumns | Evolution::AddAndWiden if self.options.streaming => {
                Err(Error::NewColumns { path: path(), column: column() })
            }
            _ => Ok(()),
        }
    }

    /// The query's batch. `runs` tells which file each stretch of rows is from, and how many rows it has.
    pub fn assemble(&self, decoded: &Decoded, runs: &[(&Origin, usize)]) -> Result<Batch> {
        let run_of_row = || runs.iter().enumerate().flat_map(|(run, (_, rows))| std::iter::repeat_n(run, *rows));
        let column = |output: &Output| match *output {
            Output::Rescued => Ok(decoded.rescued.clone()),
            Output::Corrupt => Ok(decoded.corrupt.clone()),
            Output::Metadata => {
                let files: Vec<_> = runs.iter().map(|(origin, _)| origin.file).collect();
                take(
                    &origin::metadata(&files),
                    &UInt32Array::from_iter_values(run_of_row().map(|run| run as u32)),
                    None,
                )
            }
            Output::Data(column) => {
                let own = &decoded.data[column];
                let folders: Vec<_> = runs.iter().map(|(origin, _)| origin.folder_value(column)).collect();
                if folders.iter().all(Option::is_none) {
                    return Ok(own.clone());
                }
                let sources: Vec<&dyn Array> = folders.iter().map(|folder| folder.unwrap_or(own).as_ref()).collect();
                let pick = |(row, run): (usize, usize)| (run, if folders[run].is_some() { 0 } else { row });
                interleave(&sources, &run_of_row().enumerate().map(pick).collect::<Vec<_>>())
            }
        };
        let columns = self.outputs.iter().map(column).collect::<Result<_, _>>()?;
        Ok(Batch::new(columns, runs.iter().map(|(_, rows)| rows).sum()))
    }
}
