//! Built rows in memory, with their indexes and what is known of their matches.
//!
//! For `IN`, a NULL may equal anything. So the rows of both sides are put in classes by which of those keys are NULL,
//! and two classes meet in an index on the keys that are NULL in neither. Every other join has one class and one index.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use deltaic_vector::Batch;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::OPERATOR;
use super::index::Index;
use super::matching::Verdict;
use super::shape::{Input, Null, Shape};
use crate::{Error, Memory, Reservation, Result, held};

pub(super) struct Table {
    rows: Batch,
    /// Only rows that can match are in one. There is none if no row can.
    classes: Vec<(Class, Mutex<Indexes>)>,
    /// Each row's verdict so far, if the join concludes built rows.
    verdicts: Vec<AtomicU8>,
    memory: Memory,
    reserved: Mutex<Reservation>,
}

/// By the numbers of their keys.
type Indexes = HashMap<Vec<usize>, Arc<Index>>;

/// Rows that have NULL in the same keys of an `IN`.
pub(super) struct Class {
    /// The numbers of the other keys.
    keys: Vec<usize>,
    /// `None` for all rows.
    pub rows: Option<Vec<u32>>,
}

impl Table {
    pub fn new(shape: &Shape, batches: Vec<Batch>, memory: &Memory) -> Result<Self> {
        if batches.iter().map(Batch::rows).sum::<usize>() > held::MAX_ROWS {
            return Err(Error::TooManyRows { operator: OPERATOR });
        }
        let rows = if batches.is_empty() { Batch::new(Vec::new(), 0) } else { held::concatenate_serially(batches)? };
        let classes = if rows.is_empty() { Vec::new() } else { Class::all(shape, &shape.build, &rows) };
        let verdicts = if shape.build.concludes { rows.rows() } else { 0 };

        let mut reserved = memory.reserve();
        let listed: usize = classes.iter().flat_map(|class| &class.rows).map(|rows| size_of_val(&rows[..])).sum();
        reserved.record(held::memory(&rows) + listed + verdicts);
        let table = Self {
            rows,
            classes: classes.into_iter().map(|class| (class, Mutex::default())).collect(),
            verdicts: (0..verdicts).map(|_| AtomicU8::new(Verdict::False as u8)).collect(),
            memory: memory.clone(),
            reserved: Mutex::new(reserved),
        };
        table.indexes(shape, &Class::whole(shape)).try_for_each(|index| index.map(drop))?;
        Ok(table)
    }

    /// About the most that indexing `rows` takes, beside the rows themselves.
    pub fn index_bytes(shape: &Shape, rows: &Batch) -> usize {
        let all = shape.keys_where(|_| true);
        let keys = Batch::new(shape.build.key_values(rows, &all), rows.rows());
        rows.rows() * Index::bytes_per_row(shape) + held::memory(&keys)
    }

    pub fn go_on(&self) -> Result<()> {
        self.memory.go_on()
    }

    pub fn len(&self) -> usize {
        self.rows.rows()
    }

    /// Prepared rows. With no row there is no column either.
    pub fn rows(&self) -> &Batch {
        &self.rows
    }

    /// The indexes in which the rows of a probing class find their candidates.
    pub fn indexes(&self, shape: &Shape, probing: &Class) -> impl Iterator<Item = Result<Arc<Index>>> {
        /// A class keeps this many indexes even if memory is short: all that an `IN` of two columns can need.
        const ALWAYS_KEPT: usize = 4;
        self.classes.iter().map(move |(class, indexes)| {
            let indexes = || indexes.lock();
            let keys: Vec<_> = class.keys.iter().copied().filter(|key| probing.keys.contains(key)).collect();
            if let Some(index) = indexes().get(&keys) {
                return Ok(index.clone());
            }
            // Two workers that come at once both make the index, rather than one wait for the other.
            let index = Arc::new(Index::new(shape, &self.rows, class.rows.as_deref(), keys.clone())?);
            let mut indexes = indexes();
            let mut reserved = self.reserved.lock();
            let bytes = reserved.bytes() + index.memory();
            if !indexes.contains_key(&keys) && (indexes.len() < ALWAYS_KEPT || self.memory.can_spare(bytes)) {
                reserved.record(bytes);
                indexes.insert(keys, index.clone());
            }
            Ok(index)
        })
    }

    pub fn verdict(&self, row: u32) -> Verdict {
        Verdict::ALL[usize::from(self.verdicts[row as usize].load(Relaxed))]
    }

    /// Raises the row's verdict to `verdict`, and says whether that changed it.
    pub fn raise(&self, row: u32, verdict: Verdict) -> bool {
        // Looking first keeps a hot row's cache line shared among the workers.
        self.verdict(row) < verdict && self.verdicts[row as usize].fetch_max(verdict as u8, Relaxed) < verdict as u8
    }
}

impl Class {
    /// That of rows with no NULL.
    pub fn whole(shape: &Shape) -> Self {
        Self { keys: shape.keys_where(|_| true), rows: None }
    }

    /// The classes of those prepared rows of `input` that can match. None is empty.
    pub fn all(shape: &Shape, input: &Input, batch: &Batch) -> Vec<Self> {
        let nulls = |column: &ArrayRef| column.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let strict = input.key_values(batch, &shape.keys_where(|null| null == Null::Nothing));
        let can_match = strict.iter().fold(None, |all, key| NullBuffer::union(all.as_ref(), nulls(key).as_ref()));
        let rows = can_match.map(|rows| rows.valid_indices().map(|row| row as u32).collect());

        let mut classes = vec![Self { rows, ..Self::whole(shape) }];
        for key in shape.keys_where(|null| null == Null::PerhapsAnything) {
            let Some(nulls) = nulls(&batch.columns()[input.keys[key]]) else { continue };
            let halves = classes.into_iter().flat_map(|Self { keys, rows }| {
                let rows = rows.unwrap_or_else(|| (0..batch.rows() as u32).collect());
                let (known, unknown) = rows.into_iter().partition(|&row| nulls.is_valid(row as usize));
                let others = keys.iter().copied().filter(|&other| other != key).collect();
                [Self { keys, rows: Some(known) }, Self { keys: others, rows: Some(unknown) }]
            });
            classes = halves.filter(|class| !class.is_empty()).collect();
        }
        classes.retain(|class| !class.is_empty());
        classes
    }

    fn is_empty(&self) -> bool {
        self.rows.as_ref().is_some_and(Vec::is_empty)
    }
}
