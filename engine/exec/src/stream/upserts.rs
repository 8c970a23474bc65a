//! The groups that a batch changes in a running aggregate, as events for the keyed writer.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, new_null_array};
use deltaic_sql::plan::Query;
use deltaic_vector::Batch;

use super::Stream;
use crate::keyed::{CollectEvents, Events};
use crate::pipeline::{Flow, Next, Operator, Pipeline};
use crate::{Execution, Result};

impl Stream {
    /// Runs `query`, whose columns at `keys` are the keys of its running aggregate. Each changed group is deleted and
    /// then, unless a filter has dropped it, upserted. The sequences are `BIGINT`s that rise with `batch`.
    pub fn upserts(
        &self,
        execution: &Execution,
        query: &Query,
        keys: &[usize],
        batch: u64,
        collect: &CollectEvents,
    ) -> Result<Events> {
        let sequence = 2 * batch as i64;
        let delete = |groups: Batch| {
            let nulls = query.columns.iter().map(|column| new_null_array(&column.data_type.to_arrow(), groups.rows()));
            let mut columns: Vec<_> = nulls.collect();
            keys.iter().zip(groups.columns()).for_each(|(&at, key)| columns[at] = key.clone());
            events(columns, groups.rows(), sequence, true)
        };
        let upsert = |rows: Batch| events(rows.columns().to_vec(), rows.rows(), sequence + 1, false);
        let rows = || {
            let upserts = execution.query(query)?.then(Map(&upsert));
            let deletes = self.changed_groups.lock().take().map(|groups| groups.rows().then(Map(&delete)));
            Ok(Pipeline::chain(deletes.into_iter().chain([upserts]).collect()))
        };
        self.run(execution, rows, collect)
    }
}

fn events(mut columns: Vec<ArrayRef>, rows: usize, sequence: i64, is_delete: bool) -> Batch {
    columns.push(Arc::new(Int64Array::from_value(sequence, rows)));
    columns.extend([is_delete, false].map(|flag| Arc::new(BooleanArray::from(vec![flag; rows])) as ArrayRef));
    Batch::new(columns, rows)
}

struct Map<'a>(&'a (dyn Fn(Batch) -> Batch + Sync));

impl Operator for Map<'_> {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        next(self.0(batch))
    }
}
