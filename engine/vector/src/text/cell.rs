//! One cell of any type, as text or as JSON.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType as Arrow;

use super::datetime::{write_date, write_local_time};
use super::float::write_float;
use super::number::write_decimal;
use crate::interval::CalendarInterval;
use crate::kernel::{cell, entries};
use crate::variant::Variant;
use crate::{DataType, TimeZone};

/// One cell, as `CAST(.. AS STRING)` spells it. NULL is `null`.
pub fn write_text(out: &mut String, array: &dyn Array, row: usize, zone: &TimeZone) {
    let mut integer = |value: i64| out.push_str(itoa::Buffer::new().format(value));
    match array.data_type() {
        _ if is_null(array, row) => out.push_str("null"),
        Arrow::Int8 => integer(cell::<i8>(array, row).into()),
        Arrow::Int16 => integer(cell::<i16>(array, row).into()),
        Arrow::Int32 => integer(cell::<i32>(array, row).into()),
        Arrow::Int64 => integer(cell(array, row)),
        Arrow::Boolean => out.push_str(if cell(array, row) { "true" } else { "false" }),
        Arrow::Float32 => write_float::<f32>(out, cell(array, row)),
        Arrow::Float64 => write_float::<f64>(out, cell(array, row)),
        Arrow::Decimal128(_, scale) => write_decimal(out, cell(array, row), scale.cast_unsigned()),
        Arrow::Utf8View => out.push_str(cell(array, row)),
        Arrow::BinaryView => out.push_str(&String::from_utf8_lossy(cell(array, row))),
        Arrow::Date32 => write_date(out, cell(array, row)),
        Arrow::Timestamp(..) => write_time(out, local_time(array, row, zone)),
        Arrow::List(_) => {
            let list = array.as_list::<i32>();
            let elements = entries(list.offsets(), row);
            write_each(out, ["[", ", ", "]"], elements, |out, at| write_text(out, list.values(), at, zone));
        }
        Arrow::Map(..) => {
            let map = array.as_map();
            write_each(out, ["{", ", ", "}"], entries(map.offsets(), row), |out, at| {
                write_text(out, map.keys(), at, zone);
                out.push_str(" -> ");
                write_text(out, map.values(), at, zone);
            });
        }
        Arrow::Struct(fields) => match DataType::of_parts(fields) {
            Some(DataType::YearMonthInterval(fields)) => fields.write(out, cell::<i32>(array, row).into()),
            Some(DataType::DayTimeInterval(fields)) => fields.write(out, cell(array, row)),
            Some(DataType::CalendarInterval) => cell::<CalendarInterval>(array, row).write(out),
            Some(_) => cell::<Variant>(array, row).write_json(out, zone),
            None => write_each(out, ["{", ", ", "}"], 0..fields.len(), |out, at| {
                write_text(out, array.as_struct().column(at), row, zone);
            }),
        },
        other => unreachable!("no column is held as {other}"),
    }
}

/// One cell as JSON. Binary is hexadecimal, and a float that is no number is a string.
pub fn write_json(out: &mut String, array: &dyn Array, row: usize, zone: &TimeZone) {
    let mut quoted = |write: &dyn Fn(&mut String)| {
        out.push('"');
        write(out);
        out.push('"');
    };
    let as_text = |out: &mut String| write_text(out, array, row, zone);
    match array.data_type() {
        _ if is_null(array, row) => out.push_str("null"),
        Arrow::Float32 if !cell::<f32>(array, row).is_finite() => quoted(&as_text),
        Arrow::Float64 if !cell::<f64>(array, row).is_finite() => quoted(&as_text),
        Arrow::Date32 => quoted(&as_text),
        Arrow::Timestamp(..) => quoted(&|out| _ = write_local_time(out, local_time(array, row, zone))),
        Arrow::BinaryView => quoted(&|out| write_hex(out, cell(array, row))),
        Arrow::Utf8View => write_json_string(out, cell(array, row)),
        Arrow::List(_) => {
            let list = array.as_list::<i32>();
            let elements = entries(list.offsets(), row);
            write_each(out, ["[", ",", "]"], elements, |out, at| write_json(out, list.values(), at, zone));
        }
        Arrow::Map(..) => {
            let map = array.as_map();
            write_each(out, ["{", ",", "}"], entries(map.offsets(), row), |out, at| {
                let start = out.len();
                write_json(out, map.keys(), at, zone);
                if !out[start..].starts_with('"') {
                    let key = out.split_off(start);
                    write_json_string(out, &key);
                }
                out.push(':');
                write_json(out, map.values(), at, zone);
            });
        }
        Arrow::Struct(fields) => match DataType::of_parts(fields) {
            Some(DataType::Variant) => as_text(out),
            Some(_) => quoted(&as_text),
            None => write_each(out, ["{", ",", "}"], 0..fields.len(), |out, at| {
                write_json_string(out, fields[at].name());
                out.push(':');
                write_json(out, array.as_struct().column(at), row, zone);
            }),
        },
        _ => as_text(out),
    }
}

/// Microseconds since 1970, as a cast to a string has them in UTC.
pub fn utc_time(micros: i64) -> String {
    let mut text = String::new();
    write_time(&mut text, micros);
    text
}

/// A wall-clock time, without the zeros that end its fraction.
pub(crate) fn write_time(out: &mut String, local: i64) {
    if write_local_time(out, local) {
        out.truncate(out.trim_end_matches('0').len());
    }
}

pub(crate) fn write_json_string(out: &mut String, mut text: &str) {
    out.push('"');
    while let Some(at) = text.bytes().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&text[..at]);
        match text.as_bytes()[at] {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            0x08 => out.push_str("\\b"),
            0x0c => out.push_str("\\f"),
            control => {
                out.push_str("\\u00");
                out.extend(hex_digits(control).map(|digit| digit.to_ascii_uppercase()));
            }
        }
        text = &text[at + 1..];
    }
    out.push_str(text);
    out.push('"');
}

pub(crate) fn write_hex(out: &mut String, bytes: &[u8]) {
    out.extend(bytes.iter().copied().flat_map(hex_digits));
}

fn hex_digits(byte: u8) -> [char; 2] {
    [byte >> 4, byte & 15].map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)]))
}

fn write_each(
    out: &mut String,
    [open, separator, close]: [&str; 3],
    items: Range<usize>,
    mut write: impl FnMut(&mut String, usize),
) {
    out.push_str(open);
    for at in items.clone() {
        if at > items.start {
            out.push_str(separator);
        }
        write(out, at);
    }
    out.push_str(close);
}

/// An array of the type of `NULL` has no validity bits.
fn is_null(array: &dyn Array, row: usize) -> bool {
    array.is_null(row) || array.data_type().is_null()
}

fn local_time(array: &dyn Array, row: usize, zone: &TimeZone) -> i64 {
    match array.data_type() {
        Arrow::Timestamp(_, Some(_)) => zone.to_local(cell(array, row)),
        _ => cell(array, row),
    }
}
