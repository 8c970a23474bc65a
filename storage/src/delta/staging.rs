//! The files that a transaction has made and no commit names yet.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::Table;
use crate::Result;

/// Shared by a transaction and its writers. Whatever it still holds when they are all gone is deleted.
pub struct Staging {
    table: Table,
    paths: Mutex<BTreeSet<String>>,
}

impl Staging {
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), paths: Mutex::default() }
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    pub fn hold(&self, paths: impl IntoIterator<Item = String>) {
        self.paths.lock().extend(paths);
    }

    /// Lets go of files that a commit names, or may name.
    pub(super) fn release(&self, paths: &[String]) {
        let mut held = self.paths.lock();
        for path in paths {
            held.remove(path);
        }
    }

    pub(super) fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        self.hold([path.to_owned()]);
        self.table.write_file(path, content)
    }

    pub(super) fn all(&self) -> Vec<String> {
        self.paths.lock().iter().cloned().collect()
    }

    /// Those of `paths` that it holds.
    pub(super) fn among(&self, paths: impl IntoIterator<Item = String>) -> Vec<String> {
        let held = self.paths.lock();
        Vec::from_iter(paths.into_iter().filter(|path| held.contains(path)).collect::<BTreeSet<_>>())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let paths = Vec::from_iter(std::mem::take(&mut *self.paths.lock()));
        if !paths.is_empty() {
            // Nothing names these files, so one that stays behind only takes room.
            let _ = self.table.store().delete(&paths);
        }
    }
}
