//! A set of values that may claim some that it lacks.

use std::slice;

use arrow_array::ArrayRef;
use deltaic_vector::DataType;

use super::{KeyCodec, integers};

/// A Bloom filter in which a value's bits are all in one word. The words are a power of two.
pub(crate) struct Bloom(Vec<u64>);

impl Bloom {
    pub fn with_room(values: usize) -> Self {
        const VALUES_PER_WORD: usize = 6;
        Self(vec![0; values.div_ceil(VALUES_PER_WORD).next_power_of_two()])
    }

    /// Values that SQL finds equal have the same hash, and so have all NULLs, whatever lies under them.
    pub fn hashes(column: &ArrayRef, data_type: &DataType) -> Vec<u64> {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        if let Some(values) = integers(column) {
            let mixed = values.iter().map(|value| u128::from(value.cast_unsigned()) * u128::from(GOLDEN_RATIO));
            let mut hashes: Vec<_> = mixed.map(|product| (product >> 64) as u64 ^ product as u64).collect();
            if let Some(nulls) = column.nulls() {
                (!nulls.inner()).set_indices().for_each(|row| hashes[row] = 0);
            }
            return hashes;
        }
        let keys = KeyCodec::new(vec![data_type.clone()]).encode(slice::from_ref(column), column.len());
        (0..keys.len()).map(|row| keys.hash(row)).collect()
    }

    pub fn add(&mut self, hashes: &[u64]) {
        for &hash in hashes {
            let (word, bits) = self.place(hash);
            self.0[word] |= bits;
        }
    }

    #[inline]
    pub fn may_hold(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.0[word] & bits == bits
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.0[..])
    }

    #[inline]
    fn place(&self, hash: u64) -> (usize, u64) {
        ((hash >> 32) as usize & (self.0.len() - 1), 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63))
    }
}
