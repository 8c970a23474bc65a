//! Whether two queries give the same rows.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use deltaic_sql::plan::Query;
use deltaic_storage::state::Shard;
use deltaic_vector::text::write_json;
use deltaic_vector::{DataType, RowCodec, TimeZone};
use rayon::prelude::*;

use crate::records::{Record, ShardedRecords, encode, gather};
use crate::{Execution, Result};

/// Floats that were added up in another order may differ by this share.
const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug, Default)]
pub struct Difference {
    /// How many rows were expected.
    pub rows: u64,
    pub missing: u64,
    pub unexpected: u64,
    /// One of either, as a JSON array.
    pub example: Option<String>,
}

impl Execution<'_> {
    /// The two have the same types. Columns of floats are compared within [`TOLERANCE`].
    pub fn compare(&self, expected: &Query, found: &Query) -> Result<Difference> {
        let types: Vec<_> = expected.columns.iter().map(|column| column.data_type.clone()).collect();
        let (floats, exact): (Vec<_>, Vec<_>) =
            (0..types.len()).partition(|&at| matches!(types[at], DataType::Float | DataType::Double));
        let [float_codec, exact_codec] =
            [&floats, &exact].map(|part| RowCodec::keys(part.iter().map(|&at| types[at].clone())));
        let mut buffers = Vec::new();
        for (query, side) in [(expected, 0), (found, 1)] {
            let [records] = gather(self.query(query)?, &self.memory, |batch, [records]| {
                let keys = encode(&exact_codec, batch.project(&exact).columns(), batch.rows());
                let floats = encode(&float_codec, batch.project(&floats).columns(), batch.rows());
                (keys.iter().zip(floats.iter()))
                    .try_for_each(|(key, tag)| records.push(Shard::of(key), Record { key, tag, values: &[side] }))
            })?;
            buffers.extend(records);
        }
        let show = |record: &Record| -> Result<String> {
            let columns = exact_codec.decode(&[record.key])?.into_iter().chain(float_codec.decode(&[record.tag])?);
            let mut cells: Vec<_> = exact.iter().chain(&floats).zip(columns.map(|column| json(&column))).collect();
            cells.sort();
            Ok(format!("[{}]", Vec::from_iter(cells.into_iter().map(|(_, cell)| cell)).join(", ")))
        };

        let records = ShardedRecords::new(buffers);
        let compare_shard = |shard| {
            let (records, mut difference) = (records.take(shard)?, Difference::default());
            for alike in records.sorted().chunk_by(|a, b| a.key == b.key) {
                let [mut expected, mut found] =
                    [0, 1].map(|side| Vec::from_iter(alike.iter().filter(|it| it.values == [side])));
                difference.rows += expected.len() as u64;
                let (missing, unexpected) = unmatched(&mut expected, &mut found, &float_codec)?;
                difference.missing += missing.len() as u64;
                difference.unexpected += unexpected.len() as u64;
                if difference.example.is_none() {
                    difference.example = missing.iter().chain(&unexpected).next().map(|it| show(it)).transpose()?;
                }
            }
            Ok(difference)
        };
        let shards = Vec::from_iter(Shard::all()).into_par_iter().map(compare_shard).collect::<Result<Vec<_>>>()?;
        Ok(shards.into_iter().fold(Difference::default(), |a, b| Difference {
            rows: a.rows + b.rows,
            missing: a.missing + b.missing,
            unexpected: a.unexpected + b.unexpected,
            example: a.example.or(b.example),
        }))
    }
}

type Side<'r, 'a> = Vec<&'r Record<'a>>;

/// Of rows that differ only in their floats, by which each side is sorted.
fn unmatched<'r, 'a>(
    a: &mut Side<'r, 'a>,
    b: &mut Side<'r, 'a>,
    floats: &RowCodec,
) -> Result<(Side<'r, 'a>, Side<'r, 'a>)> {
    let (mut only_a, mut only_b) = (Vec::new(), Vec::new());
    while let (Some(&of_a), Some(&of_b)) = (a.last(), b.last()) {
        if of_a.tag == of_b.tag || floats.decode(&[of_a.tag, of_b.tag])?.iter().all(are_close) {
            _ = (a.pop(), b.pop());
        } else if of_a.tag > of_b.tag {
            only_a.extend(a.pop());
        } else {
            only_b.extend(b.pop());
        }
    }
    only_a.append(a);
    only_b.append(b);
    Ok((only_a, only_b))
}

/// Of the two values of a column of floats.
fn are_close(pair: &ArrayRef) -> bool {
    let values: Vec<_> = match pair.as_primitive_opt::<Float32Type>() {
        Some(floats) => floats.iter().map(|value| value.map(f64::from)).collect(),
        None => pair.as_primitive::<Float64Type>().iter().collect(),
    };
    match values[..] {
        [Some(a), Some(b)] if a.is_finite() && b.is_finite() => (a - b).abs() <= TOLERANCE * a.abs().max(b.abs()),
        _ => values[0].map(f64::to_bits) == values[1].map(f64::to_bits),
    }
}

fn json(column: &ArrayRef) -> String {
    let mut text = String::new();
    write_json(&mut text, column, 0, &TimeZone::utc());
    text
}
