//! `VARIANT`: a value that carries its own type, in the binary encoding that Spark and Parquet share.
//!
//! A variant is two byte strings. The metadata lists the keys of all its objects. The value opens with a byte whose
//! low two bits give the kind, and whose high six say more:
//!
//! | Kind | High bits | Then |
//! | --- | --- | --- |
//! | 0, primitive | Which type | The value, little-endian |
//! | 1, short string | Its length | UTF-8 |
//! | 2, object | Widths of count, ids and offsets | Count, key ids in the keys' order, offsets, values |
//! | 3, array | Widths of count and offsets | Count, offsets, values |
//!
//! A variant is written by this crate or has passed `check`, so reading cannot fail.

mod builder;
mod check;
mod json;
mod parse;
mod schema;

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray};

pub(crate) use builder::Builder;
pub(crate) use schema::Schema;

use crate::cast::Rules;
use crate::decimal::{MAX_PRECISION, power_of_ten};
use crate::kernel::{Args, Input, Output};
use crate::{DataType, Result};

/// A variant, or a value inside one.
#[derive(Clone, Copy)]
pub(crate) struct Variant<'a> {
    metadata: &'a [u8],
    /// May run on past the value's end.
    value: &'a [u8],
}

/// What a variant holds.
#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal { unscaled: i128, scale: u8 },
    Date(i32),
    Timestamp(i64),
    TimestampNtz(i64),
    String(&'a str),
    Binary(&'a [u8]),
    Object(Items<'a>),
    Array(Items<'a>),
}

impl Content<'_> {
    /// The type of a column that holds this; `VARIANT` for an object or an array.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Void,
            Self::Boolean(_) => DataType::Boolean,
            Self::Integer(_) => DataType::BigInt,
            Self::Float(_) => DataType::Float,
            Self::Double(_) => DataType::Double,
            Self::Decimal { scale, .. } => DataType::Decimal { precision: MAX_PRECISION, scale },
            Self::Date(_) => DataType::Date,
            Self::Timestamp(_) => DataType::Timestamp,
            Self::TimestampNtz(_) => DataType::TimestampNtz,
            Self::String(_) => DataType::String,
            Self::Binary(_) => DataType::Binary,
            Self::Object(_) | Self::Array(_) => DataType::Variant,
        }
    }
}

/// The variants that `write` adds, one for each row in which no argument is NULL.
pub(crate) fn build_variants(
    args: &Args,
    rules: Rules,
    write: impl Fn(&mut Builder, usize) -> Result<()>,
) -> Result<ArrayRef> {
    let (mut builder, mut column, nulls) = (Builder::default(), Variant::builder(args.rows), args.nulls());
    for row in 0..args.rows {
        let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        match (!is_null).then(|| builder.build(|out| write(out, row))).transpose() {
            Err(_) if rules == Rules::Try => Variant::push_null(&mut column),
            built => built.push(&mut column)?,
        }
    }
    Ok(Variant::finish(column, &DataType::Variant))
}

const SOUND: &str = "a variant was built here or checked";

const PRIMITIVE: u8 = 0;
const SHORT_STRING: u8 = 1;
const OBJECT: u8 = 2;
const ARRAY: u8 = 3;

/// The types of primitives.
mod tag {
    pub const NULL: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const INT8: u8 = 3;
    pub const INT64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const DECIMAL4: u8 = 8;
    pub const DECIMAL16: u8 = 10;
    pub const DATE: u8 = 11;
    pub const TIMESTAMP: u8 = 12;
    pub const TIMESTAMP_NTZ: u8 = 13;
    pub const FLOAT: u8 = 14;
    pub const BINARY: u8 = 15;
    pub const STRING: u8 = 16;
}

impl<'a> Variant<'a> {
    pub fn content(self) -> Content<'a> {
        self.decode().expect(SOUND).0
    }

    /// The content, and how many bytes the value takes. `None` if the bytes are no value of a known type.
    fn decode(self) -> Option<(Content<'a>, usize)> {
        let (head, rest) = self.value.split_first()?;
        let (kind, info) = (head & 3, head >> 2);
        let number = |width: usize| rest.get(..width).map(signed);
        let sized = || rest.get(4..4 + unsigned(rest, 0, 4)?);
        let (content, length) = match (kind, info) {
            (PRIMITIVE, tag::NULL) => (Content::Null, 0),
            (PRIMITIVE, tag::TRUE | tag::FALSE) => (Content::Boolean(info == tag::TRUE), 0),
            (PRIMITIVE, tag::INT8..=tag::INT64) => {
                let width = 1 << (info - tag::INT8);
                (Content::Integer(number(width)? as i64), width)
            }
            (PRIMITIVE, tag::DECIMAL4..=tag::DECIMAL16) => {
                let width = 4 << (info - tag::DECIMAL4);
                let (unscaled, scale) = (signed(rest.get(1..=width)?), rest[0]);
                let fits = scale <= MAX_PRECISION && unscaled.unsigned_abs() < power_of_ten(MAX_PRECISION) as u128;
                (fits.then_some(Content::Decimal { unscaled, scale })?, width + 1)
            }
            (PRIMITIVE, tag::DOUBLE) => (Content::Double(f64::from_bits(number(8)? as u64)), 8),
            (PRIMITIVE, tag::FLOAT) => (Content::Float(f32::from_bits(number(4)? as u32)), 4),
            (PRIMITIVE, tag::DATE) => (Content::Date(number(4)? as i32), 4),
            (PRIMITIVE, tag::TIMESTAMP) => (Content::Timestamp(number(8)? as i64), 8),
            (PRIMITIVE, tag::TIMESTAMP_NTZ) => (Content::TimestampNtz(number(8)? as i64), 8),
            (PRIMITIVE, tag::BINARY) => (Content::Binary(sized()?), 4 + sized()?.len()),
            (PRIMITIVE, tag::STRING) => (Content::String(text(sized()?)?), 4 + sized()?.len()),
            (PRIMITIVE, _) => return None,
            (SHORT_STRING, _) => (Content::String(text(rest.get(..info.into())?)?), info.into()),
            _ => {
                let (is_large, id_width) =
                    if kind == OBJECT { (info & 16, (info >> 2 & 3) + 1) } else { (info & 4, 0) };
                let (count_width, id_width) = (if is_large == 0 { 1 } else { 4 }, usize::from(id_width));
                let (len, offset_width) = (unsigned(rest, 0, count_width)?, usize::from(info & 3) + 1);
                let (ids, after) = rest[count_width..].split_at_checked(len * id_width)?;
                let (offsets, after) = after.split_at_checked((len + 1) * offset_width)?;
                let (values, after) = after.split_at_checked(unsigned(offsets, len, offset_width)?)?;
                let items = Items { metadata: self.metadata, len, ids, id_width, offsets, offset_width, values };
                (if kind == OBJECT { Content::Object(items) } else { Content::Array(items) }, rest.len() - after.len())
            }
        };
        Some((content, 1 + length))
    }

    /// `None` unless this is an object that has the key.
    pub fn field(self, key: &str) -> Option<Self> {
        let Content::Object(members) = self.content() else { return None };
        // Spark sorts keys by UTF-16, not by bytes as the encoding asks. The two orders differ from U+E000 on.
        if key.bytes().any(|byte| byte >= 0xEE) {
            return members.keys().position(|other| other == key).map(|at| members.value(at));
        }
        let (mut low, mut high) = (0, members.len);
        while low < high {
            let middle = low.midpoint(high);
            match members.key_bytes(middle)?.cmp(key.as_bytes()) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(members.value(middle)),
            }
        }
        None
    }

    /// `None` unless this is an array that is long enough.
    pub fn element(self, index: usize) -> Option<Self> {
        let Content::Array(elements) = self.content() else { return None };
        (index < elements.len).then(|| elements.value(index))
    }
}

/// An array's elements, or an object's members in the order of their keys.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    metadata: &'a [u8],
    len: usize,
    ids: &'a [u8],
    id_width: usize,
    offsets: &'a [u8],
    offset_width: usize,
    values: &'a [u8],
}

impl<'a> Items<'a> {
    pub fn values(self) -> impl ExactSizeIterator<Item = Variant<'a>> {
        (0..self.len).map(move |at| self.value(at))
    }

    /// For an object only.
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        (0..self.len).map(move |at| self.key_bytes(at).and_then(text).expect(SOUND))
    }

    /// Has no bytes if its offset lies outside.
    fn value(&self, at: usize) -> Variant<'a> {
        let value = unsigned(self.offsets, at, self.offset_width).and_then(|start| self.values.get(start..));
        Variant { metadata: self.metadata, value: value.unwrap_or_default() }
    }

    /// The metadata is a byte that gives a width, then the count, the offsets and the keys.
    fn key_bytes(&self, at: usize) -> Option<&'a [u8]> {
        let (head, numbers) = self.metadata.split_first()?;
        let width = usize::from(head >> 6) + 1;
        let (id, count) = (unsigned(self.ids, at, self.id_width)?, unsigned(numbers, 0, width)?);
        let (numbers, keys) = numbers.split_at_checked((count + 2) * width)?;
        keys.get(unsigned(numbers, id + 1, width)?..unsigned(numbers, id + 2, width)?)
    }
}

/// The number at `at` in a list of numbers of `width` bytes.
fn unsigned(list: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(list.get(at * width..(at + 1) * width)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn signed(bytes: &[u8]) -> i128 {
    let mut wide = [if bytes[bytes.len() - 1] < 0x80 { 0 } else { 0xFF }; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    i128::from_le_bytes(wide)
}

fn text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok()
}

impl<'a> Input<'a> for Variant<'a> {
    type Values = [&'a BinaryViewArray; 2];

    fn values(array: &'a dyn Array) -> Self::Values {
        [0, 1].map(|part| array.as_struct().column(part).as_binary_view())
    }

    fn read([metadata, values]: Self::Values, row: usize) -> Self {
        Self { metadata: metadata.value(row), value: values.value(row) }
    }
}

impl Output for Variant<'_> {
    type Builder = [BinaryViewBuilder; 2];

    fn builder(rows: usize) -> Self::Builder {
        [(); 2].map(|()| BinaryViewBuilder::with_capacity(rows))
    }

    fn push(self, [metadata, values]: &mut Self::Builder) -> Result<()> {
        metadata.append_value(self.metadata);
        values.append_value(&self.value[..self.decode().expect(SOUND).1]);
        Ok(())
    }

    fn push_null(parts: &mut Self::Builder) {
        parts.iter_mut().for_each(BinaryViewBuilder::append_null);
    }

    fn finish(parts: Self::Builder, data_type: &DataType) -> ArrayRef {
        let parts = parts.map(|mut part| Arc::new(part.finish()) as ArrayRef);
        let nulls = parts[0].nulls().cloned();
        data_type.assemble(parts.into(), nulls)
    }
}
