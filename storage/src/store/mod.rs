//! Where files live. The calls are those that an object store has too: no rename, no append.

#[cfg(any(test, feature = "faults"))]
mod faulty;
mod local;
#[cfg(feature = "faults")]
mod memory;
#[cfg(feature = "object-storage")]
mod object;
mod overlap;
mod routes;
mod url;
mod walk;

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

#[cfg(any(test, feature = "faults"))]
pub use self::faulty::{Fault, FaultyStore};
pub use self::local::LocalStore;
#[cfg(feature = "faults")]
pub use self::memory::MemoryStore;
pub use self::routes::Routes;
pub use self::url::{check_url, is_url};
use crate::{Error, Result};

/// What cannot stand in the path of a URI.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A path is absolute or a URL, with `/` between its parts. Folders come into being with their first file.
pub trait Store: Send + Sync {
    /// The names of the files and folders directly in `folder` that sort after `after`, in order.
    /// Empty if there is no such folder.
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>>;

    /// The file `path` itself, or every file at any depth below it, in no order. `None` if there is no such path.
    /// Folders whose path from `path` on fails `enter` are passed over.
    fn walk(&self, path: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<Vec<FileInfo>>>;

    /// The files directly in `folder`, empty ones too, and the names of the folders there.
    fn entries(&self, folder: &str) -> Result<(Vec<FileInfo>, Vec<String>)> {
        let mut files = self.walk(folder, &|_| false)?.unwrap_or_default();
        files.retain(|file| file.path != folder);
        let mut folders = BTreeSet::from_iter(self.list(folder, "")?);
        files.iter().filter_map(|file| file.path.rsplit('/').next()).for_each(|name| _ = folders.remove(name));
        Ok((files, Vec::from_iter(folders)))
    }

    fn info(&self, path: &str) -> Result<FileInfo>;

    /// Those of `paths` where there is no file.
    fn missing(&self, paths: &[String]) -> Result<Vec<String>> {
        let missing = |path: &String| match self.info(path) {
            Err(Error::NotFound { .. }) => Some(Ok(path.clone())),
            other => other.err().map(Err),
        };
        paths.iter().filter_map(missing).collect()
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>>;

    /// The whole of each file.
    fn read(&self, paths: &[String]) -> Result<Vec<Bytes>>;

    /// A view for one scan, which will read these paths of these sizes through, in about this order. `None` where
    /// fetching them ahead gains nothing.
    fn reading_ahead(&self, _files: &mut dyn Iterator<Item = (String, u64)>) -> Option<Arc<dyn Store>> {
        None
    }

    /// Starts a file under a name that nobody has used. Until [`Self::sync`] names it, it may be lost in a crash, and
    /// other processes may not see it.
    fn create(&self, path: &str) -> Result<Box<dyn Upload>>;

    /// Makes finished files durable, all together.
    fn sync(&self, paths: &[String]) -> Result<()>;

    /// Publishes a whole file durably, unless its name is taken. After an error the outcome is unknown.
    fn put_if_absent(&self, path: &str, content: Bytes) -> Result<Put>;

    /// Replaces a file in one step. For hints only: a crash may undo it.
    fn replace(&self, path: &str, content: Bytes) -> Result<()>;

    /// A file that is gone already is no error.
    fn delete(&self, paths: &[String]) -> Result<()>;

    /// Deletes a folder with all that is in it. Of a link, only the link goes.
    fn delete_folder(&self, path: &str) -> Result<()>;

    /// A courtesy that keeps two runs apart, held until it is dropped or the process dies. `None` if another
    /// holds it. Safety never rests on it, so a store without locks always grants it.
    fn try_lock(&self, path: &str) -> Result<Option<Box<dyn Send + Sync>>>;

    /// Whether somebody holds that lock, if the store can tell. Asking writes nothing, and keeps nobody out.
    fn is_locked(&self, _path: &str) -> Result<Option<bool>> {
        Ok(None)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    pub path: String,
    pub size: u64,
    /// Microseconds since 1970-01-01 UTC.
    pub modified: i64,
}

impl FileInfo {
    /// As Spark shows it in `_metadata`.
    pub fn uri(&self) -> String {
        format!("{}{}", if self.path.starts_with('/') { "file:" } else { "" }, utf8_percent_encode(&self.path, ESCAPED))
    }
}

#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    Created,
    AlreadyExists,
}

/// An open file, read by position from any thread.
pub trait ReadAt: Send + Sync {
    /// Its size when it was opened.
    fn size(&self) -> u64;

    /// Each range whole, or an error.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;

    fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range])?.pop().unwrap_or_default())
    }

    /// Whether each call waits for a round trip.
    fn is_remote(&self) -> bool {
        false
    }

    /// Tells that just these ranges will probably be read soon.
    fn expect(&self, _ranges: &[Range<u64>]) {}

    /// For bytes that proved damaged: if they came from a cached copy, later reads go to the file itself.
    fn drop_copy(&self) -> Result<()> {
        Ok(())
    }
}

/// A file being written. One that is dropped unfinished is removed.
pub trait Upload: Write + Send {
    fn finish(self: Box<Self>) -> Result<()>;
}

#[cfg(test)]
mod tests;
