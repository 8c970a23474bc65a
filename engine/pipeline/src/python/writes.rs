//! `df.write`: a file, or a new Delta table. Rows are added to a stored table by an `INSERT`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_schema::{Schema, SchemaRef};
use deltaic_exec::Append;
use deltaic_sql::Span;
use deltaic_sql::plan::Query;
use deltaic_storage::delta::{Definition, Manifest, Outcome, Transaction};
use deltaic_vector::{Batch, Field, TimeZone};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::plan::{Inputs, World, check_writable};
use crate::session::{Deliver, cannot_write, with_execution};
use crate::{Error, ParquetResults, Problem, Results};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Target {
    /// Of a query whose one column is a line of text.
    Lines {
        path: String,
        header: Option<String>,
    },
    Parquet {
        path: String,
    },
    /// A table that is stored there is replaced, with its columns.
    Delta {
        root: String,
        partitions: Vec<String>,
    },
}

pub(super) fn write(world: World, query: &Query, inputs: &Inputs, target: Target, at: Span) -> Result<(), Error> {
    let mut results: Box<dyn Results> = match target {
        Target::Lines { path, header } => {
            Box::new(Lines { file: BufWriter::new(File::create(path).map_err(cannot_write)?), header })
        }
        Target::Parquet { path } => Box::new(ParquetResults::new(File::create(path).map_err(cannot_write)?)),
        Target::Delta { root, partitions } => return write_table(world, query, inputs, &root, &partitions, at),
    };
    results.start(&query.fields(), &TimeZone::utc()).map_err(cannot_write)?;
    with_execution(world, inputs, &(), |execution| execution.run(query, &Deliver(Mutex::new(&mut *results))))?;
    results.end().map_err(cannot_write)
}

fn write_table(
    world: World,
    query: &Query,
    inputs: &Inputs,
    root: &str,
    partitions: &[String],
    at: Span,
) -> Result<(), Error> {
    let refused = |message: String| Error::refused(Problem::new(message));
    let stored = world.tables.reload(root).map_err(Error::failed)?;
    if let Some(table) = &stored {
        check_writable(world.project, root, table, at).map_err(|error| Error::refused(Problem::of(error)))?;
        if let Some(manifest) = table.manifest().map_err(Error::failed)? {
            return Err(refused(format!("that table belongs to the pipeline `{}`", manifest.owner)));
        }
    } else if world.project.layout.is_read_only(root) {
        return Err(refused(format!("{root} is attached, and so read-only")));
    }
    let schema: SchemaRef = Arc::new(Schema::new(query.fields().iter().map(Field::to_arrow).collect::<Vec<_>>()));
    let place = |name: &String| {
        let place = query.columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase());
        place.ok_or_else(|| refused(format!("there is no column `{name}` to partition by")))
    };
    let partition_columns = partitions.iter().map(place).collect::<Result<_, _>>()?;
    let properties = stored.as_ref().map(|table| table.snapshot.properties().clone()).unwrap_or_default();
    let definition = Definition { partition_columns, properties, ..Definition::new(schema) };
    definition.check().map_err(|reason| refused(format!("these rows cannot be stored: {reason}")))?;
    let base = stored.map(|table| table.snapshot.clone());
    let mut transaction = Transaction::new(&world.tables.table(root), base, definition).map_err(Error::failed)?;
    transaction.remove_all();
    let files = with_execution(world, inputs, &(), |execution| execution.run(query, &Append::new(&transaction)))?;
    transaction.add(files);
    match transaction.commit("WRITE", Manifest::default()).map_err(Error::failed)? {
        Outcome::Committed { .. } => Ok(()),
        Outcome::Lost => Err(Error::failed(
            Problem::new("another writer changed the table first").with_class("DELTA_CONCURRENT_WRITE"),
        )),
    }
}

struct Lines {
    file: BufWriter<File>,
    header: Option<String>,
}

impl Results for Lines {
    fn start(&mut self, _: &[Field], _: &TimeZone) -> io::Result<()> {
        self.header.iter().try_for_each(|header| writeln!(self.file, "{header}"))
    }

    fn rows(&mut self, batch: &Batch) -> io::Result<()> {
        let lines = batch.columns().first().and_then(|column| column.as_string_view_opt());
        let lines = lines.ok_or_else(|| io::Error::other("a text file takes one column of strings"))?;
        lines.iter().try_for_each(|line| writeln!(self.file, "{}", line.unwrap_or_default()))
    }

    fn end(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
