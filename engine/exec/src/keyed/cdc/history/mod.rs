//! Targets whose rows depend on more than a key's greatest event: SCD type 2, and `IGNORE NULL UPDATES`.
//!
//! A key's events of one sequence fold into one [`Moment`], in any order. Its moments are kept (`chunks`), and its
//! rows are what replaying them gives (`replay`). A batch replays the stretch that its events fall in twice, without
//! them and with them, and writes the difference. So rows depend on the set of events alone.
//!
//! The index knows a row by its key, and in type 2 its start. Moments are kept apart from it, so that a compaction
//! does not rewrite them.

mod chunks;
mod moment;
mod outline;
mod outside;
mod replay;

use deltaic_vector::{DataType, EncodedValue, Field, Rows};

pub(super) use outline::Outlines;

use super::counts::Tally;
use super::events::Event;
use super::{Changes, ColumnPick, KeyEvents, Rules};
use crate::Result;
use crate::keyed::layout::Layout;
use crate::keyed::writer::{ShardEdit, Stored};
use crate::records::Record;
use chunks::{ChunkWriter, LoadedChunks, Stretch};
use moment::Moment;
use replay::Replay;

/// How a table's moments are read.
pub(super) struct History {
    /// Those of a moment's values.
    columns: Vec<Field>,
    /// For each column. `None` in type 1.
    tracked: Option<Vec<bool>>,
    /// For each column. `None` if no flow ignores NULLs.
    inherited: Option<Vec<bool>>,
    /// The columns that moments had earlier, by outline.
    earlier_columns: Vec<Vec<Field>>,
}

impl History {
    /// `None` for a target that needs none.
    pub fn new(rules: &Rules, table: &[Field], outlines: &mut Outlines) -> Result<Option<Self>> {
        if rules.tracked.is_none() && rules.inherited.is_none() {
            return Ok(None);
        }
        let columns = rules.value_columns(table);
        let mask = |pick: &ColumnPick| columns.iter().map(|column| pick.holds(&column.name)).collect();
        let (tracked, inherited) = (rules.tracked.as_ref().map(mask), rules.inherited.as_ref().map(mask));
        Ok(Some(Self { earlier_columns: outlines.advance_to(&columns)?, columns, tracked, inherited }))
    }

    pub fn merge(&self, changes: Changes, stored: Stored, edit: &mut ShardEdit, tally: &mut Tally) -> Result<()> {
        let keys: Vec<_> = changes.keys.iter().map(|events| events.key).collect();
        let oldest = |key: usize| changes.truncate.unwrap_or_else(|| changes.keys[key].events[0].sequence());
        let loaded = LoadedChunks::reaching_back(stored, &keys, oldest)?;
        let (mut old, mut new, mut row_changes) = (Stretch::default(), Stretch::default(), RowChanges::default());
        let (mut before, mut after, mut writer) = (Replay::new(self), Replay::new(self), ChunkWriter::default());
        let mut unset = Vec::new();

        for (place, &KeyEvents { key, events }) in changes.keys.iter().enumerate() {
            loaded.read(place, self, &mut old);
            let (frozen, events) = events.split_at(events.partition_point(|it| it.sequence() <= old.frozen_through));
            tally.late += frozen.len() as u64;
            self.take_in(events, &old, &mut new, stored.layout(), tally)?;
            if let Some(at) = changes.truncate {
                match new.find(at) {
                    Ok(same) => new.moments[same].removes = true,
                    Err(place) => new.moments.insert(place, Moment::removal(at)),
                }
            }
            if self.tracked.is_none() {
                self.drop_overwritten(&mut new, &mut unset);
                tally.late += events.iter().filter(|event| new.find(event.sequence()).is_err()).count() as u64;
            }
            if new != old {
                before.run(&old.moments);
                writer.write(key, &new, &mut after, edit);
                row_changes.add_difference(key, &before, &after);
            }
        }
        row_changes.apply(stored, edit, tally)
    }

    /// Makes `new` the moments of `old` and the key's events together.
    fn take_in<'a>(
        &self,
        events: &[Record<'a>],
        old: &Stretch<'a>,
        new: &mut Stretch<'a>,
        layout: &Layout,
        tally: &mut Tally,
    ) -> Result<()> {
        new.start_like(old);
        let mut known = old.moments.iter().peekable();
        for event in events {
            new.moments.extend(std::iter::from_fn(|| known.next_if(|it| it.sequence <= event.sequence())).cloned());
            match new.moments.last_mut().filter(|last| last.sequence == event.sequence()) {
                Some(same) if same.is_just(event) => {}
                Some(same) => {
                    tally.tie(event.key);
                    same.absorb(event, self, layout)?;
                }
                None => new.moments.push(Moment::of(event)),
            }
        }
        new.moments.extend(known.cloned());
        Ok(())
    }

    /// Type 1 keeps only the moments that some later event could still make matter.
    fn drop_overwritten(&self, stretch: &mut Stretch, unset: &mut Vec<bool>) {
        let starts_afresh = |moment: &Moment| !moment.is_carried && (moment.removes || !moment.inherits);
        if let Some(first) = stretch.moments.iter().rposition(starts_afresh) {
            stretch.moments.drain(..first);
            stretch.first_chunk = 0;
        }
        // A struct never hides an older one: a tie could replace it with a greater one that has a NULL in it.
        unset.clear();
        unset.extend(self.inherited.iter().flatten());
        let mut is_last = true;
        stretch.moments.reverse();
        stretch.moments.retain(|moment| {
            let mut matters = std::mem::take(&mut is_last) || moment.removes || !moment.inherits;
            for (value, unset) in EncodedValue::split(moment.values(), &self.columns).zip(&mut *unset) {
                if *unset && !value.is_null() {
                    (matters, *unset) = (true, matches!(value.data_type, DataType::Struct(_)));
                }
            }
            matters
        });
        stretch.moments.reverse();
    }
}

/// The rows of one shard that come, go or change, in order of their names.
#[derive(Default)]
struct RowChanges {
    names: Rows,
    values: Rows,
    stays: Vec<bool>,
    name: Vec<u8>,
}

impl RowChanges {
    fn add_difference(&mut self, key: &[u8], before: &Replay, after: &Replay) {
        let mut old = before.rows().peekable();
        for (start, values) in after.rows() {
            while let Some((gone, _)) = old.next_if(|(own, _)| *own < start) {
                self.push(key, gone, None);
            }
            if old.next_if(|(own, _)| *own == start) != Some((start, values)) {
                self.push(key, start, Some(values));
            }
        }
        old.for_each(|(gone, _)| self.push(key, gone, None));
    }

    fn push(&mut self, key: &[u8], start: &[u8], values: Option<&[u8]>) {
        key.clone_into(&mut self.name);
        self.name.extend_from_slice(start);
        self.names.push(&self.name);
        self.values.push(values.unwrap_or_default());
        self.stays.push(values.is_some());
    }

    fn apply(self, stored: Stored, edit: &mut ShardEdit, tally: &mut Tally) -> Result<()> {
        let names: Vec<_> = self.names.iter().collect();
        for (row, entry) in stored.look_up(&names, &mut Rows::default())?.into_iter().enumerate() {
            if self.stays[row] {
                tally.upserted += 1;
                edit.replace(stored.rows(entry), self.values.get(row));
            } else {
                tally.deleted += edit.retire(stored.rows(entry)) as u64;
            }
            edit.end_entry(names[row], &[]);
        }
        Ok(())
    }
}
