//! A path and its options: the way in to everything else.

use std::collections::BTreeMap;
use std::sync::Arc;

use deltaic_sql::{Diagnostic, FileRead};
use deltaic_storage::store::{FileInfo, Store};
use deltaic_vector::Settings;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::bytes::Compression;
use crate::limits::{SAMPLE_BYTES, SAMPLE_FILES};
use crate::listing::Listing;
use crate::options::{Evolution, FORMATS, Format, NO_ROW_TAG, Options, RESCUE_FILE_PATH, without_idle_options};
use crate::{Error, FileScan, FileSchema, Result, Surveyor, infer};

/// One call of `cloud_files` or `read_files`. It remembers nothing: the caller keeps the schema and knows which files
/// it has read.
#[derive(Clone)]
pub struct FileSource {
    pub(crate) options: Arc<Options>,
    pub(crate) listing: Arc<Listing>,
    pub(crate) surveyor: Option<Arc<dyn Surveyor>>,
    written: Arc<Written>,
}

/// What a source is made of, and is made of again in another process.
#[derive(Serialize, Deserialize)]
struct Written {
    read: FileRead,
    path: String,
    settings: Settings,
    conf: BTreeMap<String, String>,
}

impl FileSource {
    /// Checks the options, without touching a file. Beside the source come warnings about them.
    pub fn new(
        read: &FileRead,
        absolute_path: &str,
        settings: &Settings,
        conf: &BTreeMap<String, String>,
    ) -> Result<(Self, Vec<Diagnostic>), Diagnostic> {
        let conf = Self::own_part_of(conf);
        let (options, warnings) = Options::read(read, settings, &conf)?;
        let listing = Listing::new(read, absolute_path, &options.filter)?.into();
        let written = Written {
            read: without_idle_options(read),
            path: absolute_path.to_owned(),
            settings: settings.clone(),
            conf,
        };
        Ok((Self { options: options.into(), listing, surveyor: None, written: written.into() }, warnings))
    }

    /// The settings that a source goes by. Others may hold credentials, or change with every run.
    pub fn own_part_of(conf: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        conf.get_key_value(RESCUE_FILE_PATH).map(|(key, value)| (key.clone(), value.clone())).into_iter().collect()
    }

    /// Inference then has `surveyor` read the files.
    pub fn surveyed_by(self, surveyor: Option<Arc<dyn Surveyor>>) -> Self {
        Self { surveyor, ..self }
    }

    /// The files that are there now, by time and then path, less the hidden, the unfinished and the empty.
    pub fn list(&self, store: &dyn Store) -> Result<Vec<FileInfo>> {
        self.listing.list(store)
    }

    /// Whether the path names a folder or a file that is there, even an empty one. A glob names none.
    pub fn has_place(&self, store: &dyn Store) -> Result<bool> {
        self.listing.has_place(store)
    }

    /// The folder before any wildcard, without a final `/`. If the path names one file, that file.
    pub fn root(&self) -> &str {
        &self.listing.root
    }

    pub fn has_schema(&self) -> bool {
        self.options.schema.is_some()
    }

    pub fn includes_existing_files(&self) -> bool {
        self.options.include_existing_files
    }

    pub fn allows_overwrites(&self) -> bool {
        self.options.allow_overwrites
    }

    /// How many of `files` go into one commit: at least one, if there is any.
    pub fn next_batch(&self, files: &[FileInfo]) -> usize {
        first_within(files, self.options.files_per_batch, self.options.bytes_per_batch)
    }

    /// The `schema` option; else `stored`, with the hints that are new to it; else what `files` hold.
    pub fn schema(&self, store: &dyn Store, files: &[FileInfo], stored: Option<&FileSchema>) -> Result<FileSchema> {
        if let Some(fields) = &self.options.schema {
            return Ok(infer::declared(&self.options, fields));
        }
        if let Some(stored) = stored {
            return infer::extend(self, store, stored, &[]);
        }
        if files.is_empty() {
            return Err(Error::NoFiles { path: self.written.path.clone() });
        }
        let sample = if self.options.streaming { first_within(files, SAMPLE_FILES, SAMPLE_BYTES) } else { files.len() };
        infer::first(self, store, &files[..sample])
    }

    /// Plans to read `columns` of `files`. A column is a position in the schema's columns followed by its hidden ones.
    pub fn scan(
        &self,
        store: Arc<dyn Store>,
        schema: &FileSchema,
        files: &[FileInfo],
        columns: &[usize],
    ) -> Result<FileScan> {
        FileScan::plan(self, store, schema, files, columns)
    }

    /// After [`Error::NewColumns`]: `schema` with all that `files` add to it, so that their next scan passes.
    pub fn evolve(&self, store: &dyn Store, schema: &FileSchema, files: &[FileInfo]) -> Result<FileSchema> {
        match self.options.evolution {
            Evolution::AddNewColumns | Evolution::AddAndWiden => infer::extend(self, store, schema, files),
            Evolution::Rescue | Evolution::FailOnNewColumns | Evolution::None => Ok(schema.clone()),
        }
    }

    /// Refuses what a scan of all `files` would, and scans of some of them might not.
    pub fn check_formats(&self, files: &[FileInfo]) -> Result<()> {
        self.format(files).map(drop)
    }

    /// The `format` option, or else the one format that the extensions of `files` name.
    pub(crate) fn format(&self, files: &[FileInfo]) -> Result<Format> {
        if let Some(format) = self.options.format {
            return Ok(format);
        }
        let mut first: Option<(Format, &str)> = None;
        for FileInfo { path, .. } in files {
            let refuse = |reason| Err(Error::Definition { path: path.clone(), reason });
            let name = Compression::of(path).1;
            let format = match name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase().as_str() {
                "json" | "jsonl" | "ndjson" => Format::Json,
                "csv" | "tsv" => Format::Csv,
                "parquet" => Format::Parquet,
                "avro" => Format::Avro,
                "txt" => Format::Text,
                "xml" if self.options.xml.row_tag.is_empty() => return refuse(NO_ROW_TAG.into()),
                "xml" => Format::Xml,
                "orc" => return refuse("the file format `orc` is not supported yet".into()),
                _ => return refuse(format!("its extension names no format; set `format` to {FORMATS}")),
            };
            let (expected, other) = *first.get_or_insert((format, path));
            if format != expected {
                return refuse(format!("{other} has another format; set `format`, and `pathGlobFilter` to choose"));
            }
        }
        // Without a file, every format reads the same nothing.
        Ok(first.map_or(Format::Json, |(format, _)| format))
    }
}

impl Serialize for FileSource {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(to)
    }
}

impl<'de> Deserialize<'de> for FileSource {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Written { read, path, settings, conf } = Written::deserialize(from)?;
        Self::new(&read, &path, &settings, &conf).map(|(source, _)| source).map_err(D::Error::custom)
    }
}

/// How many of the first files stay within both bounds. The very first always does.
fn first_within(files: &[FileInfo], count: usize, bytes: u64) -> usize {
    let mut total = 0u64;
    let fits = |(position, file): &(usize, &FileInfo)| {
        total = total.saturating_add(file.size);
        *position == 0 || total <= bytes
    };
    files.iter().enumerate().take(count).take_while(fits).count()
}
