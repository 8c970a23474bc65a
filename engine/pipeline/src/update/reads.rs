//! What each scan of a plan reads this time, served to the operators as morsels.

use std::collections::BTreeMap;
use std::sync::Arc;

use deltaic_exec::{Batches, ChangeSide, CopiedRows, Error, Morsels, Result, Sources, TableScan};
use deltaic_ingest::{FileScan, FileSchema, FileSource, KafkaBatch, KafkaScan};
use deltaic_sql::plan::{Scan, SourceId};
use deltaic_storage::delta::{FileRows, Snapshot};
use deltaic_storage::store::{FileInfo, Store};
use deltaic_vector::Scalar;
use parking_lot::Mutex;

use crate::plan::{Input, InputKind, Reading, World};
use crate::tables::StoredTable;
use crate::{Problem, RowCounter};

#[derive(Clone)]
pub(crate) enum Read {
    Table { snapshot: Snapshot, rows: Vec<FileRows> },
    Files { source: FileSource, schema: FileSchema, files: Vec<FileInfo> },
    Kafka(KafkaBatch),
}

impl Read {
    /// All that `input` holds now.
    pub fn whole(world: World, input: &Input) -> Result<Self, Problem> {
        Ok(match &input.kind {
            InputKind::Table { root, reading, .. } => {
                let snapshot = stored_input(world, input, root)?.snapshot.clone();
                let rows = match reading.start {
                    Some(start) => snapshot.change_feed(start.version(&snapshot)?)?,
                    None => snapshot.files().iter().cloned().map(FileRows::from).collect(),
                };
                Self::Table { snapshot, rows }
            }
            InputKind::Files { read, schema } => {
                Self::Files { source: read.source.clone(), schema: schema.clone(), files: world.listings.files(read)? }
            }
            InputKind::Kafka(source) => Self::Kafka(world.listings.records(source)?),
        })
    }
}

/// At the version that `input` reads.
pub(crate) fn stored_input(world: World, input: &Input, root: &str) -> Result<Arc<StoredTable>, Problem> {
    if let InputKind::Table { reading: Reading { pinned: Some(table), .. }, .. } = &input.kind {
        return Ok(table.clone());
    }
    let gone = || Problem::new(format!("the table `{}` is gone", input.name)).with_class("TABLE_OR_VIEW_NOT_FOUND");
    world.tables.get(root)?.ok_or_else(gone)
}

pub(crate) struct Reads<'a> {
    store: Arc<dyn Store>,
    reads: &'a BTreeMap<SourceId, Read>,
    copies: BTreeMap<SourceId, (Arc<CopiedRows>, ChangeSide)>,
    /// Counts the rows of streams, or if there is none, all rows.
    rows: RowCounter,
    counts_static_sides: bool,
    file_scans: Mutex<Vec<Arc<FileScan>>>,
}

impl<'a> Reads<'a> {
    pub fn new(world: World, reads: &'a BTreeMap<SourceId, Read>, rows: RowCounter, has_stream: bool) -> Self {
        Self::in_store(world.project.environment.store.clone(), reads, rows, has_stream)
    }

    pub fn in_store(
        store: Arc<dyn Store>,
        reads: &'a BTreeMap<SourceId, Read>,
        rows: RowCounter,
        has_stream: bool,
    ) -> Self {
        let (copies, file_scans) = Default::default();
        Self { store, reads, copies, rows, counts_static_sides: !has_stream, file_scans }
    }

    /// Has the scans of these sides of changes leave out what a rewrite only copied.
    pub fn without(self, copies: BTreeMap<SourceId, (Arc<CopiedRows>, ChangeSide)>) -> Self {
        Self { copies, ..self }
    }

    /// Those copies were read too.
    pub fn count_copies(&self) {
        let once_each = self.copies.values().filter(|(_, side)| *side == ChangeSide::Gained);
        once_each.for_each(|(copies, _)| self.rows.add(copies.cancelled_rows() as usize));
    }

    /// What the sources' readers have to say, now that they have read.
    pub fn warnings(self) -> Vec<String> {
        let scans = self.file_scans.into_inner();
        let mut seen = std::collections::HashSet::new();
        let of_topic = |read: &Read| if let Read::Kafka(batch) = read { batch.take_warnings() } else { Vec::new() };
        let all = scans.iter().flat_map(|scan| scan.warnings()).chain(self.reads.values().flat_map(of_topic));
        all.filter(|warning| seen.insert(warning.clone())).collect()
    }
}

impl Sources for Reads<'_> {
    fn open(&self, scan: &Scan) -> Result<Box<dyn Morsels + '_>> {
        let columns: Vec<_> = scan.columns.iter().map(|(_, position)| *position).collect();
        let morsels: Box<dyn Morsels> = match &self.reads[&scan.source] {
            Read::Table { snapshot, rows } => {
                let copies = self.copies.get(&scan.source).cloned();
                Box::new(TableScan::of_rows(snapshot, rows.clone(), scan)?.without(copies))
            }
            Read::Files { source, schema, files } => {
                let scan = Arc::new(source.scan(self.store.clone(), schema, files, &columns).map_err(from_ingest)?);
                self.file_scans.lock().push(scan.clone());
                Box::new(FileMorsels { scan, bytes: files.iter().map(|file| file.size).sum() })
            }
            Read::Kafka(batch) => Box::new(KafkaMorsels(batch.scan(&columns))),
        };
        Ok(if scan.streaming || self.counts_static_sides {
            Box::new(Counted { morsels, rows: &self.rows })
        } else {
            morsels
        })
    }
}

pub(super) fn from_ingest(error: deltaic_ingest::Error) -> Error {
    Error::Source(Box::new(error))
}

struct FileMorsels {
    scan: Arc<FileScan>,
    bytes: u64,
}

impl Morsels for FileMorsels {
    fn count(&self) -> usize {
        self.scan.morsels()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        Ok(Box::new(self.scan.read(morsel).map_err(from_ingest)?.map(|batch| batch.map_err(from_ingest))))
    }

    fn estimated_bytes(&self) -> u64 {
        self.bytes
    }
}

struct KafkaMorsels(KafkaScan);

impl Morsels for KafkaMorsels {
    fn count(&self) -> usize {
        self.0.morsels()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        Ok(Box::new(self.0.read(morsel).map(|batch| batch.map_err(from_ingest))))
    }

    fn estimated_bytes(&self) -> u64 {
        self.0.estimated_bytes()
    }
}

struct Counted<'a> {
    morsels: Box<dyn Morsels>,
    rows: &'a RowCounter,
}

impl Morsels for Counted<'_> {
    fn count(&self) -> usize {
        self.morsels.count()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        Ok(Box::new(
            self.morsels.read(morsel)?.inspect(|batch| self.rows.add(batch.as_ref().map_or(0, |batch| batch.rows()))),
        ))
    }

    fn estimated_bytes(&self) -> u64 {
        self.morsels.estimated_bytes()
    }

    fn restrict(&mut self, column: usize, low: &Scalar, high: &Scalar) {
        self.morsels.restrict(column, low, high);
    }
}
