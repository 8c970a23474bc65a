//! A row's position on the Hilbert curve through the ranks of its keys.
//!
//! Ranks spread any values evenly, however skewed. The curve never jumps, so a stretch of it has a small bounding box.

use arrow_array::{ArrayRef, Int64Array};
use deltaic_vector::{DataType, RowCodec, Rows};

use crate::records::prefix;

const MOST_RANK_BITS: usize = 10;
const POSITION_BITS: usize = 60;

pub(super) struct Curve {
    ranks: Vec<Ranks>,
    bits: usize,
}

impl Curve {
    /// Each key's type, and some of its values.
    pub fn new(keys: Vec<(DataType, Vec<ArrayRef>)>) -> Self {
        let bits = (POSITION_BITS / keys.len()).min(MOST_RANK_BITS);
        Self { ranks: keys.into_iter().map(|(data_type, sample)| Ranks::new(data_type, &sample, bits)).collect(), bits }
    }

    pub fn positions(&self, keys: &[ArrayRef]) -> Int64Array {
        let mut axes: Vec<_> = self.ranks.iter().zip(keys).map(|(ranks, key)| ranks.of(key)).collect();
        hilbert(&mut axes, self.bits).into()
    }
}

struct Ranks {
    codec: RowCodec,
    /// Distinct quantiles, ascending. Most comparisons end in their first bytes.
    cuts: Vec<(u128, Box<[u8]>)>,
    /// Of the values below the first cut, of that cut, of those between it and the next, and so on.
    ranks: Vec<u16>,
}

impl Ranks {
    fn new(data_type: DataType, sample: &[ArrayRef], bits: usize) -> Self {
        let (codec, mut encoded) = (RowCodec::keys([data_type]), Rows::default());
        sample.iter().for_each(|values| codec.encode(std::slice::from_ref(values), values.len(), &mut encoded));
        let mut sorted: Vec<_> = encoded.iter().collect();
        sorted.sort_unstable();
        let last = (1 << bits) - 1;
        let quantiles: Vec<_> = (1..=last).filter_map(|cut| sorted.get((cut * sorted.len()) >> bits)).collect();
        let (mut cuts, mut ranks, mut below) = (Vec::new(), vec![0], 0);
        for equal in quantiles.chunk_by(|a, b| a == b) {
            cuts.push((prefix(equal[0]), Box::from(*equal[0])));
            // A frequent value stands in the middle of the ranks that it fills.
            ranks.extend([below + equal.len().div_ceil(2), below + equal.len()].map(|rank| rank as u16));
            below += equal.len();
        }
        Self { codec, cuts, ranks }
    }

    fn of(&self, values: &ArrayRef) -> Vec<u16> {
        let mut encoded = Rows::default();
        self.codec.encode(std::slice::from_ref(values), values.len(), &mut encoded);
        let rank = |value: &[u8]| {
            let start = prefix(value);
            match self.cuts.binary_search_by(|(cut_start, cut)| cut_start.cmp(&start).then_with(|| (**cut).cmp(value)))
            {
                Ok(cut) => self.ranks[2 * cut + 1],
                Err(next_cut) => self.ranks[2 * next_cut],
            }
        };
        encoded.iter().map(rank).collect()
    }
}

/// The position of each point, whose coordinates have `bits` bits. This is Skilling's method ("Programming the Hilbert
/// curve", 2004), a column at a time and without branches: from the coarsest bit down, reflect or swap the finer bits
/// as the curve turns there. The bits, interleaved, are then the position's Gray code.
fn hilbert(axes: &mut [Vec<u16>], bits: usize) -> Vec<i64> {
    let Some((first, others)) = axes.split_first_mut() else { return Vec::new() };
    for bit in (1..bits).rev() {
        let finer = (1 << bit) - 1;
        let if_set = |coordinate: u16| (coordinate >> bit & 1).wrapping_neg();
        first.iter_mut().for_each(|x| *x ^= if_set(*x) & finer);
        for other in others.iter_mut() {
            for (x, y) in first.iter_mut().zip(other) {
                let swapped = (*x ^ *y) & finer & !if_set(*y);
                *x ^= if_set(*y) & finer | swapped;
                *y ^= swapped;
            }
        }
    }
    let mut codes = vec![0_i64; first.len()];
    for bit in (0..bits).rev() {
        for axis in axes.iter() {
            codes.iter_mut().zip(axis).for_each(|(code, x)| *code = *code << 1 | i64::from(x >> bit & 1));
        }
    }
    codes.into_iter().map(|code| [1, 2, 4, 8, 16, 32].iter().fold(code, |code, shift| code ^ code >> shift)).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn the_curve_visits_every_cell_once_and_never_jumps() {
        for (dimensions, bits) in [(2, 5), (3, 3), (4, 2)] {
            let cells = 1_u16 << (dimensions * bits);
            let axis = |axis: usize| Vec::from_iter((0..cells).map(|cell| cell >> (axis * bits) & ((1 << bits) - 1)));
            let axes: Vec<_> = (0..dimensions).map(axis).collect();
            let mut path: Vec<_> = hilbert(&mut axes.clone(), bits).into_iter().zip(0..).collect();
            path.sort_unstable();
            assert!(path.iter().map(|(position, _)| *position).eq(0..cells.into()));
            for pair in path.windows(2) {
                let (from, to): (usize, usize) = (pair[0].1, pair[1].1);
                assert_eq!(axes.iter().map(|axis| axis[from].abs_diff(axis[to])).sum::<u16>(), 1);
            }
        }
    }

    #[test]
    fn ranks_are_even_whatever_the_values() {
        let cubes: ArrayRef = Arc::new(Int64Array::from_iter_values((0..1024_i64).map(|n| n.pow(6))));
        let ranks = Ranks::new(DataType::BigInt, std::slice::from_ref(&cubes), 2).of(&cubes);
        assert!(ranks.iter().copied().eq((0..1024).map(|n| n / 256)));
    }
}
