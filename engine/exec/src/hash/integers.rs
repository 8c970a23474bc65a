//! Keys that are whole numbers, which need no encoding and often no hashing.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int8Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use arrow_schema::{DataType as Arrow, TimeUnit};
use multiversion::multiversion;

/// The values of a column of integers, dates or timestamps. What stands in the place of a NULL means nothing.
pub(crate) fn integers(column: &ArrayRef) -> Option<ScalarBuffer<i64>> {
    fn widened<T: Copy + Into<i64>>(values: &[T]) -> ScalarBuffer<i64> {
        values.iter().map(|&value| value.into()).collect::<Vec<i64>>().into()
    }
    Some(match column.data_type() {
        Arrow::Int8 => widened(column.as_primitive::<Int8Type>().values()),
        Arrow::Int16 => widened(column.as_primitive::<Int16Type>().values()),
        Arrow::Int32 => widened(column.as_primitive::<Int32Type>().values()),
        Arrow::Date32 => widened(column.as_primitive::<Date32Type>().values()),
        Arrow::Int64 => column.as_primitive::<Int64Type>().values().clone(),
        Arrow::Timestamp(TimeUnit::Microsecond, _) => {
            column.as_primitive::<TimestampMicrosecondType>().values().clone()
        }
        _ => return None,
    })
}

/// The least and the greatest. Of no values, the least is the greater.
#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
pub(crate) fn bounds(values: &[i64]) -> (i64, i64) {
    let (mut least, mut greatest) = (i64::MAX, i64::MIN);
    for &value in values {
        (least, greatest) = (least.min(value), greatest.max(value));
    }
    (least, greatest)
}

/// Integers that lie close together, as a bitmap, numbered in rising order by counting the bits before them.
///
/// At two bits for each integer of the range it stays in cache where an array of row numbers would not.
pub(crate) struct DenseSet {
    least: i64,
    words: Vec<Word>,
    len: usize,
    /// As surrogate keys are. A rank is then a subtraction.
    is_gapless: bool,
}

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u32,
    /// The bits that are set in earlier words.
    before: u32,
}

impl DenseSet {
    /// `None` where it would be larger than a hash table.
    pub fn new(values: &[i64]) -> Option<Self> {
        const MAX_RANGE_PER_VALUE: u64 = 128;
        let (least, greatest) = if values.is_empty() { (0, 0) } else { bounds(values) };
        let range = greatest.abs_diff(least);
        if range > values.len() as u64 * MAX_RANGE_PER_VALUE {
            return None;
        }
        let mut words = vec![Word::default(); (range / 32) as usize + 1];
        for value in values {
            let offset = value.abs_diff(least);
            words[(offset / 32) as usize].bits |= 1 << (offset % 32);
        }
        let len = count_bits(&mut words);
        Some(Self { least, words, len: len as usize, is_gapless: u64::from(len) == range + 1 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn holds(&self, value: i64) -> bool {
        self.rank(value).1
    }

    /// For each value, how many of the set are less, or 0 if it is not one of them; and which are.
    pub fn ranks(&self, values: &[i64]) -> (Vec<u32>, BooleanBuffer) {
        let (mut ranks, mut are_there) = (vec![0; values.len()], vec![0_u64; values.len().div_ceil(64)]);
        rank_all(self, values, &mut ranks, &mut are_there);
        (ranks, BooleanBuffer::new(are_there.into(), 0, values.len()))
    }

    /// Without a branch: a number, and whether it means anything.
    #[inline(always)]
    fn rank(&self, value: i64) -> (u32, bool) {
        let offset = value.wrapping_sub(self.least).cast_unsigned();
        let (place, bit) = ((offset / 32) as usize, 1 << (offset % 32));
        let word = self.words[place.min(self.words.len() - 1)];
        (word.before + (word.bits & (bit - 1)).count_ones(), (place < self.words.len()) & (word.bits & bit != 0))
    }

    pub fn memory(&self) -> usize {
        self.words.capacity() * size_of::<Word>()
    }
}

/// Fills in [`Word::before`], and gives the total.
#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn count_bits(words: &mut [Word]) -> u32 {
    let mut total = 0;
    for word in words {
        word.before = total;
        total += word.bits.count_ones();
    }
    total
}

#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn rank_all(set: &DenseSet, values: &[i64], ranks: &mut [u32], are_there: &mut [u64]) {
    for ((values, ranks), word) in values.chunks(64).zip(ranks.chunks_mut(64)).zip(are_there) {
        let mut bits = 0;
        for (place, (&value, out)) in values.iter().zip(ranks).enumerate() {
            let offset = value.wrapping_sub(set.least).cast_unsigned();
            let (rank, is_there) =
                if set.is_gapless { (offset as u32, offset < set.len as u64) } else { set.rank(value) };
            *out = rank * u32::from(is_there);
            bits |= u64::from(is_there) << place;
        }
        *word = bits.to_le();
    }
}
