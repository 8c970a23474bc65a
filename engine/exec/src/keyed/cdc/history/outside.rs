//! Rows that a statement or another tool has changed.
//!
//! Moments must replay to the table's rows, or a later event would bring back what was deleted or overwritten. So a
//! key forgets its moments up to the last row that differs, and is frozen that far: older events are late.

use deltaic_vector::{EncodedValue, Rows};

use super::History;
use super::chunks::{ChunkWriter, LoadedChunks, Stretch};
use super::moment::Moment;
use super::replay::Replay;
use crate::Result;
use crate::keyed::files::FileNumber;
use crate::keyed::writer::{KeyedWriter, ShardEdit, Stored};
use crate::records::Record;

/// A row of the table. In type 1 its start is empty and its end NULL.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row<'a> {
    start: &'a [u8],
    values: &'a [u8],
    end: &'a [u8],
}

impl History {
    /// `files` are those that were written from outside. They have been indexed, and others may have gone.
    pub fn adopt(&self, files: &[FileNumber], writer: &mut KeyedWriter) -> Result<()> {
        let records = writer.rows_by_name(files)?;
        let adopt = |stored: Stored, edit: &mut ShardEdit| {
            self.adopt_shard(&records.take(stored.shard())?.sorted(), stored, edit)
        };
        writer.write_layer(writer.rows(), adopt).map(drop)
    }

    fn adopt_shard(&self, mut records: &[Record], stored: Stored, edit: &mut ShardEdit) -> Result<()> {
        let (layout, mut deleted) = (stored.layout(), Rows::default());
        stored.scan(|name, entry| {
            if entry.positions().next().is_some() && stored.rows(entry).next().is_none() {
                deleted.push(name);
            }
        })?;
        let deleted: Vec<_> = deleted.iter().collect();
        let names = records.iter().map(|record| record.key).chain(deleted.iter().copied());
        let mut keys: Vec<_> = names.map(|name| layout.key_of(name)).collect();
        keys.sort();
        keys.dedup();

        let loaded = LoadedChunks::reaching_back(stored, &keys, |_| &[])?;
        let (mut old, mut replay, mut writer) = (Stretch::default(), Replay::new(self), ChunkWriter::default());
        for (place, &key) in keys.iter().enumerate() {
            let (own, rest) = records.split_at(records.iter().take_while(|it| it.key.starts_with(key)).count());
            records = rest;
            let mut found: Vec<_> =
                own.iter().map(|record| self.row(&record.key[key.len()..], record.values)).collect();
            found.sort_unstable();
            let is_deleted = |row: &Row| deleted.binary_search(&&[key, row.start].concat()[..]).is_ok();
            let is_overwritten = |row: &Row| {
                found.binary_search_by_key(&row.start, |found| found.start).is_ok() && found.binary_search(row).is_err()
            };
            loaded.read(place, self, &mut old);
            replay.run(&old.moments);
            let known: Vec<_> = replay.rows().map(|(start, values)| self.row(start, values)).collect();
            let last_changed = known.iter().rfind(|row| is_deleted(row) || is_overwritten(row));
            let strangers: Vec<_> = found.iter().filter(|row| known.binary_search(row).is_err()).copied().collect();
            let keeps_open_row = known.last().is_some_and(|last| last.is_open() && Some(last) != last_changed);
            let open_row = strangers.iter().rfind(|row| row.is_open() && !keeps_open_row);

            let mut new = match (open_row, last_changed) {
                (None, None) => old.clone(),
                (None, Some(closed)) if !closed.is_open() => self.forget_before(closed.end, &old),
                (open_row, _) => start_over(open_row, &old),
            };
            new.frozen_through = strangers
                .iter()
                .filter(|row| !row.is_open())
                .fold(new.frozen_through, |so_far, row| so_far.max(row.end));
            if new != old {
                writer.write(key, &new, &mut Replay::new(self), edit);
            }
        }
        Ok(())
    }

    fn row<'a>(&'a self, start: &'a [u8], bytes: &'a [u8]) -> Row<'a> {
        let length = EncodedValue::split(bytes, &self.columns).map(|value| value.bytes.len()).sum();
        let (values, end) = bytes.split_at(length);
        Row { start, values, end: if end.is_empty() { EncodedValue::NULL } else { end } }
    }

    /// The moment at `sequence` gets what it inherited.
    fn forget_before<'a>(&self, sequence: &'a [u8], old: &Stretch<'a>) -> Stretch<'a> {
        let (mut new, mut replay) = (old.clone(), Replay::new(self));
        let through = old.moments.partition_point(|moment| moment.sequence <= sequence);
        new.moments.drain(..through).for_each(|moment| replay.step(&moment));
        let opened = replay.open_row().map(|row| Moment::whole_row(sequence, row.values().to_vec().into()));
        new.moments.splice(..0, opened);
        new.frozen_through = new.frozen_through.max(sequence);
        new
    }
}

/// Leaves the key its greatest sequence, and the row that the table has open.
fn start_over<'a>(open_row: Option<&Row<'a>>, old: &Stretch<'a>) -> Stretch<'a> {
    let mut new = Stretch::default();
    new.start_like(old);
    let sequences = old.moments.last().map(|last| last.sequence).into_iter().chain(open_row.map(|row| row.start));
    new.frozen_through = sequences.fold(old.frozen_through, Ord::max);
    new.moments.extend(open_row.map(|row| {
        // In type 1 the row stands where the key's last event stood, so that only a later truncate takes it.
        Moment::whole_row(if row.start.is_empty() { new.frozen_through } else { row.start }, row.values.into())
    }));
    new
}

impl Row<'_> {
    fn is_open(&self) -> bool {
        self.end == EncodedValue::NULL
    }
}
