//! What one side of a join of streams stores.
//!
//! | Keyspace | Key | Value |
//! | --- | --- | --- |
//! | rows | The join's keys, which choose the shard, then the row's number | The row |
//! | unmatched, if the side is padded | When the row leaves, then its number | The row |
//!
//! A number is a big-endian `u64`. An empty value hides an older one: it is a row that has found its match.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, new_null_array};
use arrow_buffer::BooleanBuffer;
use deltaic_sql::plan::{Column, JoinKind, StreamJoin};
use deltaic_storage::state::{KeyspaceReader, Shard};
use deltaic_vector::{BATCH_ROWS, Batch, DataType, RowCodec, Rows};
use rayon::prelude::*;
use roaring::RoaringTreemap;

use super::SideArrivals;
use crate::expression::{Expression, Scope, evaluate_all};
use crate::operators::aggregate::aggregate;
use crate::operators::buffer::Buffer;
use crate::pipeline::Pipeline;
use crate::records::{Record, RecordBuffer, ShardedRecords, encode};
use crate::stream::Pass;
use crate::stream::keyspaces::{NEVER, scan_due, time_key, time_of};
use crate::stream::watermark::{greatest, times};
use crate::{Error, Result};

pub(in crate::stream) const PARTS: [[&str; 2]; 2] =
    [["left rows", "left unmatched"], ["right rows", "right unmatched"]];

pub(super) struct Side<'p> {
    pass: Pass<'p>,
    plan: &'p StreamJoin,
    /// 0 for the left one.
    at: usize,
    /// The stored ones, and then the row's number if it has one.
    columns: Vec<Column>,
    keys: Vec<Expression>,
    expiry: Option<(Expression, i64)>,
    key_codec: RowCodec,
    row_codec: RowCodec,
}

impl<'p> Side<'p> {
    pub fn new(pass: Pass<'p>, plan: &'p StreamJoin, at: usize) -> Self {
        let stored = &plan.sides[at].rows.columns;
        let scope = Scope::new(stored, pass.execution.context);
        let mut side = Self {
            pass,
            plan,
            at,
            columns: stored.clone(),
            keys: plan.keys_of(at).map(|key| scope.compile(key)).collect(),
            expiry: plan.sides[at].expiry.as_ref().map(|(time, slack)| (scope.compile(time), *slack)),
            key_codec: RowCodec::keys(plan.keys_of(at).map(|key| key.data_type.clone())),
            row_codec: RowCodec::exact(stored.iter().map(|column| column.data_type.clone())),
        };
        if side.is_numbered() {
            side.columns.push(Column::unnamed(at as u32, &DataType::BigInt));
        }
        side
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// How many columns it stores.
    pub fn width(&self) -> usize {
        self.plan.sides[self.at].rows.columns.len()
    }

    /// Whether it matters which of its rows have matched.
    pub fn is_numbered(&self) -> bool {
        self.plan.pads(self.at) || self.matches_once()
    }

    pub fn has_stored(&self) -> bool {
        self.pass.has_stored(PARTS[self.at][0])
    }

    /// Those of this pass that are in time.
    pub fn new_rows(&self) -> Result<Pipeline<'p>> {
        let (pass, side) = (self.pass, &self.plan.sides[self.at]);
        let (mut rows, scope) =
            (pass.execution.query(&side.rows)?, Scope::new(&side.rows.columns, pass.execution.context));
        if let Some(time) = &side.time {
            rows = pass.drop_late(rows, time, &scope);
        }
        Ok(match &side.expiry {
            Some((time, _)) => pass.drop_timeless(rows, time, &scope),
            None => rows,
        })
    }

    pub fn last_expiry(&self, rows: &Batch) -> Result<i64> {
        let Some((time, slack)) = &self.expiry else { return Ok(NEVER) };
        Ok(greatest(&times(time, rows)?).saturating_add(*slack))
    }

    pub fn distinct_keys(&self, rows: Pipeline) -> Result<ShardedRecords> {
        let execution = self.pass.execution;
        let keys = self.plan.keys_of(self.at).map(|key| (Column::unnamed(0, &key.data_type), key.clone()));
        let input = (rows, self.columns.iter().collect());
        let keys = aggregate(&Vec::from_iter(keys), &[], input, execution.context, &execution.memory)?;
        let [keys] = self.pass.gather(keys, |keys, [records]| {
            let keys = encode(&self.key_codec, keys.columns(), keys.rows());
            keys.iter().try_for_each(|key| records.push(Shard::of(key), Record { key, tag: &[], values: &[] }))
        })?;
        Ok(ShardedRecords::new(keys))
    }

    /// Puts the stored rows that have one of `keys` into `fetched`.
    pub fn fetch(&self, keys: &ShardedRecords, fetched: &Buffer) -> Result<()> {
        self.read(
            PARTS[self.at][0],
            |stored, shard, found| {
                let keys = keys.take(shard)?;
                let keys: Vec<_> = keys.sorted().into_iter().map(|record| record.key).collect();
                stored.scan_prefixes(shard, &keys, found)
            },
            |rank, rows| fetched.push(rank, rows),
        )
    }

    /// Stores the new rows that stay after `until`, and emits all that leave by then and are to be padded.
    pub fn settle(&self, arrivals: &SideArrivals, until: i64, emitted: &Buffer) -> Result<()> {
        let (pass, parts, matched) = (self.pass, PARTS[self.at], &std::mem::take(&mut *arrivals.matched.lock()));
        let mut records = pass.gather(arrivals.waiting.rows(), |rows, records| {
            let (expiries, is_matched) = (self.expiries(rows)?, self.among(rows, matched));
            let stays = BooleanBuffer::collect_bool(rows.rows(), |row| expiries[row] > until);
            if self.plan.pads(self.at) {
                self.pad(0, &filter(rows, !&(&stays | &is_matched))?, emitted)?;
            }
            let stays = if self.matches_once() { &stays & &!&is_matched } else { stays };
            self.store(&filter(rows, stays)?, matched, records)
        })?;
        arrivals.waiting.forget_until(NEVER);
        if self.is_numbered() {
            let hidden = pass.gather(arrivals.fetched.rows(), |rows, records| {
                self.hide(&filter(rows, self.among(rows, matched))?, records)
            })?;
            records.iter_mut().zip(hidden).for_each(|(records, hidden)| records.extend(hidden));
        }

        let records = records.map(ShardedRecords::new);
        pass.write_layers(parts, records.iter().map(ShardedRecords::len).sum(), |shard, runs| {
            for (records, run) in records.iter().zip(runs) {
                for Record { key, tag, values } in records.take(shard)?.sorted() {
                    run.put_until(shard, key, time_of(tag), values)?;
                }
            }
            Ok(())
        })?;
        if self.plan.pads(self.at) {
            let leaving = (pass.late_until(), until);
            self.read(
                parts[1],
                |stored, shard, found| scan_due(stored, shard, leaving, found),
                |rank, rows| self.pad(rank, rows, emitted),
            )?;
        }
        parts.into_iter().for_each(|part| pass.expire(part, until));
        Ok(())
    }

    fn matches_once(&self) -> bool {
        self.plan.kind == JoinKind::Semi && self.at == 0
    }

    fn store(&self, rows: &Batch, matched: &RoaringTreemap, [by_key, unmatched]: &mut [RecordBuffer; 2]) -> Result<()> {
        let values = encode(&self.row_codec, &rows.columns()[..self.width()], rows.rows());
        for (entry, values) in self.entries(rows)?.iter().zip(values.iter()) {
            entry.put_by_key(values, by_key)?;
            if self.plan.pads(self.at) && !matched.contains(entry.number) {
                entry.put_by_time(values, unmatched)?;
            }
        }
        Ok(())
    }

    /// For stored rows that have matched.
    fn hide(&self, rows: &Batch, [by_key, unmatched]: &mut [RecordBuffer; 2]) -> Result<()> {
        self.entries(rows)?.iter().try_for_each(|entry| match self.matches_once() {
            true => entry.put_by_key(&[], by_key),
            false => entry.put_by_time(&[], unmatched),
        })
    }

    fn entries(&self, rows: &Batch) -> Result<Entries> {
        if rows.is_empty() {
            return Ok(Entries::default());
        }
        let keys = evaluate_all(&self.keys, rows)?;
        let strict = keys.iter().zip(&self.plan.keys).filter(|(_, key)| !key.nulls_match);
        let nulls = strict.filter_map(|(values, _)| values.logical_nulls());
        let can_match = nulls.fold(BooleanBuffer::new_set(rows.rows()), |all, nulls| &all & nulls.inner());
        let numbers = match self.numbers(rows) {
            Some(numbers) => numbers.iter().map(|&number| number as u64).collect(),
            None => (self.pass.stream.number_rows(rows.rows())..).take(rows.rows()).collect(),
        };
        let keys = encode(&self.key_codec, &keys, rows.rows());
        Ok(Entries { keys, can_match: can_match.iter().collect(), numbers, expiries: self.expiries(rows)? })
    }

    fn numbers<'b>(&self, rows: &'b Batch) -> Option<&'b [i64]> {
        Some(rows.columns().get(self.width())?.as_primitive::<Int64Type>().values())
    }

    fn among(&self, rows: &Batch, matched: &RoaringTreemap) -> BooleanBuffer {
        match self.numbers(rows) {
            Some(numbers) => numbers.iter().map(|&number| matched.contains(number as u64)).collect(),
            None => BooleanBuffer::new_unset(rows.rows()),
        }
    }

    fn expiries(&self, rows: &Batch) -> Result<Vec<i64>> {
        let Some((time, slack)) = &self.expiry else { return Ok(vec![NEVER; rows.rows()]) };
        Ok(times(time, rows)?.values().iter().map(|time| time.saturating_add(*slack)).collect())
    }

    /// Emits `rows` with NULL for the other side.
    fn pad(&self, rank: i64, rows: &Batch, emitted: &Buffer) -> Result<()> {
        let other = self.plan.sides[1 - self.at].rows.columns.iter();
        let nulls: Vec<_> = other.map(|column| new_null_array(&column.data_type.to_arrow(), rows.rows())).collect();
        let own = &rows.columns()[..self.width()];
        let columns = if self.at == 0 { [own, &nulls] } else { [&nulls, own] };
        emitted.push(rank, &Batch::new(columns.concat(), rows.rows()))
    }

    /// Has `scan` find entries in each shard of a keyspace, and hands `take` their rows, with the shard as a rank.
    fn read(
        &self,
        part: &str,
        scan: impl Fn(&KeyspaceReader, Shard, &mut dyn FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> + Sync,
        take: impl Fn(i64, &Batch) -> Result<()> + Sync,
    ) -> Result<()> {
        let stored = self.pass.reader(part);
        Vec::from_iter(Shard::all()).into_par_iter().try_for_each(|shard| {
            let flush = |(rows, numbers): (Rows, Vec<i64>)| {
                self.pass.execution.memory.go_on()?;
                if rows.is_empty() {
                    return Ok(());
                }
                let mut columns = self.row_codec.decode(&Vec::from_iter(rows.iter()))?;
                columns.extend(self.is_numbered().then(|| Arc::new(Int64Array::from(numbers)) as ArrayRef));
                take(shard.index() as i64, &Batch::new(columns, rows.len()))
            };
            let mut found = (Rows::default(), Vec::new());
            scan(&stored, shard, &mut |key, row| {
                if !row.is_empty() {
                    found.0.push(row);
                    found.1.push(i64::from_be_bytes(*key.last_chunk().ok_or(Error::UnreadableState)?));
                }
                if found.0.len() == BATCH_ROWS { flush(std::mem::take(&mut found)) } else { Ok(()) }
            })?;
            flush(found)
        })
    }
}

fn filter(rows: &Batch, kept: BooleanBuffer) -> Result<Batch> {
    Ok(rows.filter(&BooleanArray::new(kept, None))?)
}

/// Where some rows belong in the keyspaces.
#[derive(Default)]
struct Entries {
    keys: Rows,
    can_match: Vec<bool>,
    numbers: Vec<u64>,
    expiries: Vec<i64>,
}

struct Entry<'a> {
    /// `None` if a NULL in it matches nothing.
    key: Option<&'a [u8]>,
    number: u64,
    expiry: i64,
}

impl Entries {
    fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.keys.len()).map(|row| Entry {
            key: self.can_match[row].then(|| self.keys.get(row)),
            number: self.numbers[row],
            expiry: self.expiries[row],
        })
    }
}

impl Entry<'_> {
    fn put_by_key(&self, values: &[u8], records: &mut RecordBuffer) -> Result<()> {
        self.key.map_or(Ok(()), |key| self.put(Shard::of(key), key, values, records))
    }

    fn put_by_time(&self, values: &[u8], records: &mut RecordBuffer) -> Result<()> {
        self.put(Shard::of(&self.number.to_be_bytes()), &time_key(self.expiry), values, records)
    }

    fn put(&self, shard: Shard, prefix: &[u8], values: &[u8], records: &mut RecordBuffer) -> Result<()> {
        let key = [prefix, &self.number.to_be_bytes()].concat();
        records.push(shard, Record { key: &key, tag: &time_key(self.expiry), values })
    }
}
