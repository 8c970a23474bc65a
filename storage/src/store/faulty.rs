//! A store that fails on cue, for tests of what a failure leaves behind.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{FileInfo, Put, ReadAt, Store, Upload};
use crate::{Error, Result};

/// Passes calls on to another store, and fails some. Reads of an open file and the finishing of an upload count as calls.
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    cue: Arc<Cue>,
    /// What is still on its way after a [`Fault::Late`].
    late: Mutex<Vec<(String, Bytes)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call fails and does nothing.
    Before,
    /// The call takes effect, and then fails.
    After,
    /// The call and every later one fail and do nothing, as if the process had died.
    Crash,
    /// As `Before`, but a file that was to be published arrives all the same, just ahead of the next one.
    Late,
}

impl Fault {
    /// Those whose outcome is settled when the call returns.
    pub const ALL: [Self; 3] = [Self::Before, Self::After, Self::Crash];
}

impl FaultyStore {
    /// Fails call number `call`, counted from 0.
    pub fn new(inner: Arc<dyn Store>, call: usize, fault: Fault) -> Self {
        Self::among(inner, |_, _| true, call, fault)
    }

    /// The same, but only the calls whose action and path are `chosen` count, and can fail.
    pub fn among(
        inner: Arc<dyn Store>,
        chosen: impl Fn(&str, &str) -> bool + Send + Sync + 'static,
        call: usize,
        fault: Fault,
    ) -> Self {
        let calls = AtomicUsize::new(0);
        Self::scripted(inner, move |action, path| {
            let number = chosen(action, path).then(|| calls.fetch_add(1, Ordering::SeqCst))?;
            (number == call || number > call && fault == Fault::Crash).then_some(fault)
        })
    }

    /// Asks `script` before each call, with its action and its path.
    pub fn scripted(
        inner: Arc<dyn Store>,
        script: impl Fn(&str, &str) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let cue = Cue { script: Box::new(script), has_failed: AtomicBool::new(false) };
        Self { inner, cue: Arc::new(cue), late: Mutex::default() }
    }

    /// False while there have been too few calls to reach a fault.
    pub fn has_failed(&self) -> bool {
        self.cue.has_failed.load(Ordering::SeqCst)
    }

    /// Lets what is on its way arrive now.
    pub fn deliver_late(&self) {
        self.late.lock().drain(..).for_each(|(path, content)| _ = self.inner.put_if_absent(&path, content));
    }
}

type Script = dyn Fn(&str, &str) -> Option<Fault> + Send + Sync;

struct Cue {
    script: Box<Script>,
    has_failed: AtomicBool,
}

impl Cue {
    fn run<T>(&self, action: &'static str, path: &str, call: impl FnOnce() -> Result<T>) -> Result<T> {
        meet(self.fault(action, path), action, path, call)
    }

    fn fault(&self, action: &str, path: &str) -> Option<Fault> {
        (self.script)(action, path).inspect(|_| self.has_failed.store(true, Ordering::SeqCst))
    }
}

fn meet<T>(fault: Option<Fault>, action: &'static str, path: &str, call: impl FnOnce() -> Result<T>) -> Result<T> {
    match fault {
        None => return call(),
        Some(Fault::After) => _ = call()?,
        Some(Fault::Before | Fault::Crash | Fault::Late) => {}
    }
    Err(Error::Io { action, path: path.to_owned(), source: io::Error::other("injected fault") })
}

impl Store for FaultyStore {
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        self.cue.run("list", folder, || self.inner.list(folder, after))
    }

    fn walk(&self, path: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<Vec<FileInfo>>> {
        self.cue.run("list", path, || self.inner.walk(path, enter))
    }

    fn info(&self, path: &str) -> Result<FileInfo> {
        self.cue.run("read", path, || self.inner.info(path))
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        let inner = self.cue.run("read", path, || self.inner.open(path))?;
        Ok(Arc::new(FaultyFile { inner, path: path.to_owned(), cue: self.cue.clone() }))
    }

    fn read(&self, paths: &[String]) -> Result<Vec<Bytes>> {
        self.cue.run("read", &paths.join(", "), || self.inner.read(paths))
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        let inner = self.cue.run("create", path, || self.inner.create(path))?;
        Ok(Box::new(FaultyFile { inner, path: path.to_owned(), cue: self.cue.clone() }))
    }

    fn sync(&self, paths: &[String]) -> Result<()> {
        self.cue.run("sync", &paths.join(", "), || self.inner.sync(paths))
    }

    fn put_if_absent(&self, path: &str, content: Bytes) -> Result<Put> {
        let fault = self.cue.fault("publish", path);
        if fault != Some(Fault::Crash) {
            self.deliver_late();
        }
        self.late.lock().extend((fault == Some(Fault::Late)).then(|| (path.to_owned(), content.clone())));
        meet(fault, "publish", path, || self.inner.put_if_absent(path, content))
    }

    fn replace(&self, path: &str, content: Bytes) -> Result<()> {
        self.cue.run("replace", path, || self.inner.replace(path, content))
    }

    fn delete(&self, paths: &[String]) -> Result<()> {
        self.cue.run("delete", &paths.join(", "), || self.inner.delete(paths))
    }

    fn delete_folder(&self, path: &str) -> Result<()> {
        self.cue.run("delete", path, || self.inner.delete_folder(path))
    }

    fn try_lock(&self, path: &str) -> Result<Option<Box<dyn Send + Sync>>> {
        self.cue.run("lock", path, || self.inner.try_lock(path))
    }

    fn is_locked(&self, path: &str) -> Result<Option<bool>> {
        self.cue.run("lock", path, || self.inner.is_locked(path))
    }
}

struct FaultyFile<T> {
    inner: T,
    path: String,
    cue: Arc<Cue>,
}

impl ReadAt for FaultyFile<Arc<dyn ReadAt>> {
    fn size(&self) -> u64 {
        self.inner.size()
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.cue.run("read", &self.path, || self.inner.read_ranges(ranges))
    }
}

impl Write for FaultyFile<Box<dyn Upload>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Upload for FaultyFile<Box<dyn Upload>> {
    fn finish(self: Box<Self>) -> Result<()> {
        let Self { inner, path, cue } = *self;
        cue.run("write", &path, || inner.finish())
    }
}
