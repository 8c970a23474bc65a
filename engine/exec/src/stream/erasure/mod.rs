//! Erasing from a stream's state what a `DELETE` has deleted from its table.
//!
//! The statement's condition is put to each entry of a `holding`, as if that were a row of the table. One that meets it
//! could only become rows that the statement would have deleted. It is marked and stays, as Spark's state would, until a
//! purge takes it out. A mark is a digest of the entry's key and value, in a keyspace beside it: it holds nothing of the
//! person, and lapses if the entry takes in a later row.

mod entries;
mod holding;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use deltaic_sql::plan::Change;
use deltaic_storage::state::{KeyspaceReader, Shard, State, StateFolder};
use deltaic_vector::Field;
use foldhash::HashSet;
use parking_lot::Mutex;
use roaring::RoaringTreemap;
use xxhash_rust::xxh3::Xxh3;

use super::keyspaces::TIME_BYTES;
use crate::records::{gather, write_layers};
use crate::{Execution, Result};
use entries::{Entries, InPlaceOfTarget, first_id, is_target};
use holding::Form;
pub use holding::Holding;

type Mark = [u8; 16];

impl Holding {
    /// Marks the entries that meet the condition of `delete`, whose table has `columns`. False if there are entries, and
    /// the condition reads a column that they lack.
    pub fn mark_deleted(
        &self,
        execution: &Execution,
        (delete, columns): (&Change, &[Field]),
        folder: &StateFolder,
        state: &mut State,
    ) -> Result<bool> {
        let Some(keyspace) = state.get(&self.keyspace).filter(|it| it.runs().next().is_some()) else { return Ok(true) };
        let reader = folder.reader(keyspace);
        let target = delete.rows.plan.scans().into_iter().find(|scan| is_target(scan, delete, columns));
        let Some(scan) = target else { return Ok(true) };
        let Some(entries) = Entries::new(self, &reader, scan, columns) else { return Ok(false) };

        let sources = InPlaceOfTarget { sources: execution.sources, delete, columns, entries };
        let judging = Execution::new(&sources, execution.context, execution.memory.clone());
        let ids = Mutex::new(RoaringTreemap::new());
        gather::<0>(judging.query(&delete.rows)?, &execution.memory, |rows, _| {
            let chosen = rows.columns()[0].as_primitive::<Int64Type>().values().iter().map(|id| id.cast_unsigned());
            ids.lock().extend(chosen);
            Ok(())
        })?;
        let ids = std::mem::take(&mut *ids.lock());
        if ids.is_empty() {
            return Ok(true);
        }
        let [runs] = write_layers(folder, ids.len() as usize, |shard, [run]| {
            let (mut marks, mut id) = (Vec::<Mark>::new(), first_id(shard));
            reader.scan(shard, &[], |key, value| {
                marks.extend(ids.contains(id).then(|| mark(key, value)));
                id += 1;
                Ok(())
            })?;
            marks.sort_unstable();
            Ok(marks.iter().try_for_each(|mark| run.put(shard, mark, &[]))?)
        })?;
        state.entry(self.marks()).or_default().push_layer(runs);
        Ok(true)
    }

    /// Writes its keyspaces anew, without the marked entries and any value that was replaced. Gives their names.
    pub fn purge(&self, folder: &StateFolder, state: &mut State) -> Result<Vec<String>> {
        let marks = &folder.reader(&state.remove(&self.marks()).unwrap_or_default());
        let Some(keyspace) = state.get(&self.keyspace).cloned() else { return Ok(Vec::new()) };
        let mut purged = vec![(
            self.keyspace.clone(),
            folder.merge_only(&keyspace, |shard| {
                let (marks, has_rows) = (marks_of(marks, shard)?, self.form == Form::Rows);
                // An empty row only hides an older one, and its key is a join's.
                let hides = move |value: &[u8]| has_rows && value.is_empty();
                Ok(move |key: &[u8], value: &[u8]| !hides(value) && !is_marked(&marks, key, value))
            })?,
        )];
        if let Form::Sessions { timers: name } = &self.form
            && let Some(timers) = state.get(name)
        {
            let sessions = folder.reader(&keyspace);
            let timers = folder.merge_only(timers, |shard| {
                let (marks, mut erased) = (marks_of(marks, shard)?, HashSet::<Vec<u8>>::default());
                sessions.scan(shard, &[], |key, value| {
                    erased.extend(is_marked(&marks, key, value).then(|| key.to_vec()));
                    Ok(())
                })?;
                Ok(move |timer: &[u8], _: &[u8]| timer.get(TIME_BYTES..).is_none_or(|key| !erased.contains(key)))
            })?;
            purged.push((name.clone(), timers));
        }
        let names = purged.iter().map(|(name, _)| name.clone()).collect();
        state.extend(purged);
        Ok(names)
    }

    fn marks(&self) -> String {
        format!("{} deleted", self.keyspace)
    }
}

fn mark(key: &[u8], value: &[u8]) -> Mark {
    let mut digest = Xxh3::new();
    [&(key.len() as u64).to_le_bytes(), key, value].into_iter().for_each(|part| digest.update(part));
    digest.digest128().to_be_bytes()
}

fn marks_of(reader: &KeyspaceReader, shard: Shard) -> deltaic_storage::Result<HashSet<Mark>> {
    let mut marks = HashSet::default();
    reader.scan(shard, &[], |key, _| {
        marks.extend(Mark::try_from(key));
        Ok(())
    })?;
    Ok(marks)
}

fn is_marked(marks: &HashSet<Mark>, key: &[u8], value: &[u8]) -> bool {
    !marks.is_empty() && marks.contains(&mark(key, value))
}
