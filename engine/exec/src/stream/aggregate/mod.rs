//! Aggregates over a stream.
//!
//! The rows of a pass go through a hash aggregate, which leaves one record for each group: its key and its saved
//! `states`. Each shard then merges its records with what is stored. `groups` does so where a row's group is known
//! from the row alone, `sessions` where groups grow together, and `duplicates` where only the first row counts.

mod duplicates;
mod groups;
mod sessions;
mod states;

use deltaic_sql::plan::{Aggregate, Column, Expr, Groups, StreamAggregate};
use deltaic_storage::state::{KeyspaceReader, Shard};
use deltaic_vector::BATCH_ROWS;

use super::Pass;
use crate::Result;
use crate::expression::Scope;
use crate::operators::aggregate::aggregate;
use crate::pipeline::Pipeline;
use crate::records::{RecordBuffer, ShardedRecords};
pub(super) use duplicates::SEEN;
pub(super) use groups::{GROUPS, stored_keys};
pub(super) use sessions::{SESSIONS, TIMERS};

pub(super) fn run<'p>(pass: Pass<'p>, plan: &'p StreamAggregate) -> Result<Pipeline<'p>> {
    let mut records = match &plan.groups {
        Groups::Running | Groups::Timed(_) => groups::gather(pass, plan)?,
        Groups::Sessions { .. } => sessions::gather(pass, plan)?,
        Groups::Duplicates { time, remembered } => duplicates::gather(pass, plan, time.as_ref(), *remembered)?,
    };
    let emitted = pass.buffer();
    match (plan.waits(), pass.is_closing) {
        (true, false) => _ = pass.stream.gathered.lock().insert(pass.number, records),
        (false, true) => {}
        (true, true) | (false, false) => {
            records.extend(pass.stream.gathered.lock().remove(&pass.number).into_iter().flatten());
            let records = ShardedRecords::new(records);
            match plan.groups {
                Groups::Running | Groups::Timed(_) => groups::settle(pass, plan, &records, &emitted)?,
                Groups::Sessions { close } => sessions::settle(pass, plan, close, &records, &emitted)?,
                Groups::Duplicates { .. } => duplicates::settle(pass, plan, &records, &emitted)?,
            }
        }
    }
    if plan.is_running() {
        *pass.stream.changed_groups.lock() = Some(emitted.clone());
    }
    Ok(emitted.rows())
}

type Records = Vec<RecordBuffer>;

/// The rows of this pass whose group, which closes at `time`, can be open.
fn open_rows<'p>(pass: Pass<'p>, plan: &'p StreamAggregate, time: Option<&Expr>) -> Result<Pipeline<'p>> {
    let (rows, scope) = (pass.execution.all_rows(&plan.input)?, scope(pass, plan));
    let Some(time) = time else { return Ok(rows) };
    Ok(pass.drop_late(pass.drop_timeless(rows, time, &scope), time, &scope))
}

fn scope(pass: Pass, plan: &StreamAggregate) -> Scope {
    Scope::new(plan.input.columns(), pass.execution.context)
}

/// The batch aggregate of `rows`, which have the columns of the plan's input.
fn partial<'p>(
    pass: Pass<'p>,
    plan: &StreamAggregate,
    rows: Pipeline,
    keys: &[Expr],
    aggregates: impl Iterator<Item = Aggregate>,
) -> Result<Pipeline<'p>> {
    let keys: Vec<_> = keys.iter().map(|key| (Column::unnamed(0, &key.data_type), key.clone())).collect();
    let aggregates: Vec<_> = aggregates.map(|it| (Column::unnamed(0, it.call.returns()), it)).collect();
    aggregate(&keys, &aggregates, (rows, plan.input.columns()), pass.execution.context, &pass.execution.memory)
}

/// Orders the records of one group: the first pass's come first.
fn pass_tag(pass: Pass) -> [u8; 1] {
    [u8::from(pass.is_closing)]
}

/// Calls `visit` with the place of each of `keys`, which ascend, and with what is stored under it.
fn with_stored(
    reader: &KeyspaceReader,
    shard: Shard,
    keys: &[&[u8]],
    mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>,
) -> Result<()> {
    for (keys, first) in keys.chunks(BATCH_ROWS).zip((0..).step_by(BATCH_ROWS)) {
        let mut stored = vec![None; keys.len()];
        reader.probe(shard, keys, |key, value| stored[key] = Some(value.to_vec()))?;
        stored.iter().zip(first..).try_for_each(|(value, key)| visit(key, value.as_deref()))?;
    }
    Ok(())
}
