//! What a test gives in the place of one source or table, written as that is read: as files, or as a Delta table.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use arrow_array::{Array, new_null_array};
use arrow_schema::Schema;
use deltaic_ingest::FileSource;
use deltaic_sql::syntax::parse_schema;
use deltaic_sql::{FileFunction, FileRead, ReadOption, Span};
use deltaic_storage::delta::{Definition, Manifest, Table, Transaction};
use deltaic_vector::text::backquoted;
use deltaic_vector::{Batch, Field, Settings};
use walkdir::WalkDir;

use super::file::{Content, Given};
use super::names::is_short_for;
use super::values;
use crate::definition::Scope;
use crate::names::type_in_sql;
use crate::{Problem, Project};

const RESCUED: &str = "_rescued_data";
/// Those that mean the same for every format, in lower case.
const KEPT_OPTIONS: [&str; 12] = [
    "schema",
    "schemahints",
    "schemaevolutionmode",
    "infercolumntypes",
    "inferschema",
    "rescueddatacolumn",
    "includeexistingfiles",
    "readercasesensitive",
    "dateformat",
    "timestampformat",
    "timestampntzformat",
    "timezone",
];
/// Rows have one file name and one encoding, and are a record a line.
const OPTIONS_OF_FILES: [&str; 8] = [
    "pathglobfilter",
    "filenamepattern",
    "modifiedafter",
    "modifiedbefore",
    "multiline",
    "encoding",
    "charset",
    "linesep",
];

pub(super) struct StandIn {
    /// With its parameters replaced.
    pub name: String,
    /// Its name as a path's.
    pub path: String,
    /// The label of the pipeline's own dataset that it replaces.
    pub dataset: Option<String>,
    /// Each with the number of its update. Only a topic that no test names has none.
    pub given: Vec<(usize, Given)>,
    /// Its own, in the scratch folder.
    pub folder: String,
    /// As a table. `None` until they are settled.
    pub columns: Option<Vec<Field>>,
    /// Those that Python was given while it loaded, when not every definition was known.
    pub told: Option<Vec<Field>>,
    /// How many of `given` its table has.
    pub committed: usize,
    /// By the plans of the datasets that are wanted now.
    pub is_read: bool,
    pub is_read_by_python: bool,
}

impl StandIn {
    pub fn new(name: String, path: String, dataset: Option<String>, folder: String) -> Self {
        let (given, columns, told) = (Vec::new(), None, None);
        Self {
            name,
            path,
            dataset,
            given,
            folder,
            columns,
            told,
            committed: 0,
            is_read: false,
            is_read_by_python: false,
        }
    }

    pub fn problem(&self, message: String) -> Problem {
        Problem::new(message).at(&self.given[0].1.at)
    }

    pub fn is_named(&self, label: &str) -> bool {
        self.dataset.as_ref().map_or_else(|| is_short_for(&self.name, label), |dataset| dataset == label)
    }

    pub fn has_rows(&self) -> bool {
        self.given.iter().any(|(_, given)| matches!(given.content, Content::Rows(_)))
    }

    pub fn stated_columns(&self) -> Option<&(String, Vec<Field>)> {
        self.given.iter().find_map(|(_, given)| given.columns.as_ref())
    }

    /// Writes the files of an update. `mirror` is where its path leads.
    pub fn land(&self, update: usize, mirror: &Path) -> Result<(), Problem> {
        for (number, (_, given)) in self.given.iter().enumerate().filter(|(_, (own, _))| *own == update) {
            let rows = Path::new(&self.folder).join("rows");
            let landed = match &given.content {
                Content::Rows(records) => clear(&rows, given).and_then(|()| {
                    // So that Python finds the folder when it lists the one above. A file there is refused below.
                    _ = fs::create_dir_all(mirror);
                    let lines: String = records.iter().map(|record| values::json(record) + "\n").collect();
                    write(&rows.join(format!("{number:04}.json")), lines.as_bytes())
                }),
                _ if self.has_rows() => {
                    return Err(Problem::new(format!("`{}` is given both rows and files", self.name)).at(&given.at));
                }
                Content::Text(text) => write(mirror, text.as_bytes()),
                Content::File(from) => clear(mirror, given).and_then(|()| copy(from, mirror)),
            };
            landed
                .map_err(|error| Problem::new(format!("cannot put `{}` in place: {error}", self.name)).at(&given.at))?;
        }
        Ok(())
    }

    /// `read` as it takes this one's rows, which are JSON whatever the source's format, and their folder.
    pub fn read_of_rows(&self, read: &FileRead) -> (FileRead, String) {
        let value = |name: &str| read.options.iter().rfind(|it| short(it) == name).map(|it| it.value.to_lowercase());
        let (format, mut added) = (value("format").unwrap_or_default(), vec![("format", "json")]);
        let mut options = read.options.clone();
        options.retain(|option| match &*format {
            "json" => short(option) != "format" && !OPTIONS_OF_FILES.contains(&&*short(option)),
            _ => KEPT_OPTIONS.contains(&&*short(option)),
        });
        if let Some((columns, _)) = self.stated_columns().filter(|_| value("schema").is_none()) {
            let rescues = value("schemaevolutionmode").is_none_or(|mode| mode != "none");
            options.retain(|option| short(option) != "schemaevolutionmode");
            added.push(("schema", columns));
            added.extend((rescues && value("rescueddatacolumn").is_none()).then_some(("rescuedDataColumn", RESCUED)));
        }
        if matches!(&*format, "parquet" | "avro") {
            options.retain(|option| !short(option).starts_with("infer"));
            added.push(("inferColumnTypes", "true"));
        }
        added.extend((!matches!(&*format, "json" | "")).then_some(("inferTimestamp", "true")));
        options.extend(added.into_iter().map(|(name, value)| option(name, value, read.at)));
        let folder = format!("{}/rows", self.folder);
        (FileRead { path: String::new(), options, ..read.clone() }, folder)
    }

    /// A warning for each name in its rows that the `schema` of `read` lacks. The source would pass over it in silence.
    pub fn strays(&self, read: &FileRead) -> Vec<Problem> {
        let schema = read.options.iter().rfind(|option| short(option) == "schema");
        let Some(Ok(columns)) = schema.map(|schema| parse_schema(&schema.value)) else { return Vec::new() };
        let mut known: HashSet<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
        let rows = self.given.iter().flat_map(|(_, given)| match &given.content {
            Content::Rows(rows) => &rows[..],
            _ => &[],
        });
        let cells = rows.flat_map(|row| row.entries("").unwrap_or_default());
        let strays = cells.filter(|cell| known.insert(cell.key.to_lowercase())).map(|cell| {
            let message = format!("the schema of `{}` has no column `{}`", self.name, cell.key);
            Problem { message, ..values::unknown_column(cell, &columns) }
        });
        strays.collect()
    }

    /// The root of its table, which then has what is given up to `update`.
    pub fn table(&mut self, project: &Project, update: usize) -> Result<String, Problem> {
        let (root, settings) = (format!("{}/table", self.folder), &Scope::of(project).settings);
        let columns = match &self.columns {
            Some(columns) => columns.clone(),
            None => self.columns.insert(self.infer_columns(project, settings)?).clone(),
        };
        let table = Table::new(project.environment.clone(), &root);
        let mut definition =
            Definition::new(Arc::new(Schema::new(Vec::from_iter(columns.iter().map(Field::to_arrow)))));
        definition.properties.insert("delta.enableChangeDataFeed".into(), "true".into());
        definition.check().map_err(|reason| self.problem(format!("`{}` cannot be a table: {reason}", self.name)))?;
        let commit = |batches: Vec<Batch>, replaces: bool| {
            let mut transaction = Transaction::new(&table, table.snapshot()?, definition.clone())?;
            if replaces {
                transaction.remove_all();
            }
            let mut writer = transaction.writer();
            for batch in batches.iter().filter(|batch| !batch.is_empty()) {
                writer.write(&batch.to_record_batch(transaction.schema())?)?;
            }
            transaction.add(writer.finish()?);
            Ok::<_, Problem>(transaction.commit("WRITE", Manifest::default()).map(drop)?)
        };
        while let Some((_, given)) = self.given.get(self.committed).filter(|(own, _)| *own <= update) {
            let batches = match &given.content {
                Content::Rows(rows) => {
                    let records = Vec::from_iter(rows.iter().map(Some));
                    values::columns(&records, &columns, settings).map(|cells| vec![Batch::new(cells, rows.len())])
                }
                Content::File(path) => read_file(project, path, &columns, settings).map(|(_, batches)| batches),
                Content::Text(_) => Err(Problem::new("a table is given `rows` or a `file`, not `text`")),
            };
            let committed = batches.and_then(|batches| commit(batches, given.replaces));
            committed
                .map_err(|problem| Problem { place: problem.place.clone().or(Some(given.at.clone())), ..problem })?;
            self.committed += 1;
        }
        if table.snapshot()?.is_none() {
            commit(Vec::new(), false)?;
        }
        Ok(root)
    }

    fn infer_columns(&self, project: &Project, settings: &Settings) -> Result<Vec<Field>, Problem> {
        let mut records = Vec::new();
        for (_, given) in &self.given {
            match &given.content {
                Content::Rows(rows) => records.extend(rows),
                Content::File(path) => {
                    return read_file(project, path, &[], settings)
                        .map(|(columns, _)| columns)
                        .map_err(|it| it.at(&given.at));
                }
                Content::Text(_) => {}
            }
        }
        Some(values::infer_columns(&records)?).filter(|columns| !columns.is_empty()).ok_or_else(|| {
            self.problem(format!("the columns of the table `{}` are not known", self.name))
                .with_help("give it a row, or `columns: id BIGINT, name STRING`")
        })
    }
}

/// As `read_files` would. With no `columns`, they are inferred.
fn read_file(
    project: &Project,
    path: &Path,
    columns: &[Field],
    settings: &Settings,
) -> Result<(Vec<Field>, Vec<Batch>), Problem> {
    let (store, at) = (&project.environment.store, Span::default());
    let hint = |column: &Field| format!("{} {}", backquoted(&column.name), type_in_sql(&column.data_type));
    let hints = Vec::from_iter(columns.iter().filter(|it| it.name != RESCUED).map(hint)).join(", ");
    let options = vec![option("schemaHints", &hints, at)];
    let read = FileRead { function: FileFunction::ReadFiles, path: String::new(), options, streaming: false, at };
    let (source, _) = FileSource::new(&read, &path.to_string_lossy(), settings, &project.conf).map_err(Problem::of)?;
    let files = source.list(&**store)?;
    let schema = source.schema(&**store, &files, None)?;
    let found = schema.columns();
    let own = Vec::from_iter(found.iter().filter(|column| column.name != RESCUED).cloned());
    let columns = if columns.is_empty() { &own[..] } else { columns };
    let place = |among: &[Field], name: &str| among.iter().position(|it| it.name.eq_ignore_ascii_case(name));
    if let Some(stray) = own.iter().find(|column| place(columns, &column.name).is_none()) {
        return Err(Problem::new(format!("{} has a column `{}`, which the table lacks", path.display(), stray.name)));
    }
    let (scan, mut batches) =
        (source.scan(store.clone(), &schema, &files, &Vec::from_iter(0..found.len()))?, Vec::new());
    for morsel in 0..scan.morsels() {
        for batch in scan.read(morsel)? {
            let batch = batch?;
            if place(&found, RESCUED).is_some_and(|at| batch.columns()[at].null_count() < batch.rows()) {
                let reason = scan.warnings().pop().unwrap_or_default();
                return Err(Problem::new(format!("{} does not fit the table's columns. {reason}", path.display())));
            }
            let cells = columns.iter().map(|Field { name, data_type }| match place(&found, name) {
                Some(at) => batch.columns()[at].clone(),
                None => new_null_array(&data_type.to_arrow(), batch.rows()),
            });
            batches.push(Batch::new(cells.collect(), batch.rows()));
        }
    }
    Ok((columns.to_vec(), batches))
}

fn short(option: &ReadOption) -> String {
    option.name.to_lowercase().trim_start_matches("cloudfiles.").to_owned()
}

fn option(name: &str, value: &str, at: Span) -> ReadOption {
    ReadOption { name: name.to_owned(), value: value.to_owned(), at }
}

fn clear(folder: &Path, given: &Given) -> io::Result<()> {
    if given.replaces && folder.is_dir() { fs::remove_dir_all(folder) } else { Ok(()) }
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, bytes)
}

/// A file becomes `to` if their extensions agree, and otherwise goes into it, as a folder's files do.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let is_renamed = to.extension().is_some() && to.extension() == from.extension();
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = entry?;
        let target = match entry.path().strip_prefix(from) {
            _ if !entry.file_type().is_file() => continue,
            Ok(within) if entry.depth() > 0 => to.join(within),
            _ if is_renamed => to.to_owned(),
            _ => to.join(entry.file_name()),
        };
        write(&target, &[])
            .and_then(|()| io::copy(&mut fs::File::open(entry.path())?, &mut fs::File::create(&target)?))?;
    }
    Ok(())
}
