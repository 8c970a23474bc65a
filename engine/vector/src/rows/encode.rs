//! Columns to rows, a column at a time: one pass sizes the rows, and a second fills them.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::{Floats, NULL, NULL_GREATEST, PRESENT, Rows, SortOrder, fixed_width};
use crate::DataType;

pub(super) fn rows<'a>(
    columns: impl Iterator<Item = (&'a ArrayRef, &'a DataType, SortOrder, Floats)>,
    rows: usize,
    out: &mut Rows,
) {
    let columns: Vec<_> =
        columns.map(|(array, data_type, order, floats)| Column::new(array, data_type, order, floats)).collect();
    let first = out.ends.len();
    out.ends.resize(first + rows, columns.len());
    let cursors = &mut out.ends[first..];
    columns.iter().for_each(|column| column.add_sizes(cursors));

    // Each size becomes its row's start, which writing moves to the row's end.
    let mut end = out.bytes.len();
    for cursor in cursors.iter_mut() {
        let start = end;
        end += std::mem::replace(cursor, start);
    }
    out.bytes.resize(end, 0);
    for column in &columns {
        let starts = column.order.descending.then(|| cursors.to_vec());
        column.write(&mut out.bytes, cursors);
        for (&start, &end) in starts.iter().flatten().zip(&*cursors) {
            out.bytes[start..end].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
}

struct Column<'a> {
    array: &'a ArrayRef,
    data_type: &'a DataType,
    nulls: Option<NullBuffer>,
    order: SortOrder,
    floats: Floats,
    /// For a type that is rare in keys, each value's bytes, made beforehand.
    prepared: Option<Rows>,
}

impl<'a> Column<'a> {
    fn new(array: &'a ArrayRef, data_type: &'a DataType, order: SortOrder, floats: Floats) -> Self {
        let prepared = match data_type {
            DataType::Binary => Some(escaped(array)),
            DataType::Struct(fields) => {
                let types = fields.iter().map(|field| &field.data_type);
                Some(nested(array.as_struct().columns().iter().zip(types), array.len(), floats))
            }
            DataType::Array(element) => {
                let list = array.as_list::<i32>();
                Some(sequences(&[(list.values(), element)], list.offsets(), floats))
            }
            DataType::Map(key, value) => {
                let map = array.as_map();
                Some(sequences(&[(map.keys(), key), (map.values(), value)], map.offsets(), floats))
            }
            _ if !data_type.parts().is_empty() => {
                let types = data_type.parts().iter().map(|(_, part)| part);
                Some(nested(array.as_struct().columns().iter().zip(types), array.len(), floats))
            }
            _ => None,
        };
        Self { array, data_type, nulls: array.logical_nulls(), order, floats, prepared }
    }

    fn add_sizes(&self, sizes: &mut [usize]) {
        match (&self.prepared, fixed_width(self.data_type)) {
            (Some(prepared), _) => self.add_each(sizes, |row| prepared.get(row).len()),
            (None, Some(width)) => self.add_each(sizes, |_| width),
            (None, None) => {
                // A view starts with its string's length.
                let views = self.array.as_string_view().views();
                self.add_each(sizes, |row| views[row] as u32 as usize + 1);
            }
        }
    }

    fn add_each(&self, sizes: &mut [usize], size: impl Fn(usize) -> usize) {
        match &self.nulls {
            None => sizes.iter_mut().enumerate().for_each(|(row, total)| *total += size(row)),
            Some(nulls) => nulls.valid_indices().for_each(|row| sizes[row] += size(row)),
        }
    }

    fn write(&self, bytes: &mut [u8], cursors: &mut [usize]) {
        macro_rules! integers {
            ($arrow:ty, $native:ty) => {
                self.write_fixed::<$arrow, _>(bytes, cursors, |value| (value ^ <$native>::MIN).to_be_bytes())
            };
        }
        macro_rules! floats {
            ($arrow:ty, $native:ty, $signed:ty) => {
                self.write_fixed::<$arrow, _>(bytes, cursors, |value| {
                    let value = match self.floats {
                        Floats::Canonical if value.is_nan() => <$native>::NAN.abs(),
                        Floats::Canonical => value + 0.0,
                        Floats::Exact => value,
                    };
                    let bits = value.to_bits().cast_signed();
                    (if bits < 0 { !bits } else { bits ^ <$signed>::MIN }).to_be_bytes()
                })
            };
        }
        match self.data_type {
            DataType::Boolean => {
                let values = self.array.as_boolean();
                self.write_each(bytes, cursors, |row, out| copy(&[u8::from(values.value(row))], out));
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
                let values = self.array.as_string_view();
                self.write_each(bytes, cursors, |row, out| {
                    let text = values.value(row).as_bytes();
                    match text.len() {
                        16.. => copy_plus_one::<16>(text, out),
                        4.. => copy_plus_one::<4>(text, out),
                        1.. => copy_plus_one::<1>(text, out),
                        0 => {}
                    }
                    text.len() + 1
                });
            }
            DataType::Void
            | DataType::Binary
            | DataType::Struct(_)
            | DataType::Array(_)
            | DataType::Map(..)
            | DataType::YearMonthInterval(_)
            | DataType::DayTimeInterval(_)
            | DataType::CalendarInterval
            | DataType::Variant => {
                let prepared = self.prepared.as_ref();
                self.write_each(bytes, cursors, |row, out| prepared.map_or(0, |values| copy(values.get(row), out)));
            }
        }
    }

    fn write_fixed<T: ArrowPrimitiveType, const N: usize>(
        &self,
        bytes: &mut [u8],
        cursors: &mut [usize],
        encode: impl Fn(T::Native) -> [u8; N],
    ) {
        let values = self.array.as_primitive::<T>().values();
        self.write_each(bytes, cursors, |row, out| copy(&encode(values[row]), out));
    }

    /// `value` writes one row's value into zeroed bytes, and says how many it took.
    fn write_each(&self, bytes: &mut [u8], cursors: &mut [usize], value: impl Fn(usize, &mut [u8]) -> usize) {
        let null = if self.order.nulls_first == self.order.descending { NULL_GREATEST } else { NULL };
        for (row, cursor) in cursors.iter_mut().enumerate() {
            if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                bytes[*cursor] = null;
                *cursor += 1;
            } else {
                bytes[*cursor] = PRESENT;
                *cursor += 1 + value(row, &mut bytes[*cursor + 1..]);
            }
        }
    }
}

#[inline]
fn copy(value: &[u8], out: &mut [u8]) -> usize {
    out[..value.len()].copy_from_slice(value);
    value.len()
}

/// In pieces of `N` bytes, of which `text` has at least one. The last may overlap, so no loop is left for a tail.
#[inline]
fn copy_plus_one<const N: usize>(text: &[u8], out: &mut [u8]) {
    let (out, plus_one) = (&mut out[..text.len()], |piece: &[u8; N]| piece.map(|byte| byte.wrapping_add(1)));
    out.as_chunks_mut().0.iter_mut().zip(text.as_chunks().0).for_each(|(out, piece)| *out = plus_one(piece));
    if let (Some(out), Some(piece)) = (out.last_chunk_mut(), text.last_chunk()) {
        *out = plus_one(piece);
    }
}

fn nested<'a>(columns: impl Iterator<Item = (&'a ArrayRef, &'a DataType)>, count: usize, floats: Floats) -> Rows {
    let mut out = Rows::default();
    rows(columns.map(|(array, data_type)| (array, data_type, SortOrder::ASCENDING, floats)), count, &mut out);
    out
}

fn sequences(columns: &[(&ArrayRef, &DataType)], offsets: &OffsetBuffer<i32>, floats: Floats) -> Rows {
    // A slice of a list shares the whole list's elements.
    let first = offsets[0] as usize;
    let count = offsets[offsets.len() - 1] as usize - first;
    let used: Vec<_> = columns.iter().map(|(array, _)| array.slice(first, count)).collect();
    let elements = nested(used.iter().zip(columns.iter().map(|(_, data_type)| *data_type)), count, floats);
    let mut out = Rows::default();
    for bounds in offsets.windows(2) {
        for element in bounds[0] as usize..bounds[1] as usize {
            out.bytes.push(PRESENT);
            out.bytes.extend_from_slice(elements.get(element - first));
        }
        out.push(&[0]);
    }
    out
}

fn escaped(array: &ArrayRef) -> Rows {
    let mut out = Rows::default();
    for value in array.as_binary_view() {
        for &byte in value.unwrap_or_default() {
            match byte {
                0 | 1 => out.bytes.extend([1, byte + 1]),
                _ => out.bytes.push(byte),
            }
        }
        out.push(&[0]);
    }
    out
}
