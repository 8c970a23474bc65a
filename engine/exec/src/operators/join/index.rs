//! From a probing row to its candidates: the built rows that have its key.

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::UInt32Array;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use deltaic_vector::{BATCH_ROWS, Batch};

use super::heights::Scales;
use super::lookup::Lookup;
use super::matching::Verdict;
use super::range::RangeIndex;
use super::shape::{Input, Shape};
use super::slabs::Slabs;
use crate::Result;
use crate::pipeline::Flow;

/// The rows of one key lie side by side, so a hot key is no chain to walk.
pub(super) struct Index {
    /// The numbers of the join's keys that it is on.
    keys: Vec<usize>,
    numbering: Numbering,
    /// Where each distinct key's rows start in `rows`, and then where the last ones end. `None` if each has one row.
    starts: Option<Vec<u32>>,
    rows: Vec<u32>,
    /// Only if there are slabs or a range to search.
    scales: Option<Scales>,
    range: Option<RangeIndex>,
    /// By the start of their rows, the keys that [`Self::claim`] has handed out.
    claimed: Vec<AtomicBool>,
}

enum Numbering {
    Whole(Lookup),
    /// A key has a number in each slab that it is in.
    BySlab(Slabs),
}

/// The candidates that a probing row has yet to meet: some or all of the index's rows from `next` to `end`.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub row: u32,
    pub next: u32,
    pub end: u32,
}

/// The candidates of a batch. A row with none has no cursor, and one that meets several slabs may have several.
pub(super) struct Candidates<'a> {
    index: &'a Index,
    pub cursors: Vec<Cursor>,
    /// By probing row, what [`RangeIndex::seek`] takes.
    floors: Vec<i64>,
}

/// Probing rows, each beside a built row.
pub(super) struct Pairs {
    pub probing: UInt32Array,
    pub built: UInt32Array,
}

impl Index {
    /// Indexes the `picked` rows of `table`, or else all.
    pub fn new(shape: &Shape, table: &Batch, picked: Option<&[u32]>, keys: Vec<usize>) -> Result<Self> {
        /// Testing this many candidates costs less than searching among them.
        const FEW_ROWS: u32 = 8;
        let values = key_values(&shape.build, table, &keys, picked)?;
        let measure = || Scales::new(&shape.inequalities, table);
        let mut measured = Slabs::may_pay(shape, &values).then(measure);
        let slabs = measured.as_ref().and_then(|(_, heights)| {
            Slabs::new(shape, &keys, &values, [0, 1].map(|at| pick(&heights[at], picked)).each_ref().map(|it| &**it))
        });
        let (numbering, buckets) = match slabs {
            Some((slabs, buckets)) => (Numbering::BySlab(slabs), buckets),
            None => {
                let (lookup, buckets) = Lookup::new(&values, shape.codec(&keys));
                (Numbering::Whole(lookup), buckets)
            }
        };
        let (starts, mut rows) = buckets.into_parts();
        if let Some(picked) = picked {
            rows.iter_mut().for_each(|row| *row = picked[*row as usize]);
        }
        let is_searched = !shape.inequalities.is_empty() && starts.windows(2).any(|key| key[1] - key[0] > FEW_ROWS);
        let range = is_searched.then(|| RangeIndex::new(&measured.get_or_insert_with(measure).1, &starts, &mut rows));
        let needs_floors = is_searched || matches!(numbering, Numbering::BySlab(_));
        let scales = measured.filter(|_| needs_floors).map(|(scales, _)| scales);
        let claims = if shape.build.concludes && !shape.yields_pairs() { rows.len() } else { 0 };
        let claimed = (0..claims).map(|_| AtomicBool::new(false)).collect();
        let starts = (starts.len() <= rows.len()).then_some(starts);
        Ok(Self { keys, numbering, starts, rows, scales, range, claimed })
    }

    /// About the most that a row takes while an index is made, apart from the bytes of a long key.
    pub fn bytes_per_row(shape: &Shape) -> usize {
        (if shape.keys.is_empty() { 8 } else { 56 }) + 36 * shape.inequalities.len()
    }

    pub fn memory(&self) -> usize {
        let numbering = match &self.numbering {
            Numbering::Whole(lookup) => lookup.memory(),
            Numbering::BySlab(slabs) => slabs.memory(),
        };
        let numbers = self.rows.len() + self.starts.as_ref().map_or(0, Vec::len);
        let searched =
            self.scales.as_ref().map_or(0, Scales::memory) + self.range.as_ref().map_or(0, RangeIndex::memory);
        numbering + numbers * size_of::<u32>() + self.claimed.len() + searched
    }

    /// What a match found here says. If a key is left out, it is NULL on one side.
    pub fn verdict(&self, shape: &Shape) -> Verdict {
        if self.keys.len() == shape.keys.len() { Verdict::True } else { Verdict::Unknown }
    }

    /// If no two built rows have the same key: which rows of a prepared probing batch have a partner, and those
    /// partners. With `keeps_all`, the other rows have NULL among them.
    pub fn partners(&self, shape: &Shape, batch: &Batch, keeps_all: bool) -> Option<(BooleanBuffer, UInt32Array)> {
        let (Numbering::Whole(lookup), None) = (&self.numbering, &self.starts) else { return None };
        let mut found = lookup.find(&Batch::new(shape.probe.key_values(batch, &self.keys), batch.rows()));
        let nulls = Some(NullBuffer::new(found.is_there.clone())).filter(|nulls| nulls.null_count() > 0);
        let partners = if keeps_all || nulls.is_none() {
            found.numbers.iter_mut().for_each(|number| *number = self.rows[*number as usize]);
            UInt32Array::new(found.numbers.into(), nulls)
        } else {
            Vec::from_iter(found.iter().map(|(_, number)| self.rows[number as usize])).into()
        };
        Some((found.is_there, partners))
    }

    /// The candidates of the `picked` rows of a prepared probing batch, or else of all.
    pub fn find(&self, shape: &Shape, batch: &Batch, picked: Option<&[u32]>) -> Result<Candidates<'_>> {
        let floors = self.scales.as_ref().map(|scales| scales.floors(&shape.inequalities, batch)).unwrap_or_default();
        let (keys, mut cursors) =
            (key_values(&shape.probe, batch, &self.keys, picked)?, Vec::with_capacity(batch.rows()));
        let mut add = |(place, number): (u32, u32)| {
            let row = picked.map_or(place, |picked| picked[place as usize]);
            cursors.push(Cursor { row, next: number, end: number + 1 });
        };
        match &self.numbering {
            Numbering::Whole(lookup) => lookup.find(&keys).iter().for_each(add),
            Numbering::BySlab(slabs) => {
                slabs.find(&keys, floors.each_ref().map(|it| pick(it, picked)).each_ref().map(|it| &**it), &mut add)?;
            }
        }
        if let Some(starts) = &self.starts {
            cursors.iter_mut().for_each(|it| (it.next, it.end) = (starts[it.next as usize], starts[it.end as usize]));
        }
        if let Some(range) = &self.range {
            range.narrow(&floors, &mut cursors);
        }
        let [_, floors] = floors;
        Ok(Candidates { index: self, cursors, floors })
    }

    /// The rows that a cursor spans.
    pub fn rows(&self, cursor: Cursor) -> &[u32] {
        &self.rows[cursor.next as usize..cursor.end as usize]
    }

    /// The rows of a cursor's key for the first who asks, and none after that.
    pub fn claim(&self, cursor: Cursor) -> &[u32] {
        let claimed = &self.claimed[cursor.next as usize];
        if claimed.load(Relaxed) || claimed.swap(true, Relaxed) { &[] } else { self.rows(cursor) }
    }
}

fn pick<'a>(measures: &'a [i64], picked: Option<&[u32]>) -> Cow<'a, [i64]> {
    picked.map_or(measures.into(), |picked| picked.iter().map(|&row| measures[row as usize]).collect())
}

fn key_values(input: &Input, batch: &Batch, keys: &[usize], picked: Option<&[u32]>) -> Result<Batch> {
    let values = Batch::new(input.key_values(batch, keys), batch.rows());
    Ok(match picked {
        Some(picked) => values.take(&picked.to_vec().into())?,
        None => values,
    })
}

impl Candidates<'_> {
    /// Pairs each row with its next `quota` candidates, at most a batch at a time however many there are.
    /// A cursor that comes to its end is dropped.
    pub fn advance(&mut self, quota: usize, emit: &mut dyn FnMut(Pairs) -> Result<Flow>) -> Result<Flow> {
        let Self { index, cursors, floors } = self;
        if index.starts.is_none() && cursors.len() <= BATCH_ROWS && !cursors.is_empty() {
            let probing = cursors.iter().map(|cursor| cursor.row).collect::<Vec<_>>().into();
            let built = cursors.drain(..).map(|cursor| index.rows[cursor.next as usize]).collect::<Vec<_>>().into();
            return emit(Pairs { probing, built });
        }
        let capacity = cursors.len();
        let room = || (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        let (mut probing, mut built) = room();
        let range = index.range.as_ref().filter(|_| !floors.is_empty());
        for Cursor { row, next, end } in cursors.iter_mut() {
            for _ in 0..quota {
                if let Some(range) = range {
                    *next = range.seek(*next, *end, floors[*row as usize]);
                }
                if next == end {
                    break;
                }
                if built.len() == BATCH_ROWS {
                    if emit(Pairs { probing: probing.into(), built: built.into() })?.is_break() {
                        return Ok(Flow::Break(()));
                    }
                    (probing, built) = room();
                }
                probing.push(*row);
                built.push(index.rows[*next as usize]);
                *next += 1;
            }
        }
        cursors.retain(|cursor| cursor.next < cursor.end);
        if built.is_empty() {
            return Ok(Flow::Continue(()));
        }
        emit(Pairs { probing: probing.into(), built: built.into() })
    }
}

impl Pairs {
    /// The pairs at `places`.
    pub fn pick(&self, places: impl Iterator<Item = usize>) -> Self {
        let (probing, built): (Vec<_>, Vec<_>) =
            places.map(|at| (self.probing.value(at), self.built.value(at))).unzip();
        Self { probing: probing.into(), built: built.into() }
    }
}
