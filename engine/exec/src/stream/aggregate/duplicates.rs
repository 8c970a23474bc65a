//! The first row of each key. Only the keys are stored.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use deltaic_sql::plan::{Aggregate, Expr, StreamAggregate};
use deltaic_storage::state::Shard;
use deltaic_vector::{BATCH_ROWS, Batch, RowCodec};

use super::{Records, partial, pass_tag, scope, with_stored};
use crate::Result;
use crate::operators::buffer::Buffer;
use crate::records::{Record, ShardedRecords, encode};
use crate::stream::Pass;
use crate::stream::keyspaces::{NEVER, time_key, time_of};

pub(in crate::stream) const SEEN: &str = "seen";

/// A record's tag ends in the time at which its key is forgotten, and its values are the rest of the row.
pub(super) fn gather(
    pass: Pass,
    plan: &StreamAggregate,
    time: Option<&Expr>,
    remembered: Option<i64>,
) -> Result<Records> {
    let mut rows = pass.execution.all_rows(&plan.input)?;
    if let Some(time) = time {
        rows = pass.drop_late(rows, time, &scope(pass, plan));
    }
    let keys: Vec<_> = plan.keys.iter().map(|(_, key)| key.clone()).collect();
    let first_time = time.filter(|_| remembered.is_some()).cloned().map(Aggregate::first);
    let firsts = plan.aggregates.iter().map(|(_, first)| first.clone()).chain(first_time);
    let (firsts, [key_codec, value_codec]) = (partial(pass, plan, rows, &keys, firsts)?, codecs(plan));
    let [records] = pass.gather(firsts, |batch, [records]| {
        let (keys, rest) = batch.columns().split_at(keys.len());
        let (values, times) = rest.split_at(plan.aggregates.len());
        let times = times.first().map(|times| times.as_primitive::<TimestampMicrosecondType>());
        let values = encode(&value_codec, values, batch.rows());
        encode(&key_codec, keys, batch.rows()).iter().enumerate().try_for_each(|(row, key)| {
            let time = times.filter(|times| times.is_valid(row)).map(|times| times.value(row));
            let forgotten = time.zip(remembered).map_or(NEVER, |(time, remembered)| time.saturating_add(remembered));
            let tag = [&pass_tag(pass)[..], &time_key(forgotten)].concat();
            records.push(Shard::of(key), Record { key, tag: &tag, values: values.get(row) })
        })
    })?;
    Ok(records)
}

pub(super) fn settle(pass: Pass, plan: &StreamAggregate, records: &ShardedRecords, emitted: &Buffer) -> Result<()> {
    let (seen, [key_codec, value_codec], closed_until) = (pass.reader(SEEN), codecs(plan), pass.closed_until());
    pass.write_layers([SEEN], records.len(), |shard, [run]| {
        let records = records.take(shard)?;
        let mut records = records.sorted();
        records.dedup_by_key(|record| record.key);
        let (keys, mut new) = (Vec::from_iter(records.iter().map(|record| record.key)), Vec::new());
        with_stored(&seen, shard, &keys, |at, stored| {
            new.extend(stored.is_none().then_some(records[at]));
            Ok(())
        })?;
        for Record { key, tag, .. } in &new {
            let forgotten = time_of(&tag[1..]);
            if forgotten > closed_until {
                run.put_until(shard, key, forgotten, &[])?;
            }
        }
        new.chunks(BATCH_ROWS).try_for_each(|rows| {
            let (keys, values): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.key, row.values)).unzip();
            let columns = [key_codec.decode(&keys)?, value_codec.decode(&values)?].concat();
            emitted.push(shard.index() as i64, &Batch::new(columns, rows.len()))
        })
    })?;
    pass.expire(SEEN, closed_until);
    Ok(())
}

/// Of the keys, and of the other columns.
fn codecs(plan: &StreamAggregate) -> [RowCodec; 2] {
    let values = plan.aggregates.iter().map(|(column, _)| column.data_type.clone());
    [RowCodec::keys(plan.keys.iter().map(|(_, key)| key.data_type.clone())), RowCodec::exact(values)]
}
