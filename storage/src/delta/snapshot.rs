//! One version of a table.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::action::Metadata;
use super::columns::Columns;
use super::log::Segment;
use super::manifest::ManifestName;
use super::properties::Properties;
use super::replay::Contents;
use super::{AddFile, DataFile, FileRows, Manifest, Protocol, Table, Version, partition, statistics, vector};
use crate::data::{ColumnStatistics, Summary};
use crate::store::FileInfo;
use crate::{Environment, Error, Result};

/// It never changes, and is cheap to clone.
#[derive(Clone)]
pub struct Snapshot(Arc<Shared>);

struct Shared {
    table: Table,
    segment: Segment,
    contents: Contents,
    columns: Arc<Columns>,
    manifest: OnceLock<Manifest>,
    mark: OnceLock<Option<u64>>,
    places: OnceLock<HashMap<Arc<str>, usize>>,
}

/// What another process needs to read files of a snapshot without reading its log.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    root: String,
    version: Version,
    protocol: Protocol,
    metadata: Metadata,
}

impl Outline {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (Contents { protocol, metadata, .. }, root) = (snapshot.contents(), snapshot.table().root().to_owned());
        Self { root, version: snapshot.version(), protocol: protocol.clone(), metadata: metadata.clone() }
    }

    /// The snapshot opens files, and lists none.
    pub fn into_snapshot(self, environment: Environment) -> Result<Snapshot> {
        let (Self { root, version, protocol, metadata }, (files, transactions, domains)) = (self, Default::default());
        let contents = Contents { protocol, metadata, files, transactions, domains };
        Snapshot::new(Table::new(environment, root), Segment { checkpoint: None, version }, contents)
    }
}

impl Snapshot {
    pub(super) fn new(table: Table, segment: Segment, mut contents: Contents) -> Result<Self> {
        contents.metadata = contents.protocol.without_idle_mapping(contents.metadata);
        let Contents { protocol, metadata, .. } = &contents;
        protocol.check_readable(metadata).map_err(|feature| Error::unsupported(table.root(), feature))?;
        let columns = Arc::new(Columns::of(metadata, table.root())?);
        let (manifest, mark, places) = Default::default();
        Ok(Self(Arc::new(Shared { table, segment, contents, columns, manifest, mark, places })))
    }

    pub fn table(&self) -> &Table {
        &self.0.table
    }

    pub fn version(&self) -> Version {
        self.0.segment.version
    }

    /// The version of the checkpoint that it was read from. The log below that may be cleaned away.
    pub fn checkpoint(&self) -> Option<Version> {
        self.0.segment.checkpoint.as_ref().map(|checkpoint| checkpoint.version)
    }

    /// A table that is dropped and made again has another.
    pub fn id(&self) -> &str {
        &self.contents().metadata.id
    }

    /// [`Table::commit_mark`] of its version.
    pub fn mark(&self) -> Result<Option<u64>> {
        let mark = self.0.mark.get().map_or_else(|| self.table().commit_mark(self.version()), |mark| Ok(*mark))?;
        Ok(*self.0.mark.get_or_init(|| mark))
    }

    /// The log's file for its version, if that is still the last. Two calls tell, however long the log is.
    pub fn commit_if_newest(&self) -> Option<FileInfo> {
        let (table, Version(version)) = (self.table(), self.version());
        let commit = |version| table.environment().store.info(&super::log::commit_path(table, Version(version))).ok();
        commit(version).filter(|_| commit(version + 1).is_none())
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.columns().logical
    }

    /// Places in the schema.
    pub fn partition_columns(&self) -> &[usize] {
        &self.columns().partitions
    }

    pub fn protocol(&self) -> &Protocol {
        &self.contents().protocol
    }

    /// In milliseconds since 1970.
    pub fn created(&self) -> Option<i64> {
        self.contents().metadata.created_time
    }

    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.contents().metadata.configuration
    }

    /// In any letter case.
    pub fn property(&self, key: &str) -> Option<&str> {
        Properties(self.properties()).get(key)
    }

    pub fn file_retention_millis(&self) -> i64 {
        Properties(self.properties()).file_retention_millis()
    }

    /// `None` if the log is kept for ever.
    pub fn log_retention_millis(&self) -> Option<i64> {
        Properties(self.properties()).log_retention_millis()
    }

    pub(crate) fn target_file_bytes(&self) -> Option<u64> {
        Properties(self.properties()).target_file_bytes()
    }

    pub(crate) fn uses_vectors(&self) -> bool {
        Properties(self.properties()).deletion_vectors() == Some(true)
    }

    pub fn comment(&self) -> Option<&str> {
        self.contents().metadata.description.as_deref()
    }

    /// The live files, oldest first.
    pub fn files(&self) -> &[AddFile] {
        &self.contents().files
    }

    /// The bytes of the live files.
    pub fn size(&self) -> u64 {
        AddFile::total_size(self.files())
    }

    /// `None` if the log does not tell.
    pub fn live_rows(&self) -> Option<u64> {
        self.files().iter().try_fold(0, |sum, file| file.live_rows()?.checked_add(sum))
    }

    /// The live file whose [`AddFile::path`] is `path`.
    pub fn file(&self, path: &str) -> Option<&AddFile> {
        let places = self.0.places.get_or_init(|| self.files().iter().map(|file| file.path.clone()).zip(0..).collect());
        places.get(path).map(|place| &self.files()[*place])
    }

    /// `None` for a table that only other tools have written.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        if let Some(manifest) = self.0.manifest.get() {
            return Ok(Some(manifest.clone()));
        }
        let Some(name) = self.manifest_name()? else { return Ok(None) };
        let manifest = Manifest::read(self.table(), name)?;
        self.remember(manifest.clone());
        Ok(Some(manifest))
    }

    /// Rises by one with each commit of ours, and with no other tool's.
    pub fn manifest_number(&self) -> Result<Option<i64>> {
        Ok(self.manifest_name()?.map(|name| name.counter))
    }

    /// The positions that the file's deletion vector hides.
    pub fn deleted_rows(&self, file: &AddFile) -> Result<RoaringTreemap> {
        vector::deleted_rows(self.table(), file)
    }

    /// Opens a file of this or an earlier version, under this version's schema.
    pub fn open(&self, file: &AddFile) -> Result<DataFile> {
        DataFile::open(self.table(), file, self.columns())
    }

    /// For a scan that will open `files` in about this order.
    pub fn opener<'a>(&self, files: impl Iterator<Item = &'a AddFile>) -> Opener {
        // Of a larger file only the columns that are wanted are fetched.
        const MOST_BYTES_FETCHED_WHOLE: u64 = 2 << 20;
        let table = self.table();
        let small = files.filter(|file| file.size <= MOST_BYTES_FETCHED_WHOLE);
        let view = table.store().reading_ahead(&mut small.map(|file| (table.locate(&file.path), file.size)));
        let through = |store| Table::new(Environment { store, ..table.environment().clone() }, table.root());
        Opener { table: view.map_or_else(|| table.clone(), through), columns: self.columns().clone() }
    }

    /// What the log says of a column in a file, which stays unopened.
    pub fn statistics(&self, file: &AddFile, column: usize) -> ColumnStatistics {
        let Some(field) = self.columns().physical.fields().get(column) else { return ColumnStatistics::UNKNOWN };
        if let Some(value) = partition::value_in(file, field) {
            return value.map_or(ColumnStatistics::UNKNOWN, ColumnStatistics::of_constant);
        }
        let summary = file.stats.as_ref().map_or_else(Summary::default, |stats| statistics::read(stats, field));
        summary.into_statistics(field.data_type(), file.rows())
    }

    pub(super) fn columns(&self) -> &Arc<Columns> {
        &self.0.columns
    }

    pub(super) fn contents(&self) -> &Contents {
        &self.0.contents
    }

    pub(super) fn segment(&self) -> &Segment {
        &self.0.segment
    }

    pub(super) fn manifest_name(&self) -> Result<Option<ManifestName>> {
        ManifestName::logged(self.table(), &self.contents().transactions)
    }

    pub(super) fn remember(&self, manifest: Manifest) {
        self.0.manifest.get_or_init(|| manifest);
    }

    /// Spares [`Self::mark`] a read, where the commit has been at hand.
    pub(super) fn remember_mark(&self, mark: u64) {
        self.0.mark.get_or_init(|| Some(mark));
    }
}

/// Opens a snapshot's files for one scan.
pub struct Opener {
    table: Table,
    columns: Arc<Columns>,
}

impl Opener {
    /// As [`Snapshot::open`], with only those rows live. Rows of the change feed have its columns after the table's.
    pub fn open_rows(&self, rows: &FileRows) -> Result<DataFile> {
        DataFile::open_rows(&self.table, rows, &self.columns)
    }
}
