//! A flow's watermark over one batch, and the operators that move it and obey it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, BooleanArray, TimestampMicrosecondArray};
use arrow_buffer::BooleanBuffer;
use deltaic_sql::plan::Plan;
use deltaic_vector::Batch;

use super::StreamPosition;
use crate::Result;
use crate::expression::Expression;
use crate::hash::bounds;
use crate::pipeline::{Flow, Next, Operator};

/// Stands for no time: nothing is late for it.
const NONE: i64 = i64::MIN;
const MILLISECOND: i64 = 1000;

pub(super) struct Watermark {
    before: i64,
    /// By their numbers.
    clauses: Vec<Clause>,
    moves: bool,
    has_advanced: AtomicBool,
    late_rows: AtomicU64,
}

struct Clause {
    delay: i64,
    greatest: AtomicI64,
}

impl Watermark {
    pub fn new(plan: &Plan, position: &StreamPosition, moves: bool) -> Self {
        let delays = plan.delays();
        // After an edit, the times may be other clauses'.
        let known = if position.greatest_times.len() == delays.len() { &position.greatest_times[..] } else { &[] };
        let greatest = |clause: usize| known.get(clause).copied().flatten().unwrap_or(NONE).into();
        let clauses = delays.into_iter().enumerate().map(|(at, delay)| Clause { delay, greatest: greatest(at) });
        let (has_advanced, late_rows) = Default::default();
        Self { before: position.watermark.unwrap_or(NONE), clauses: clauses.collect(), moves, has_advanced, late_rows }
    }

    pub fn before(&self) -> i64 {
        self.before
    }

    /// Where it stands after the batch, by the rows that have arrived so far.
    pub fn after(&self) -> i64 {
        let proposals = self.clauses.iter().map(|Clause { delay, greatest }| {
            let greatest = greatest.load(Relaxed);
            greatest.saturating_sub(greatest.rem_euclid(MILLISECOND)).saturating_sub(*delay)
        });
        proposals.min().filter(|_| self.moves).unwrap_or(NONE).max(self.before)
    }

    /// Says that all rows have arrived.
    pub fn advance(&self) {
        self.has_advanced.store(true, Relaxed);
    }

    pub fn has_advanced(&self) -> bool {
        self.has_advanced.load(Relaxed)
    }

    pub fn time(&self) -> Option<i64> {
        known(self.after())
    }

    pub fn greatest_times(&self) -> Vec<Option<i64>> {
        self.clauses.iter().map(|clause| known(clause.greatest.load(Relaxed))).collect()
    }

    pub fn late_rows(&self) -> u64 {
        self.late_rows.load(Relaxed)
    }

    pub fn clause(&self, number: usize, time: Expression) -> impl Operator {
        Propose { time, greatest: &self.clauses[number].greatest }
    }

    /// A row with no time passes.
    pub fn drop_late(&self, time: Expression, until: i64) -> impl Operator {
        let keeps = move |times: &TimestampMicrosecondArray| {
            let values = Some(times.values()).filter(|_| until != NONE)?;
            let in_time = BooleanBuffer::collect_bool(values.len(), |row| values[row] > until);
            Some(times.nulls().map_or_else(|| in_time.clone(), |nulls| &in_time | &!nulls.inner()))
        };
        DropRows { time, keeps, dropped: &self.late_rows }
    }

    pub fn drop_timeless(&self, time: Expression) -> impl Operator {
        let keeps = |times: &TimestampMicrosecondArray| times.nulls().map(|nulls| nulls.inner().clone());
        DropRows { time, keeps, dropped: &self.late_rows }
    }
}

fn known(time: i64) -> Option<i64> {
    (time != NONE).then_some(time)
}

pub(super) fn times(time: &Expression, batch: &Batch) -> Result<TimestampMicrosecondArray> {
    Ok(time.column(batch)?.as_primitive::<TimestampMicrosecondType>().clone())
}

pub(super) fn greatest(times: &TimestampMicrosecondArray) -> i64 {
    match times.null_count() {
        0 => bounds(times.values()).1,
        _ => times.iter().flatten().fold(NONE, i64::max),
    }
}

struct Propose<'a> {
    time: Expression,
    greatest: &'a AtomicI64,
}

impl Operator for Propose<'_> {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        self.greatest.fetch_max(greatest(&times(&self.time, &batch)?), Relaxed);
        next(batch)
    }
}

struct DropRows<'a, K> {
    time: Expression,
    /// Gives `None` for all rows.
    keeps: K,
    dropped: &'a AtomicU64,
}

impl<K: Fn(&TimestampMicrosecondArray) -> Option<BooleanBuffer> + Send + Sync> Operator for DropRows<'_, K> {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        let Some(kept) = (self.keeps)(&times(&self.time, &batch)?) else { return next(batch) };
        let kept = batch.filter(&BooleanArray::new(kept, None))?;
        if kept.rows() < batch.rows() {
            self.dropped.fetch_add((batch.rows() - kept.rows()) as u64, Relaxed);
        }
        next(kept)
    }
}
