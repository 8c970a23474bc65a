//! Rows to columns. Each row has a cursor, which decoding a column moves past that column's value.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, LargeBinaryArray, LargeStringArray, ListArray,
    MapArray, NullArray, PrimitiveArray, StringViewArray, StructArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType as Arrow};

use super::{PRESENT, fixed_width};
use crate::{DataType, Field, Result};

pub(super) fn column(cursors: &mut [&[u8]], data_type: &DataType) -> Result<ArrayRef> {
    let present = BooleanBuffer::collect_bool(cursors.len(), |row| cursors[row].split_off_first() == Some(&PRESENT));
    let nulls = Some(NullBuffer::new(present.clone())).filter(|nulls| nulls.null_count() > 0);
    macro_rules! integers {
        ($arrow:ty, $native:ty) => {
            fixed::<$arrow, _>(cursors, &present, nulls, data_type, |bytes| {
                <$native>::from_be_bytes(bytes) ^ <$native>::MIN
            })
        };
    }
    macro_rules! floats {
        ($arrow:ty, $native:ty, $signed:ty) => {
            fixed::<$arrow, _>(cursors, &present, nulls, data_type, |bytes| {
                let bits = <$signed>::from_be_bytes(bytes);
                <$native>::from_bits((if bits < 0 { bits ^ <$signed>::MIN } else { !bits }).cast_unsigned())
            })
        };
    }
    Ok(match data_type {
        DataType::Void => Arc::new(NullArray::new(cursors.len())),
        DataType::Boolean => {
            let value = |row| present.value(row) && cursors[row].split_off_first() == Some(&1);
            Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(present.len(), value), nulls))
        }
        DataType::TinyInt => integers!(Int8Type, i8),
        DataType::SmallInt => integers!(Int16Type, i16),
        DataType::Int => integers!(Int32Type, i32),
        DataType::Date => integers!(Date32Type, i32),
        DataType::BigInt => integers!(Int64Type, i64),
        DataType::Timestamp | DataType::TimestampNtz => integers!(TimestampMicrosecondType, i64),
        DataType::Decimal { .. } => integers!(Decimal128Type, i128),
        DataType::Float => floats!(Float32Type, f32, i32),
        DataType::Double => floats!(Float64Type, f64, i64),
        DataType::String => {
            let (ends, mut bytes) = terminated(cursors, &present, |stored, out| out.extend_from_slice(stored));
            bytes.iter_mut().for_each(|byte| *byte = byte.wrapping_sub(1));
            Arc::new(StringViewArray::from(&LargeStringArray::try_new(ends, bytes.into(), nulls)?))
        }
        DataType::Binary => {
            let (ends, bytes) = terminated(cursors, &present, unescape);
            Arc::new(BinaryViewArray::from(&LargeBinaryArray::try_new(ends, bytes.into(), nulls)?))
        }
        DataType::Struct(fields) => {
            let columns = members(cursors, &present, fields.iter().map(|field| &field.data_type))?;
            let fields = fields.iter().map(Field::to_arrow).collect();
            Arc::new(StructArray::try_new_with_length(fields, columns, nulls, cursors.len())?)
        }
        DataType::YearMonthInterval(_)
        | DataType::DayTimeInterval(_)
        | DataType::CalendarInterval
        | DataType::Variant => {
            data_type.assemble(members(cursors, &present, data_type.parts().iter().map(|(_, part)| part))?, nulls)
        }
        DataType::Array(element) => {
            let (offsets, mut elements) = split_elements(cursors, &present, &[element])?;
            let Arrow::List(field) = data_type.to_arrow() else { unreachable!("an array is a list") };
            Arc::new(ListArray::try_new(field, offsets, column(&mut elements, element)?, nulls)?)
        }
        DataType::Map(key, value) => {
            let (offsets, mut entries) = split_elements(cursors, &present, &[key, value])?;
            let Arrow::Map(field, _) = data_type.to_arrow() else { unreachable!("a map is a map") };
            let Arrow::Struct(pair) = field.data_type().clone() else { unreachable!("an entry is a struct") };
            let entries =
                StructArray::try_new(pair, vec![column(&mut entries, key)?, column(&mut entries, value)?], None)?;
            Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?)
        }
    })
}

fn members<'a>(
    cursors: &mut [&[u8]],
    present: &BooleanBuffer,
    types: impl Iterator<Item = &'a DataType>,
) -> Result<Vec<ArrayRef>> {
    // A NULL struct has no bytes for its fields, and an empty cursor reads as NULL.
    let mut inner: Vec<_> =
        cursors.iter().zip(present).map(|(&rest, present)| if present { rest } else { &[] }).collect();
    let columns = types.map(|data_type| column(&mut inner, data_type)).collect();
    present.set_indices().for_each(|row| cursors[row] = inner[row]);
    columns
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    cursors: &mut [&[u8]],
    present: &BooleanBuffer,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
    decode: impl Fn([u8; N]) -> T::Native,
) -> ArrayRef {
    let values = cursors.iter_mut().zip(present).map(|(cursor, present)| match cursor.split_first_chunk() {
        Some((bytes, rest)) if present => {
            *cursor = rest;
            decode(*bytes)
        }
        _ => T::Native::default(),
    });
    Arc::new(PrimitiveArray::<T>::new(values.collect(), nulls).with_data_type(data_type.to_arrow()))
}

/// The values in one buffer, which can be checked all at once, and where each lies there.
fn terminated(
    cursors: &mut [&[u8]],
    present: &BooleanBuffer,
    restore: impl Fn(&[u8], &mut Vec<u8>),
) -> (OffsetBuffer<i64>, Vec<u8>) {
    let stored =
        cursors.iter_mut().zip(present).map(|(cursor, present)| if present { take_terminated(cursor) } else { &[] });
    let stored: Vec<_> = stored.collect();
    let mut bytes = Vec::with_capacity(stored.iter().map(|value| value.len()).sum());
    let ends = stored.into_iter().map(|value| {
        restore(value, &mut bytes);
        bytes.len() as i64
    });
    (OffsetBuffer::new([0].into_iter().chain(ends).collect()), bytes)
}

fn take_terminated<'a>(cursor: &mut &'a [u8]) -> &'a [u8] {
    let (value, rest) = cursor.split_at(memchr::memchr(0, cursor).unwrap_or(cursor.len()));
    *cursor = rest.get(1..).unwrap_or_default();
    value
}

fn unescape(stored: &[u8], out: &mut Vec<u8>) {
    let mut bytes = stored.iter();
    while let Some(&byte) = bytes.next() {
        out.push(if byte == 1 { bytes.next().map_or(0, |next| next.wrapping_sub(1)) } else { byte });
    }
}

/// A cursor for each element of each row, and where each row's elements start.
fn split_elements<'a>(
    cursors: &mut [&'a [u8]],
    present: &BooleanBuffer,
    parts: &[&DataType],
) -> Result<(OffsetBuffer<i32>, Vec<&'a [u8]>)> {
    let (mut offsets, mut elements) = (vec![0], Vec::new());
    for (cursor, present) in cursors.iter_mut().zip(present) {
        while present && cursor.split_off_first() == Some(&PRESENT) {
            elements.push(*cursor);
            parts.iter().for_each(|part| skip(cursor, part));
        }
        offsets.push(i32::try_from(elements.len()).map_err(|_| ArrowError::OffsetOverflowError(elements.len()))?);
    }
    Ok((OffsetBuffer::new(offsets.into()), elements))
}

pub(super) fn skip(cursor: &mut &[u8], data_type: &DataType) {
    if cursor.split_off_first() != Some(&PRESENT) {
        return;
    }
    let mut skip_elements = |parts: &[&DataType]| {
        while cursor.split_off_first() == Some(&PRESENT) {
            parts.iter().for_each(|part| skip(cursor, part));
        }
    };
    match (data_type, fixed_width(data_type)) {
        (DataType::Array(element), _) => skip_elements(&[element]),
        (DataType::Map(key, value), _) => skip_elements(&[key, value]),
        (DataType::Struct(fields), _) => fields.iter().for_each(|field| skip(cursor, &field.data_type)),
        _ if !data_type.parts().is_empty() => data_type.parts().iter().for_each(|(_, part)| skip(cursor, part)),
        (_, Some(width)) => *cursor = cursor.get(width..).unwrap_or_default(),
        (_, None) => _ = take_terminated(cursor),
    }
}
