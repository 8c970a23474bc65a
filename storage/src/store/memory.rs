//! A store in memory, for tests. It keeps no more than [`Store`] promises, so a power cut takes what was not synced.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::{Bound, Range};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{FileInfo, Put, ReadAt, Store, Upload};
use crate::{Clock, Error, Result};

/// It has no locks, so nothing keeps a second writer out. Clones share their files.
#[derive(Clone)]
pub struct MemoryStore {
    clock: Arc<dyn Clock>,
    disk: Arc<Mutex<Disk>>,
}

#[derive(Default)]
struct Disk {
    files: BTreeMap<String, File>,
    /// Of the files that are not durable, what was durable under their names before.
    unsynced: BTreeMap<String, Option<File>>,
    /// The durable files that have been deleted since anything was last made durable, in order.
    deleted: Vec<(String, File)>,
}

#[derive(Clone)]
struct File {
    content: Bytes,
    modified: i64,
}

impl MemoryStore {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, disk: Arc::default() }
    }

    /// Each file that is not durable stays, goes or is cut short, and the last deletions may be undone. `below` picks
    /// a number under the one that it is given.
    pub fn cut_power(&self, mut below: impl FnMut(usize) -> usize) {
        let Disk { files, unsynced, deleted } = &mut *self.disk.lock();
        files.extend(std::mem::take(deleted).into_iter().rev().take_while(|_| below(8) > 0));
        for (path, before) in std::mem::take(unsynced) {
            match (below(4), before, files.get_mut(&path)) {
                (0, ..) => {}
                (1, _, Some(file)) => file.content.truncate(below(file.content.len().max(1))),
                (_, Some(before), _) => _ = files.insert(path, before),
                (_, None, _) => _ = files.remove(&path),
            }
        }
    }

    fn write_unsynced(&self, path: &str, content: Bytes) {
        let mut disk = self.disk.lock();
        let before = disk.files.insert(path.to_owned(), File { content, modified: self.clock.now() });
        disk.unsynced.entry(path.to_owned()).or_insert(before);
    }
}

impl Disk {
    fn get(&self, path: &str) -> Result<&File> {
        self.files.get(path).ok_or_else(|| Error::NotFound { path: path.to_owned() })
    }

    /// Each with its whole path, and that from `folder` on.
    fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &str, &File)> {
        let start = format!("{}/", folder.trim_end_matches('/'));
        let files = self.files.range((Bound::Included(start.clone()), Bound::Unbounded));
        files.map_while(move |(path, file)| Some((path, path.strip_prefix(&start)?, file)))
    }
}

impl File {
    fn info(&self, path: &str) -> FileInfo {
        FileInfo { path: path.to_owned(), size: self.content.len() as u64, modified: self.modified }
    }
}

impl Store for MemoryStore {
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let disk = self.disk.lock();
        let names = disk.below(folder).filter_map(|(_, rest, _)| rest.split('/').next());
        let mut names = Vec::from_iter(names.filter(|name| *name > after));
        names.sort_unstable();
        names.dedup();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn walk(&self, path: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<Vec<FileInfo>>> {
        let disk = self.disk.lock();
        if let Ok(file) = disk.get(path) {
            return Ok(Some(vec![file.info(path)]));
        }
        let entered = disk.below(path).filter(|(_, rest, _)| rest.match_indices('/').all(|(at, _)| enter(&rest[..at])));
        Ok(disk.below(path).next().map(|_| entered.map(|(path, _, file)| file.info(path)).collect()))
    }

    fn info(&self, path: &str) -> Result<FileInfo> {
        Ok(self.disk.lock().get(path)?.info(path))
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        let size = self.info(path)?.size;
        Ok(Arc::new(OpenFile { store: self.clone(), path: path.to_owned(), size }))
    }

    fn read(&self, paths: &[String]) -> Result<Vec<Bytes>> {
        paths.iter().map(|path| Ok(self.disk.lock().get(path)?.content.clone())).collect()
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        if self.disk.lock().files.contains_key(path) {
            return Err(Error::Io {
                action: "create",
                path: path.to_owned(),
                source: io::ErrorKind::AlreadyExists.into(),
            });
        }
        Ok(Box::new(NewFile { store: self.clone(), path: path.to_owned(), content: Vec::new() }))
    }

    fn sync(&self, paths: &[String]) -> Result<()> {
        let mut disk = self.disk.lock();
        disk.deleted.clear();
        paths.iter().try_for_each(|path| {
            disk.unsynced.remove(path);
            disk.get(path).map(drop)
        })
    }

    fn put_if_absent(&self, path: &str, content: Bytes) -> Result<Put> {
        let mut disk = self.disk.lock();
        if disk.files.contains_key(path) {
            return Ok(Put::AlreadyExists);
        }
        disk.deleted.clear();
        disk.files.insert(path.to_owned(), File { content, modified: self.clock.now() });
        Ok(Put::Created)
    }

    fn replace(&self, path: &str, content: Bytes) -> Result<()> {
        self.write_unsynced(path, content);
        Ok(())
    }

    fn delete(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            let mut disk = self.disk.lock();
            let file = disk.files.remove(path);
            let durable = disk.unsynced.remove(path).unwrap_or(file);
            disk.deleted.extend(durable.map(|file| (path.clone(), file)));
        }
        Ok(())
    }

    fn delete_folder(&self, path: &str) -> Result<()> {
        let paths = Vec::from_iter(self.disk.lock().below(path).map(|(path, ..)| path.clone()));
        self.delete(&paths).and_then(|()| self.sync(&[]))
    }

    fn try_lock(&self, _path: &str) -> Result<Option<Box<dyn Send + Sync>>> {
        Ok(Some(Box::new(())))
    }
}

/// As an object does, it goes with its name.
struct OpenFile {
    store: MemoryStore,
    path: String,
    size: u64,
}

impl ReadAt for OpenFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let content = self.store.disk.lock().get(&self.path)?.content.clone();
        let read = |&Range { start, end }: &Range<u64>| match start <= end && end <= content.len() as u64 {
            true => Ok(content.slice(start as usize..end as usize)),
            false => Err(Error::damaged(&self.path, format!("it does not hold bytes {start} to {end}"))),
        };
        ranges.iter().map(read).collect()
    }
}

struct NewFile {
    store: MemoryStore,
    path: String,
    content: Vec<u8>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for NewFile {
    fn finish(self: Box<Self>) -> Result<()> {
        self.store.write_unsynced(&self.path, self.content.into());
        Ok(())
    }
}
