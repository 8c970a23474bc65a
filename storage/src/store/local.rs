//! The store on a local disk.
//!
//! A file is durable once it has been synced, and so have its folder and the parent of every folder
//! that was made for it. Those syncs do not depend on each other, so they overlap.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::buffer::spare_capacity;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::{Errno, pread, retry_on_intr};
use uuid::Uuid;

use super::overlap::overlap;
use super::walk::{file_info, walk};
use super::{FileInfo, Put, ReadAt, Store, Upload};
use crate::{Error, Result};

const MOST_SYNC_THREADS: usize = 16;
const MOST_LOCK_TRIES: usize = 1000;
/// A file is sent to the disk each time that it has doubled, by no less and no more than this.
const EARLY_SYNC_BYTES: (usize, usize) = (2 << 20, 8 << 20);
/// The Parquet writer hands over 8 KB at a time, and the page cache takes large pieces for much less.
const WRITE_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct LocalStore {
    /// Folders that this store made, whose entries in their parents are not durable yet.
    new_folders: Mutex<BTreeSet<PathBuf>>,
    is_scratch: bool,
}

impl Store for LocalStore {
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            entries => entries.map_err(failed("list", folder))?,
        };
        let mut names = Vec::new();
        for entry in entries {
            let name = entry.map_err(failed("list", folder))?.file_name();
            if name.as_encoded_bytes() > after.as_bytes() {
                names.push(name.to_string_lossy().into_owned());
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    fn walk(&self, path: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<Vec<FileInfo>>> {
        walk(path, enter)
    }

    fn info(&self, path: &str) -> Result<FileInfo> {
        Ok(file_info(path.to_owned(), &fs::metadata(path).map_err(unreadable(path))?))
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        let file = File::open(path).map_err(unreadable(path))?;
        let size = file.metadata().map_err(unreadable(path))?.len();
        Ok(Arc::new(OpenFile { file, size, path: path.to_owned() }))
    }

    fn read(&self, paths: &[String]) -> Result<Vec<Bytes>> {
        paths.iter().map(|path| fs::read(path).map(Bytes::from).map_err(unreadable(path))).collect()
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        let file = self.in_folder(Path::new(path), |path| File::create_new(path)).map_err(failed("create", path))?;
        let file = BufWriter::with_capacity(WRITE_BYTES, file);
        Ok(Box::new(NewFile { file, name: Removal(Some(path.into())), sent: 0, unsent: 0, sending: None }))
    }

    fn sync(&self, paths: &[String]) -> Result<()> {
        let files = paths.iter().map(Path::new);
        self.sync_with_new_folders(files.clone().chain(files.filter_map(Path::parent)).collect())
    }

    fn put_if_absent(&self, path: &str, content: Bytes) -> Result<Put> {
        let (temporary, _removal) = self.write_beside(path, &content)?;
        self.sync_with_new_folders(BTreeSet::from([temporary.as_path()]))?;
        let published = match fs::hard_link(&temporary, path) {
            Err(error) if lacks_call(&error) => {
                renameat_with(CWD, &temporary, CWD, path, RenameFlags::NOREPLACE).map_err(io::Error::from)
            }
            linked => linked,
        };
        match published {
            Ok(()) if self.is_scratch => Ok(Put::Created),
            Ok(()) => Path::new(path).parent().map_or(Ok(()), sync_one).map(|()| Put::Created),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Put::AlreadyExists),
            Err(error) if lacks_call(&error) => {
                Err(Error::unsupported(path, "a file system with neither hard links nor a rename that never replaces"))
            }
            Err(error) => Err(failed("publish", path)(error)),
        }
    }

    fn replace(&self, path: &str, content: Bytes) -> Result<()> {
        let (temporary, _removal) = self.write_beside(path, &content)?;
        fs::rename(temporary, path).map_err(failed("replace", path))
    }

    fn delete(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            match fs::remove_file(path) {
                Err(error) if is_absent(&error) => {}
                removed => removed.map_err(failed("delete", path))?,
            }
            // A partition's folder has a value in its name, so it goes with its last file.
            let is_partition =
                |folder: &&Path| folder.file_name().is_some_and(|it| it.as_encoded_bytes().contains(&b'='));
            _ = Path::new(path).ancestors().skip(1).take_while(is_partition).try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// It leaves its name first, so nobody sees a part of it there.
    fn delete_folder(&self, path: &str) -> Result<()> {
        let aside = Path::new(path).with_file_name(format!(".{}.deleted", Uuid::new_v4()));
        fs::rename(path, &aside).map_err(failed("delete", path))?;
        aside.parent().map_or(Ok(()), sync_one)?;
        fs::remove_dir_all(&aside).map_err(failed("delete", &aside.to_string_lossy()))
    }

    fn try_lock(&self, path: &str) -> Result<Option<Box<dyn Send + Sync>>> {
        let open = |path: &Path| File::options().write(true).create(true).truncate(false).open(path);
        let file = self.in_folder(Path::new(path), open).map_err(failed("lock", path))?;
        for _ in 0..MOST_LOCK_TRIES {
            match file.try_lock() {
                // Only `is_locked` shares it, and for a moment.
                Err(TryLockError::WouldBlock) if file.try_lock_shared().is_ok() => {
                    file.unlock().map_err(failed("lock", path))?;
                    thread::sleep(Duration::from_millis(1));
                }
                Err(TryLockError::WouldBlock) => break,
                // A file system without locks grants them all.
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(Some(Box::new(file))),
            }
        }
        Ok(None)
    }

    fn is_locked(&self, path: &str) -> Result<Option<bool>> {
        let file = match File::open(path) {
            Err(error) if is_absent(&error) => return Ok(Some(false)),
            file => file.map_err(failed("read", path))?,
        };
        Ok(match file.try_lock_shared() {
            Ok(()) => Some(false),
            Err(TryLockError::WouldBlock) => Some(true),
            Err(TryLockError::Error(_)) => None,
        })
    }
}

impl LocalStore {
    /// For files that are thrown away with the process, so that nothing waits for the disk.
    pub fn scratch() -> Self {
        Self { is_scratch: true, ..Self::default() }
    }

    /// Runs `open`, making the file's folders if they are missing.
    fn in_folder(&self, path: &Path, open: impl Fn(&Path) -> io::Result<File>) -> io::Result<File> {
        // Twice, since a deletion may take an empty folder away again.
        for _ in 0..2 {
            match (open(path), path.parent()) {
                (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
                    // Noted first, so that no other thread sees such a folder and takes it for durable.
                    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists());
                    self.new_folders.lock().extend(missing.map(Path::to_owned));
                    fs::create_dir_all(folder)?;
                }
                (opened, _) => return opened,
            }
        }
        open(path)
    }

    /// Writes a hidden file in the folder of `path`.
    fn write_beside(&self, path: &str, content: &[u8]) -> Result<(PathBuf, Removal)> {
        let temporary = Path::new(path).with_file_name(format!(".{}.tmp", Uuid::new_v4()));
        let mut file = self.in_folder(&temporary, |path| File::create_new(path)).map_err(failed("create", path))?;
        let removal = Removal(Some(temporary.clone()));
        file.write_all(content).map_err(failed("write", path))?;
        Ok((temporary, removal))
    }

    fn sync_with_new_folders(&self, paths: BTreeSet<&Path>) -> Result<()> {
        if self.is_scratch {
            return Ok(());
        }
        let holds_a_path = |folder: &&PathBuf| paths.iter().any(|path| path.starts_with(folder));
        let new: Vec<PathBuf> = self.new_folders.lock().iter().filter(holds_a_path).cloned().collect();
        let parents = new.iter().filter_map(|folder| folder.parent());
        let all: BTreeSet<&Path> = paths.into_iter().chain(parents).collect();
        overlap(&Vec::from_iter(all), MOST_SYNC_THREADS, |path| sync_one(path))?;
        self.new_folders.lock().retain(|folder| !new.contains(folder));
        Ok(())
    }
}

fn sync_one(path: &Path) -> Result<()> {
    let shown = || path.display().to_string();
    File::open(path).and_then(|file| file.sync_all()).map_err(|source| match is_absent(&source) {
        true => Error::NotFound { path: shown() },
        false => Error::NotDurable { path: shown(), source },
    })
}

/// Read by position and never mapped: a user's file may shrink while it is open.
struct OpenFile {
    file: File,
    size: u64,
    path: String,
}

impl ReadAt for OpenFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |&Range { start, end }: &Range<u64>| {
            let too_short = || Error::damaged(&self.path, format!("it does not hold bytes {start} to {end}"));
            if start > end || end > self.size {
                return Err(too_short());
            }
            // `read_exact_at` would need the buffer zeroed first.
            let length = (end - start) as usize;
            let mut bytes = Vec::with_capacity(length);
            while bytes.len() < length {
                let at = start + bytes.len() as u64;
                let read = retry_on_intr(|| pread(&self.file, spare_capacity(&mut bytes), at));
                if read.map_err(|errno| failed("read", &self.path)(errno.into()))? == 0 {
                    return Err(too_short());
                }
            }
            bytes.truncate(length);
            Ok(bytes.into())
        };
        ranges.iter().map(read).collect()
    }
}

/// While it is written, a thread sends what is there so far to the disk. Otherwise the commit would wait for all of a
/// large file, with every core idle.
struct NewFile {
    file: BufWriter<File>,
    name: Removal,
    sent: usize,
    unsent: usize,
    sending: Option<JoinHandle<io::Result<()>>>,
}

impl NewFile {
    /// The system reports a failed sync once, so the one that saw it must fail the file.
    fn join(&mut self) -> io::Result<()> {
        self.sending.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(|_| Err(ErrorKind::Other.into())))
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_due = self.unsent >= self.sent.clamp(EARLY_SYNC_BYTES.0, EARLY_SYNC_BYTES.1);
        if is_due && self.sending.as_ref().is_none_or(JoinHandle::is_finished) {
            self.join()?;
            let file = self.file.get_ref().try_clone()?;
            self.sending = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            self.sent += std::mem::take(&mut self.unsent);
        }
        self.file.write(bytes).inspect(|written| self.unsent += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Upload for NewFile {
    fn finish(mut self: Box<Self>) -> Result<()> {
        let path = self.name.0.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        self.flush().map_err(failed("write", &path))?;
        self.join().map_err(|source| Error::NotDurable { path, source })?;
        self.name.0 = None;
        Ok(())
    }
}

/// Removes a file when dropped.
struct Removal(Option<PathBuf>);

impl Drop for Removal {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            // Nothing names the file, so one that stays behind only takes room.
            let _ = fs::remove_file(path);
        }
    }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The ways in which file systems say that they have no such operation.
fn lacks_call(error: &io::Error) -> bool {
    Errno::from_io_error(error).is_some_and(|errno| {
        [Errno::PERM, Errno::NOSYS, Errno::OPNOTSUPP, Errno::NOTSUP, Errno::INVAL].contains(&errno)
    })
}

pub(super) fn failed(action: &'static str, path: &str) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { action, path: path.to_owned(), source }
}

fn unreadable(path: &str) -> impl FnOnce(io::Error) -> Error {
    move |error| if is_absent(&error) { Error::NotFound { path: path.to_owned() } } else { failed("read", path)(error) }
}
