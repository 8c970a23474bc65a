//! The changes to one shard, as they are decided.

use deltaic_storage::state::{KeyspaceReader, Shard};
use deltaic_vector::Rows;

use crate::keyed::entry::{Entry, RowPosition};
use crate::keyed::files::{LiveFiles, Origin};
use crate::keyed::layout::Layout;
use crate::{Error, Result};

/// The state as it was before a layer of edits.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub(super) shard: Shard,
    pub(super) entries: &'a KeyspaceReader,
    pub(super) notes: &'a KeyspaceReader,
    pub(super) files: &'a LiveFiles,
    pub(super) layout: &'a Layout,
}

impl<'a> Stored<'a> {
    pub fn shard(&self) -> Shard {
        self.shard
    }

    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// The entry of each of `keys`, which ascend. `buffer` holds their bytes.
    pub fn look_up<'b>(&self, keys: &[&[u8]], buffer: &'b mut Rows) -> Result<Vec<Entry<'b>>> {
        let mut found = Vec::new();
        self.entries.probe(self.shard, keys, |key, bytes| {
            found.push((key, buffer.len()));
            buffer.push(bytes);
        })?;
        let mut entries = vec![Entry::default(); keys.len()];
        for (key, at) in found {
            entries[key] = read_entry(buffer.get(at))?;
        }
        Ok(entries)
    }

    /// Visits every entry of the shard, in order.
    pub fn scan(&self, mut visit: impl FnMut(&[u8], Entry)) -> Result<()> {
        self.entries.scan_range(
            self.shard,
            &[],
            |_| true,
            |key, bytes| read_entry(bytes).map(|entry| visit(key, entry)),
        )
    }

    /// Calls `found` with the place in `keys`, which ascend, and the bytes of each note that is there.
    pub fn look_up_notes(&self, keys: &[&[u8]], found: impl FnMut(usize, &[u8])) -> Result<()> {
        Ok(self.notes.probe(self.shard, keys, found)?)
    }

    /// Where the table holds an entry's rows now.
    pub fn rows(self, entry: Entry) -> impl Iterator<Item = RowPosition> {
        entry.positions().filter(move |position| self.files.get(position.file).is_some())
    }

    /// Whether the key has one row, and it is as a flow wrote it.
    pub fn is_as_written(&self, entry: Entry) -> bool {
        let mut origins = entry.positions().filter_map(|position| Some(self.files.get(position.file)?.1));
        (origins.next(), origins.next()) == (Some(Origin::Flow), None)
    }
}

fn read_entry(bytes: &[u8]) -> Result<Entry<'_>> {
    Entry::read(bytes).ok_or(Error::UnreadableState)
}

/// Say what becomes of a name's rows, then [`Self::end_entry`]. Names come in ascending order, each once, and so do
/// the keys of notes.
#[derive(Default)]
pub struct ShardEdit {
    pub(super) names: Rows,
    pub(super) remembered: Rows,
    /// For each entry, where its rows end in `kept` and in `added`.
    pub(super) ends: Vec<(usize, usize)>,
    pub(super) kept: Vec<RowPosition>,
    pub(super) added: Rows,
    pub(super) retired: Vec<RowPosition>,
    /// Retired rows, each with the place in `added` of its successor.
    pub(super) updated: Vec<(RowPosition, usize)>,
    pub(super) note_keys: Rows,
    pub(super) notes: Rows,
}

impl ShardEdit {
    /// Gives the entry rows that are in the table already.
    pub fn keep(&mut self, positions: impl IntoIterator<Item = RowPosition>) {
        self.kept.extend(positions);
    }

    /// Takes rows out of the table, and says how many.
    pub fn retire(&mut self, positions: impl IntoIterator<Item = RowPosition>) -> usize {
        let before = self.retired.len();
        self.retired.extend(positions);
        self.retired.len() - before
    }

    /// Gives the entry a new row, in place of any number of old ones.
    pub fn replace(&mut self, old: impl IntoIterator<Item = RowPosition>, values: &[u8]) {
        if self.retire(old) > 0 {
            self.updated.push((self.retired[self.retired.len() - 1], self.added.len()));
        }
        self.added.push(values);
    }

    pub fn end_entry(&mut self, name: &[u8], remembered: &[u8]) {
        self.names.push(name);
        self.remembered.push(remembered);
        self.ends.push((self.kept.len(), self.added.len()));
    }

    pub fn note(&mut self, key: &[u8], bytes: &[u8]) {
        self.note_keys.push(key);
        self.notes.push(bytes);
    }
}
