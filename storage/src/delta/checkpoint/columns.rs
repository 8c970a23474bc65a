//! Actions as the columns of a checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int32Array, Int64Array, ListArray, MapArray, StringViewArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use crate::data::{list_of, map_of};
use crate::delta::action::{AppTransaction, Domain, Metadata, TextMap};
use crate::delta::protocol::Protocol;
use crate::delta::{AddFile, DeletionVector, RemoveFile};

pub(super) fn protocols(rows: &[&Protocol]) -> ArrayRef {
    record([
        ("minReaderVersion", ints(rows, |row| Some(row.min_reader_version))),
        ("minWriterVersion", ints(rows, |row| Some(row.min_writer_version))),
        ("readerFeatures", lists(rows, |row| row.reader_features.as_ref())),
        ("writerFeatures", lists(rows, |row| row.writer_features.as_ref())),
    ])
}

pub(super) fn metadata(rows: &[&Metadata]) -> ArrayRef {
    let format = record([
        ("provider", texts(rows, |row| Some(&row.format.provider))),
        ("options", maps(rows, |row| Some(entries(&row.format.options)))),
    ]);
    record([
        ("id", texts(rows, |row| Some(&row.id))),
        ("name", texts(rows, |row| row.name.as_deref())),
        ("description", texts(rows, |row| row.description.as_deref())),
        ("format", format),
        ("schemaString", texts(rows, |row| Some(&row.schema_string))),
        ("partitionColumns", lists(rows, |row| Some(&row.partition_columns))),
        ("configuration", maps(rows, |row| Some(entries(&row.configuration)))),
        ("createdTime", longs(rows, |row| row.created_time)),
    ])
}

pub(super) fn transactions(rows: &[&AppTransaction]) -> ArrayRef {
    record([
        ("appId", texts(rows, |row| Some(&row.app_id))),
        ("version", longs(rows, |row| Some(row.version))),
        ("lastUpdated", longs(rows, |row| row.last_updated)),
    ])
}

pub(super) fn domains(rows: &[&Domain]) -> ArrayRef {
    record([
        ("domain", texts(rows, |row| Some(&row.domain))),
        ("configuration", texts(rows, |row| Some(&row.configuration))),
        ("removed", flags(rows, |row| Some(row.removed))),
    ])
}

/// `has_text` is whether statistics are there as JSON. `more` are members that have a row for each of `rows`.
pub(super) fn adds(rows: &[&AddFile], has_text: bool, more: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let mut members = vec![
        ("path", texts(rows, |row| Some(&row.path))),
        ("partitionValues", maps(rows, |row| Some(nullable_entries(&row.partition_values)))),
        ("size", longs(rows, |row| Some(row.size.cast_signed()))),
        ("modificationTime", longs(rows, |row| Some(row.modification_time))),
        ("dataChange", flags(rows, |_| Some(false))),
        ("tags", maps(rows, |row| row.tags.as_ref().map(nullable_entries))),
        ("clusteringProvider", texts(rows, |row| row.clustering_provider.as_deref())),
        ("deletionVector", vectors(&Vec::from_iter(rows.iter().map(|row| row.deletion_vector.as_ref())))),
    ];
    members.extend(has_text.then(|| ("stats", texts(rows, |row| row.stats.as_deref()))));
    members.extend(more);
    nullable_record(members, None)
}

pub(super) fn removes(rows: &[&RemoveFile]) -> ArrayRef {
    record([
        ("path", texts(rows, |row| Some(&row.path))),
        ("deletionTimestamp", longs(rows, |row| row.deletion_timestamp)),
        ("dataChange", flags(rows, |_| Some(false))),
        ("extendedFileMetadata", flags(rows, |row| row.extended_file_metadata)),
        ("partitionValues", maps(rows, |row| row.partition_values.as_ref().map(nullable_entries))),
        ("size", longs(rows, |row| row.size.map(u64::cast_signed))),
        ("deletionVector", vectors(&Vec::from_iter(rows.iter().map(|row| row.deletion_vector.as_ref())))),
    ])
}

fn vectors(rows: &[Option<&DeletionVector>]) -> ArrayRef {
    let fields = vec![
        ("storageType", texts(rows, |row| Some(&row?.storage_type))),
        ("pathOrInlineDv", texts(rows, |row| Some(&row?.path_or_inline_dv))),
        ("offset", ints(rows, |row| row?.offset.map(u32::cast_signed))),
        ("sizeInBytes", ints(rows, |row| Some(row?.size_in_bytes.cast_signed()))),
        ("cardinality", longs(rows, |row| Some(row?.cardinality.cast_signed()))),
    ];
    nullable_record(fields, Some(rows.iter().map(Option::is_some).collect()))
}

fn record<const N: usize>(fields: [(&str, ArrayRef); N]) -> ArrayRef {
    nullable_record(fields.into(), None)
}

pub(super) fn nullable_record(fields: Vec<(&str, ArrayRef)>, nulls: Option<NullBuffer>) -> ArrayRef {
    let described = fields.iter().map(|(name, values)| Field::new(*name, values.data_type().clone(), true)).collect();
    Arc::new(StructArray::new(described, fields.into_iter().map(|(_, values)| values).collect(), nulls))
}

fn texts<'a, T: Copy>(rows: &[T], get: impl Fn(T) -> Option<&'a str>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(rows.iter().copied().map(get)))
}

fn ints<T: Copy>(rows: &[T], get: impl Fn(T) -> Option<i32>) -> ArrayRef {
    Arc::new(Int32Array::from_iter(rows.iter().copied().map(get)))
}

fn longs<T: Copy>(rows: &[T], get: impl Fn(T) -> Option<i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(rows.iter().copied().map(get)))
}

fn flags<T: Copy>(rows: &[T], get: impl Fn(T) -> Option<bool>) -> ArrayRef {
    Arc::new(BooleanArray::from_iter(rows.iter().copied().map(get)))
}

fn lists<'a, T: Copy>(rows: &[T], get: impl Fn(T) -> Option<&'a Vec<String>>) -> ArrayRef {
    let (items, offsets, nulls) = flatten(rows, get);
    let DataType::List(element) = list_of(DataType::Utf8View) else { unreachable!("a list's type is a list") };
    Arc::new(ListArray::new(element, offsets, texts(&items, |item| Some(item)), nulls))
}

type Entry<'a> = (&'a str, Option<&'a str>);

fn maps<'a, T: Copy, I: Iterator<Item = Entry<'a>>>(rows: &[T], get: impl Fn(T) -> Option<I>) -> ArrayRef {
    let (items, offsets, nulls) = flatten(rows, get);
    let DataType::Map(entry, _) = map_of(DataType::Utf8View, DataType::Utf8View) else {
        unreachable!("a map's type is a map")
    };
    let DataType::Struct(pair) = entry.data_type().clone() else { unreachable!("a map's entry is a struct") };
    let sides = vec![texts(&items, |(key, _)| Some(key)), texts(&items, |(_, value)| value)];
    Arc::new(MapArray::new(entry, offsets, StructArray::new(pair, sides, None), nulls, false))
}

fn flatten<T: Copy, I: IntoIterator>(
    rows: &[T],
    get: impl Fn(T) -> Option<I>,
) -> (Vec<I::Item>, OffsetBuffer<i32>, Option<NullBuffer>) {
    let (mut items, mut lengths, mut present) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows.iter().copied().map(get) {
        let before = items.len();
        present.push(row.is_some());
        items.extend(row.into_iter().flatten());
        lengths.push(items.len() - before);
    }
    (items, OffsetBuffer::from_lengths(lengths), Some(present.into()))
}

fn entries(map: &BTreeMap<String, String>) -> impl Iterator<Item = Entry<'_>> {
    map.iter().map(|(key, value)| (key.as_str(), Some(value.as_str())))
}

fn nullable_entries(map: &TextMap) -> impl Iterator<Item = Entry<'_>> {
    map.iter().map(|(key, value)| (key.as_str(), value.as_deref()))
}
