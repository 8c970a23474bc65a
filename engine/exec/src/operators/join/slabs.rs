//! A range join whose built rows come roughly in the order of the range, as a stream's do.
//!
//! They are cut into slabs as they came, and each slab numbers its own keys. A probing row can meet only the few slabs
//! that are high enough for it. If the probing side is in order too, those stay in cache, which the keys of all do not.

use arrow_array::UInt32Array;
use deltaic_vector::{Batch, DataType};
use multiversion::multiversion;
use rayon::prelude::*;

use super::lookup::Lookup;
use super::shape::Shape;
use crate::Result;
use crate::hash::{Bloom, Buckets, bounds};

const LEAST_SLAB_ROWS: usize = 32 << 10;
/// This bounds the work for a row whose range takes in every slab.
const MOST_SLABS: usize = 64;
/// In order, a slab overlaps no more than so many, itself among them, and a probing batch meets no more.
const NEIGHBOURS: usize = 4;

pub(super) struct Slabs {
    /// Of the first key, which the filters hold.
    key_type: DataType,
    slabs: Vec<Slab>,
}

struct Slab {
    /// The greatest of each height.
    peaks: [i64; 2],
    filter: Bloom,
    lookup: Lookup,
    /// How many keys the slabs before it have.
    first_number: u32,
}

impl Slabs {
    pub fn may_pay(shape: &Shape, keys: &Batch) -> bool {
        shape.inequalities.len() == 2 && !keys.columns().is_empty() && keys.rows() > NEIGHBOURS * LEAST_SLAB_ROWS
    }

    /// Also gives the rows of each key. `None` if they are in no order. `values` are those of the join's `keys`.
    pub fn new(shape: &Shape, keys: &[usize], values: &Batch, heights: [&[i64]; 2]) -> Option<(Self, Buckets)> {
        let slab_rows = values.rows().div_ceil(MOST_SLABS).max(LEAST_SLAB_ROWS);
        let spans = heights.map(|heights| heights.par_chunks(slab_rows).map(bounds).collect::<Vec<_>>());
        if !spans.iter().all(|spans| are_in_order(spans)) {
            return None;
        }
        let key_type = shape.keys[keys[0]].data_type.clone();
        let slab = |(place, first): (usize, usize)| {
            let values = values.slice(first, slab_rows.min(values.rows() - first));
            let (mut filter, (lookup, buckets)) =
                (Bloom::with_room(values.rows()), Lookup::new(&values, shape.codec(keys)));
            filter.add(&Bloom::hashes(&values.columns()[0], &key_type));
            (Slab { peaks: spans.each_ref().map(|spans| spans[place].1), filter, lookup, first_number: 0 }, buckets)
        };
        let (mut slabs, buckets): (Vec<_>, Vec<_>) =
            (0..values.rows()).into_par_iter().step_by(slab_rows).enumerate().map(slab).unzip();
        let mut numbers = 0;
        for (slab, buckets) in slabs.iter_mut().zip(&buckets) {
            slab.first_number = numbers;
            numbers += buckets.count() as u32;
        }
        Some((Self { key_type, slabs }, Buckets::concatenate(buckets)))
    }

    /// Tells `found` the place of each of `keys` that is in a slab which may reach its floors, and its number there.
    pub fn find(&self, keys: &Batch, floors: [&[i64]; 2], mut found: impl FnMut((u32, u32))) -> Result<()> {
        let lowest = floors.map(|floors| bounds(floors).0);
        let met: Vec<_> = self.slabs.iter().filter(|slab| slab.reaches(lowest)).collect();
        let hashes = Bloom::hashes(&keys.columns()[0], &self.key_type);
        for slab in &met {
            let places = if met.len() <= NEIGHBOURS {
                hopeful(&slab.filter, &hashes)
            } else {
                let reached = (0..keys.rows()).filter(|&place| slab.reaches(floors.map(|floors| floors[place])));
                reached.filter(|&place| slab.filter.may_hold(hashes[place])).map(|place| place as u32).collect()
            };
            let places = UInt32Array::from(places);
            for (at, number) in slab.lookup.find(&keys.take(&places)?).iter() {
                found((places.value(at as usize), slab.first_number + number));
            }
        }
        Ok(())
    }

    pub fn memory(&self) -> usize {
        self.slabs.iter().map(|slab| slab.filter.memory() + slab.lookup.memory()).sum()
    }
}

impl Slab {
    #[inline]
    fn reaches(&self, [first, second]: [i64; 2]) -> bool {
        (self.peaks[0] >= first) & (self.peaks[1] >= second)
    }
}

fn are_in_order(spans: &[(i64, i64)]) -> bool {
    let overlapping = |own: &(i64, i64)| spans.iter().filter(|other| other.0 <= own.1 && own.0 <= other.1).count();
    spans.iter().map(overlapping).sum::<usize>() <= NEIGHBOURS * spans.len()
}

/// The places of the hashes that pass. Which do is hard to foresee, so no branch depends on it.
#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn hopeful(filter: &Bloom, hashes: &[u64]) -> Vec<u32> {
    let (mut places, mut count) = (vec![0; hashes.len()], 0);
    for (&hash, place) in hashes.iter().zip(0..) {
        places[count] = place;
        count += usize::from(filter.may_hold(hash));
    }
    places.truncate(count);
    places
}
