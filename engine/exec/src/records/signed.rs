//! Changes as records: each row comes with whether it is added or removed.

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use deltaic_storage::state::Shard;
use deltaic_vector::{Batch, RowCodec};

use super::{Record, ShardedRecords, encode, gather};
use crate::pipeline::Pipeline;
use crate::{Memory, Result};

/// A change's last column, which is true for a removed row, and its others.
pub(crate) fn split_sign(change: &Batch) -> (&BooleanArray, Batch) {
    let (is_removed, columns) = change.columns().split_last().expect("a change has a sign");
    (is_removed.as_boolean(), Batch::new(columns.to_vec(), change.rows()))
}

/// A record for each row of a change, whose key is the row and whose tag is its sign.
pub(crate) fn signed_rows(change: Pipeline, codec: &RowCodec, memory: &Memory) -> Result<ShardedRecords> {
    let [records] = gather(change, memory, |batch, [records]| {
        let (is_removed, rows) = split_sign(batch);
        encode(codec, rows.columns(), rows.rows()).iter().zip(is_removed.values()).try_for_each(|(key, is_removed)| {
            records.push(Shard::of(key), Record { key, tag: &[u8::from(is_removed)], values: &[] })
        })
    })?;
    Ok(ShardedRecords::new(records))
}

/// Each row among sorted [`signed_rows`], with how much more often it is added than removed.
pub(crate) fn balances<'r>(records: &[Record<'r>]) -> impl Iterator<Item = (&'r [u8], i64)> {
    let balance = |copies: &[Record]| copies.iter().map(|copy| 1 - 2 * i64::from(copy.tag[0])).sum();
    records.chunk_by(|a, b| a.key == b.key).map(move |copies| (copies[0].key, balance(copies)))
}
