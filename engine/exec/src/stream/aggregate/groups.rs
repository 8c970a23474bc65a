//! Groups that a row's keys alone decide. If they close, a stored key starts with the time when, so those that a
//! watermark closes are one range of each shard.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use deltaic_sql::plan::{EventTime, Expr, Groups, StreamAggregate};
use deltaic_storage::state::Shard;
use deltaic_vector::RowCodec;

use super::states::{Emitter, KeyForm, Merger, saved_group, saving, windows};
use super::{Records, open_rows, partial, pass_tag, with_stored};
use crate::Result;
use crate::operators::buffer::Buffer;
use crate::records::{Record, ShardedRecords, encode};
use crate::stream::Pass;
use crate::stream::keyspaces::{NEVER, scan_due, time_of};

pub(in crate::stream) const GROUPS: &str = "groups";

pub(super) fn gather(pass: Pass, plan: &StreamAggregate) -> Result<Records> {
    let keys = stored_keys(plan);
    let rows = open_rows(pass, plan, keys.first().filter(|_| !plan.is_running()))?;
    let (groups, codec) = (partial(pass, plan, rows, &keys, saving(plan))?, codec(&keys));
    let [records] = pass.gather(groups, |batch, [records]| {
        let ((keys, answers), mut saved) = (batch.columns().split_at(keys.len()), Vec::new());
        encode(&codec, keys, batch.rows()).iter().enumerate().try_for_each(|(row, key)| {
            saved_group(answers, row, &mut saved);
            records.push(Shard::of(key), Record { key, tag: &pass_tag(pass), values: &saved })
        })
    })?;
    Ok(records)
}

pub(super) fn settle(pass: Pass, plan: &StreamAggregate, records: &ShardedRecords, emitted: &Buffer) -> Result<()> {
    let (stored, is_running) = (pass.reader(GROUPS), plan.is_running());
    let closing = (pass.late_until(), pass.closed_until());
    let form = KeyForm { codec: codec(&stored_keys(plan)), restore: |keys: &mut _| restore_window(plan, keys) };
    pass.write_layers([GROUPS], records.len(), |shard, [run]| {
        let records = records.take(shard)?;
        let records = records.sorted();
        let groups: Vec<_> = records.chunk_by(|a, b| a.key == b.key).collect();
        let keys: Vec<_> = groups.iter().map(|group| group[0].key).collect();
        let (mut emitter, mut merger) = (Emitter::new(plan, &form, shard, emitted), Merger::new(plan));
        let mut merged = Vec::new();
        with_stored(&stored, shard, &keys, |group, stored| {
            let parts: Vec<_> = stored.into_iter().chain(groups[group].iter().map(|record| record.values)).collect();
            let (key, closes) = (keys[group], if is_running { NEVER } else { time_of(keys[group]) });
            if is_running || closes > closing.1 {
                merged.clear();
                merger.merge(&parts, &mut merged)?;
                run.put_until(shard, key, closes, &merged)?;
            }
            if is_running || closes <= closing.1 { emitter.emit(key, &parts) } else { Ok(()) }
        })?;

        let untouched = |key: &[u8], saved: &[u8]| match keys.binary_search(&key) {
            Ok(_) => Ok(()),
            Err(_) => emitter.emit(key, &[saved]),
        };
        if !is_running {
            scan_due(&stored, shard, closing, untouched)?;
        } else if pass.stream.emits_all_groups {
            stored.scan_range(shard, &[], |_| true, untouched)?;
        }
        emitter.flush()
    })?;
    if !is_running {
        pass.expire(GROUPS, closing.1);
    }
    Ok(())
}

/// A window is kept as its end, and its start too if that does not follow. Plain times are cheap to hash.
pub(in crate::stream) fn stored_keys(plan: &StreamAggregate) -> Vec<Expr> {
    let mut keys: Vec<_> = plan.keys.iter().map(|(_, key)| key.clone()).collect();
    if let Groups::Timed(EventTime::Window { length }) = plan.groups {
        let (start, end) = (keys[0].clone().window_start(), keys[0].clone().window_end());
        keys.splice(..1, [Some(end), length.is_none().then_some(start)].into_iter().flatten());
    }
    keys
}

/// The inverse of [`stored_keys`].
fn restore_window(plan: &StreamAggregate, keys: &mut Vec<ArrayRef>) {
    let Groups::Timed(EventTime::Window { length }) = plan.groups else { return };
    let starts = match length {
        Some(length) => {
            let ends = keys[0].as_primitive::<TimestampMicrosecondType>();
            let starts = ends.unary::<_, TimestampMicrosecondType>(|end| end.wrapping_sub(length));
            Arc::new(starts.with_data_type(keys[0].data_type().clone()))
        }
        None => keys.remove(1),
    };
    keys[0] = windows(&plan.keys[0].0.data_type, starts, keys[0].clone());
}

fn codec(keys: &[Expr]) -> RowCodec {
    RowCodec::keys(keys.iter().map(|key| key.data_type.clone()))
}
