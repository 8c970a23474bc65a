//! The options of `cloud_files` and `read_files`, checked, with the defaults of each spelling filled in.

mod formats;
mod given;

use std::collections::BTreeMap;

use deltaic_sql::syntax::{parse_schema, parse_schema_hints};
use deltaic_sql::{Diagnostic, FileFunction, FileRead, ReadOption};
use deltaic_vector::{DataType, Field, Settings, text};
use foldhash::HashSet;

pub(crate) use formats::{CsvOptions, JsonOptions, JsonSyntax, Mode, StrayQuote, TextOptions, XmlOptions};
pub(crate) use given::{Given, invalid, mistake};

use crate::avro;
use crate::limits::{INFERRED_NESTING, Limits};
use crate::names::same_name;

pub(crate) const FORMATS: &str = "json, csv, xml, parquet, avro, text or binaryFile";
pub(crate) const NO_ROW_TAG: &str = "XML needs `rowTag`, the name of the element that holds a row";

const RESCUED_COLUMN: &str = "_rescued_data";
const CORRUPT_COLUMN: &str = "_corrupt_record";
/// Spark fills it with the XML elements that have no column.
const WILDCARD_COLUMN: &str = "xs_any";
pub(crate) const RESCUE_FILE_PATH: &str = "spark.databricks.sql.rescuedDataColumn.filePath.enabled";

/// Among those are the keys to a cloud's queues, which must reach no other process.
pub(crate) fn without_idle_options(read: &FileRead) -> FileRead {
    let mut read = read.clone();
    read.options
        .retain(|option| !WITHOUT_EFFECT.iter().any(|name| name.eq_ignore_ascii_case(given::bare_name(option))));
    read
}

/// These tune how a cluster finds files, where it keeps its notes, or how much work it spares itself.
const WITHOUT_EFFECT: &[&str] = &[
    "samplingRatio",
    "schemaLocation",
    "useNotifications",
    "useManagedFileEvents",
    "useIncrementalListing",
    "backfillInterval",
    "maxFileAge",
    "recursiveFileLookup",
    "mergeSchema",
    "fetchParallelism",
    "pathRewrites",
    "resourceTag",
    "region",
    "queueUrl",
    "queueName",
    "connectionString",
    "resourceGroup",
    "subscriptionId",
    "subscription",
    "tenantId",
    "clientId",
    "clientSecret",
    "projectId",
    "client",
    "clientEmail",
    "privateKey",
    "privateKeyId",
    "awsAccessKey",
    "awsSecretKey",
    "roleArn",
    "roleExternalId",
    "roleSessionName",
    "stsEndpoint",
    "databricks.serviceCredential",
    "cleanSource.retentionDuration",
    "cleanSource.moveDestination",
];

#[derive(Clone)]
pub(crate) struct Options {
    /// `None`: the extensions tell.
    pub format: Option<Format>,
    pub streaming: bool,
    pub schema: Option<Vec<Field>>,
    pub hints: Vec<Hint>,
    pub infer_types: bool,
    pub evolution: Evolution,
    pub partition_columns: Option<Vec<String>>,
    pub case_sensitive: Option<bool>,
    pub rescued_column: Option<String>,
    pub rescue_file_path: bool,
    /// It is a column only where the schema or a hint declares it; else a key of the rescued column.
    pub corrupt_name: String,
    pub include_existing_files: bool,
    pub allow_overwrites: bool,
    pub ignore_corrupt_files: bool,
    pub ignore_missing_files: bool,
    pub files_per_batch: usize,
    pub bytes_per_batch: u64,
    pub filter: FileFilter,
    pub text: TextOptions,
    pub json: JsonOptions,
    pub csv: CsvOptions,
    pub xml: XmlOptions,
    pub avro_schema: Option<avro::Record>,
    pub whole_text: bool,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Csv,
    Xml,
    Parquet,
    Avro,
    Text,
    Binary,
}

/// A column or a path into one, and its type.
pub(crate) type Hint = (Vec<String>, DataType);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evolution {
    AddNewColumns,
    AddAndWiden,
    Rescue,
    FailOnNewColumns,
    None,
}

/// Which of the files below the path count.
#[derive(Clone)]
pub(crate) struct FileFilter {
    pub strict_globs: bool,
    pub name_pattern: Option<ReadOption>,
    pub modified_after: Option<i64>,
    pub modified_before: Option<i64>,
}

impl Options {
    /// The options and the warnings about them.
    pub fn read(
        read: &FileRead,
        settings: &Settings,
        conf: &BTreeMap<String, String>,
    ) -> Result<(Self, Vec<Diagnostic>), Diagnostic> {
        let options = [defaults_of_path(read), read.options.clone()].concat();
        let mut given = Given::new(&options);
        let is_read_files = read.function != FileFunction::CloudFiles;
        let format = given.take("format").map(Format::read).transpose()?;
        if format.is_none() && !is_read_files {
            return Err(mistake(format!("`cloud_files` needs a format: {FORMATS}"), read.at));
        }
        refuse_unbuilt(&mut given)?;

        let schema = given.take("schema").map(|option| in_option(option, parse_schema(&option.value))).transpose()?;
        let hints = given.take("schemaHints").filter(|option| !option.value.trim().is_empty());
        let hints = hints.map(|option| in_option(option, parse_schema_hints(&option.value))).transpose()?;
        let mut declared =
            schema.iter().flatten().map(|field| &field.data_type).chain(hints.iter().flatten().map(|hint| &hint.1));
        if let Some(data_type) = declared.find(|data_type| !data_type.is_storable()) {
            return Err(Diagnostic::unsupported(format!("reading a column of type {data_type} from files"), read.at));
        }
        let evolution = Evolution::read(&mut given, schema.is_some(), read)?;
        let infer_schema = given.flag("inferSchema")?.filter(|_| is_read_files);
        let is_declared = schema.iter().flatten().any(|field| same_name(&field.name, RESCUED_COLUMN));
        let rescued_column = given
            .parsed("rescuedDataColumn", "a column name", |name| (!name.is_empty()).then(|| name.to_owned()))?
            .or_else(|| (evolution != Evolution::None || is_declared).then(|| RESCUED_COLUMN.to_owned()))
            .filter(|_| !format.is_some_and(Format::is_plain));
        let names = |list: String| {
            list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        };
        let count = |text: &str| text.trim().parse().ok().filter(|count| *count > 0);

        // The options of another format stay unread, so that they are reported.
        let mut none = Given::new(&[]);
        let is = |wanted| format.is_none_or(|format| format == wanted);
        let json = JsonOptions::read(if is(Format::Json) { &mut given } else { &mut none })?;
        let csv = CsvOptions::read(if is(Format::Csv) { &mut given } else { &mut none })?;
        let xml = XmlOptions::read(if is(Format::Xml) { &mut given } else { &mut none })?;
        if format == Some(Format::Xml) && xml.row_tag.is_empty() {
            return Err(Diagnostic::new("XML_ROW_TAG_MISSING", NO_ROW_TAG, read.at));
        }
        let avro_schema = if is(Format::Avro) { given.take("avroSchema") } else { None };
        let whole_text = is(Format::Text) && given.flag("wholeText")? == Some(true);
        let is_text = format.is_none_or(|format| !format.is_typed() && format != Format::Binary);
        let text = TextOptions::read(if is_text { &mut given } else { &mut none }, &settings.time_zone)?;

        let mut time = |name| given.parsed(name, "a timestamp", |at| text::parse_timestamp(at, &text.spelling.zone));
        let filter = FileFilter {
            modified_after: time("modifiedAfter")?,
            modified_before: time("modifiedBefore")?,
            strict_globs: given.flag("useStrictGlobber")?.unwrap_or(is_read_files),
            name_pattern: given.either("pathGlobFilter", "fileNamePattern").cloned(),
        };
        let mut limits = Limits::default();
        limits.columns = given.parsed("maxColumns", "a positive number", count)?.unwrap_or(limits.columns);
        let options = Self {
            format,
            streaming: read.streaming || !is_read_files,
            hints: hints.filter(|_| schema.is_none()).unwrap_or_default(),
            schema,
            infer_types: given.flag("inferColumnTypes")?.or(infer_schema).unwrap_or(is_read_files),
            evolution,
            partition_columns: given.text("partitionColumns").map(names),
            case_sensitive: given.flag("readerCaseSensitive")?,
            rescued_column,
            rescue_file_path: conf.get(RESCUE_FILE_PATH).is_none_or(|value| !value.eq_ignore_ascii_case("false")),
            corrupt_name: given.text("columnNameOfCorruptRecord").unwrap_or_else(|| CORRUPT_COLUMN.into()),
            include_existing_files: given.flag("includeExistingFiles")?.unwrap_or(true),
            allow_overwrites: given.flag("allowOverwrites")?.unwrap_or(false),
            ignore_corrupt_files: given.flag("ignoreCorruptFiles")?.unwrap_or(false),
            ignore_missing_files: given.flag("ignoreMissingFiles")?.unwrap_or(false),
            files_per_batch: given.parsed("maxFilesPerTrigger", "a positive number", count)?.unwrap_or(1000),
            bytes_per_batch: given.parsed("maxBytesPerTrigger", "a size such as 10g", byte_size)?.unwrap_or(u64::MAX),
            filter,
            text,
            json,
            csv,
            xml,
            avro_schema: avro_schema.map(|option| read_avro_schema(option, &limits)).transpose()?,
            whole_text,
            limits,
        };
        options.check_declared_columns().map_err(|message| mistake(message, read.at))?;
        if !options.xml.row_tag.is_empty() && options.declared_columns().any(|(name, _)| name == WILDCARD_COLUMN) {
            return Err(Diagnostic::unsupported(format!("XML's wildcard column `{WILDCARD_COLUMN}`"), read.at));
        }

        let cleaning = given.take("cleanSource").filter(|option| !option.value.eq_ignore_ascii_case("off"));
        let compression = given.take("compression");
        let validate = given.flag("validateOptions")?.unwrap_or(true);
        let mut warnings = given.finish("these files", validate)?;
        let kept = "`cleanSource` has no effect: input files are never moved or deleted";
        warnings.extend(cleaning.map(|option| mistake(kept, option.at)));
        let by_extension = "`compression` has no effect: a file's extension tells how it is compressed";
        warnings.extend(compression.map(|option| mistake(by_extension, option.at)));
        Ok((options, warnings))
    }

    /// Without those that say how a file spells its values.
    pub fn for_folders(&self) -> Self {
        let text = TextOptions { spelling: self.text.spelling.in_folders(), prefer_date: true, ..self.text.clone() };
        Self { text, csv: CsvOptions { null_value: String::new(), ..self.csv.clone() }, ..self.clone() }
    }

    /// Whether the reader fills a column of this name itself, so that no file can.
    pub fn is_reserved(&self, name: &str) -> bool {
        self.rescued_column.as_ref().is_some_and(|rescued| same_name(rescued, name))
            || (self.has_corrupt_column() && same_name(&self.corrupt_name, name))
    }

    /// Whether a value that a wider type would hold counts as a new column.
    pub fn widens(&self) -> bool {
        self.evolution == Evolution::AddAndWiden && self.streaming
    }

    pub fn is_case_sensitive(&self) -> bool {
        self.case_sensitive == Some(true)
    }

    /// Whether a name that matches no column is passed over without a word.
    pub fn ignores_unknown_names(&self) -> bool {
        self.evolution == Evolution::None && self.rescued_column.is_none()
    }

    pub fn has_corrupt_column(&self) -> bool {
        self.declared_columns().any(|(name, _)| same_name(name, &self.corrupt_name))
    }

    /// Whether the pipeline has said what becomes of corrupt records or files, so that none need fail a file.
    pub fn takes_anything(&self) -> bool {
        self.text.mode.is_some() || self.has_corrupt_column() || self.ignore_corrupt_files
    }

    fn declared_columns(&self) -> impl Iterator<Item = (&str, &DataType)> {
        let hinted = self.hints.iter().filter(|(path, _)| path.len() == 1).map(|(path, to)| (path[0].as_str(), to));
        self.schema.iter().flatten().map(|field| (field.name.as_str(), &field.data_type)).chain(hinted)
    }

    fn check_declared_columns(&self) -> Result<(), String> {
        for (name, data_type) in self.declared_columns() {
            if *data_type != DataType::String && self.is_reserved(name) {
                return Err(format!("`{name}` holds what does not fit elsewhere, so it must be a STRING"));
            }
        }
        let mut names = HashSet::default();
        if let Some(field) = self.schema.iter().flatten().find(|field| !names.insert(field.name.to_lowercase())) {
            return Err(format!("`schema` lists `{}` twice", field.name));
        }
        if self.hints.iter().any(|(path, _)| path.len() > INFERRED_NESTING) {
            return Err(format!("a path in `schemaHints` may have at most {INFERRED_NESTING} parts"));
        }
        let is_listed = |name: &str| self.declared_columns().any(|(declared, _)| same_name(declared, name));
        match self.partition_columns.iter().flatten().find(|name| self.schema.is_some() && !is_listed(name)) {
            Some(name) => Err(format!("`schema` must list the partition column `{name}`")),
            None => Ok(()),
        }
    }
}

impl Format {
    /// Whether a file declares its columns' types.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Avro)
    }

    /// Whether the format's columns are the same for every file, so that nothing is ever rescued.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Text | Self::Binary)
    }

    fn read(option: &ReadOption) -> Result<Self, Diagnostic> {
        match option.value.trim().to_ascii_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "parquet" => Ok(Self::Parquet),
            "xml" => Ok(Self::Xml),
            "avro" => Ok(Self::Avro),
            "text" => Ok(Self::Text),
            "binaryfile" => Ok(Self::Binary),
            "orc" | "excel" => Err(Diagnostic::unsupported(format!("the file format `{}`", option.value), option.at)),
            _ => Err(invalid(option, FORMATS)),
        }
    }
}

impl Evolution {
    fn read(given: &mut Given, has_schema: bool, read: &FileRead) -> Result<Self, Diagnostic> {
        let modes = [
            ("addNewColumns", Self::AddNewColumns),
            ("addNewColumnsWithTypeWidening", Self::AddAndWiden),
            ("rescue", Self::Rescue),
            ("failOnNewColumns", Self::FailOnNewColumns),
            ("none", Self::None),
        ];
        match given.choice("schemaEvolutionMode", &modes)? {
            Some(Self::AddNewColumns | Self::AddAndWiden) if has_schema => {
                let message = "`schemaEvolutionMode` addNewColumns cannot add to a fixed `schema`";
                Err(Diagnostic::new("CF_ADD_NEW_NOT_SUPPORTED", message, read.at)
                    .with_help("give the columns as `schemaHints`, or choose the mode rescue"))
            }
            Some(mode) => Ok(mode),
            None => Ok(if has_schema { Self::None } else { Self::AddNewColumns }),
        }
    }
}

/// Spark reads ``csv.`/p` `` with no rescued column, no header and no types. It has no such stream.
fn defaults_of_path(read: &FileRead) -> Vec<ReadOption> {
    let is_csv = |option: &ReadOption| option.name == "format" && option.value.eq_ignore_ascii_case("csv");
    let defaults: &[_] = match read.function {
        FileFunction::Path if read.streaming => &[],
        FileFunction::Path if read.options.iter().any(is_csv) => {
            &[("schemaEvolutionMode", "none"), ("header", "false"), ("inferSchema", "false")]
        }
        FileFunction::Path => &[("schemaEvolutionMode", "none")],
        FileFunction::CloudFiles | FileFunction::ReadFiles => &[],
    };
    defaults.iter().map(|&(name, value)| ReadOption { name: name.into(), value: value.into(), at: read.at }).collect()
}

fn refuse_unbuilt(given: &mut Given) -> Result<(), Diagnostic> {
    for name in WITHOUT_EFFECT {
        given.take(name);
    }
    for name in ["avroSchemaUrl", "badRecordsPath", "singleVariantColumn", "basePath"] {
        given.refuse_unless(name, &[])?;
    }
    given.refuse_unless("positionalFieldMatching", &["false"])?;
    given.refuse_unless("enableStableIdentifiersForUnionType", &["false"])?;
    given.refuse_unless("recursiveFieldMaxDepth", &["-1", "0"])?;
    given.refuse_unless("datetimeRebaseMode", &["CORRECTED"])?;
    given.refuse_unless("int96RebaseMode", &["CORRECTED"])
}

fn read_avro_schema(option: &ReadOption, limits: &Limits) -> Result<avro::Record, Diagnostic> {
    avro::parse_schema(option.value.as_bytes(), limits.columns).map_err(|it| it.in_definition(&option.name, option.at))
}

/// Places a mistake in an option's own text at the option.
fn in_option<T>(option: &ReadOption, parsed: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    parsed.map_err(|error| Diagnostic {
        message: format!("in `{}`: {}", option.name, error.message),
        at: option.at,
        ..error
    })
}

/// `512`, `64k`, `10gb`: powers of 1024.
fn byte_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim();
    let power =
        ["", "k", "m", "g", "t", "p"].iter().position(|&known| known == unit.strip_suffix('b').unwrap_or(unit))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * power)).filter(|bytes| *bytes > 0)
}
