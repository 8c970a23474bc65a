//! Telling the probing side's scan which keys the table has, so that other rows go before any work is spent on them.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, BooleanArray, new_empty_array};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::filter;
use deltaic_sql::plan::JoinKind;
use deltaic_vector::{BATCH_ROWS, Batch, DataType, Scalar};

use super::shape::{Null, Shape};
use super::table::Table;
use crate::hash::{Bloom, DenseSet, integers};
use crate::pipeline::{Flow, Next, Operator, Pipeline};
use crate::{Memory, Reservation, Result};

pub(super) fn prune(probing: &mut Pipeline, shape: &Shape, table: &Table, memory: &Memory) -> Result<()> {
    if shape.probe.concludes && shape.kind != JoinKind::Semi {
        return Ok(());
    }
    for key in shape.keys_where(|null| null != Null::PerhapsAnything) {
        let Some(column) = shape.probe.key_columns[key].filter(|&column| probing.can_prune(column)) else { continue };
        let data_type = &shape.keys[key].data_type;
        let values = match table.len() {
            0 => new_empty_array(&data_type.to_arrow()),
            _ => without_nulls(&table.rows().columns()[shape.build.keys[key]])?,
        };
        if shape.keys[key].null == Null::Itself && values.len() < table.len() {
            continue;
        }
        if let Some((least, greatest)) = extremes(&values) {
            let [least, greatest] = [least, greatest].map(|row| Scalar::at(&values, row, data_type.clone()));
            probing.restrict(column, &least, &greatest);
        }
        if let Some(keys) = KeySummary::new(&values, data_type) {
            let mut reserved = memory.reserve();
            if reserved.try_grow(keys.memory()) {
                let keys = Arc::new((keys, reserved));
                probing.filter_scans(column, |column| KeyFilter { column, keys: keys.clone(), rests: 0.into() });
            }
        }
    }
    Ok(())
}

fn without_nulls(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.logical_nulls() {
        Some(nulls) => filter(values, &BooleanArray::new(nulls.into_inner(), None))?,
        None => values.clone(),
    })
}

/// The rows of the least and of the greatest value, for the types whose statistics can be trusted to bound them.
fn extremes(values: &ArrayRef) -> Option<(usize, usize)> {
    fn rows<T: Ord>(count: usize, value: impl Fn(usize) -> T) -> Option<(usize, usize)> {
        (0..count).min_by_key(|&row| value(row)).zip((0..count).max_by_key(|&row| value(row)))
    }
    if let Some(strings) = values.as_string_view_opt() {
        rows(values.len(), |row| strings.value(row))
    } else if let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() {
        rows(values.len(), |row| decimals.value(row))
    } else {
        integers(values).and_then(|values| rows(values.len(), |row| values[row]))
    }
}

/// Drops rows whose value in `column` is surely no key. It rests after a batch of which it could drop little.
struct KeyFilter {
    column: usize,
    keys: Arc<(KeySummary, Reservation)>,
    /// How many more batches pass untested.
    rests: AtomicU32,
}

impl Operator for KeyFilter {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        const REST_BATCHES: u32 = 32;
        if self.rests.fetch_update(Relaxed, Relaxed, |rests| rests.checked_sub(1)).is_ok() {
            return next(batch);
        }
        let passed = self.keys.0.may_hold(&batch.columns()[self.column]);
        if passed.count_set_bits() * 4 > batch.rows() * 3 {
            self.rests.store(REST_BATCHES, Relaxed);
            return next(batch);
        }
        next(batch.filter(&BooleanArray::new(passed, None))?)
    }
}

/// A set of values that may claim some that it lacks.
enum KeySummary {
    Bitmap(DenseSet),
    Bloom(Bloom, DataType),
}

impl KeySummary {
    /// `None` where it would be too large to stay in cache.
    fn new(values: &ArrayRef, data_type: &DataType) -> Option<Self> {
        const MAX_BLOOM_KEYS: usize = 2 << 20;
        if let Some(set) = integers(values).and_then(|values| DenseSet::new(&values)) {
            return Some(Self::Bitmap(set));
        }
        if values.len() > MAX_BLOOM_KEYS {
            return None;
        }
        let mut filter = Bloom::with_room(values.len());
        for first in (0..values.len()).step_by(BATCH_ROWS) {
            filter.add(&Bloom::hashes(&values.slice(first, BATCH_ROWS.min(values.len() - first)), data_type));
        }
        Some(Self::Bloom(filter, data_type.clone()))
    }

    fn may_hold(&self, column: &ArrayRef) -> BooleanBuffer {
        match self {
            Self::Bitmap(set) => {
                let values = integers(column).expect("both sides' keys have one type");
                BooleanBuffer::collect_bool(values.len(), |row| set.holds(values[row]))
            }
            Self::Bloom(filter, data_type) => {
                let hashes = Bloom::hashes(column, data_type);
                BooleanBuffer::collect_bool(hashes.len(), |row| filter.may_hold(hashes[row]))
            }
        }
    }

    fn memory(&self) -> usize {
        match self {
            Self::Bitmap(set) => set.memory(),
            Self::Bloom(filter, _) => filter.memory(),
        }
    }
}
