//! Values as text, and text as values, by Spark's rules. Casts, file decoding and the command line all use these.

mod cell;
mod datetime;
mod float;
mod json;
mod number;
mod pattern;

pub use cell::{utc_time, write_json, write_text};
pub(crate) use cell::{write_hex, write_json_string, write_time};
pub(crate) use datetime::write_date;
pub use datetime::{parse_date, parse_timestamp, parse_timestamp_ntz};
pub(crate) use float::{Float, nearest_float, shortest_digits, write_float};
pub use float::{parse_double, parse_float};
pub use json::plain_json_length;
pub use number::parse_decimal;
pub(crate) use number::{
    NotADecimal, PLAIN_PLACES, parse_boolean, parse_integer, read_decimal, truncate_to_integer, write_decimal,
    write_java_decimal,
};
pub use pattern::Pattern;

/// A field's name in the text of a type, between backticks unless it is a plain word.
pub(crate) fn write_name(out: &mut String, name: &str) {
    let is_plain =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { out.push_str(name) } else { out.push_str(&backquoted(name)) }
}

/// As SQL spells one part of a name, whatever it holds.
pub fn backquoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Without the spaces and ASCII control characters around it, which every cast from a string ignores.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c <= ' ' || c == '\x7f')
}
