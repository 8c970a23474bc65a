//! A table's place, and the names of the files in it.

use std::borrow::Cow;
use std::fmt;
use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::log::Segment;
use super::replay::Replay;
use crate::store::Store;
use crate::{Environment, Error, Result};

/// Where a table is, or will be.
#[derive(Clone)]
pub struct Table {
    environment: Environment,
    root: Arc<str>,
}

/// The number of a commit. A table's first is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Table {
    pub fn new(environment: Environment, root: impl Into<String>) -> Self {
        Self { environment, root: root.into().trim_end_matches('/').into() }
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The newest version. `None` if nothing has been committed here.
    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        Segment::newest(self)?.map(|segment| self.replay(segment)).transpose()
    }

    /// [`Error::Refused`] if the log does not reach to `version`, or no longer does.
    pub fn snapshot_at(&self, version: Version) -> Result<Snapshot> {
        self.replay(Segment::at(self, version)?)
    }

    fn replay(&self, segment: Segment) -> Result<Snapshot> {
        let mut replay = Replay::new(self);
        let mark = segment.replay(self, &mut replay)?;
        let snapshot = Snapshot::new(self.clone(), segment, replay.finish()?)?;
        mark.into_iter().for_each(|mark| snapshot.remember_mark(mark));
        Ok(snapshot)
    }

    pub(super) fn store(&self) -> &dyn Store {
        self.environment.store.as_ref()
    }

    /// In the log's unit, milliseconds.
    pub(super) fn now(&self) -> i64 {
        self.environment.clock.now().div_euclid(1000)
    }

    pub(super) fn path(&self, relative: &str) -> String {
        format!("{}/{relative}", self.root)
    }

    /// The store's path for a URI in the log.
    pub fn locate(&self, uri: &str) -> String {
        let path = self.identity(uri);
        if is_absolute(uri) && !self.holds(&decode(uri)) { path.into_owned() } else { self.path(&path) }
    }

    /// As [`Self::locate`], for a URI that is relative to one of the table's folders, if to anything.
    pub(super) fn locate_in(&self, folder: &str, uri: &str) -> String {
        if is_absolute(uri) { self.locate(uri) } else { self.locate(&format!("{folder}/{uri}")) }
    }

    /// One spelling for all the URIs of a file: decoded, and relative if the file is in the table.
    pub(super) fn identity<'a>(&self, uri: &'a str) -> Cow<'a, str> {
        match decode(uri) {
            path if is_absolute(uri) && self.holds(&path) => path[self.root.len() + 1..].to_owned().into(),
            path => path,
        }
    }

    fn holds(&self, path: &str) -> bool {
        path.strip_prefix(&*self.root).is_some_and(|rest| rest.starts_with('/'))
    }

    pub(super) fn read_file(&self, path: &str) -> Result<Bytes> {
        Ok(self.store().read(&[path.to_owned()])?.pop().unwrap_or_default())
    }

    /// Writes a new file, which is not durable yet.
    pub(super) fn write_file(&self, path: &str, content: &[u8]) -> Result<()> {
        let mut upload = self.store().create(path)?;
        upload.write_all(content).map_err(|source| Error::Io { action: "write", path: path.to_owned(), source })?;
        upload.finish()
    }
}

fn is_absolute(uri: &str) -> bool {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    uri.starts_with('/') || uri.split_once(":/").is_some_and(|(scheme, _)| is_scheme(scheme))
}

fn decode(uri: &str) -> Cow<'_, str> {
    let local =
        ["file://", "file:"].iter().find_map(|scheme| uri.strip_prefix(scheme).filter(|path| path.starts_with('/')));
    percent_decode_str(local.unwrap_or(uri)).decode_utf8_lossy()
}
