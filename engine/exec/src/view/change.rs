//! Netted changes: rows that end in a flag, which is true for a removed one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use deltaic_sql::plan::Query;
use deltaic_storage::state::Shard;
use deltaic_vector::{BATCH_ROWS, Batch, DataType, RowCodec, Rows};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::operators::buffer::Buffer;
use crate::records::{ShardedRecords, balances, signed_rows};
use crate::{Execution, Memory, Result};

/// Takes encoded rows from any thread, and makes whole batches of them.
pub(super) struct Change {
    codec: RowCodec,
    pending: Mutex<Rows>,
    rows: Buffer,
    removed: AtomicU64,
}

pub(super) struct Netted {
    pub rows: Buffer,
    pub removed: u64,
}

/// What is left of the query's rows once each removed one has cancelled an added one that has the same bits.
pub(super) fn net(execution: &Execution, query: &Query) -> Result<Netted> {
    let types: Vec<_> = query.columns[..query.columns.len() - 1].iter().map(|it| it.data_type.clone()).collect();
    let records = signed_rows(execution.query(query)?, &RowCodec::exact(types.clone()), &execution.memory)?;
    let change = Change::new(types, &execution.memory);
    if records.len() > 0 {
        Vec::from_iter(Shard::all()).into_par_iter().try_for_each(|shard| change.add_balances(&records, shard))?;
    }
    change.finish()
}

impl Change {
    pub fn new(types: Vec<DataType>, memory: &Memory) -> Self {
        let codec = RowCodec::exact(types.into_iter().chain([DataType::Boolean]));
        Self { codec, pending: Mutex::default(), rows: Buffer::new(memory), removed: 0.into() }
    }

    fn add_balances(&self, records: &ShardedRecords, shard: Shard) -> Result<()> {
        let records = records.take(shard)?;
        let records = records.sorted();
        self.add(balances(&records).flat_map(|(row, balance)| {
            std::iter::repeat_n(([row, &[][..]], balance < 0), balance.unsigned_abs() as usize)
        }))
    }

    /// Each row comes in two pieces, with whether it is removed.
    pub fn add<'r>(&self, rows: impl Iterator<Item = ([&'r [u8]; 2], bool)>) -> Result<()> {
        let pending = || self.pending.lock();
        let (mut own, mut row, mut removed) = (std::mem::take(&mut *pending()), Vec::new(), 0);
        for (pieces, is_removed) in rows {
            row.clear();
            pieces.iter().for_each(|piece| row.extend_from_slice(piece));
            row.extend([1, u8::from(is_removed)]);
            own.push(&row);
            removed += u64::from(is_removed);
            if own.len() >= BATCH_ROWS {
                self.flush(&mut own)?;
            }
        }
        self.removed.fetch_add(removed, Relaxed);
        let mut pending = pending();
        if pending.len() < own.len() {
            std::mem::swap(&mut *pending, &mut own);
        }
        own.iter().for_each(|row| pending.push(row));
        Ok(())
    }

    pub fn finish(self) -> Result<Netted> {
        self.flush(&mut self.pending.lock())?;
        Ok(Netted { rows: self.rows, removed: self.removed.into_inner() })
    }

    fn flush(&self, rows: &mut Rows) -> Result<()> {
        let batch = Batch::new(self.codec.decode(&Vec::from_iter(rows.iter()))?, rows.len());
        rows.clear();
        self.rows.push(0, &batch)
    }
}
