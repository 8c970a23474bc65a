//! AUTO CDC: from change events to a target's rows.
//!
//! Plain SCD type 1 needs only each key's greatest event (`latest`). In type 2, and where NULLs inherit, a late event
//! changes what later ones mean, so the events themselves are kept (`history`).

mod counts;
mod digits;
mod events;
mod history;
mod latest;
mod rules;
mod tasks;

use deltaic_vector::{Field, Rows};
use serde::{Deserialize, Serialize};

pub use counts::MergeCounts;
pub use events::{CollectEvents, Events};
pub use rules::{ColumnPick, END_AT, Rules, START_AT};
pub use tasks::SentEvents;
pub(crate) use tasks::{EventFacts, TargetWork};

use super::writer::{Draft, IndexHeader, KeyedWriter, Stored};
use crate::records::Record;
use crate::tasks::Share;
use crate::{Error, Result};
use counts::Tally;
use digits::DigitCounts;
use events::Event;
use history::{History, Outlines};

/// What a manifest holds of a CDC target. The rest is in the table's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub rules: Rules,
    index: IndexHeader,
    /// The greatest sequence of any truncate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    truncated_at: Option<Vec<u8>>,
    #[serde(default, skip_serializing_if = "Outlines::is_empty")]
    outlines: Outlines,
    #[serde(default, skip_serializing_if = "DigitCounts::is_empty")]
    digits: DigitCounts,
}

impl Target {
    pub fn new(rules: Rules) -> Self {
        let (index, outlines, digits) = Default::default();
        Self { rules, index, truncated_at: None, outlines, digits }
    }

    /// Whether its sequences are text, and among them have been numbers of different lengths.
    pub fn has_ordered_numbers_as_text(&self) -> bool {
        self.digits.differ()
    }

    /// A column of `table` that has changed in a way that stored events cannot follow.
    pub fn changed_column(&self, table: &[Field]) -> Option<String> {
        match History::new(&self.rules, table, &mut self.outlines.clone()) {
            Err(Error::ColumnChanged { column }) => Some(column),
            _ => None,
        }
    }

    pub fn apply(&mut self, events: Events, draft: Draft) -> Result<MergeCounts> {
        let (writer, counts) = self.merge(events, draft, Share::ALL)?;
        self.index = writer.finish()?;
        Ok(counts)
    }

    fn merge<'a>(&mut self, events: Events, draft: Draft<'a>, share: Share) -> Result<(KeyedWriter<'a>, MergeCounts)> {
        let (mut writer, history) = self.open(draft, share)?;
        self.digits = events.digits.plus(&self.digits);
        let new_truncate = events.truncated_at.filter(|at| Some(at) > self.truncated_at.as_ref());
        self.truncated_at = new_truncate.clone().or(self.truncated_at.take());
        let keys = events.records.len() + if new_truncate.is_some() { writer.rows() } else { 0 };

        let shards = writer.write_layer(keys, |stored, edit| {
            let records = events.records.take(stored.shard())?;
            let (records, mut stored_keys, mut tally) = (records.sorted(), Rows::default(), Tally::default());
            let mut keys: Vec<_> = records.chunk_by(|a, b| a.key == b.key).map(KeyEvents::new).collect();
            if let Some(at) = &self.truncated_at {
                keys.retain_mut(|key| key.survives_truncate(at, &mut tally));
            }
            if new_truncate.is_some() {
                add_keys_with_rows(&mut keys, stored, &mut stored_keys)?;
            }
            let changes = Changes { keys: &keys, truncate: new_truncate.as_deref() };
            let contests = match &history {
                Some(history) => history.merge(changes, stored, edit, &mut tally).map(|()| Vec::new())?,
                None => latest::merge(changes, stored, edit, &mut tally)?,
            };
            Ok((tally, contests))
        })?;
        let (tallies, contests): (Vec<_>, Vec<_>) = shards.into_iter().unzip();
        let mut counts = Tally::total(tallies, writer.layout())?;
        counts.upserted += latest::settle_contests(&contests, &mut writer)?;
        Ok((writer, counts))
    }

    /// Points the index at the files that the draft's transaction has written in place of others, with the same rows.
    pub fn follow_rewrite(&mut self, draft: Draft) -> Result<()> {
        let is_current = draft.transaction.base().is_some_and(|base| self.index.describes(base.files()));
        let writer = match is_current {
            true => {
                let layout = self.rules.layout(&draft.columns())?;
                KeyedWriter::after_rewrite(draft, self.index.clone(), layout)?
            }
            false => self.open(draft, Share::ALL)?.0,
        };
        self.index = writer.finish()?;
        Ok(())
    }

    /// Leaves only keys and sequences of the rows that statements or other tools have deleted. Older layers of the
    /// state hold the rest until they are merged. If the transaction rewrites files, [`Self::follow_rewrite`] is first.
    pub fn forget_deleted_rows(&mut self, draft: Draft) -> Result<()> {
        let (mut writer, history) = self.open(draft, Share::ALL)?;
        if history.is_none() {
            latest::forget_deleted_rows(&mut writer)?;
        }
        self.index = writer.finish()?;
        Ok(())
    }

    /// Takes in what others have written to the table.
    fn open<'a>(&mut self, draft: Draft<'a>, share: Share) -> Result<(KeyedWriter<'a>, Option<History>)> {
        let columns = draft.columns();
        let (mut writer, outside) = KeyedWriter::open(draft, self.index.clone(), self.rules.layout(&columns)?, share)?;
        let history = History::new(&self.rules, &columns, &mut self.outlines)?;
        if let (Some(history), Some(files)) = (&history, outside) {
            history.adopt(&files, &mut writer)?;
        }
        Ok((writer, history))
    }
}

/// What a batch brings to one shard.
#[derive(Clone, Copy)]
struct Changes<'a> {
    /// In ascending order.
    keys: &'a [KeyEvents<'a>],
    /// The sequence of a truncate that is greater than any before. Then every key that has a row is among `keys`.
    truncate: Option<&'a [u8]>,
}

struct KeyEvents<'a> {
    key: &'a [u8],
    /// By sequence, then deletes before upserts.
    events: &'a [Record<'a>],
}

impl<'a> KeyEvents<'a> {
    fn new(events: &'a [Record<'a>]) -> Self {
        Self { key: events[0].key, events }
    }

    /// Drops the events before a truncate, and says whether any is left.
    fn survives_truncate(&mut self, at: &[u8], tally: &mut Tally) -> bool {
        let (late, rest) = self.events.split_at(self.events.partition_point(|event| event.sequence() < at));
        tally.late += late.len() as u64;
        let tied = rest.iter().take_while(|event| event.sequence() == at).filter(|event| event.is_upsert());
        tied.for_each(|_| tally.tie(self.key));
        self.events = rest;
        !rest.is_empty()
    }
}

fn add_keys_with_rows<'a>(keys: &mut Vec<KeyEvents<'a>>, stored: Stored, buffer: &'a mut Rows) -> Result<()> {
    stored.scan(|key, entry| {
        if stored.rows(entry).next().is_some() {
            buffer.push(key);
        }
    })?;
    keys.extend(buffer.iter().map(|key| KeyEvents { key, events: &[] }));
    // The sort is stable, so a key keeps its events.
    keys.sort_by_key(|events| events.key);
    keys.dedup_by_key(|events| events.key);
    Ok(())
}
