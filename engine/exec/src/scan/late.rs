//! Reading the columns that a scan's filters look at first, and the others only for the rows that pass.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_select::concat::concat;
use deltaic_sql::plan::{Expr, Scan};
use deltaic_storage::delta::DataFile;
use deltaic_vector::{BATCH_ROWS, Batch, Context};

use super::checked;
use crate::expression::{Predicate, Scope};
use crate::{Batches, Result};

/// Skipping pays when most rows are left out, or they lie in runs of about this many.
const ROWS_PER_SKIP: usize = 24;

pub(super) struct LateColumns {
    /// Over the early columns. It only thins rows out: the engine still applies all filters.
    predicate: Predicate,
    /// The table's positions of each kind of column.
    early: Vec<usize>,
    late: Vec<usize>,
    /// For each column of the scan, its place among the early columns followed by the late ones.
    order: Vec<usize>,
    /// Until a row group shows otherwise.
    pays: AtomicBool,
}

impl LateColumns {
    /// `None` if no column can wait. A filter that may fail must not see rows out of turn, so it is left to the engine.
    pub fn new(scan: &Scan) -> Option<Self> {
        let filters: Vec<_> =
            scan.filters.iter().filter(|filter| filter.is_deterministic() && !filter.can_fail()).collect();
        let read: foldhash::HashSet<_> = filters.iter().copied().flat_map(Expr::columns).collect();
        let (early, late): (Vec<_>, Vec<_>) =
            (0..scan.columns.len()).partition(|&at| read.contains(&scan.columns[at].0.id));
        if early.is_empty() || late.is_empty() {
            return None;
        }
        let mut order = vec![0; scan.columns.len()];
        early.iter().chain(&late).enumerate().for_each(|(place, &at)| order[at] = place);
        let scope = Scope::new(early.iter().map(|&at| &scan.columns[at].0), Context::default());
        let [early, late] = [early, late].map(|part| part.into_iter().map(|at| scan.columns[at].1).collect());
        Some(Self { predicate: Predicate::new(filters, &scope), early, late, order, pays: AtomicBool::new(true) })
    }

    pub fn pays(&self) -> bool {
        self.pays.load(Relaxed)
    }

    /// Those of `rows` that pass, in a row group.
    pub fn read(&self, file: &DataFile, row_group: usize, rows: &BooleanBuffer) -> Result<Batches<'_>> {
        let (mut passed, mut survivors) = (BooleanBufferBuilder::new(rows.len()), Vec::new());
        for batch in file.read_rows(row_group, &self.early, rows, BATCH_ROWS)? {
            let batch = checked(batch?.into())?;
            let passes = self.predicate.test(&batch)?;
            passed.append_buffer(passes.values());
            survivors.push(batch.filter(&passes)?);
        }
        let passed = spread(&passed.finish(), rows);
        let scattered = passed.set_slices().nth(rows.len() / ROWS_PER_SKIP).is_some();
        if (scattered && 2 * passed.count_set_bits() > rows.len()) || passed.count_set_bits() == rows.len() {
            self.pays.store(false, Relaxed);
        }
        if passed.count_set_bits() == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        let column = |at: usize| concat(&survivors.iter().map(|batch| &*batch.columns()[at]).collect::<Vec<_>>());
        let early: Vec<ArrayRef> = (0..self.early.len()).map(column).collect::<Result<_, _>>()?;
        let mut done = 0;
        Ok(Box::new(file.read_rows(row_group, &self.late, &passed, BATCH_ROWS)?.map(move |late| {
            let late = checked(late?.into())?;
            let (count, late) = (late.rows(), late.into_columns());
            let columns = early.iter().map(|column| column.slice(done, count)).chain(late).collect();
            done += count;
            Ok(Batch::new(columns, count).project(&self.order))
        })))
    }
}

/// `verdicts` has a bit for each row that `rows` has set. Gives a bit for every row.
fn spread(verdicts: &BooleanBuffer, rows: &BooleanBuffer) -> BooleanBuffer {
    let (mut all, mut used) = (BooleanBufferBuilder::new(rows.len()), 0);
    for (start, end) in rows.set_slices() {
        all.append_n(start - all.len(), false);
        all.append_buffer(&verdicts.slice(used, end - start));
        used += end - start;
    }
    all.append_n(rows.len() - all.len(), false);
    all.finish()
}
