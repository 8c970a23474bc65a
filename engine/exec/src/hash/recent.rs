//! The numbers of the keys that came lately, found by their columns' values as they lie.
//!
//! Making one key of several columns costs more than all else that an aggregate does with a row. Most aggregates have
//! few groups, or few at a time, so here a row is first looked for without that.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use deltaic_vector::Batch;

use super::integers;
use super::keys::MAX_INLINE_STRING;
use crate::Result;

/// A key has one slot, and takes it from any other.
const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;
const EMPTY: u32 = u32::MAX;
/// A smaller batch does not pay for the table.
const FEWEST_ROWS: usize = 512;
/// After so many batches in a row that it mostly missed, it rests for some.
const PATIENCE: u32 = 3;
const REST_BATCHES: u32 = 100;

/// It is no larger than a batch in flight, and so is not reserved for.
#[derive(Default)]
pub(crate) struct RecentKeys {
    /// Each slot's values, as words.
    words: Vec<u64>,
    numbers: Vec<u32>,
    /// Room for the words of a batch.
    rows: Vec<u64>,
    poor_batches: u32,
    rests: u32,
}

type Resolve<'a> = &'a mut dyn FnMut(&Batch) -> Vec<u32>;

impl RecentKeys {
    /// The number of each of `keys`. `resolve` gives those that it does not know.
    pub fn numbers(&mut self, keys: &Batch, resolve: Resolve) -> Result<Vec<u32>> {
        self.rests = self.rests.saturating_sub(1);
        if self.rests > 0 || keys.columns().len() < 2 || keys.rows() < FEWEST_ROWS {
            return Ok(resolve(keys));
        }
        match keys.columns().iter().map(width).sum() {
            Some(2) => self.look_up::<2>(keys, resolve),
            Some(3) => self.look_up::<3>(keys, resolve),
            Some(4) => self.look_up::<4>(keys, resolve),
            Some(5) => self.look_up::<5>(keys, resolve),
            Some(6) => self.look_up::<6>(keys, resolve),
            Some(7) => self.look_up::<7>(keys, resolve),
            _ => Ok(resolve(keys)),
        }
    }

    fn look_up<const W: usize>(&mut self, keys: &Batch, resolve: Resolve) -> Result<Vec<u32>> {
        if self.numbers.is_empty() {
            // Zeroed pages that are read before they are written fault twice, and the second fault stops every core.
            (self.numbers, self.words) = (vec![EMPTY; SLOTS], vec![u64::MAX; SLOTS * W]);
        }
        self.rows.resize(self.rows.len().max(keys.rows() * W), 0);
        let rows = &mut self.rows.as_chunks_mut::<W>().0[..keys.rows()];
        if !write_words(keys, rows) {
            self.judge(true);
            return Ok(resolve(keys));
        }
        let (held, known) = (&mut self.words.as_chunks_mut::<W>().0[..SLOTS], &mut self.numbers[..SLOTS]);
        let mut missed = Vec::new();
        let number = |(row, place): (&[u64; W], u32)| {
            let at = slot_of(row);
            if held[at].iter().zip(row).fold(0, |bits, (a, b)| bits | (a ^ b)) != 0 || known[at] == EMPTY {
                missed.push(place);
            }
            known[at]
        };
        let mut numbers: Vec<_> = rows.iter().zip(0..rows.len() as u32).map(number).collect();
        let resolved = if missed.is_empty() { Vec::new() } else { resolve(&keys.take(&missed.clone().into())?) };
        for (&row, number) in missed.iter().zip(resolved) {
            numbers[row as usize] = number;
            let at = slot_of(&rows[row as usize]);
            (held[at], known[at]) = (rows[row as usize], number);
        }
        self.judge(missed.len() * 2 > keys.rows());
        Ok(numbers)
    }

    fn judge(&mut self, batch_was_poor: bool) {
        self.poor_batches = if batch_was_poor { self.poor_batches + 1 } else { 0 };
        if self.poor_batches == PATIENCE {
            (self.poor_batches, self.rests) = (0, REST_BATCHES);
        }
    }
}

#[inline]
fn slot_of<const W: usize>(row: &[u64; W]) -> usize {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let folded = row.iter().fold(0_u64, |folded, word| folded.rotate_left(23) ^ word);
    (folded.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SLOT_BITS)) as usize
}

/// The words that each value takes. `None` unless equal words can be equal values.
fn width(column: &ArrayRef) -> Option<usize> {
    use arrow_schema::DataType::{Boolean, Date32, Int8, Int16, Int32, Int64, Timestamp, Utf8View};
    match column.data_type() {
        _ if column.null_count() > 0 => None,
        Boolean | Int8 | Int16 | Int32 | Int64 | Date32 | Timestamp(..) => Some(1),
        Utf8View => Some(2),
        _ => None,
    }
}

/// False if a string is too long for its view to be the string itself.
fn write_words<const W: usize>(keys: &Batch, rows: &mut [[u64; W]]) -> bool {
    let (mut at, mut longest) = (0, 0);
    for column in keys.columns() {
        if let Some(strings) = column.as_string_view_opt() {
            for (row, &view) in rows.iter_mut().zip(strings.views()) {
                (row[at], row[at + 1]) = (view as u64, (view >> 64) as u64);
                longest = longest.max(view as u32);
            }
            at += 1;
        } else if let Some(flags) = column.as_boolean_opt() {
            rows.iter_mut().zip(flags.values()).for_each(|(row, flag)| row[at] = flag.into());
        } else {
            let values = integers(column).expect("it has a width");
            rows.iter_mut().zip(&values).for_each(|(row, value)| row[at] = value.cast_unsigned());
        }
        at += 1;
    }
    longest <= MAX_INLINE_STRING
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{BooleanArray, Int32Array, StringViewArray};
    use deltaic_vector::{Batch, DataType};

    use super::RecentKeys;
    use crate::hash::{KeyCodec, KeySet};

    /// Keys drift, and take each other's slots. Some batches have a NULL or a long string, and some only new keys.
    #[test]
    fn keys_get_the_numbers_that_the_table_alone_gives() {
        let codec = KeyCodec::new(vec![DataType::Int, DataType::String, DataType::Boolean]);
        let (mut recent, mut behind, mut alone, mut resolved) =
            (RecentKeys::default(), KeySet::default(), KeySet::default(), 0);
        for batch in 0..200 {
            let key = |row: i32| if (150..155).contains(&batch) { batch * 1000 + row } else { batch * 5 + row % 31 };
            let text = |row: i32| {
                if batch % 17 == 0 && row == 3 {
                    "longer than a view".to_owned()
                } else {
                    "ab"[..row as usize % 3].to_owned()
                }
            };
            let keys = Batch::new(
                vec![
                    Arc::new(Int32Array::from_iter((0..1000).map(|row| (batch % 13 > 0 || row > 0).then(|| key(row))))),
                    Arc::new(StringViewArray::from_iter_values((0..1000).map(text))),
                    Arc::new(BooleanArray::from_iter((0..1000).map(|row| Some(row % 2 == 0)))),
                ],
                1000,
            );
            let numbers = recent.numbers(&keys, &mut |keys| {
                resolved += keys.rows();
                behind.insert_all(&codec.encode(keys.columns(), keys.rows()))
            });
            assert_eq!(numbers.unwrap(), alone.insert_all(&codec.encode(keys.columns(), 1000)), "batch {batch}");
        }
        assert!(resolved < 120_000, "{resolved}");
    }
}
