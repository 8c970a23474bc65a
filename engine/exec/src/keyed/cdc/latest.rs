//! Plain SCD type 1.
//!
//! Order a key's events by sequence, then deletes before upserts, then by their rows. The key holds its greatest
//! event. A greatest element does not depend on arrival or batching, and neither does the table.
//!
//! For each key the index remembers that event: the digest of its row, then its tag (the sequence and the kind).
//! A delete stays as a tombstone, so that an older event cannot bring the row back.

use std::cmp::Ordering;

use deltaic_vector::Rows;

use super::counts::Tally;
use super::events::{DELETE, Event, UPSERT};
use super::{Changes, KeyEvents};
use crate::Result;
use crate::keyed::entry::{Entry, RowPosition};
use crate::keyed::layout::Digest;
use crate::keyed::writer::{KeyedWriter, ShardEdit, Stored};
use crate::records::Record;

const NO_DIGEST: Digest = [0; _];
/// Stands for a key that is new, or that only another tool has written: a delete with a NULL sequence, which is
/// older than any event.
const NO_EVENT: &[u8] = &[0; size_of::<Digest>() + 2];

/// An upsert that ties with the stored row, and differs from it. Only that row can say which is greater.
pub(super) struct Contest {
    key: Vec<u8>,
    values: Vec<u8>,
    remembered: Vec<u8>,
    rivals: Vec<RowPosition>,
}

pub(super) fn merge(changes: Changes, stored: Stored, edit: &mut ShardEdit, tally: &mut Tally) -> Result<Vec<Contest>> {
    let mut merge = ShardMerge { stored, edit, tally, contests: Vec::new(), remembered: Vec::new() };
    let keys: Vec<_> = changes.keys.iter().map(|events| events.key).collect();
    for (&KeyEvents { key, events }, entry) in changes.keys.iter().zip(stored.look_up(&keys, &mut Rows::default())?) {
        match (events, changes.truncate) {
            ([], Some(at)) => merge.truncate(key, at, entry),
            _ => merge.events(events, entry)?,
        }
    }
    Ok(merge.contests)
}

struct ShardMerge<'a> {
    stored: Stored<'a>,
    edit: &'a mut ShardEdit,
    tally: &'a mut Tally,
    contests: Vec<Contest>,
    remembered: Vec<u8>,
}

impl ShardMerge<'_> {
    fn events(&mut self, events: &[Record], entry: Entry) -> Result<()> {
        let (old_digest, old) = remembered_event(entry);
        let newest = events[events.len() - 1].sequence().max(old.sequence());
        let (late, latest) = events.split_at(events.partition_point(|event| event.sequence() < newest));
        self.tally.late += late.len() as u64;
        let Some(event) = self.greatest(latest)? else { return Ok(()) };

        let digest = if event.is_upsert() { self.stored.layout().digest(event.values) } else { NO_DIGEST };
        let same_row = old.kind() == event.kind() && old_digest == digest;
        if old.sequence() == newest && !same_row {
            self.tally.tie(event.key);
        }
        self.remembered.clear();
        self.remembered.extend_from_slice(&digest);
        self.remembered.extend_from_slice(event.tag);
        let rows = self.stored.rows(entry);
        match (event.tag.cmp(old.tag), event.kind()) {
            (Ordering::Greater, DELETE) => self.tally.deleted += self.edit.retire(rows) as u64,
            (Ordering::Greater, _) if same_row && self.stored.is_as_written(entry) => self.edit.keep(rows),
            (Ordering::Greater, _) => {
                self.tally.upserted += 1;
                self.edit.replace(rows, event.values);
            }
            (Ordering::Equal, UPSERT) if !same_row => {
                let (key, values) = (event.key.to_vec(), event.values.to_vec());
                self.contests.push(Contest {
                    key,
                    values,
                    remembered: self.remembered.clone(),
                    rivals: rows.collect(),
                });
                return Ok(());
            }
            _ => return Ok(()),
        }
        self.edit.end_entry(event.key, &self.remembered);
        Ok(())
    }

    /// The key needs no tombstone: events before the table's truncate never get this far.
    fn truncate(&mut self, key: &[u8], at: &[u8], entry: Entry) {
        match remembered_event(entry).1.sequence().cmp(at) {
            Ordering::Less => {
                self.tally.deleted += self.edit.retire(self.stored.rows(entry)) as u64;
                self.edit.end_entry(key, &[]);
            }
            Ordering::Equal => self.tally.tie(key),
            Ordering::Greater => {}
        }
    }

    /// Of events that share a key and a sequence.
    fn greatest<'e>(&mut self, events: &[Record<'e>]) -> Result<Option<Record<'e>>> {
        let Some((mut greatest, others)) = events.split_last() else { return Ok(None) };
        for event in others {
            if event.tag == greatest.tag && self.stored.layout().compare(event.values, greatest.values)?.is_gt() {
                greatest = event;
            }
        }
        if !others.is_empty() {
            let losers = events.iter().filter(|event| (event.tag, event.values) != (greatest.tag, greatest.values));
            losers.for_each(|event| self.tally.tie(event.key));
        }
        Ok(Some(*greatest))
    }
}

/// Its digest, and the event without its key and values.
#[inline]
fn remembered_event(entry: Entry<'_>) -> (&[u8], Record<'_>) {
    let remembered = if entry.remembered.is_empty() { NO_EVENT } else { entry.remembered };
    let (digest, tag) = remembered.split_at(size_of::<Digest>());
    (digest, Record { key: &[], tag, values: &[] })
}

/// Replaces the stored rows that lose their contests, and says how many did. `shards` are the writer's, in order.
pub(super) fn settle_contests(shards: &[Vec<Contest>], writer: &mut KeyedWriter) -> Result<u64> {
    let rivals: Vec<_> = shards.iter().flatten().flat_map(|contest| contest.rivals.clone()).collect();
    if rivals.is_empty() {
        return Ok(0);
    }
    let (stored_values, first) = (writer.stored_values(rivals)?, writer.share().of_shards().start);
    let replaced = writer.write_layer(stored_values.len(), |stored, edit| {
        let mut replaced = 0;
        for contest in &shards[stored.shard().index() - first] {
            // A row that another tool deleted stays deleted until a newer event comes.
            let mut wins = !contest.rivals.is_empty();
            for rival in contest.rivals.iter().filter_map(|rival| stored_values.get(rival)) {
                wins &= stored.layout().compare(&contest.values, rival)?.is_gt();
            }
            if wins {
                replaced += 1;
                edit.replace(contest.rivals.iter().copied(), &contest.values);
                edit.end_entry(&contest.key, &contest.remembered);
            }
        }
        Ok(replaced)
    })?;
    Ok(replaced.into_iter().sum())
}

/// A digest would confirm a guess at the row's values.
pub(super) fn forget_deleted_rows(writer: &mut KeyedWriter) -> Result<()> {
    let forgotten = writer.write_layer(writer.rows(), |stored, edit| {
        stored.scan(|key, entry| {
            let (digest, event) = remembered_event(entry);
            if digest != NO_DIGEST && stored.rows(entry).next().is_none() {
                edit.end_entry(key, &[&NO_DIGEST, event.tag].concat());
            }
        })
    });
    forgotten.map(drop)
}
