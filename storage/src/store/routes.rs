//! One store for every place: a path leads to the local disk, and a URL to its bucket.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

#[cfg(feature = "object-storage")]
use super::object::Buckets;
use super::url::{Url, check_url, is_url};
use super::{FileInfo, LocalStore, Put, ReadAt, Store, Upload};
use crate::{Error, Result};

const DEFAULT_CACHE_BYTES: u64 = 10 << 30;

/// It connects to a bucket when a call first names it.
#[derive(Clone)]
pub struct Routes {
    local: Arc<LocalStore>,
    buckets: Arc<Buckets>,
    /// A bucket's URL, and the view of it that reads ahead.
    ahead: Option<(String, Arc<dyn Store>)>,
}

impl Routes {
    /// Up to `cache_bytes` of the state that lies in buckets is kept in the folder `cache`.
    pub fn new(cache: Option<PathBuf>, cache_bytes: Option<u64>) -> Self {
        let of_user = || {
            let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
            Some(named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("deltaic"))
        };
        let buckets = Buckets::new(cache.or_else(of_user), cache_bytes.unwrap_or(DEFAULT_CACHE_BYTES));
        Self { local: Arc::default(), buckets: Arc::new(buckets), ahead: None }
    }

    fn of(&self, path: &str) -> Result<Arc<dyn Store>> {
        if !is_url(path) {
            return Ok(self.local.clone());
        }
        let refused = |reason| Error::refused("object storage", reason);
        let url = Url::parse(path).map_err(refused)?;
        match &self.ahead {
            Some((bucket, view)) if bucket == url.bucket => Ok(view.clone()),
            _ => self.buckets.get(url, || check_url(path).map_err(refused)),
        }
    }

    /// Has `call` take each stretch of `paths` that lies in one place.
    fn in_stretches(&self, paths: &[String], mut call: impl FnMut(&dyn Store, &[String]) -> Result<()>) -> Result<()> {
        paths.chunk_by(|a, b| bucket(a) == bucket(b)).try_for_each(|paths| call(&*self.of(&paths[0])?, paths))
    }
}

fn bucket(path: &str) -> Option<&str> {
    is_url(path).then(|| Url::parse(path).map_or(path, |url| url.bucket))
}

impl Store for Routes {
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        self.of(folder)?.list(folder, after)
    }

    fn walk(&self, path: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<Vec<FileInfo>>> {
        self.of(path)?.walk(path, enter)
    }

    fn entries(&self, folder: &str) -> Result<(Vec<FileInfo>, Vec<String>)> {
        self.of(folder)?.entries(folder)
    }

    fn info(&self, path: &str) -> Result<FileInfo> {
        self.of(path)?.info(path)
    }

    fn missing(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut missing = Vec::new();
        self.in_stretches(paths, |store, paths| store.missing(paths).map(|own| missing.extend(own)))?;
        Ok(missing)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        self.of(path)?.open(path)
    }

    fn read(&self, paths: &[String]) -> Result<Vec<Bytes>> {
        let mut contents = Vec::with_capacity(paths.len());
        self.in_stretches(paths, |store, paths| store.read(paths).map(|read| contents.extend(read)))?;
        Ok(contents)
    }

    fn reading_ahead(&self, files: &mut dyn Iterator<Item = (String, u64)>) -> Option<Arc<dyn Store>> {
        let first = files.next()?;
        let (own, store) = (bucket(&first.0)?.to_owned(), self.of(&first.0).ok()?);
        let mut files = std::iter::once(first).chain(files).filter(|(path, _)| bucket(path) == Some(&own));
        let view = store.reading_ahead(&mut files)?;
        Some(Arc::new(Self { ahead: Some((own, view)), ..self.clone() }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        self.of(path)?.create(path)
    }

    fn sync(&self, paths: &[String]) -> Result<()> {
        self.in_stretches(paths, |store, paths| store.sync(paths))
    }

    fn put_if_absent(&self, path: &str, content: Bytes) -> Result<Put> {
        self.of(path)?.put_if_absent(path, content)
    }

    fn replace(&self, path: &str, content: Bytes) -> Result<()> {
        self.of(path)?.replace(path, content)
    }

    fn delete(&self, paths: &[String]) -> Result<()> {
        self.in_stretches(paths, |store, paths| store.delete(paths))
    }

    fn delete_folder(&self, path: &str) -> Result<()> {
        self.of(path)?.delete_folder(path)
    }

    fn try_lock(&self, path: &str) -> Result<Option<Box<dyn Send + Sync>>> {
        self.of(path)?.try_lock(path)
    }

    fn is_locked(&self, path: &str) -> Result<Option<bool>> {
        self.of(path)?.is_locked(path)
    }
}

#[cfg(not(feature = "object-storage"))]
struct Buckets;

#[cfg(not(feature = "object-storage"))]
impl Buckets {
    fn new(_cache: Option<PathBuf>, _cache_bytes: u64) -> Self {
        Self
    }

    fn get(&self, url: Url, check: impl FnOnce() -> Result<()>) -> Result<Arc<dyn Store>> {
        check().and(Err(Error::unsupported(format!("{}/{}", url.bucket, url.key), "object storage")))
    }
}
