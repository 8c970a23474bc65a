//! A table with no key, such as a view's: a row is known by all its values, and may be there many times.
//!
//! Only a change that removes rows needs the index, so that one first brings it up to date. A table that is only added
//! to or replaced never has one, and neither has one so small that it is written anew.

use deltaic_storage::delta::{AddFile, Transaction};
use deltaic_vector::{Batch, RowCodec, Rows};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::writer::{Draft, IndexHeader, KeyedWriter};
use crate::operators::buffer::Buffer;
use crate::records::{balances, encode, signed_rows, split_sign};
use crate::removal::read_positions;
use crate::tasks::Share;
use crate::{Error, Result, check_not_null};

/// Up to so many rows, a table without deletion vectors is written anew for less than its index would cost.
const REWRITTEN_ROWS: u64 = 100_000;

/// What a manifest holds of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bag {
    index: IndexHeader,
    /// Entries whose rows have all gone. They stay in the index, so it starts over once they outnumber the others.
    dead: u64,
}

impl Bag {
    /// The rows of `files` that the next removal must read.
    pub(crate) fn unindexed_rows(&self, files: &[AddFile]) -> u64 {
        self.index.unknown(files).iter().filter_map(AddFile::live_rows).sum()
    }

    /// `change` is netted, and ends in a flag that is true for a removed row. Gives the bytes that were written.
    pub(crate) fn apply(&mut self, change: &Buffer, mut draft: Draft) -> Result<u64> {
        let before = draft.transaction.files();
        let rows: u64 = before.iter().filter_map(AddFile::live_rows).sum();
        let layout = Layout::whole_rows(&draft.columns());
        let is_small = rows <= REWRITTEN_ROWS
            && !draft.transaction.prefers_vectors(AddFile::total_size(&before))
            && draft.transaction.change_writer().is_none();
        if is_small || self.dead > rows {
            self.forget(&mut draft);
        }
        if is_small {
            rewrite(change, &layout.names, draft.transaction)?;
        } else {
            self.edit(change, layout, draft.reborrow())?;
        }
        let old: foldhash::HashSet<_> = before.iter().map(|file| &file.path).collect();
        Ok(AddFile::total_size(draft.transaction.files().iter().filter(|file| !old.contains(&file.path))))
    }

    /// Points the index at the files that the draft's transaction has written in place of others, with the same rows.
    pub fn follow_rewrite(&mut self, draft: Draft) -> Result<()> {
        if draft.transaction.base().is_some_and(|base| self.index.describes(base.files())) {
            let layout = Layout::whole_rows(&draft.columns());
            self.index = KeyedWriter::after_rewrite(draft, self.index.clone(), layout)?.finish()?;
        }
        Ok(())
    }

    fn forget(&mut self, draft: &mut Draft) {
        *self = Self::default();
        KeyedWriter::drop_index(draft.state);
    }

    fn edit(&mut self, change: &Buffer, layout: Layout, draft: Draft) -> Result<()> {
        let records = signed_rows(change.rows(), &layout.names, draft.memory)?;
        let (mut writer, _) = KeyedWriter::open(draft, self.index.clone(), layout, Share::ALL)?;
        let emptied = writer.write_layer(records.len(), |stored, edit| {
            let records = records.take(stored.shard())?;
            let records = records.sorted();
            let (rows, balances): (Vec<_>, Vec<_>) = balances(&records).unzip();
            let mut emptied = 0;
            for ((row, balance), entry) in rows.iter().zip(balances).zip(stored.look_up(&rows, &mut Rows::default())?) {
                let (mut copies, removed) = (stored.rows(entry).peekable(), balance.min(0).unsigned_abs() as usize);
                if edit.retire(copies.by_ref().take(removed)) < removed {
                    return Err(Error::Diverged);
                }
                emptied += u64::from(removed > 0 && copies.peek().is_none());
                edit.keep(copies);
                (0..balance).for_each(|_| edit.replace([], &[]));
                edit.end_entry(row, &[]);
            }
            Ok(emptied)
        })?;
        self.dead += emptied.into_iter().sum::<u64>();
        self.index = writer.finish()?;
        Ok(())
    }
}

fn rewrite(change: &Buffer, codec: &RowCodec, transaction: &mut Transaction) -> Result<()> {
    let (schema, mut removed) = (transaction.schema(), HashMap::<Vec<u8>, u64>::default());
    let mut writer = transaction.writer();
    change.for_each(|batch| {
        let (is_removed, rows) = split_sign(&batch);
        let gone = rows.filter(is_removed)?;
        encode(codec, gone.columns(), gone.rows())
            .iter()
            .for_each(|row| *removed.entry(row.to_vec()).or_default() += 1);
        let added = rows.filter(&(!is_removed.values()).into())?;
        check_not_null(schema, &added)?;
        Ok(writer.write(&added.to_record_batch(schema)?)?)
    })?;
    for file in transaction.files() {
        read_positions(
            transaction,
            &file,
            |_| true,
            |batch| {
                let batch = Batch::from(batch);
                let stays =
                    |row: &[u8]| removed.get_mut(row).filter(|left| **left > 0).map(|left| *left -= 1).is_none();
                let kept = batch.filter(&encode(codec, batch.columns(), batch.rows()).iter().map(stays).collect())?;
                Ok(writer.write(&kept.to_record_batch(schema)?)?)
            },
        )?;
    }
    if removed.values().any(|left| *left > 0) {
        return Err(Error::Diverged);
    }
    let files = writer.finish()?;
    transaction.remove_all();
    transaction.add(files);
    Ok(())
}
