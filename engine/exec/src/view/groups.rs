//! Stored aggregates. A group lies under its encoded key, as:
//!
//! ```text
//! the format of saved accumulators: u8
//! the length of its answers: u32, little-endian
//! its answers, as an encoded row that starts with its number of rows
//! each accumulator, if the aggregate has states
//! ```
//!
//! A group that has gone is no bytes at all.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use deltaic_sql::incremental::StoredAggregate;
use deltaic_sql::plan::Query;
use deltaic_storage::state::{Keyspace, KeyspaceReader, Shard, StateFolder};
use deltaic_vector::{Accumulator, AggregateCall, BATCH_ROWS, Batch, DataType, RowCodec, Rows, SAVED_FORMAT};

use super::change::Change;
use crate::records::{Record, RecordBuffer, ShardedRecords, encode, gather, write_layers};
use crate::{Error, Execution, Result};

/// The tags of a group's records, in the order in which they apply.
const FORGET: &[u8] = &[0];
const GAIN: &[u8] = &[1];
const LOSE: &[u8] = &[2];

/// How a count of zero is encoded.
const NO_ROWS: [u8; 9] = [1, 0x80, 0, 0, 0, 0, 0, 0, 0];

pub(super) fn keyspace(number: usize) -> String {
    format!("aggregate {number}")
}

/// The types of the keys and the answers that others read.
pub(super) fn columns(aggregate: &StoredAggregate) -> Vec<DataType> {
    aggregate.keys.iter().chain(aggregate.calls[1..].iter().map(AggregateCall::returns)).cloned().collect()
}

pub(crate) fn parts(execution: &Execution, parts: &Query, aggregate: &StoredAggregate) -> Result<Vec<RecordBuffer>> {
    let (key_codec, answer_codec) = (RowCodec::keys(aggregate.keys.clone()), answer_codec(aggregate));
    let [records] = gather(execution.query(parts)?, &execution.memory, |batch, [records]| {
        let (keys, rest) = batch.columns().split_at(aggregate.keys.len());
        let (values, is_loss) = (&rest[..aggregate.calls.len()], rest[aggregate.calls.len()].as_boolean());
        let (mut encoded, mut states) = (Rows::default(), Vec::new());
        if aggregate.has_states {
            for row in 0..batch.rows() {
                states.clear();
                values.iter().for_each(|saved| states.extend_from_slice(saved.as_binary_view().value(row)));
                encoded.push(&states);
            }
        } else {
            answer_codec.encode(values, batch.rows(), &mut encoded);
        }
        encode(&key_codec, keys, batch.rows()).iter().enumerate().try_for_each(|(row, key)| {
            let tag = if is_loss.value(row) { LOSE } else { GAIN };
            records.push(Shard::of(key), Record { key, tag, values: encoded.get(row) })
        })
    })?;
    Ok(records)
}

pub(super) fn forgotten(execution: &Execution, keys: &Query, aggregate: &StoredAggregate) -> Result<Vec<RecordBuffer>> {
    let codec = RowCodec::keys(aggregate.keys.clone());
    let [records] = gather(execution.query(keys)?, &execution.memory, |batch, [records]| {
        let keys = encode(&codec, batch.columns(), batch.rows());
        keys.iter().try_for_each(|key| records.push(Shard::of(key), Record { key, tag: FORGET, values: &[] }))
    })?;
    Ok(records)
}

/// Gives `keyspace` a layer of the groups that `records` change, and says by how many the groups have grown.
pub(super) fn merge(
    aggregate: &StoredAggregate,
    records: ShardedRecords,
    keyspace: &mut Keyspace,
    folder: &StateFolder,
    change: Option<&Change>,
) -> Result<i64> {
    let (stored, growth) = (folder.reader(keyspace), AtomicI64::new(0));
    let [runs] = write_layers(folder, records.len(), |shard, [run]| {
        let records = records.take(shard)?;
        let records = records.sorted();
        for groups in Vec::from_iter(records.chunk_by(|a, b| a.key == b.key)).chunks(BATCH_ROWS) {
            let keys: Vec<_> = groups.iter().map(|records| records[0].key).collect();
            let mut before = vec![Vec::new(); keys.len()];
            stored.probe(shard, &keys, |group, bytes| before[group] = bytes.to_vec())?;
            let after = after(aggregate, groups, &before)?;
            let mut rows = Vec::new();
            for ((&key, before), after) in keys.iter().zip(&before).zip(after.iter()).filter(|it| it.0.1 != it.1) {
                run.put(shard, key, after)?;
                let [old, new] = [Group::read(before)?, Group::read(after)?].map(|it| it.map(Group::shown));
                growth.fetch_add(i64::from(new.is_some()) - i64::from(old.is_some()), Relaxed);
                if old != new && change.is_some() {
                    rows.extend(
                        old.map(|old| ([key, old], true)).into_iter().chain(new.map(|new| ([key, new], false))),
                    );
                }
            }
            change.map_or(Ok(()), |change| change.add(rows.into_iter()))?;
        }
        Ok(())
    })?;
    keyspace.push_layer(runs);
    Ok(growth.into_inner())
}

/// The groups of a shard, as rows of [`columns`].
pub(super) fn scan(aggregate: &StoredAggregate, stored: &KeyspaceReader, shard: Shard) -> Result<Vec<Batch>> {
    let mut rows = Rows::default();
    let visit = |key: &[u8], bytes: &[u8]| -> Result<()> {
        Group::read(bytes)?.into_iter().for_each(|group| rows.push(&[key, group.shown()].concat()));
        Ok(())
    };
    stored.scan_range(shard, &[], |_| true, visit)?;
    let codec = RowCodec::exact(columns(aggregate));
    Vec::from_iter(rows.iter()).chunks(BATCH_ROWS).map(|rows| Ok(Batch::new(codec.decode(rows)?, rows.len()))).collect()
}

/// What is to be stored for each of `groups`.
fn after(aggregate: &StoredAggregate, groups: &[&[Record]], before: &[Vec<u8>]) -> Result<Rows> {
    let mut accumulators: Vec<_> = aggregate.calls.iter().map(AggregateCall::accumulator).collect();
    accumulators.iter_mut().for_each(|accumulator| accumulator.grow(groups.len()));
    let kept = |group: usize| Ok::<_, Error>(Group::read(&before[group])?.filter(|_| groups[group][0].tag != FORGET));
    for (group, records) in groups.iter().enumerate().filter(|_| aggregate.has_states) {
        accumulate(&mut accumulators, group, kept(group)?, records)?;
    }
    let answers = accumulators.iter().map(|accumulator| accumulator.finish()).collect::<Result<Vec<_>, _>>()?;
    let answers = encode(&answer_codec(aggregate), &answers, groups.len());

    let (mut after, mut bytes) = (Rows::default(), Vec::new());
    for (group, records) in groups.iter().enumerate() {
        let brought = records.last().filter(|record| record.tag == GAIN).map(|record| record.values);
        let known = kept(group)?.map(|kept| kept.answers).or(brought).filter(|_| !aggregate.has_states);
        let answers = known.unwrap_or(answers.get(group));
        bytes.clear();
        // With no key there is a row even for no rows.
        if aggregate.keys.is_empty() || !answers.starts_with(&NO_ROWS) {
            bytes.push(SAVED_FORMAT);
            bytes.extend((answers.len() as u32).to_le_bytes());
            bytes.extend_from_slice(answers);
            accumulators.iter().filter(|_| aggregate.has_states).for_each(|it| it.save(group, &mut bytes));
        }
        after.push(&bytes);
    }
    Ok(after)
}

fn accumulate(
    accumulators: &mut [Box<dyn Accumulator>],
    group: usize,
    kept: Option<Group>,
    records: &[Record],
) -> Result<()> {
    let brought = records.iter().filter(|record| record.tag != FORGET).map(|record| (record.tag, record.values));
    let mut position = 0;
    for (tag, mut states) in kept.map(|kept| (GAIN, kept.states)).into_iter().chain(brought) {
        let mut each = accumulators.iter_mut();
        match tag {
            GAIN => each.try_for_each(|it| it.load(group, &mut states, &mut position)).ok_or(Error::UnreadableState)?,
            _ => each.try_for_each(|it| it.subtract(group, &mut states)).ok_or(Error::Diverged)?,
        }
    }
    Ok(())
}

fn answer_codec(aggregate: &StoredAggregate) -> RowCodec {
    RowCodec::exact(aggregate.calls.iter().map(|call| call.returns().clone()))
}

#[derive(Clone, Copy)]
struct Group<'a> {
    answers: &'a [u8],
    states: &'a [u8],
}

impl<'a> Group<'a> {
    fn read(bytes: &'a [u8]) -> Result<Option<Self>> {
        let parse = || {
            let (length, rest) = bytes.strip_prefix(&[SAVED_FORMAT])?.split_first_chunk()?;
            let (answers, states) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            (answers.len() >= NO_ROWS.len()).then_some(Self { answers, states })
        };
        if bytes.is_empty() { Ok(None) } else { parse().map(Some).ok_or(Error::UnreadableState) }
    }

    /// Its answers, without its number of rows.
    fn shown(self) -> &'a [u8] {
        &self.answers[NO_ROWS.len()..]
    }
}
