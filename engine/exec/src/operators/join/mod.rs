//! Joins: one side is built into a table, and the other streams past it.
//!
//! `shape` reads the plan: which side is built, and what the keys and the residual are. `build` gathers that side
//! into a `table`, whose `index` gives each probing row its candidates: by a `lookup`, the rows of the same key, and by
//! `slabs` and `range`, only those within the bounds that the residual sets. With no key every row has the same one.
//! `matching` tests the candidates and makes the rows of each kind of join from them.
//!
//! Before the probing side starts, `pruning` tells its scan which keys are of use. Where the built side does not fit
//! in memory, both sides are `split` to disk, and `spilled` joins them a part at a time.

mod build;
mod heights;
mod index;
mod lookup;
mod matching;
mod pruning;
mod range;
mod shape;
mod slabs;
mod spilled;
mod split;
mod table;

use std::sync::Arc;

use deltaic_sql::plan::{Join, JoinKind, Side};
use deltaic_vector::{BATCH_ROWS, Batch, Context};

use crate::pipeline::{Flow, Next, Operator, Pipeline, Producer};
use crate::{Memory, Result};
use build::{Build, Built};
use matching::Verdict;
use shape::Shape;
use spilled::SpilledJoin;
use table::Table;

const OPERATOR: &str = "a join";

/// Runs one side to its end, and gives the other side's pipeline with the join on top.
pub(crate) fn join<'a>(
    plan: &Join,
    left: Pipeline<'a>,
    right: Pipeline<'a>,
    context: Context,
    memory: &Memory,
) -> Result<Pipeline<'a>> {
    let side = plan.build.map_or_else(|| smaller_side(&plan.kind, &left, &right), |build| build.side);
    let shape = Shape::new(plan, side, context);
    let (building, mut probing) = if side == Side::Left { (left, right) } else { (right, left) };
    let (building_bytes, probing_bytes) = (building.estimated_bytes, probing.estimated_bytes);
    let built = building.run(&Build::new(&shape, memory), memory)?;

    let estimated_bytes = match &built {
        Built::Table(table) if shape.is_product() => probing_bytes.saturating_mul(table.len().max(1) as u64),
        _ => probing_bytes.saturating_add(building_bytes),
    };
    // A probing row that a later join would drop may go early, unless its going would leave a built row unmatched.
    let passes_pruning = !shape.build.concludes && shape.kind != JoinKind::Single;
    let mut joined = match built {
        Built::Table(table) => {
            pruning::prune(&mut probing, &shape, &table, memory)?;
            let join = Arc::new(ResidentJoin { shape, table });
            if passes_pruning {
                probing.then_prunable(join)
            } else if join.shape.build.concludes {
                probing.then(join.clone()).followed_by(join)
            } else {
                probing.then(join)
            }
        }
        Built::Spilled(split) => {
            let join = Arc::new(SpilledJoin::new(shape, split, memory));
            let probing = if passes_pruning { probing.then_prunable(join.clone()) } else { probing.then(join.clone()) };
            probing.followed_by(join)
        }
    };
    (joined.estimated_bytes, joined.sorted) = (estimated_bytes, false);
    Ok(joined)
}

fn smaller_side(kind: &JoinKind, left: &Pipeline, right: &Pipeline) -> Side {
    /// Flagging the left side's rows costs a pass and their order, which a small right side does not pay for.
    const FLAGGING_BYTES: u64 = 1 << 20;
    let handicap = if *kind == JoinKind::Inner { 0 } else { FLAGGING_BYTES };
    if left.estimated_bytes.saturating_add(handicap) < right.estimated_bytes { Side::Left } else { Side::Right }
}

/// A join whose whole table is in memory.
struct ResidentJoin {
    shape: Shape,
    table: Table,
}

impl Operator for Arc<ResidentJoin> {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        let ResidentJoin { shape, table } = &**self;
        let batch = shape.probe.prepare(&batch)?;
        if let Some(joined) = shape.look_up(table, &batch)? {
            return next(joined);
        }
        let mut verdicts = vec![Verdict::False; batch.rows()];
        if shape.probe(table, &batch, &mut verdicts, next)?.is_break() {
            return Ok(Flow::Break(()));
        }
        shape.conclude(&shape.probe, &batch, &verdicts, next)
    }
}

/// The built rows that had to wait for the last probing row.
impl Producer for Arc<ResidentJoin> {
    fn count(&self) -> usize {
        self.table.len().div_ceil(BATCH_ROWS)
    }

    fn produce(&self, morsel: usize, next: &mut Next) -> Result<Flow> {
        self.shape.conclude_built(&self.table, morsel * BATCH_ROWS, next)
    }
}
