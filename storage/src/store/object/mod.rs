//! The store in a bucket of S3, Azure or Google Cloud Storage.
//!
//! A call becomes [`requests`], which a [`connection`] sends and repeats on the runtime of [`task`], while the caller's
//! thread waits. Each wait is a round trip, so the rest is about having few: [`file`] joins ranges, [`ahead`] fetches
//! what a scan reads next, [`upload`] sends in the background, and [`cached`] keeps state on the local disk.

mod ahead;
mod cache;
mod cached;
mod client;
mod connection;
mod fault;
mod file;
mod lease;
mod requests;
mod task;
mod upload;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{ObjectMeta, PutMode};
use parking_lot::Mutex;
use uuid::Uuid;

use self::ahead::ReadAhead;
use self::cache::Cache;
use self::cached::CachedRun;
use self::connection::Connection;
use self::fault::Fault;
use self::file::RemoteFile;
use self::lease::Lease;
use self::requests::Object;
use self::task::{Task, run};
use self::upload::{NewObject, Uploads};
use super::url::Url;
use super::{FileInfo, Put, ReadAt, Store, Upload};
use crate::state::is_run;
use crate::{Error, Result};

const ASKED_AT_ONCE: usize = 1000;

pub(super) struct Buckets {
    cache: Option<Arc<Cache>>,
    /// By URL.
    connected: Mutex<HashMap<String, Arc<Bucket>>>,
}

impl Buckets {
    pub fn new(cache: Option<PathBuf>, cache_bytes: u64) -> Self {
        Self { cache: cache.map(|folder| Arc::new(Cache::new(folder, cache_bytes))), connected: Mutex::default() }
    }

    /// `check` runs before a new bucket's client is made.
    pub fn get(&self, url: Url, check: impl FnOnce() -> Result<()>) -> Result<Arc<dyn Store>> {
        let mut connected = self.connected.lock();
        if let Some(bucket) = connected.get(url.bucket) {
            return Ok(bucket.clone());
        }
        check()?;
        let connection = Connection::new(url).map_err(|fault| fault.into_error("reach", url.bucket.to_owned()))?;
        let bucket = Arc::new(Bucket {
            connection: Arc::new(connection),
            uploads: Arc::new(Uploads::new()),
            cache: self.cache.clone(),
            honours_conditions: Arc::default(),
            ahead: None,
        });
        connected.insert(url.bucket.to_owned(), bucket.clone());
        Ok(bucket)
    }
}

#[derive(Clone)]
struct Bucket {
    connection: Arc<Connection>,
    uploads: Arc<Uploads>,
    cache: Option<Arc<Cache>>,
    /// True once that has been seen.
    honours_conditions: Arc<Mutex<bool>>,
    ahead: Option<Arc<ReadAhead>>,
}

impl Bucket {
    fn object(&self, path: &str) -> Result<Object> {
        let refused = |reason: String| Error::refused(path, reason);
        let key = Path::parse(Url::parse(path).map_err(refused)?.key).map_err(|error| refused(error.to_string()))?;
        Ok(Object { connection: self.connection.clone(), key })
    }

    /// An object that is to be read.
    fn arrived(&self, path: &str) -> Result<Object> {
        let object = self.object(path)?;
        self.uploads.wait_for(&object).map(|()| object)
    }

    fn cache_for(&self, path: &str) -> Option<&Arc<Cache>> {
        self.cache.as_ref().filter(|_| is_run(path))
    }

    fn witnesses(&self) -> Option<PathBuf> {
        self.cache.as_ref()?.subfolder("locks")
    }

    fn all_below(&self, folder: &Object) -> Result<Vec<ObjectMeta>> {
        let pages = folder.ask("list", |folder| folder.list(PaginatedListOptions::default()))?;
        Ok(pages.into_iter().flat_map(|page| page.objects).collect())
    }

    /// Runs `test` unless it has passed before. On a store that fails it, two writers would overwrite each other's commits.
    fn check_conditions(&self, test: impl FnOnce() -> Result<bool>) -> Result<()> {
        let mut is_known = self.honours_conditions.lock();
        *is_known = *is_known || test()?;
        let reason = "this store ignores conditional writes (`If-None-Match`), so no table can be written there safely";
        if *is_known { Ok(()) } else { Err(Error::refused(&self.connection.root, reason)) }
    }
}

/// Whether the store refuses to create `existing` again. If it does not, the object is left empty.
fn is_guarded(existing: &Object) -> Result<bool> {
    Ok(create(existing, Bytes::new())? == Put::AlreadyExists)
}

fn create(object: &Object, content: Bytes) -> Result<Put> {
    match run(object.clone().put(content, PutMode::Create)) {
        Ok(_) => Ok(Put::Created),
        Err(Fault::Taken) => Ok(Put::AlreadyExists),
        Err(fault) => Err(fault.into_error("publish", object.path())),
    }
}

impl Store for Bucket {
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let folder = self.object(folder)?;
        let prefix = folder.prefix();
        // S3's directory buckets keep no order, and refuse to start anywhere.
        let can_skip = !after.is_empty() && !self.connection.root.ends_with("--x-s3");
        let offset = can_skip.then(|| format!("{prefix}{after}"));
        let options = PaginatedListOptions { offset, delimiter: Some("/".into()), ..PaginatedListOptions::default() };
        let pages = folder.ask("list", |folder| folder.list(options))?;
        let keys =
            pages.iter().flat_map(|page| page.objects.iter().map(|it| &it.location).chain(&page.common_prefixes));
        let names = keys.filter_map(|key| key.as_ref().strip_prefix(&prefix)).filter(|name| *name > after);
        Ok(BTreeSet::from_iter(names).into_iter().map(str::to_owned).collect())
    }

    /// Empty objects are left out, since those that stand for folders look like any other.
    fn walk(&self, path: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<Vec<FileInfo>>> {
        let top = self.object(path)?;
        let (objects, prefix) = (self.all_below(&top)?, top.prefix());
        if objects.is_empty() && !prefix.is_empty() {
            return match self.info(path) {
                Err(Error::NotFound { .. }) => Ok(None),
                file => Ok(Some(vec![file?])),
            };
        }
        let is_reached = |object: &&ObjectMeta| {
            let below = object.location.as_ref().strip_prefix(&prefix).filter(|_| object.size > 0);
            below.is_some_and(|below| below.match_indices('/').all(|(slash, _)| enter(&below[..slash])))
        };
        Ok(Some(objects.iter().filter(is_reached).map(|object| top.describe(object)).collect()))
    }

    fn entries(&self, folder: &str) -> Result<(Vec<FileInfo>, Vec<String>)> {
        let folder = self.object(folder)?;
        let options = PaginatedListOptions { delimiter: Some("/".into()), ..PaginatedListOptions::default() };
        let (pages, prefix) = (folder.ask("list", |folder| folder.list(options))?, folder.prefix());
        // An object that stands for the folder itself has no name below it.
        let name = |key: &Path| key.as_ref().strip_prefix(&prefix).map(str::to_owned);
        let files = pages.iter().flat_map(|page| &page.objects).filter(|object| name(&object.location).is_some());
        let folders = pages.iter().flat_map(|page| &page.common_prefixes).filter_map(name);
        Ok((files.map(|object| folder.describe(object)).collect(), folders.collect()))
    }

    fn info(&self, path: &str) -> Result<FileInfo> {
        if let Some(known) = self.ahead.as_ref().and_then(|ahead| ahead.info(path)) {
            return Ok(known);
        }
        let object = self.arrived(path)?;
        Ok(object.describe(&object.ask("read", Object::head)?))
    }

    fn missing(&self, paths: &[String]) -> Result<Vec<String>> {
        let start = |path: &String| Ok(Task::start(self.arrived(path)?.head()));
        let mut missing = Vec::new();
        for paths in paths.chunks(ASKED_AT_ONCE) {
            for (head, path) in paths.iter().map(start).collect::<Result<Vec<_>>>()?.into_iter().zip(paths) {
                match head.wait() {
                    Err(Fault::Missing) => missing.push(path.clone()),
                    found => _ = found.map_err(|fault| fault.into_error("read", path.clone()))?,
                }
            }
        }
        Ok(missing)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        if let Some(file) = self.ahead.as_ref().and_then(|ahead| ahead.open(path)) {
            return Ok(file);
        }
        Ok(match self.cache_for(path) {
            Some(cache) => {
                Arc::new(CachedRun::open(self.object(path)?, cache.clone(), || self.arrived(path).map(drop))?)
            }
            None => Arc::new(RemoteFile::open(self.arrived(path)?)?),
        })
    }

    fn read(&self, paths: &[String]) -> Result<Vec<Bytes>> {
        let start = |path: &String| Ok(Task::start(self.arrived(path)?.get(None)));
        let reads = paths.iter().map(start).collect::<Result<Vec<_>>>()?;
        let wait = |(read, path): (Task<requests::Piece>, &String)| {
            read.wait().map(|whole| whole.bytes).map_err(|fault| fault.into_error("read", path.clone()))
        };
        reads.into_iter().zip(paths).map(wait).collect()
    }

    fn reading_ahead(&self, files: &mut dyn Iterator<Item = (String, u64)>) -> Option<Arc<dyn Store>> {
        let files = files.filter_map(|(path, size)| Some((self.object(&path).ok()?, size)));
        Some(Arc::new(Self { ahead: Some(Arc::new(ReadAhead::new(files))), ..self.clone() }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        let object = self.object(path)?;
        let copy = self.cache_for(path).and_then(|cache| cache.begin(&object.path()));
        Ok(Box::new(NewObject::new(object, self.uploads.clone(), copy)))
    }

    /// Of a file that another process has written, it makes sure that it is there.
    fn sync(&self, paths: &[String]) -> Result<()> {
        let start = |path: &String| {
            let object = self.object(path)?;
            Ok(match self.uploads.settle(&object) {
                Some(upload) => ("write", upload),
                None => ("read", Task::start(async { object.head().await.map(drop) })),
            })
        };
        let waits = paths.iter().map(start).collect::<Result<Vec<_>>>()?;
        // All are waited for, so that none arrives after a failed batch has deleted its files.
        let wait = |((action, task), path): ((_, Task<()>), &String)| {
            task.wait().map_err(|fault| fault.into_error(action, path.clone()))
        };
        Vec::from_iter(waits.into_iter().zip(paths).map(wait)).into_iter().collect()
    }

    fn put_if_absent(&self, path: &str, content: Bytes) -> Result<Put> {
        self.check_conditions(|| {
            let folder = path.rsplit_once('/').map_or(path, |(folder, _)| folder);
            let probe = format!("{folder}/.{}.tmp", Uuid::new_v4());
            self.replace(&probe, Bytes::new())?;
            let outcome = is_guarded(&self.object(&probe)?);
            // A writer need not be allowed to delete.
            _ = self.delete(&[probe]);
            outcome
        })?;
        create(&self.object(path)?, content)
    }

    fn replace(&self, path: &str, content: Bytes) -> Result<()> {
        self.object(path)?.ask("write", |object| object.put(content, PutMode::Overwrite)).map(drop)
    }

    fn delete(&self, paths: &[String]) -> Result<()> {
        let objects = paths.iter().map(|path| self.object(path)).collect::<Result<Vec<_>>>()?;
        for (object, path) in objects.iter().zip(paths) {
            self.uploads.settle(object).inspect(|upload| _ = upload.wait());
            self.cache_for(path).inspect(|cache| cache.remove(&object.path()));
        }
        let keys = objects.iter().map(|object| object.key.clone()).collect();
        objects.first().map_or(Ok(()), |first| first.ask("delete", |first| first.delete(keys)))
    }

    /// A log goes last and from its start, so that what is left is still a table to drop, and never an earlier version.
    fn delete_folder(&self, path: &str) -> Result<()> {
        let folder = self.object(path)?;
        let mut paths = Vec::from_iter(self.all_below(&folder)?.iter().map(|object| folder.describe(object).path));
        paths.sort_by_cached_key(|path| (path.contains("/_delta_log/"), path.clone()));
        self.delete(&paths)
    }

    fn try_lock(&self, path: &str) -> Result<Option<Box<dyn Send + Sync>>> {
        let object = self.object(path)?;
        let Some(lease) = Lease::take(&object, self.witnesses().as_deref())? else { return Ok(None) };
        self.check_conditions(|| is_guarded(&object))?;
        Ok(Some(Box::new(lease)))
    }

    fn is_locked(&self, path: &str) -> Result<Option<bool>> {
        Lease::is_held(&self.object(path)?, self.witnesses().as_deref()).map(Some)
    }
}
