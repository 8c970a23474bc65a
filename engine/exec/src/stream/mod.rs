//! One batch of a flow that remembers earlier ones.
//!
//! A [`Stream`] runs the plan twice into one sink. In the first pass the new rows arrive: `watermark` clauses note
//! their greatest times, and operators drop what the old watermark makes late. Then the watermark moves. The second
//! pass reads no source: each operator emits what has closed and stores what has not, from the leaves up, so what one
//! emits is never late for the next.
//!
//! The heavy work is the batch operators'. An `aggregate` is a hash aggregate whose answers are saved states, merged
//! with the stored ones a shard at a time. A `join` is the hash join of the new rows, and of the stored rows that have
//! their keys. Every entry of the `keyspaces` says when it expires, so only an `erasure` deletes single keys.

mod aggregate;
mod erasure;
mod join;
mod keyspaces;
mod upserts;
mod watermark;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use deltaic_sql::plan::{Expr, Plan, Stateful, StatefulOperator};
use deltaic_storage::state::{State, StateFolder};
use deltaic_vector::Batch;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::expression::Scope;
use crate::operators::buffer::Buffer;
use crate::pipeline::Pipeline;
use crate::records::RecordBuffer;
use crate::{Execution, Reservation, Result, Sink};
pub use erasure::Holding;
use keyspaces::Keyspaces;
use watermark::Watermark;

/// What a stream's next batch needs beside its keyspaces. Times are microseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StreamPosition {
    pub watermark: Option<i64>,
    /// The greatest event time that each watermark clause has seen, since the caller last cleared this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub greatest_times: Vec<Option<i64>>,
    /// How many rows joins have numbered.
    numbered_rows: u64,
}

/// How a batch is to be run.
pub struct StreamBatch<'a> {
    /// Starts the names of the flow's keyspaces.
    pub flow: &'a str,
    pub folder: &'a StateFolder,
    pub state: &'a State,
    pub position: &'a StreamPosition,
    /// False for a slice that others follow.
    pub moves_watermark: bool,
    /// Whether a running aggregate emits all its groups, not only those that the batch changes.
    pub emits_all_groups: bool,
}

/// What a batch leaves, for the caller to commit with its rows.
pub struct StreamOutcome {
    /// The flow's own keyspaces.
    pub state: State,
    pub position: StreamPosition,
    pub late_rows: u64,
}

pub struct Stream {
    keyspaces: Keyspaces,
    watermark: Watermark,
    numbered_rows: AtomicU64,
    emits_all_groups: bool,
    /// What the first pass leaves for the second, by operator.
    gathered: Mutex<HashMap<usize, Vec<RecordBuffer>>>,
    arrivals: Mutex<HashMap<usize, Arc<join::Arrivals>>>,
    /// What the running aggregate has emitted.
    changed_groups: Mutex<Option<Buffer>>,
}

impl Stream {
    pub fn new(plan: &Plan, batch: StreamBatch) -> Self {
        Self {
            keyspaces: Keyspaces::new(batch.flow, batch.folder, batch.state),
            watermark: Watermark::new(plan, batch.position, batch.moves_watermark),
            numbered_rows: batch.position.numbered_rows.into(),
            emits_all_groups: batch.emits_all_groups,
            gathered: Mutex::default(),
            arrivals: Mutex::default(),
            changed_groups: Mutex::default(),
        }
    }

    /// Drops what the operators of `flow` remember.
    pub fn forget(flow: &str, state: &mut State) {
        let prefix = keyspaces::prefix(flow);
        state.retain(|keyspace, _| !keyspace.starts_with(&prefix));
    }

    /// Whether they remember anything.
    pub fn has_state(flow: &str, state: &State) -> bool {
        let prefix = keyspaces::prefix(flow);
        state.iter().any(|(name, keyspace)| name.starts_with(&prefix) && keyspace.runs().next().is_some())
    }

    /// Once its query has run.
    pub fn finish(self) -> StreamOutcome {
        let position = StreamPosition {
            watermark: self.watermark.time(),
            greatest_times: self.watermark.greatest_times(),
            numbered_rows: self.numbered_rows.into_inner(),
        };
        StreamOutcome { state: self.keyspaces.into_state(), position, late_rows: self.watermark.late_rows() }
    }

    /// Runs both passes. `sink` must not mind the order of the rows.
    pub(crate) fn run<'p, S: Sink>(
        &self,
        execution: &Execution,
        rows: impl Fn() -> Result<Pipeline<'p>>,
        sink: &S,
    ) -> Result<S::Output> {
        let resumed = Resumed { sink, idle: Mutex::default() };
        rows()?.run(&resumed, &execution.memory)?;
        self.watermark.advance();
        rows()?.run(&resumed, &execution.memory)?;
        sink.finish(resumed.idle.into_inner())
    }

    /// The pipeline of `plan` in this pass, unless it is the one that a batch query would have.
    pub(crate) fn pipeline<'p>(&'p self, execution: &'p Execution, plan: &'p Plan) -> Result<Option<Pipeline<'p>>> {
        let is_closing = self.watermark.has_advanced();
        let emits = if is_closing { plan.emits_on_close() } else { plan.emits_on_arrival() };
        Ok(Some(match plan {
            Plan::Stateful(Stateful { number, lag, operator }) => {
                let pass = Pass { stream: self, execution, number: *number, lag: *lag, is_closing };
                match operator {
                    StatefulOperator::Aggregate(aggregate) => aggregate::run(pass, aggregate)?,
                    StatefulOperator::Join(join) => join::run(pass, join)?,
                }
            }
            // No static side is read for rows that cannot come, but the operators below have their work to do.
            _ if !emits && plan.is_streaming() => {
                let mut streams = plan.inputs().into_iter().filter(|input| input.is_streaming());
                streams.try_for_each(|input| execution.all_rows(input).map(drop))?;
                Pipeline::chain(Vec::new())
            }
            Plan::Watermark { input, time, number, .. } => {
                let time = Scope::new(input.columns(), execution.context).compile(time);
                to_its_end(execution.all_rows(input)?).then(self.watermark.clause(*number, time))
            }
            _ => return Ok(None),
        }))
    }

    /// The first of `count` numbers that no row of the flow has had.
    fn number_rows(&self, count: usize) -> u64 {
        self.numbered_rows.fetch_add(count as u64, Relaxed)
    }
}

/// One operator's view of one pass.
#[derive(Clone, Copy)]
struct Pass<'p> {
    stream: &'p Stream,
    execution: &'p Execution<'p>,
    number: usize,
    lag: i64,
    is_closing: bool,
}

impl<'p> Pass<'p> {
    /// What had closed before this batch.
    fn late_until(self) -> i64 {
        self.stream.watermark.before().saturating_sub(self.lag)
    }

    /// What closes with this batch. In the first pass it may yet rise.
    fn closed_until(self) -> i64 {
        self.stream.watermark.after().saturating_sub(self.lag)
    }

    /// `rows`, less those whose `time` is late.
    fn drop_late(self, rows: Pipeline<'p>, time: &Expr, scope: &Scope) -> Pipeline<'p> {
        rows.then(self.stream.watermark.drop_late(scope.compile(time), self.late_until()))
    }

    /// `rows`, less those that have no `time`, and so would be held for ever.
    fn drop_timeless(self, rows: Pipeline<'p>, time: &Expr, scope: &Scope) -> Pipeline<'p> {
        rows.then(self.stream.watermark.drop_timeless(scope.compile(time)))
    }

    fn buffer(self) -> Buffer {
        Buffer::new(&self.execution.memory)
    }
}

/// For rows that leave a trace whether or not anything comes of them.
fn to_its_end(mut rows: Pipeline) -> Pipeline {
    rows.judged = true;
    rows
}

/// Keeps a sink's locals from one run to the next, so that two passes write no more files than one.
struct Resumed<'a, S: Sink> {
    sink: &'a S,
    idle: Mutex<Vec<S::Local>>,
}

impl<S: Sink> Sink for Resumed<'_, S> {
    type Local = S::Local;
    type Output = ();

    const BYTES_PER_WORKER: u64 = S::BYTES_PER_WORKER;

    fn start(&self, memory: Reservation) -> S::Local {
        self.idle.lock().pop().unwrap_or_else(|| self.sink.start(memory))
    }

    fn push(&self, local: &mut S::Local, batch: &Batch) -> Result<()> {
        self.sink.push(local, batch)
    }

    fn finish(&self, locals: Vec<S::Local>) -> Result<()> {
        self.idle.lock().extend(locals);
        Ok(())
    }
}
