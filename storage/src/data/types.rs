//! From the types of a Parquet file to the engine's. Each of Spark's types has exactly one Arrow type there.

use std::sync::Arc;

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Fields, TimeUnit};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::schema::types::ColumnDescPtr;

/// A wanted field that has this in its metadata is found in a file by its Parquet field id, not by its name.
pub(crate) const FOUND_BY_ID: &str = "deltaic.foundById";
/// The engine marks a variant so, in the metadata of its struct's first field.
const VARIANT_MARK: (&str, &str) = ("deltaic.type", "variant");

pub(crate) fn variant() -> DataType {
    let [metadata, value] = ["metadata", "value"].map(|name| Field::new(name, DataType::BinaryView, true));
    DataType::Struct(vec![metadata.with_metadata([VARIANT_MARK]), value].into())
}

pub(crate) fn is_variant(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    fields.first().and_then(|first| first.metadata().get(VARIANT_MARK.0)).is_some_and(|mark| mark == VARIANT_MARK.1)
}

pub(crate) fn list_of(element: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", element, true)))
}

pub(crate) fn map_of(key: DataType, value: DataType) -> DataType {
    let pair = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new_struct("key_value", pair, false)), false)
}

pub(crate) fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// The field of exactly that name, or else of that name in any letter case.
pub(crate) fn find_field(fields: &Fields, name: &str) -> Option<usize> {
    let lower = |name| str::chars(name).flat_map(char::to_lowercase);
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(|field| lower(field.name()).eq(lower(name))))
}

/// The one of a file's `stored` fields that holds `wanted`.
pub(super) fn find_stored(stored: &Fields, wanted: &Field) -> Option<usize> {
    fn id(field: &Field) -> Option<&String> {
        field.metadata().get(PARQUET_FIELD_ID_META_KEY)
    }
    if wanted.metadata().contains_key(FOUND_BY_ID) {
        return stored.iter().position(|field| id(field) == id(wanted));
    }
    find_field(stored, wanted.name())
}

/// How many Parquet columns hold a value of this type.
pub(crate) fn leaf_count(data_type: &DataType) -> usize {
    match data_type {
        DataType::List(inner) | DataType::Map(inner, _) => leaf_count(inner.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        _ => 1,
    }
}

/// What to ask the decoder for in place of its default, `field`: views, which point into the pages, and
/// microseconds for INT96, whose nanoseconds would overflow. `leaves` are the file's columns from this field on.
pub(super) fn decoded_field<'a>(field: &Field, leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(element) => DataType::List(decoded_field(element, leaves)),
        DataType::Map(entry, sorted) => DataType::Map(decoded_field(entry, leaves), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| decoded_field(field, leaves)).collect()),
        leaf => match (leaf, leaves.next()) {
            (DataType::Timestamp(..), Some(column)) if column.physical_type() == PhysicalType::INT96 => timestamp(),
            (DataType::Binary, Some(column)) if column.converted_type() == ConvertedType::ENUM => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            (DataType::Utf8, _) => DataType::Utf8View,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.clone().with_data_type(data_type))
}

/// The engine's field for a decoded one. A type that Spark lacks stays as it is.
pub(super) fn engine_field(decoded: &FieldRef) -> Field {
    Field::new(decoded.name(), engine_type(decoded.data_type()), true)
}

fn engine_type(decoded: &DataType) -> DataType {
    match decoded {
        DataType::UInt8 => DataType::Int16,
        DataType::UInt16 => DataType::Int32,
        DataType::UInt32 => DataType::Int64,
        DataType::UInt64 => DataType::Decimal128(20, 0),
        DataType::Float16 => DataType::Float32,
        DataType::Decimal256(precision @ ..=DECIMAL128_MAX_PRECISION, scale) => {
            DataType::Decimal128(*precision, *scale)
        }
        DataType::FixedSizeBinary(_) => DataType::BinaryView,
        DataType::Timestamp(_, Some(_)) => timestamp(),
        DataType::Timestamp(_, None) => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::List(element) => list_of(engine_type(element.data_type())),
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                map_of(engine_type(pair[0].data_type()), engine_type(pair[1].data_type()))
            }
            _ => decoded.clone(),
        },
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(engine_field).collect()),
        _ => decoded.clone(),
    }
}
