//! From candidates to the rows of each kind of join.
//!
//! Probing yields the pairs that match, and raises the verdict of their rows. Once a row has met all of the other side
//! it is *concluded*: padded with NULLs if it has no match, or kept, dropped or marked by its verdict.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use deltaic_sql::plan::{JoinKind, Side};
use deltaic_vector::{BATCH_ROWS, Batch, ValueError};

use super::index::{Candidates, Index, Pairs};
use super::shape::{Input, Shape};
use super::table::{Class, Table};
use crate::Result;
use crate::pipeline::{Flow, Next};

/// Whether a row has a match. Each match can only raise it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    False,
    Unknown,
    True,
}

impl Verdict {
    pub const ALL: [Self; 3] = [Self::False, Self::Unknown, Self::True];
}

const GO_ON: Flow = Flow::Continue(());

impl Shape {
    /// Matches a prepared batch, whose rows have `verdicts`, with `table`.
    pub fn probe(&self, table: &Table, batch: &Batch, verdicts: &mut [Verdict], next: &mut Next) -> Result<Flow> {
        for class in Class::all(self, &self.probe, batch) {
            for index in table.indexes(self, &class) {
                table.go_on()?;
                let index = index?;
                let candidates = index.find(self, batch, class.rows.as_deref())?;
                match (self.yields_pairs(), self.build.side) {
                    (true, _) => {
                        if self.yield_pairs(table, batch, candidates, verdicts, next)?.is_break() {
                            return Ok(Flow::Break(()));
                        }
                    }
                    (false, Side::Right) => self.judge_probing(table, batch, &index, candidates, verdicts)?,
                    (false, Side::Left) => self.judge_built(table, batch, &index, candidates)?,
                }
            }
        }
        Ok(GO_ON)
    }

    /// The whole of a join to the one row that a key names, if this is one. Where every row stays, none is copied.
    pub fn look_up(&self, table: &Table, batch: &Batch) -> Result<Option<Batch>> {
        if !self.yields_pairs() || self.build.concludes || self.residual.is_some() {
            return Ok(None);
        }
        let (index, keeps_all) = (table.indexes(self, &Class::whole(self)).next().transpose()?, self.probe.concludes);
        let Some((has_partner, partners)) = index.and_then(|index| index.partners(self, batch, keeps_all)) else {
            return Ok(None);
        };
        let (probing, built) = (self.probe.yielded(batch), self.build.yielded(table.rows()).take(&partners)?);
        let probing = if keeps_all { probing } else { probing.filter(&has_partner.into())? };
        Ok(Some(beside(&self.probe, probing, built.into_columns())))
    }

    /// Yields what comes of prepared rows of `input` whose `verdicts` are final.
    pub fn conclude(&self, input: &Input, batch: &Batch, verdicts: &[Verdict], next: &mut Next) -> Result<Flow> {
        if !input.concludes {
            return Ok(GO_ON);
        }
        let rows = input.yielded(batch);
        let are = |verdict| BooleanBuffer::collect_bool(verdicts.len(), |row| verdicts[row] == verdict);
        let only = |verdict| rows.filter(&BooleanArray::new(are(verdict), None));
        next(match &self.kind {
            JoinKind::Semi => only(Verdict::True)?,
            JoinKind::Anti => only(Verdict::False)?,
            JoinKind::Mark(_) => {
                let nulls = Some(NullBuffer::new(!&are(Verdict::Unknown))).filter(|nulls| nulls.null_count() > 0);
                let marks = Arc::new(BooleanArray::new(are(Verdict::True), nulls));
                beside(input, rows, vec![marks])
            }
            JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::Single => {
                let unmatched = only(Verdict::False)?;
                let other = if input.side == self.build.side { &self.probe } else { &self.build };
                let nulls = other.yields.iter().map(|of| new_null_array(&of.to_arrow(), unmatched.rows())).collect();
                beside(input, unmatched, nulls)
            }
        })
    }

    /// Concludes a batch of the table's rows, from row `first` on.
    pub fn conclude_built(&self, table: &Table, first: usize, next: &mut Next) -> Result<Flow> {
        let rows = table.rows().slice(first, BATCH_ROWS.min(table.len() - first));
        let verdicts: Vec<_> = (first..first + rows.rows()).map(|row| table.verdict(row as u32)).collect();
        self.conclude(&self.build, &rows, &verdicts, next)
    }

    fn yield_pairs(
        &self,
        table: &Table,
        batch: &Batch,
        mut candidates: Candidates,
        verdicts: &mut [Verdict],
        next: &mut Next,
    ) -> Result<Flow> {
        let (probing, built) = (self.probe.yielded(batch), self.build.yielded(table.rows()));
        candidates.advance(usize::MAX, &mut |pairs| {
            let pairs = self.passing(table, batch, pairs)?;
            let mut all_first = true;
            if self.probe.concludes {
                for &row in pairs.probing.values() {
                    all_first &= std::mem::replace(&mut verdicts[row as usize], Verdict::True) == Verdict::False;
                }
            }
            if self.build.concludes {
                pairs.built.values().iter().for_each(|&row| all_first &= table.raise(row, Verdict::True));
            }
            if self.kind == JoinKind::Single && !all_first {
                let message = "a subquery that is used as a value gave more than one row";
                return Err(ValueError::new("SCALAR_SUBQUERY_TOO_MANY_ROWS", message).into());
            }
            next(beside(&self.probe, gather(&probing, &pairs.probing)?, built.take(&pairs.built)?.into_columns()))
        })
    }

    /// A row meets its candidates in rounds, twice as many each time, and stops after the round of its first match.
    fn judge_probing(
        &self,
        table: &Table,
        batch: &Batch,
        index: &Index,
        mut candidates: Candidates,
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        let verdict = index.verdict(self);
        let mut quota = 1_usize;
        loop {
            candidates.cursors.retain(|cursor| verdicts[cursor.row as usize] < verdict);
            if self.residual.is_none() || candidates.cursors.is_empty() {
                candidates.cursors.iter().for_each(|cursor| verdicts[cursor.row as usize] = verdict);
                return Ok(());
            }
            let _ = candidates.advance(quota, &mut |pairs| {
                let pairs = self.passing(table, batch, pairs)?;
                pairs.probing.values().iter().for_each(|&row| verdicts[row as usize] = verdict);
                Ok(GO_ON)
            })?;
            quota = quota.saturating_mul(2);
        }
    }

    fn judge_built(&self, table: &Table, batch: &Batch, index: &Index, mut candidates: Candidates) -> Result<()> {
        let verdict = index.verdict(self);
        let raise = |rows: &[u32]| rows.iter().for_each(|&row| _ = table.raise(row, verdict));
        if self.residual.is_none() {
            candidates.cursors.iter().for_each(|&cursor| raise(index.claim(cursor)));
            return Ok(());
        }
        let _ = candidates.advance(usize::MAX, &mut |pairs| {
            let open = (0..pairs.built.len()).filter(|&at| table.verdict(pairs.built.value(at)) < verdict);
            raise(self.passing(table, batch, pairs.pick(open))?.built.values());
            Ok(GO_ON)
        })?;
        Ok(())
    }

    /// The pairs that pass the residual.
    fn passing(&self, table: &Table, batch: &Batch, pairs: Pairs) -> Result<Pairs> {
        table.go_on()?;
        let Some(residual) = self.residual.as_ref().filter(|_| !pairs.built.is_empty()) else { return Ok(pairs) };
        let probing = gather(&batch.project(&self.probe.tested), &pairs.probing)?;
        let built = table.rows().project(&self.build.tested).take(&pairs.built)?;
        let both = Batch::new([probing.into_columns(), built.into_columns()].concat(), pairs.built.len());
        let passed = residual.test(&both)?;
        Ok(if passed.true_count() == both.rows() { pairs } else { pairs.pick(passed.values().set_indices()) })
    }
}

/// The usual join, to the one row that a foreign key names, leaves the probing side as it is.
fn gather(batch: &Batch, rows: &UInt32Array) -> Result<Batch> {
    let each_once = rows.len() == batch.rows() && rows.values().iter().copied().eq(0..rows.len() as u32);
    Ok(if each_once { batch.clone() } else { batch.take(rows)? })
}

/// `rows` of `input`, with `others` on the other side.
fn beside(input: &Input, rows: Batch, others: Vec<ArrayRef>) -> Batch {
    let (count, own) = (rows.rows(), rows.into_columns());
    Batch::new(if input.side == Side::Left { [own, others] } else { [others, own] }.concat(), count)
}
