//! Cancelling the rows that two sequences have in common, where they have them in the same order.
//!
//! Only rows with the same bits cancel, so a poor guess at which rows correspond leaves more, but never a wrong one.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_buffer::bit_chunk_iterator::BitChunks;
use arrow_buffer::{Buffer, NullBuffer};
use deltaic_vector::{BATCH_ROWS, Batch, DataType, RowCodec, Rows};

use crate::records::encode;
use crate::{Batches, Result, held};

/// Rows are compared a word of bits at a time.
const STEP_ROWS: usize = u64::BITS as usize;
/// So many equal rows are taken to show where the sequences correspond again.
const ANCHOR_ROWS: usize = 4;

pub(super) struct Difference {
    /// What is left of each sequence.
    pub left: [Vec<Batch>; 2],
    pub cancelled_pairs: usize,
}

/// `None` as soon as it shows that the sequences have too little in common, or that there is no room for the bytes of
/// what is left.
pub(super) fn difference(
    sequences: [Batches; 2],
    types: &[DataType],
    mut has_room: impl FnMut(usize) -> bool,
) -> Result<Option<Difference>> {
    let [mut a, mut b] = sequences.map(|batches| Cursor::new(batches, types));
    let (mut cancelled_pairs, mut granted) = (0, 0);
    while a.left_rows + b.left_rows <= 2 * BATCH_ROWS + cancelled_pairs / 2 {
        let remaining = [a.fill()?, b.fill()?];
        if granted < a.left_bytes + b.left_bytes {
            granted = a.left_bytes + b.left_bytes;
            if !has_room(granted) {
                break;
            }
        }
        match remaining {
            [0, 0] => return Ok(Some(Difference { left: [a.finish()?, b.finish()?], cancelled_pairs })),
            [rows, 0] => a.leave(rows),
            [0, rows] => b.leave(rows),
            [in_a, in_b] => cancelled_pairs += step(&mut a, &mut b, in_a.min(in_b).min(STEP_ROWS)),
        }
    }
    Ok(None)
}

/// Moves on by at least one row, and says how many pairs it cancelled.
fn step(a: &mut Cursor, b: &mut Cursor, rows: usize) -> usize {
    let equal = equal_rows((a, 0), (b, 0), rows);
    // Where few are equal, a row has come or gone, and those behind it are equal only by chance.
    let are_in_step = 2 * equal.count_ones() as usize >= rows;
    let passed = if are_in_step { u64::BITS - equal.leading_zeros() } else { equal.trailing_ones() } as usize;
    if passed == 0 {
        let [in_a, in_b] = rows_before_anchor(a, b);
        a.leave(in_a);
        b.leave(in_b);
        return 0;
    }
    let unequal = !equal & low_bits(passed);
    a.pass(passed, unequal);
    b.pass(passed, unequal);
    passed - unequal.count_ones() as usize
}

/// Without an anchor in the two batches, the rest of the one that ends first.
fn rows_before_anchor(a: &Cursor, b: &Cursor) -> [usize; 2] {
    let (in_a, in_b) = (a.remaining(), b.remaining());
    let rows = ANCHOR_ROWS.min(in_a).min(in_b);
    let is_anchor = |&[past_a, past_b]: &[usize; 2]| {
        past_a + rows <= in_a && past_b + rows <= in_b && equal_rows((a, past_a), (b, past_b), rows) == low_bits(rows)
    };
    let anchor = (1..in_a.max(in_b)).flat_map(|past| [[past, 0], [0, past], [past, past]]).find(is_anchor);
    anchor.unwrap_or(if in_a <= in_b { [in_a, 0] } else { [0, in_b] })
}

/// A bit for each of `rows` rows, starting so far past each cursor.
fn equal_rows((a, past_a): (&Cursor, usize), (b, past_b): (&Cursor, usize), rows: usize) -> u64 {
    let mut equal = low_bits(rows);
    for (own, other) in a.columns.iter().zip(&b.columns) {
        equal &= own.equal_rows(other, [a.at + past_a, b.at + past_b], rows);
        if equal == 0 {
            break;
        }
    }
    equal
}

fn low_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

fn to_bits(flags: impl Iterator<Item = bool>) -> u64 {
    flags.enumerate().fold(0, |bits, (at, flag)| bits | u64::from(flag) << at)
}

struct Cursor<'a> {
    batches: Batches<'a>,
    types: &'a [DataType],
    batch: Batch,
    columns: Vec<Column>,
    at: usize,
    /// The rows of `batch` that have not cancelled.
    unmatched: Vec<u32>,
    left: Vec<Batch>,
    left_rows: usize,
    left_bytes: usize,
}

impl<'a> Cursor<'a> {
    fn new(batches: Batches<'a>, types: &'a [DataType]) -> Self {
        let (batch, (columns, unmatched, left)) = (Batch::new(Vec::new(), 0), Default::default());
        let batches = Box::new(batches.fuse());
        Self { batches, types, batch, columns, at: 0, unmatched, left, left_rows: 0, left_bytes: 0 }
    }

    fn remaining(&self) -> usize {
        self.batch.rows() - self.at
    }

    /// The rows that remain in the batch, which are none only at the end.
    fn fill(&mut self) -> Result<usize> {
        while self.remaining() == 0 {
            if !self.unmatched.is_empty() {
                let rows = self.batch.take(&std::mem::take(&mut self.unmatched).into())?;
                self.left_bytes += held::memory(self.left.push_mut(held::compact(&rows)));
            }
            let Some(batch) = self.batches.next().transpose()? else { break };
            self.columns = batch.columns().iter().zip(self.types).map(|(array, of)| Column::new(array, of)).collect();
            (self.batch, self.at) = (batch, 0);
        }
        Ok(self.remaining())
    }

    fn leave(&mut self, rows: usize) {
        self.unmatched.extend((self.at..self.at + rows).map(|row| row as u32));
        self.left_rows += rows;
        self.at += rows;
    }

    fn pass(&mut self, rows: usize, mut unequal: u64) {
        self.left_rows += unequal.count_ones() as usize;
        while unequal != 0 {
            self.unmatched.push(self.at as u32 + unequal.trailing_zeros());
            unequal &= unequal - 1;
        }
        self.at += rows;
    }

    /// In full batches, since operators pay for each.
    fn finish(self) -> Result<Vec<Batch>> {
        if self.left.is_empty() {
            return Ok(Vec::new());
        }
        let all = held::concatenate_serially(self.left)?;
        let firsts = (0..all.rows()).step_by(BATCH_ROWS);
        Ok(firsts.map(|first| all.slice(first, BATCH_ROWS.min(all.rows() - first))).collect())
    }
}

struct Column {
    values: Values,
    nulls: Option<NullBuffer>,
}

enum Values {
    Fixed { bytes: Buffer, width: usize },
    Strings(StringViewArray),
    Encoded(Rows),
}

impl Column {
    fn new(array: &ArrayRef, data_type: &DataType) -> Self {
        let values = if let Some(width @ (4 | 8 | 16)) = array.data_type().primitive_width() {
            let data = array.to_data();
            Values::Fixed { bytes: data.buffers()[0].slice(data.offset() * width), width }
        } else if let Some(strings) = array.as_string_view_opt() {
            Values::Strings(strings.clone())
        } else {
            Values::Encoded(encode(&RowCodec::exact([data_type.clone()]), std::slice::from_ref(array), array.len()))
        };
        Self { values, nulls: array.nulls().cloned() }
    }

    /// `firsts` are its own first row and the other's.
    fn equal_rows(&self, other: &Self, firsts: [usize; 2], rows: usize) -> u64 {
        let pairs = (firsts[0]..).zip(firsts[1]..).take(rows);
        let equal = match (&self.values, &other.values) {
            (Values::Fixed { bytes: a, width }, Values::Fixed { bytes: b, .. }) => match width {
                4 => equal_values::<4>([a, b], firsts, rows),
                8 => equal_values::<8>([a, b], firsts, rows),
                _ => equal_values::<16>([a, b], firsts, rows),
            },
            (Values::Strings(a), Values::Strings(b)) => to_bits(pairs.map(|(i, j)| a.value(i) == b.value(j))),
            (Values::Encoded(a), Values::Encoded(b)) => to_bits(pairs.map(|(i, j)| a.get(i) == b.get(j))),
            _ => 0,
        };
        let (own, others) = (self.present(firsts[0], rows), other.present(firsts[1], rows));
        (equal & own & others) | (!own & !others)
    }

    fn present(&self, first: usize, rows: usize) -> u64 {
        let Some(nulls) = &self.nulls else { return u64::MAX };
        BitChunks::new(nulls.validity(), nulls.offset() + first, rows).iter_padded().next().unwrap_or(0)
    }
}

fn equal_values<const WIDTH: usize>(bytes: [&[u8]; 2], firsts: [usize; 2], rows: usize) -> u64 {
    let [a, b] = [0, 1].map(|side| &bytes[side].as_chunks::<WIDTH>().0[firsts[side]..][..rows]);
    if a == b { u64::MAX } else { to_bits(a.iter().zip(b).map(|(a, b)| a == b)) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use arrow_array::{BooleanArray, Decimal128Array, Float64Array, Int32Array, StringViewArray};
    use deltaic_vector::{Batch, DataType, RowCodec};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{Difference, difference, encode};

    /// A row is made from a number. Each part of the number shows in one column alone, in which 0 is NULL.
    fn batches(rows: &[u32], batch_rows: usize) -> Vec<Batch> {
        let batch = |rows: &[u32]| {
            let part = |shift: u32| rows.iter().map(move |row| (row >> shift & 3).checked_sub(1));
            let text = |value: u32| ["", "longer than a view: a", "longer than a view: b"][value as usize];
            let money = Decimal128Array::from_iter(part(6).map(|value| value.map(|it| i128::from(it) << 64)));
            let double = |value: u32| [0.0, -0.0, f64::NAN][value as usize];
            Batch::new(
                vec![
                    Arc::new(StringViewArray::from_iter(part(0).map(|value| value.map(text)))),
                    Arc::new(Float64Array::from_iter(part(2).map(|value| value.map(double)))),
                    Arc::new(BooleanArray::from_iter(part(4).map(|value| value.map(|it| it == 1)))),
                    Arc::new(money.with_precision_and_scale(38, 0).unwrap()),
                    Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| (row >> 8) as i32))),
                ],
                rows.len(),
            )
        };
        let all = batch(rows);
        (0..rows.len()).step_by(batch_rows).map(|at| all.slice(at, batch_rows.min(rows.len() - at))).collect()
    }

    fn types() -> Vec<DataType> {
        batches(&[0], 1)[0].columns().iter().map(|it| DataType::from_arrow(it.data_type()).unwrap()).collect()
    }

    fn compare(sides: &[Vec<Batch>; 2]) -> Option<Difference> {
        difference(sides.clone().map(|side| Box::new(side.into_iter().map(Ok)) as _), &types(), |_| true).unwrap()
    }

    fn balances(sides: &[Vec<Batch>; 2]) -> BTreeMap<Vec<u8>, i64> {
        let mut balances = BTreeMap::new();
        for (side, sign) in sides.iter().zip([1, -1]) {
            for rows in side.iter().map(|batch| encode(&RowCodec::exact(types()), batch.columns(), batch.rows())) {
                rows.iter().for_each(|row| *balances.entry(row.to_vec()).or_default() += sign);
            }
        }
        balances.retain(|_, balance| *balance != 0);
        balances
    }

    fn left_rows(found: &Difference) -> [usize; 2] {
        found.left.each_ref().map(|side| side.iter().map(Batch::rows).sum())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_left_differs_as_the_whole_does(
            edits in prop::collection::vec((0..1024_u32, 0..40_u32), 0..400),
            mask in prop::sample::select(vec![3, 15, 1023]),
            sizes in [1..200_usize, 1..200_usize],
        ) {
            let old = Vec::from_iter(edits.iter().filter(|(_, edit)| *edit != 10).map(|(row, _)| row & mask));
            let kept = edits.iter().filter(|(_, edit)| *edit != 11);
            let new = Vec::from_iter(kept.map(|&(row, edit)| (row & mask) ^ u32::from(edit < 10).unbounded_shl(edit)));
            let sides = [batches(&old, sizes[0]), batches(&new, sizes[1])];
            let found = compare(&sides).unwrap();
            prop_assert_eq!(balances(&found.left), balances(&sides));
            prop_assert_eq!(left_rows(&found).map(|rows| rows + found.cancelled_pairs), [old.len(), new.len()]);
        }
    }

    #[test]
    fn copies_cancel_around_updated_deleted_and_inserted_rows() {
        let row = |id: u32| id << 8 | (id % 251);
        let old = Vec::from_iter((0..30_000).map(row));
        let edited = |id: u32| match id % 1000 {
            _ if id < 1500 => vec![],
            100 => vec![row(id) ^ 1],
            300..320 => vec![],
            600 => vec![row(id), row(id + 30_000)],
            _ => vec![row(id)],
        };
        let new = Vec::from_iter((0..30_000).flat_map(edited));
        let found = compare(&[batches(&old, 4096), batches(&new, 4096)]).unwrap();
        assert_eq!(left_rows(&found), [1500 + 28 * 21, 28 + 29]);
    }

    #[test]
    fn it_stops_at_the_batch_for_which_there_is_no_room() {
        let (old, mut read) = (Vec::from_iter((0..30_000).map(|id| id << 8)), 0);
        let new = Vec::from_iter(old.iter().map(|row| row | u32::from(row % 1000 == 0)));
        let [old, new] = [old, new].map(|rows| batches(&rows, 1000).into_iter().map(Ok));
        assert!(
            difference([Box::new(old.inspect(|_| read += 1)), Box::new(new)], &types(), |_| false).unwrap().is_none()
        );
        assert_eq!(read, 2);
    }

    #[test]
    fn rows_in_another_order_are_given_up_on() {
        let old = Vec::from_iter((0..30_000).map(|id| id << 8));
        let new = Vec::from_iter(old.iter().rev().copied());
        assert!(compare(&[batches(&old, 4096), batches(&new, 4096)]).is_none());
    }
}
