//! `schema_of_json`.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::document::{Document, Kind, Syntax, Value};
use crate::decimal::MAX_PRECISION;
use crate::library::nested::options::Options;
use crate::library::prelude::*;
use crate::text::write_name;

pub(super) fn schema_of_json(site: &Site) -> Result<Kernel> {
    site.expect_count(1..=2)?;
    if site.expect_constant(0)?.is_null() {
        return Err(site.mismatch("DATATYPE_MISMATCH.UNEXPECTED_NULL", "needs a text that is not NULL"));
    }
    let text = site.text(0).ok_or_else(|| site.wrong_type(0, STRING))?;
    let mut options = Options::new(site, 1)?;
    let mut document = Document::new(Syntax::of(&mut options)?);
    options.finish()?;
    let mut shape = Shape::Unknown;
    if !text.trim().is_empty() {
        let not_json = || site.mismatch("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "needs a text of JSON");
        shape.absorb(document.parse(text).ok_or_else(not_json)?);
    }
    let schema = shape.schema();
    Ok(Kernel::new(site.types().cloned().collect::<Vec<_>>(), STRING, move |args| {
        args.map_rows(None, |_| schema.as_str())
    }))
}

/// The type of all the values seen in one place.
enum Shape {
    Unknown,
    Boolean,
    BigInt,
    /// Whole numbers of so many digits, too long for a `BIGINT`.
    Decimal(usize),
    Double,
    String,
    Array(Box<Shape>),
    Struct(BTreeMap<String, Shape>),
}

/// The digits that Spark gives a `BIGINT` among decimals.
const BIGINT_DIGITS: usize = 20;

impl Shape {
    fn absorb(&mut self, value: Value) {
        let Some(seen) = Self::outermost(value) else { return };
        *self = std::mem::replace(self, Self::Unknown).unite(seen);
        match self {
            Self::Array(element) => {
                for value in value.elements() {
                    element.absorb(value);
                }
            }
            Self::Struct(fields) => {
                for (name, value) in value.members() {
                    fields.entry(name.into_owned()).or_insert(Self::Unknown).absorb(value);
                }
            }
            _ => {}
        }
    }

    /// `null` and the empty string say nothing.
    fn outermost(value: Value) -> Option<Self> {
        let digits = value.source().trim_start_matches('-');
        Some(match value.kind() {
            Kind::Null => return None,
            Kind::String if value.source().is_empty() => return None,
            Kind::String => Self::String,
            Kind::Boolean => Self::Boolean,
            Kind::Number if value.source().parse::<i64>().is_ok() => Self::BigInt,
            Kind::Number
                if digits.len() <= MAX_PRECISION.into() && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                Self::Decimal(digits.len())
            }
            Kind::Number => Self::Double,
            Kind::Array => Self::Array(Box::new(Self::Unknown)),
            Kind::Object => Self::Struct(BTreeMap::new()),
        })
    }

    fn unite(self, seen: Self) -> Self {
        use Shape::*;
        match (self, seen) {
            (Unknown, seen) => seen,
            (Decimal(a), Decimal(b)) => Decimal(a.max(b)),
            (Decimal(digits), BigInt) | (BigInt, Decimal(digits)) => Decimal(digits.max(BIGINT_DIGITS)),
            (Double, BigInt | Decimal(_)) | (BigInt | Decimal(_), Double) => Double,
            (known, seen) if std::mem::discriminant(&known) == std::mem::discriminant(&seen) => known,
            _ => String,
        }
    }

    fn schema(&self) -> String {
        let mut out = String::new();
        if self.write(&mut out) {
            return out;
        }
        match self {
            Self::Struct(_) => "STRUCT<>",
            Self::Array(element) if matches!(**element, Self::Struct(_)) => "ARRAY<STRUCT<>>",
            _ => "STRING",
        }
        .to_owned()
    }

    /// Returns whether it has a type: a struct without fields has none, and the field that holds it is left out.
    fn write(&self, out: &mut String) -> bool {
        match self {
            Self::Unknown | Self::String => out.push_str("STRING"),
            Self::Boolean => out.push_str("BOOLEAN"),
            Self::BigInt => out.push_str("BIGINT"),
            Self::Decimal(digits) => _ = write!(out, "DECIMAL({digits},0)"),
            Self::Double => out.push_str("DOUBLE"),
            Self::Array(element) => {
                out.push_str("ARRAY<");
                let has_type = element.write(out);
                out.push('>');
                return has_type;
            }
            Self::Struct(fields) => {
                out.push_str("STRUCT<");
                let first = out.len();
                for (name, shape) in fields.iter().filter(|(name, _)| !name.is_empty()) {
                    let start = out.len();
                    out.push_str(if start > first { ", " } else { "" });
                    write_name(out, name);
                    out.push_str(": ");
                    if !shape.write(out) {
                        out.truncate(start);
                    }
                }
                out.push('>');
                return out.len() > first + 1;
            }
        }
        true
    }
}
