//! Writing one layer of edits: new rows to data files, and new entries to runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use arrow_array::RecordBatch;
use deltaic_storage::delta::{AddFile, DataWriter};
use deltaic_storage::state::{Keyspace, Run, RunWriter, Shard};
use deltaic_vector::BATCH_ROWS;
use foldhash::HashMap;
use rayon::prelude::*;

use super::edit::{ShardEdit, Stored};
use super::{INDEX, KeyedWriter, NOTES};
use crate::keyed::entry::{Entry, RowPosition};
use crate::keyed::files::{FileNumber, Origin};
use crate::{Result, check_not_null};

/// Fewer keys than this do not get a data file and a run of their own.
const KEYS_PER_WRITER: usize = 50_000;
const LEAST_EDITS_AT_ONCE: usize = 8;

impl KeyedWriter<'_> {
    /// Has `decide` edit each of its shards, side by side, and writes what it decided. `keys` is about how many it edits.
    pub(in crate::keyed) fn write_layer<T: Send>(
        &mut self,
        keys: usize,
        decide: impl Fn(Stored, &mut ShardEdit) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let reader = |name| self.draft.folder.reader(self.draft.state.get(name).unwrap_or(&Keyspace::default()));
        let (entries, notes) = (&reader(INDEX), &reader(NOTES));
        let edit = |&shard: &Shard| {
            let mut edit = ShardEdit::default();
            let outcome =
                decide(Stored { shard, entries, notes, files: &self.files, layout: &self.layout }, &mut edit)?;
            Ok((Edited { shard, added: self.take_added(&mut edit)?, edit }, outcome))
        };
        let threads = rayon::current_num_threads();
        let writers = (keys / KEYS_PER_WRITER).clamp(1, threads);
        // Where writers are fewer than threads, edits are small, and the other threads make some while a writer writes.
        let edits_at_once = if writers < threads { LEAST_EDITS_AT_ONCE.max(2 * threads) } else { 1 };
        let next_file =
            AtomicU32::new(self.files.next_number().0.next_multiple_of(self.share.count) + self.share.index);
        let write = |shards: &[Shard]| {
            let (mut output, mut notes, mut outcomes) =
                (Output::new(self, &next_file), self.draft.folder.writer(), Vec::new());
            let mut edits = Vec::new();
            for shards in shards.chunks(edits_at_once).chain([&[][..]]) {
                let (written, decided) = rayon::join(
                    || {
                        edits.drain(..).try_for_each(|edited| {
                            output.write(&edited).and_then(|()| write_notes(&edited, &mut notes))
                        })
                    },
                    || shards.par_iter().map(edit).collect::<Result<(Vec<_>, Vec<_>)>>(),
                );
                let (next, decided) = written.and(decided)?;
                edits = next;
                outcomes.extend(decided);
            }
            let (output, notes) = rayon::join(|| output.finish(), || notes.finish());
            Ok((output?, notes?, outcomes))
        };
        let shards: Vec<_> = self.share.shards().collect();
        let parts = shards.par_chunks(shards.len().div_ceil(writers)).map(write).collect::<Result<Vec<_>>>()?;

        let (mut entries, mut notes, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        for (written, noted, part) in parts {
            self.draft.transaction.add(written.files.iter().map(|(_, file)| file.clone()).collect());
            self.written.extend(written.files.iter().map(|(number, _)| number));
            written.files.into_iter().for_each(|(number, file)| self.files.insert(number, file, Origin::Flow));
            for (set, positions) in [(&mut self.retired, written.retired), (&mut self.updated, written.updated)] {
                positions.into_iter().for_each(|at| _ = set.entry(at.file).or_default().insert(at.row.into()));
            }
            entries.extend(written.entries);
            notes.extend(noted);
            outcomes.extend(part);
        }
        for (name, runs) in [(INDEX, entries), (NOTES, notes)].into_iter().filter(|(_, runs)| !runs.is_empty()) {
            self.draft.state.entry(name.to_owned()).or_default().push_layer(runs);
        }
        Ok(outcomes)
    }

    fn take_added(&self, edit: &mut ShardEdit) -> Result<Vec<RecordBatch>> {
        let added = std::mem::take(&mut edit.added);
        let mut keys = Vec::with_capacity(added.len());
        edit.names.iter().zip(&edit.ends).for_each(|(name, &(_, end))| keys.resize(end, name));
        let (values, schema) = (Vec::from_iter(added.iter()), self.draft.transaction.schema());
        let decode = |(keys, values)| {
            let batch = self.layout.decode(keys, values)?;
            check_not_null(schema, &batch)?;
            Ok(batch.to_record_batch(schema)?)
        };
        keys.chunks(BATCH_ROWS).zip(values.chunks(BATCH_ROWS)).map(decode).collect()
    }
}

/// A shard's edit, with its new rows as columns.
struct Edited {
    shard: Shard,
    edit: ShardEdit,
    added: Vec<RecordBatch>,
}

/// What one worker writes, but for notes.
struct Output<'a> {
    table: &'a KeyedWriter<'a>,
    data: DataWriter,
    entries: RunWriter,
    next_file: &'a AtomicU32,
    numbers: HashMap<Arc<str>, FileNumber>,
    retired: Vec<RowPosition>,
    updated: Vec<RowPosition>,
}

struct Written {
    files: Vec<(FileNumber, AddFile)>,
    entries: Option<Run>,
    retired: Vec<RowPosition>,
    updated: Vec<RowPosition>,
}

impl<'a> Output<'a> {
    fn new(table: &'a KeyedWriter, next_file: &'a AtomicU32) -> Self {
        let (data, entries) = (table.draft.transaction.writer(), table.draft.folder.writer());
        Self { table, data, entries, next_file, numbers: HashMap::default(), retired: Vec::new(), updated: Vec::new() }
    }

    fn write(&mut self, Edited { shard, edit, added }: &Edited) -> Result<()> {
        let appended = self.append_rows(added)?;
        let (mut starts, mut entry) = ((0, 0), Vec::new());
        for ((name, remembered), &ends) in edit.names.iter().zip(edit.remembered.iter()).zip(&edit.ends) {
            Entry::write([&edit.kept[starts.0..ends.0], &appended[starts.1..ends.1]], remembered, &mut entry);
            self.entries.put(*shard, name, &entry)?;
            starts = ends;
        }
        self.retired.extend(&edit.retired);
        if self.table.has_feed {
            self.updated.extend(edit.updated.iter().flat_map(|&(old, new)| [old, appended[new]]));
        }
        Ok(())
    }

    fn append_rows(&mut self, batches: &[RecordBatch]) -> Result<Vec<RowPosition>> {
        let mut positions = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
        for batch in batches {
            for placed in self.data.write_placed(batch)? {
                let file = self.number_of(placed.path);
                positions.extend(placed.positions.map(|row| RowPosition { file, row: row as u32 }));
            }
        }
        Ok(positions)
    }

    fn number_of(&mut self, path: Arc<str>) -> FileNumber {
        let next = || FileNumber(self.next_file.fetch_add(self.table.share.count, Ordering::Relaxed));
        *self.numbers.entry(path).or_insert_with(next)
    }

    fn finish(self) -> Result<Written> {
        let (files, entries) = rayon::join(|| self.data.finish(), || self.entries.finish());
        let files = files?.into_iter().map(|file| (self.numbers[&file.path], file)).collect();
        Ok(Written { files, entries: entries?, retired: self.retired, updated: self.updated })
    }
}

fn write_notes(Edited { shard, edit, .. }: &Edited, run: &mut RunWriter) -> Result<()> {
    Ok(edit.note_keys.iter().zip(edit.notes.iter()).try_for_each(|(key, note)| run.put(*shard, key, note))?)
}
