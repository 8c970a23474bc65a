//! The hash table under aggregates and joins.

mod bloom;
mod integers;
mod keys;
mod packing;
mod partitions;
mod recent;

pub(crate) use bloom::Bloom;
use hashbrown::HashTable;
pub(crate) use integers::{DenseSet, bounds, integers};
pub(crate) use keys::{KeyCodec, Keys};
pub(crate) use partitions::Partitions;
pub(crate) use recent::RecentKeys;

/// Distinct keys, numbered in the order in which they came.
#[derive(Default)]
pub(crate) struct KeySet {
    table: HashTable<u32>,
    keys: Keys,
}

impl KeySet {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Adds the number of the key at each of `rows` to `numbers`. A new key gets the next number.
    pub fn insert(&mut self, keys: &Keys, rows: impl ExactSizeIterator<Item = u32>, numbers: &mut Vec<u32>) {
        self.reserve(rows.len());
        numbers.extend(rows.map(|row| {
            let row = row as usize;
            self.find(keys, row).unwrap_or_else(|| self.add(keys, row))
        }));
    }

    /// The number of each of `keys`. Where most repeat the one before, as in sorted input, only the others are sought.
    pub fn insert_all(&mut self, keys: &Keys) -> Vec<u32> {
        const SAMPLE: usize = 128;
        let (mut numbers, sample) = (Vec::with_capacity(keys.len()), keys.len().min(SAMPLE));
        if (0..sample).filter(|&row| keys.repeats(row)).count() * 3 < sample * 2 {
            self.insert(keys, 0..keys.len() as u32, &mut numbers);
            return numbers;
        }
        self.reserve(keys.len());
        let mut number = 0;
        numbers.extend((0..keys.len()).map(|row| {
            if !keys.repeats(row) {
                number = self.find(keys, row).unwrap_or_else(|| self.add(keys, row));
            }
            number
        }));
        numbers
    }

    /// The number of the key at `row`.
    #[inline]
    pub fn find(&self, keys: &Keys, row: usize) -> Option<u32> {
        self.table.find(keys.hash(row), |&number| self.keys.equals(number as usize, keys, row)).copied()
    }

    pub fn memory(&self) -> usize {
        self.table.allocation_size() + self.keys.memory()
    }

    fn add(&mut self, keys: &Keys, row: usize) -> u32 {
        let number = self.keys.len() as u32;
        self.keys.push_from(keys, row);
        self.table.insert_unique(keys.hash(row), number, |&number| self.keys.hash(number as usize));
        number
    }

    /// Left to grow by itself, the table would read the keys in random order.
    fn reserve(&mut self, more: usize) {
        if self.len() + more > self.table.capacity() {
            self.table = HashTable::with_capacity((self.len() + more).max(2 * self.len()));
            for number in 0..self.len() {
                self.table.insert_unique(self.keys.hash(number), number as u32, |&held| self.keys.hash(held as usize));
            }
        }
    }
}

/// Splits keys by their hash into parts that threads can work on alone, each small enough to stay in cache.
#[derive(Clone, Copy)]
pub(crate) struct Partitioning {
    /// A power of two.
    parts: usize,
    /// Partitionings with different seeds are independent, so one can split a part of another.
    seed: u64,
}

impl Partitioning {
    pub fn for_keys(keys: usize) -> Self {
        const KEYS_PER_PART: usize = 16 << 10;
        const MAX_PARTS: usize = 256;
        Self { parts: keys.div_ceil(KEYS_PER_PART).clamp(1, MAX_PARTS).next_power_of_two(), seed: 0 }
    }

    /// For rows that go to disk, and have been split `depth` times before. A part that must be split again is seldom
    /// far too large, and fewer parts make larger writes.
    pub fn for_spill(depth: u32) -> Self {
        Self { parts: if depth == 0 { 64 } else { 8 }, seed: u64::from(depth) + 1 }
    }

    pub fn parts(self) -> usize {
        self.parts
    }

    /// The hash is mixed again, because the keys of a part must still differ in the bits that a table uses.
    #[inline]
    pub fn part(self, keys: &Keys, row: usize) -> usize {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let hash = keys.hash(row).rotate_left(13 * self.seed as u32).wrapping_add(self.seed);
        (hash.wrapping_mul(GOLDEN_RATIO) >> 56) as usize & (self.parts - 1)
    }

    /// The part of each row.
    pub fn homes(self, keys: &Keys) -> Vec<u32> {
        (0..keys.len()).map(|row| self.part(keys, row) as u32).collect()
    }

    /// The rows of each part.
    pub fn split(self, keys: &Keys) -> Buckets {
        Buckets::new(self.parts, &self.homes(keys), 0..keys.len() as u32)
    }
}

/// Rows, sorted into numbered buckets.
pub(crate) struct Buckets {
    /// Where each bucket starts in `rows`, and then where the last one ends.
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Buckets {
    /// Puts each of `rows` into the bucket that `homes` gives for it, keeping their order.
    pub fn new(buckets: usize, homes: &[u32], rows: impl DoubleEndedIterator<Item = u32>) -> Self {
        let mut starts = vec![0; buckets + 1];
        homes.iter().for_each(|&home| starts[home as usize] += 1);
        (1..=buckets).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        // Each start is now its bucket's end, and comes down as the bucket fills from the back.
        let mut sorted = vec![0; homes.len()];
        for (&home, row) in homes.iter().rev().zip(rows.rev()) {
            starts[home as usize] -= 1;
            sorted[starts[home as usize] as usize] = row;
        }
        Self { starts, rows: sorted }
    }

    /// The buckets of each of `parts` in turn, whose rows are numbered on from those of the part before.
    pub fn concatenate(parts: Vec<Self>) -> Self {
        let mut starts = Vec::with_capacity(parts.iter().map(Self::count).sum::<usize>() + 1);
        let mut rows = Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum());
        for part in parts {
            let first = rows.len() as u32;
            starts.extend(part.starts[..part.count()].iter().map(|start| first + start));
            rows.extend(part.rows.iter().map(|row| first + row));
        }
        starts.push(rows.len() as u32);
        Self { starts, rows }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn get(&self, bucket: usize) -> &[u32] {
        &self.rows[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }

    /// Where each bucket starts and the last one ends, and the rows.
    pub fn into_parts(self) -> (Vec<u32>, Vec<u32>) {
        (self.starts, self.rows)
    }
}
