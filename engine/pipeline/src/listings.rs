//! The files that one update sees. Flows that read one folder share its listing and its inferred schema.
//!
//! Reads of Kafka that are no streams share their offsets likewise.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use deltaic_ingest::{Error, FileSchema, FileSource, KafkaBatch, KafkaSource, Result};
use deltaic_storage::store::{FileInfo, Store};
use parking_lot::Mutex;

use crate::Project;

/// A few even if none seems unread, since files that were read may have been moved away.
const LOOKED_AHEAD_FILES: RangeInclusive<usize> = 4..=1000;

pub(crate) struct Listings {
    store: Arc<dyn Store>,
    files: Cache<Arc<[FileInfo]>>,
    inferred: Cache<FileSchema>,
    records: Cache<KafkaBatch>,
    withheld: Mutex<Vec<String>>,
    looks_ahead: AtomicBool,
}

/// A read of files.
#[derive(Clone)]
pub(crate) struct FileRead {
    pub source: FileSource,
    /// The same for reads that differ in nothing.
    pub spelling: String,
}

impl Listings {
    pub fn new(project: &Project) -> Self {
        Self {
            store: project.environment.store.clone(),
            files: Cache::new(),
            inferred: Cache::new(),
            records: Cache::new(),
            withheld: Mutex::default(),
            looks_ahead: AtomicBool::new(false),
        }
    }

    /// For a later tick of a continuous update, which knows the `files` of each spelling.
    pub fn with_files(&self, files: Vec<(String, Arc<[FileInfo]>)>) -> Self {
        Self {
            store: self.store.clone(),
            files: Cache(Mutex::new(files.into_iter().collect())),
            inferred: Cache::new(),
            records: Cache::new(),
            withheld: Mutex::default(),
            looks_ahead: self.looks_ahead.load(Ordering::Relaxed).into(),
        }
    }

    pub fn files(&self, read: &FileRead) -> Result<Vec<FileInfo>> {
        let listed = self.files.get_or_make(&read.spelling, || Ok(read.source.list(&*self.store)?.into()))?;
        let withheld = self.withheld.lock();
        Ok(listed.iter().filter(|file| !withheld.contains(&file.path)).cloned().collect())
    }

    pub fn records(&self, source: &KafkaSource) -> Result<KafkaBatch> {
        self.records.get_or_make(&source.identity(), || source.since(None))
    }

    /// Leaves a file that is still being written to a later update.
    pub fn withhold(&self, path: &str) {
        self.withheld.lock().push(path.to_owned());
    }

    /// Makes stored schemas take in the columns of the newest files now, rather than when a batch meets them.
    /// False if they do so already.
    pub fn look_ahead(&self) -> bool {
        !self.looks_ahead.swap(true, Ordering::Relaxed)
    }

    /// `stored` is the flow's schema, and how many files it has read. With one, the folder need not be listed.
    pub fn schema(&self, read: &FileRead, stored: Option<(&FileSchema, u64)>) -> Result<FileSchema> {
        if let Some((stored, files_read)) = stored {
            let schema = read.source.schema(&*self.store, &[], Some(stored))?;
            if !self.looks_ahead.load(Ordering::Relaxed) {
                return Ok(schema);
            }
            let files = self.files(read)?;
            let unread = files
                .len()
                .saturating_sub(files_read as usize)
                .clamp(*LOOKED_AHEAD_FILES.start(), *LOOKED_AHEAD_FILES.end());
            return read.source.evolve(&*self.store, &schema, &files[files.len().saturating_sub(unread)..]);
        }
        self.inferred.get_or_make(&read.spelling, || {
            loop {
                match read.source.schema(&*self.store, &self.files(read)?, None) {
                    Err(Error::Changed { path }) => self.withhold(&path),
                    outcome => return outcome,
                }
            }
        })
    }
}

struct Cache<T>(Mutex<HashMap<String, T>>);

impl<T: Clone> Cache<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// No lock is held while making, which may use the pool. Of two that race, both get the first's.
    fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let entries = || self.0.lock();
        let known = entries().get(key).cloned();
        known.map_or_else(|| make().map(|made| entries().entry(key.to_owned()).or_insert(made).clone()), Ok)
    }
}
