//! Numbering the distinct keys of built rows, and finding a probing row's among them.

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use deltaic_vector::{BATCH_ROWS, Batch};
use rayon::prelude::*;

use crate::hash::{Buckets, DenseSet, KeyCodec, KeySet, Partitioning, integers};

pub(super) enum Lookup {
    Keyless,
    Dense(DenseSet),
    /// Each part has the number of its first key.
    Hashed {
        codec: KeyCodec,
        partitioning: Partitioning,
        parts: Vec<(u32, KeySet)>,
    },
}

/// The number of each of some keys. One that is not there has any other's.
pub(super) struct Found {
    pub numbers: Vec<u32>,
    pub is_there: BooleanBuffer,
}

impl Lookup {
    /// Also gives the rows of each key.
    pub fn new(keys: &Batch, codec: KeyCodec) -> (Self, Buckets) {
        let rows = 0..keys.rows() as u32;
        match keys.columns() {
            [] => return (Self::Keyless, Buckets::new(1, &vec![0; keys.rows()], rows)),
            [only] if only.null_count() == 0 => {
                if let Some(values) = integers(only)
                    && let Some(set) = DenseSet::new(&values)
                {
                    let buckets = Buckets::new(set.len(), &set.ranks(&values).0, rows);
                    return (Self::Dense(set), buckets);
                }
            }
            _ => {}
        }
        Self::hashed(keys, codec)
    }

    /// The keys are split by hash, and one thread numbers each part.
    fn hashed(keys: &Batch, codec: KeyCodec) -> (Self, Buckets) {
        const CHUNK_ROWS: usize = 8 * BATCH_ROWS;
        let partitioning = Partitioning::for_keys(keys.rows());
        let chunks = (0..keys.rows()).into_par_iter().step_by(CHUNK_ROWS).map(|first| {
            let chunk = keys.slice(first, CHUNK_ROWS.min(keys.rows() - first));
            let chunk = codec.encode(chunk.columns(), chunk.rows());
            (first as u32, partitioning.split(&chunk), chunk)
        });
        let chunks: Vec<_> = chunks.collect();
        let numbered = (0..partitioning.parts()).into_par_iter().map(|part| {
            let (mut set, mut numbers, mut rows) = (KeySet::default(), Vec::new(), Vec::new());
            for (first, split, chunk) in &chunks {
                set.insert(chunk, split.get(part).iter().copied(), &mut numbers);
                rows.extend(split.get(part).iter().map(|row| first + row));
            }
            (set, numbers, rows)
        });
        let numbered: Vec<_> = numbered.collect();
        drop(chunks);

        let (mut all_numbers, mut all_rows) = (Vec::with_capacity(keys.rows()), Vec::with_capacity(keys.rows()));
        let (mut parts, mut distinct) = (Vec::new(), 0);
        for (set, numbers, rows) in numbered {
            let first = distinct as u32;
            all_numbers.extend(numbers.into_iter().map(|number| first + number));
            all_rows.extend(rows);
            distinct += set.len();
            parts.push((first, set));
        }
        (Self::Hashed { codec, partitioning, parts }, Buckets::new(distinct, &all_numbers, all_rows.into_iter()))
    }

    pub fn find(&self, keys: &Batch) -> Found {
        match self {
            Self::Keyless => Found { numbers: vec![0; keys.rows()], is_there: BooleanBuffer::new_set(keys.rows()) },
            Self::Dense(set) => {
                let column = &keys.columns()[0];
                let (numbers, is_there) = set.ranks(&integers(column).expect("both sides' keys have one type"));
                Found { numbers, is_there: column.nulls().map(|nulls| &is_there & nulls.inner()).unwrap_or(is_there) }
            }
            Self::Hashed { codec, partitioning, parts } => {
                let (mut numbers, keys) = (vec![0; keys.rows()], codec.encode(keys.columns(), keys.rows()));
                let is_there = BooleanBuffer::collect_bool(keys.len(), |row| {
                    let (first, set) = &parts[partitioning.part(&keys, row)];
                    set.find(&keys, row).map(|number| numbers[row] = first + number).is_some()
                });
                Found { numbers, is_there }
            }
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Keyless => 0,
            Self::Dense(set) => set.memory(),
            Self::Hashed { parts, .. } => parts.iter().map(|(_, keys)| keys.memory()).sum(),
        }
    }
}

impl Found {
    /// The places of the keys that are there, each with its number.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.is_there.set_indices_u32().map(|place| (place, self.numbers[place as usize]))
    }
}
