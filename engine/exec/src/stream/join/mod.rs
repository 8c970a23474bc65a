//! A join of two streams.
//!
//! With `L` and `R` stored and `l` and `r` new, the new pairs are `l ⋈ (r ∪ R)` and `L ⋈ r`. Both are batch joins, for
//! which each `side` fetches the stored rows that have the other's new keys. Meanwhile the new rows wait as the batches
//! that they came in, and a batch goes as soon as the rising watermark has passed it. What is left is stored at the end.
//!
//! An outer join is the inner join, a number for each row, and the set of the numbers that have been in a pair.

mod side;

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use deltaic_sql::plan::{Join, JoinKind, Plan, StreamJoin};
use deltaic_vector::Batch;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::{Pass, to_its_end};
use crate::Result;
use crate::operators::buffer::Buffer;
use crate::operators::join::join;
use crate::pipeline::{Flow, Next, Operator, Pipeline};
pub(super) use side::PARTS;
use side::Side;

/// What one pass has brought to each side.
pub(super) struct Arrivals([SideArrivals; 2]);

struct SideArrivals {
    /// New rows, ranked by when the last of a batch leaves.
    waiting: Buffer,
    /// Stored rows that the other side's keys asked for.
    fetched: Buffer,
    matched: Mutex<RoaringTreemap>,
}

pub(super) fn run<'p>(pass: Pass<'p>, plan: &'p StreamJoin) -> Result<Pipeline<'p>> {
    let sides = [0, 1].map(|side| Arc::new(Side::new(pass, plan, side)));
    // Such rows must find all that came before them, even what leaves in the same pass.
    let more_comes_on_close = plan.sides.iter().any(|side| side.rows.plan.emits_on_close());
    let join = Joining { pass, plan, sides, more_comes_on_close };
    if !pass.is_closing {
        let (pairs, arrivals) = join.pair()?;
        pass.stream.arrivals.lock().insert(pass.number, arrivals);
        return Ok(pairs);
    }

    let emitted = pass.buffer();
    let mut arrivals = pass.stream.arrivals.lock().remove(&pass.number).expect("the first pass has run");
    if more_comes_on_close {
        join.settle(&arrivals, pass.late_until(), &emitted)?;
        let pairs;
        (pairs, arrivals) = join.pair()?;
        pairs.run(&emitted, &pass.execution.memory)?;
    } else {
        plan.sides.iter().try_for_each(|side| pass.execution.all_rows(&side.rows.plan).map(drop))?;
    }
    join.settle(&arrivals, pass.closed_until(), &emitted)?;
    Ok(emitted.rows())
}

struct Joining<'p> {
    pass: Pass<'p>,
    plan: &'p StreamJoin,
    sides: [Arc<Side<'p>>; 2],
    more_comes_on_close: bool,
}

impl<'p> Joining<'p> {
    /// The pairs that this pass's rows make. The arrivals are whole once those have been read.
    fn pair(&self) -> Result<(Pipeline<'p>, Arc<Arrivals>)> {
        let (pass, memory) = (self.pass, &self.pass.execution.memory);
        let of_side = |_| SideArrivals { waiting: pass.buffer(), fetched: pass.buffer(), matched: Mutex::default() };
        let arrivals = Arc::new(Arrivals([0, 1].map(of_side)));
        let (left, right) = (self.arrive(0, &arrivals)?, self.arrive(1, &arrivals)?);
        let pairs = if self.sides.iter().any(|side| side.has_stored()) {
            let new = [pass.buffer(), pass.buffer()];
            [left, right].into_iter().zip(&new).try_for_each(|(rows, buffer)| rows.run(buffer, memory))?;
            for (own, other) in [(0, 1), (1, 0)].into_iter().filter(|&(own, _)| self.sides[own].has_stored()) {
                let keys = self.sides[other].distinct_keys(new[other].rows())?;
                self.sides[own].fetch(&keys, &arrivals.0[own].fetched)?;
            }
            let [stored_left, stored_right] = [0, 1].map(|side| arrivals.0[side].fetched.rows());
            let all_right = Pipeline::chain(vec![stored_right, new[1].rows()]);
            Pipeline::chain(vec![
                self.batch_join(new[0].rows(), all_right)?,
                self.batch_join(stored_left, new[1].rows())?,
            ])
        } else {
            self.batch_join(left, right)?
        };
        let mark = Mark { sides: self.sides.clone(), arrivals: arrivals.clone() };
        Ok((to_its_end(pairs).then(mark), arrivals))
    }

    fn arrive(&self, side: usize, arrivals: &Arc<Arrivals>) -> Result<Pipeline<'p>> {
        // A row that may have to be padded waits for the last pair.
        let may_go = (0..2).filter(|&side| !self.more_comes_on_close && !self.plan.pads(side));
        let may_go = may_go.map(|side| arrivals.0[side].waiting.clone()).collect();
        let wait =
            Wait { pass: self.pass, side: self.sides[side].clone(), waiting: arrivals.0[side].waiting.clone(), may_go };
        Ok(to_its_end(self.sides[side].new_rows()?).then(wait))
    }

    fn batch_join(&self, left: Pipeline<'p>, right: Pipeline<'p>) -> Result<Pipeline<'p>> {
        let StreamJoin { kind, keys, residual, .. } = self.plan;
        let kind = if *kind == JoinKind::Semi { JoinKind::Semi } else { JoinKind::Inner };
        let stand_in = |side: &Side| Plan::Values { columns: side.columns().to_vec(), rows: Vec::new() };
        let plan = Join::new(kind, stand_in(&self.sides[0]), stand_in(&self.sides[1]), residual.clone());
        let execution = self.pass.execution;
        join(&Join { keys: keys.clone(), ..plan }, left, right, execution.context, &execution.memory)
    }

    fn settle(&self, arrivals: &Arrivals, until: i64, emitted: &Buffer) -> Result<()> {
        self.sides.iter().zip(&arrivals.0).try_for_each(|(side, arrivals)| side.settle(arrivals, until, emitted))
    }
}

/// Numbers new rows if need be, and keeps them for the store.
struct Wait<'p> {
    pass: Pass<'p>,
    side: Arc<Side<'p>>,
    waiting: Buffer,
    /// Of either side: one side's watermark clause lets the other's rows go too.
    may_go: Vec<Buffer>,
}

impl Operator for Wait<'_> {
    fn push(&self, mut batch: Batch, next: &mut Next) -> Result<Flow> {
        if self.side.is_numbered() {
            let (rows, first) = (batch.rows(), self.pass.stream.number_rows(batch.rows()) as i64);
            let numbers = Int64Array::from_iter_values(first..first + rows as i64);
            batch = Batch::new([batch.columns(), &[Arc::new(numbers)]].concat(), rows);
        }
        self.waiting.push(self.side.last_expiry(&batch)?, &batch)?;
        self.may_go.iter().for_each(|rows| rows.forget_until(self.pass.closed_until()));
        next(batch)
    }
}

/// Notes the numbers in each pair, and takes them off.
struct Mark<'p> {
    sides: [Arc<Side<'p>>; 2],
    arrivals: Arc<Arrivals>,
}

impl Operator for Mark<'_> {
    fn push(&self, pairs: Batch, next: &mut Next) -> Result<Flow> {
        let (rows, mut columns, mut end) = (pairs.rows(), pairs.into_columns(), 0);
        for (side, arrivals) in self.sides.iter().zip(&self.arrivals.0) {
            end += side.width();
            if side.is_numbered() {
                let numbers = columns.remove(end);
                let numbers = numbers.as_primitive::<Int64Type>().values().iter().map(|&number| number as u64);
                arrivals.matched.lock().extend(numbers);
            }
        }
        next(Batch::new(columns, rows))
    }
}
