//! A range join's inequalities, as comparisons of integers.
//!
//! `p BETWEEN lo AND hi`, whichever side has the points, and the overlap of intervals are each two inequalities
//! between an expression of one side and one of the other. Each is brought to the form `height >= floor`, with a height
//! for each built row and a floor for each probing row.

use std::slice;

use arrow_array::{Array, ArrayRef, new_empty_array};
use arrow_buffer::ScalarBuffer;
use deltaic_sql::plan::{Column, Expr, ExprKind};
use deltaic_vector::{BATCH_ROWS, Batch, Context, DataType, RowCodec, Rows};
use multiversion::multiversion;
use rayon::prelude::*;

use crate::expression::{Expression, Scope};
use crate::hash::integers;

/// The height of a NULL. It is below every floor.
pub(super) const NO_HEIGHT: i64 = i64::MIN;
const LOWEST: i64 = NO_HEIGHT + 1;

/// `built > probing`, or the like. Both are over prepared rows.
pub(super) struct Inequality {
    built: Expression,
    probing: Expression,
    data_type: DataType,
    built_is_greater: bool,
    strict: bool,
}

/// The conjuncts of `residual` to search by: at most two, and if possible two that close a range.
pub(super) fn inequalities(
    residual: &Expr,
    built: &[&Column],
    probing: &[&Column],
    context: Context,
) -> Vec<Inequality> {
    let is_over = |expr: &Expr, side: &[&Column]| {
        expr.columns().next().is_some() && expr.columns().all(|id| side.iter().any(|column| column.id == id))
    };
    let conjuncts = residual.clone().into_conjuncts();
    let found = conjuncts.iter().filter(|conjunct| !conjunct.draws_at_random()).filter_map(|conjunct| {
        let ExprKind::Call(call, args) = &conjunct.kind else { return None };
        let (name @ ("<" | "<=" | ">" | ">="), [a, b]) = (call.name(), args.as_slice()) else { return None };
        let (a_is_greater, strict) = (name.starts_with('>'), !name.ends_with('='));
        [(a, b, a_is_greater, strict), (b, a, !a_is_greater, strict)]
            .into_iter()
            .find(|(ours, theirs, ..)| a.data_type == b.data_type && is_over(ours, built) && is_over(theirs, probing))
    });
    let found: Vec<_> = found.collect();

    let overlap = |a: &Expr, b: &Expr| a.columns().any(|id| b.columns().any(|other| other == id));
    let pairs = found.iter().enumerate().flat_map(|(at, a)| found[at + 1..].iter().map(move |b| (a, b)));
    let best = pairs
        .min_by_key(|(a, b)| (a.2 == b.2, !(overlap(a.0, b.0) || overlap(a.1, b.1)), a.0.data_type != b.0.data_type));
    let chosen = best.map_or_else(|| found.clone(), |(a, b)| vec![*a, *b]);

    let [built, probing] = [built, probing].map(|side| Scope::new(side.iter().copied(), context));
    let compile = |(ours, theirs, built_is_greater, strict): (&Expr, &Expr, bool, bool)| Inequality {
        built: built.compile(ours),
        probing: probing.compile(theirs),
        data_type: ours.data_type.clone(),
        built_is_greater,
        strict,
    };
    chosen.into_iter().map(compile).collect()
}

/// How the values of each inequality are measured, for one table.
pub(super) struct Scales(Vec<Scale>);

impl Scales {
    /// Also gives, of each inequality, the height of each row.
    pub fn new(inequalities: &[Inequality], table: &Batch) -> (Self, Vec<Vec<i64>>) {
        let (scales, heights) = inequalities.par_iter().map(|it| it.heights(table)).unzip();
        (Self(scales), heights)
    }

    /// Of each inequality, for each row of `batch`.
    pub fn floors(&self, inequalities: &[Inequality], batch: &Batch) -> [Vec<i64>; 2] {
        let mut floors = inequalities.iter().zip(&self.0).map(|(it, scale)| it.floors(scale, batch));
        [floors.next(), floors.next()].map(Option::unwrap_or_default)
    }

    pub fn memory(&self) -> usize {
        self.0.iter().map(|scale| if let Scale::Ranks { values, .. } = scale { values.memory() } else { 0 }).sum()
    }
}

impl Inequality {
    fn heights(&self, table: &Batch) -> (Scale, Vec<i64>) {
        let mut pieces = Vec::new();
        for first in (0..table.rows()).step_by(BATCH_ROWS) {
            evaluate(&self.built, &table.slice(first, BATCH_ROWS.min(table.rows() - first)), &mut pieces);
        }
        let scale = Scale::new(&self.data_type, &pieces);
        let heights = self.measure(&scale, &pieces, 0, NO_HEIGHT, i64::MAX);
        (scale, heights)
    }

    fn floors(&self, scale: &Scale, batch: &Batch) -> Vec<i64> {
        let mut pieces = Vec::new();
        evaluate(&self.probing, batch, &mut pieces);
        self.measure(scale, &pieces, self.strict.into(), i64::MAX, LOWEST)
    }

    /// Each row's place on the scale plus `step`, or `null`, or `failed`.
    fn measure(&self, scale: &Scale, pieces: &[Option<ArrayRef>], step: i64, null: i64, failed: i64) -> Vec<i64> {
        let rows = pieces.iter().map(|piece| piece.as_ref().map_or(1, Array::len)).sum();
        let mut measures = Vec::with_capacity(rows);
        for piece in pieces {
            let Some(values) = piece else {
                measures.push(failed);
                continue;
            };
            let (first, flip) = (measures.len(), if self.built_is_greater { 0 } else { !0 });
            measures.extend_from_slice(&scale.places(values));
            flip_and_step(&mut measures[first..], flip, step);
            if let Some(nulls) = values.logical_nulls() {
                (!nulls.inner()).set_indices().for_each(|row| measures[first + row] = null);
            }
        }
        measures
    }
}

#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn flip_and_step(places: &mut [i64], flip: i64, step: i64) {
    for place in places {
        *place = (*place ^ flip).clamp(LOWEST - step, i64::MAX - step) + step;
    }
}

/// Adds the values of `batch` to `pieces`, with `None` for a row that raises an error. Such a row becomes a candidate
/// of all, and the residual raises the error unless an earlier conjunct guards against it.
fn evaluate(expression: &Expression, batch: &Batch, pieces: &mut Vec<Option<ArrayRef>>) {
    let half = batch.rows() / 2;
    match expression.column(batch) {
        Err(_) if half > 0 => {
            evaluate(expression, &batch.slice(0, half), pieces);
            evaluate(expression, &batch.slice(half, batch.rows() - half), pieces);
        }
        values => pieces.push(values.ok()),
    }
}

/// Turns values into integers that compare with those of the built side as the values do.
enum Scale {
    Integers,
    /// The built side's distinct values, in order. They get the odd numbers, and what lies between them the even ones.
    Ranks {
        codec: RowCodec,
        values: Rows,
    },
}

impl Scale {
    fn new(data_type: &DataType, built: &[Option<ArrayRef>]) -> Self {
        if integers(&new_empty_array(&data_type.to_arrow())).is_some() {
            return Self::Integers;
        }
        let (codec, mut encoded) = (RowCodec::keys([data_type.clone()]), Rows::default());
        built.iter().flatten().for_each(|piece| codec.encode(slice::from_ref(piece), piece.len(), &mut encoded));
        let mut sorted: Vec<_> = encoded.iter().collect();
        sorted.par_sort_unstable();
        sorted.dedup();
        let mut values = Rows::default();
        sorted.into_iter().for_each(|value| values.push(value));
        Self::Ranks { codec, values }
    }

    fn places(&self, column: &ArrayRef) -> ScalarBuffer<i64> {
        let Self::Ranks { codec, values } = self else {
            return integers(column).expect("both sides of an inequality have one type");
        };
        let mut encoded = Rows::default();
        codec.encode(slice::from_ref(column), column.len(), &mut encoded);
        let place = |value: &[u8]| {
            let (mut low, mut high) = (0, values.len());
            while low < high {
                let middle = low.midpoint(high);
                if values.get(middle) < value { low = middle + 1 } else { high = middle }
            }
            2 * low as i64 + i64::from(low < values.len() && values.get(low) == value)
        };
        encoded.iter().map(place).collect()
    }
}
