//! Inferring a schema, and growing one.
//!
//! Both start from a tree that holds what is settled already: hints, partition columns, the stored schema. Each morsel
//! grows a copy, and the copies are merged in the order of the files, so the result does not depend on the workers.

mod shape;
mod survey;
mod tally;
mod widen;

use deltaic_storage::store::{FileInfo, Store};
use deltaic_vector::{DataType, Field};

pub(crate) use shape::{Node, Record, Rules, Shape};
pub use survey::{Findings, Survey, Surveyor};
pub(crate) use tally::{Looks, Place};
pub(crate) use widen::{decimal_type, widest};

use crate::names::same_name;
use crate::options::{Format, Options};
use crate::origin::folder_values;
use crate::schema::{SchemaColumn, Surprise, hint_text};
use crate::target::Target;
use crate::{Error, FileSchema, FileSource, Result, csv, morsel, plain};
use shape::Rank;

/// The `schema` option, and the rescued column if that is wanted and not listed.
pub(crate) fn declared(options: &Options, fields: &[Field]) -> FileSchema {
    let is_listed = |name: &&String| fields.iter().any(|field| same_name(&field.name, name));
    let rescued = options.rescued_column.iter().filter(|name| !is_listed(name));
    let column = |Field { name, data_type }| {
        let picked = options.partition_columns.as_ref();
        let partition = picked.is_none_or(|picked| picked.iter().any(|other| same_name(other, &name)));
        SchemaColumn { name, data_type, partition }
    };
    let columns = fields.iter().cloned().chain(rescued.map(|name| Field::new(name, DataType::String))).map(column);
    FileSchema { columns: columns.collect(), hints: Vec::new(), is_plain: false, surprises: Vec::new() }
}

/// The schema of a source that has none yet.
pub(crate) fn first(source: &FileSource, store: &dyn Store, files: &[FileInfo]) -> Result<FileSchema> {
    let options = source.options.as_ref();
    let rules = Rules { format: source.format(files)?, options };
    let mut seed = Record::default();
    for Field { name, data_type } in plain::columns(rules.format) {
        seed.entry(&name, Rank::Stored).1 = Node::settled(&data_type);
    }
    for (path, data_type) in &options.hints {
        seed.hint(path, data_type);
    }
    let partitions = partition_columns(source, files);
    for Field { name, data_type } in &partitions {
        let (rank, node) = seed.entry(name, Rank::Folder);
        if !node.is_settled {
            *node = Node::settled(data_type);
        }
        *rank = Rank::Folder;
    }
    if !rules.format.is_plain() {
        add_rescued(&mut seed, options);
    }

    // By position, the first file names the columns of all.
    let is_positional = rules.format == Format::Csv && options.csv.enforce_schema == Some(true) && files.len() > 1;
    let known = is_positional.then(|| first(source, store, &files[..1])).transpose()?;
    let sample = Sample { source, store, files, rules, known: known.as_ref() };
    let schema = sample.schema(seed, &|name| partitions.iter().any(|field| same_name(&field.name, name)))?;
    if schema.columns.iter().all(|column| column.partition || options.is_reserved(&column.name)) {
        return Err(Error::NoColumns { path: if let [file] = files { &file.path } else { source.root() }.to_owned() });
    }
    Ok(schema)
}

/// `stored`, with the hints that are new to it and the columns that `files` add.
pub(crate) fn extend(
    source: &FileSource,
    store: &dyn Store,
    stored: &FileSchema,
    files: &[FileInfo],
) -> Result<FileSchema> {
    let options = source.options.as_ref();
    let mut seed = Record::default();
    for column in &stored.columns {
        seed.entry(&column.name, Rank::Stored).1 = Node::settled(&column.data_type);
    }
    for hint in options.hints.iter().filter(|hint| !stored.hints.contains(&hint_text(hint))) {
        seed.hint(&hint.0, &hint.1);
    }
    // One that the option has come to name is a string, unless a hint says otherwise.
    let picked = options.partition_columns.as_deref().unwrap_or_default();
    for name in picked {
        let (_, node) = seed.entry(name, Rank::Folder);
        if !node.is_settled {
            *node = Node::settled(&DataType::String);
        }
    }
    if !stored.is_plain {
        add_rescued(&mut seed, options);
    }
    let known = Target::new(source, stored, &[]);
    let sample =
        Sample { source, store, files, rules: Rules { format: source.format(files)?, options }, known: Some(stored) };
    let is_partition =
        |name: &str| known.partition_column(name).is_some() || picked.iter().any(|picked| same_name(picked, name));
    let mut schema = sample.schema(seed, &is_partition)?;
    schema.is_plain = stored.is_plain;
    schema.surprises.extend(stored.surprises.iter().cloned());
    Ok(schema)
}

fn add_rescued(seed: &mut Record, options: &Options) {
    if let Some(name) = &options.rescued_column {
        let (rank, node) = seed.entry(name, Rank::Rescued);
        *node = Node::settled(&DataType::String);
        if *rank == Rank::Hinted {
            *rank = Rank::Rescued;
        }
    }
}

/// The `key=value` folders, typed as CSV cells are where no option says how those are spelled.
fn partition_columns(source: &FileSource, files: &[FileInfo]) -> Vec<Field> {
    let options = &source.options.for_folders();
    let rules = Rules { format: Format::Csv, options };
    let mut keys = Record::default();
    for name in options.partition_columns.iter().flatten() {
        keys.see(name, &rules);
    }
    for (key, value) in files.iter().flat_map(|file| folder_values(source.listing.below_root(&file.path))) {
        let position = match options.partition_columns {
            Some(_) => keys.names.find(&key).position(),
            None => keys.see(&key, &rules),
        };
        if let (Some(position), Some(value)) = (position, value) {
            csv::observe_cell(keys.node(position), &value, Place::default(), &rules);
        }
    }
    keys.fields(&rules)
}

struct Sample<'a> {
    source: &'a FileSource,
    store: &'a dyn Store,
    files: &'a [FileInfo],
    rules: Rules<'a>,
    /// The columns that a CSV header is matched against.
    known: Option<&'a FileSchema>,
}

impl Sample<'_> {
    fn schema(&self, seed: Record, is_partition: &dyn Fn(&str) -> bool) -> Result<FileSchema> {
        let Rules { format, options } = self.rules;
        let survey = Survey { source: self.source.clone(), seed, known: self.known.cloned() };
        let columns = survey.columns(self.store, if format.is_plain() { &[] } else { self.files }, &self.rules)?;
        let mut surprises = Vec::new();
        self.explain(&columns, "", &mut surprises)?;
        let column = |Field { name, data_type }| SchemaColumn { partition: is_partition(&name), name, data_type };
        Ok(FileSchema {
            columns: columns.fields(&self.rules).into_iter().map(column).collect(),
            hints: options.hints.iter().map(hint_text).collect(),
            is_plain: format.is_plain(),
            surprises,
        })
    }

    /// Adds a warning, with its file, for each inferred type that may surprise.
    fn explain(&self, record: &Record, parent: &str, surprises: &mut Vec<Surprise>) -> Result<()> {
        for (name, node) in record.nodes() {
            let (name, node) = (format!("{parent}{name}"), node.innermost());
            let surprise = match &node.shape {
                Shape::Struct(fields) => self.explain(fields, &format!("{name}."), surprises).map(|()| None)?,
                _ if node.is_settled => None,
                Shape::Plain(DataType::String) => node.tally.why_string(&name),
                _ => node.tally.lost_zeros(&name),
            };
            if let Some((place, message)) = surprise {
                let path = &self.files[place.file].path;
                let line = morsel::lines_before(self.store, path, place.slice)? + place.line;
                let warning = format!("{path}, line {line}: {message}");
                surprises.push(Surprise { path: path.clone(), column: name, warning });
            }
        }
        Ok(())
    }
}
