//! Names and types.

use std::fmt::{Display, Formatter, Result, from_fn};

use deltaic_vector::DataType;
use deltaic_vector::text::backquoted;

use super::{commas, separated};
use crate::syntax::keywords::is_keyword;
use crate::syntax::lexer::is_word_char;
use crate::syntax::{Ident, Name, Type, TypeKind};

impl Display for Ident {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        identifier(&self.text).fmt(f)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        separated(&self.parts, ".").fmt(f)
    }
}

/// In backquotes, if it could be read as anything else.
fn identifier(text: &str) -> impl Display {
    let is_word = text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_word_char);
    from_fn(move |f| if is_word && !is_keyword(text) { f.write_str(text) } else { f.write_str(&backquoted(text)) })
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.kind.fmt(f)
    }
}

impl Display for TypeKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Known(data_type) => write_type(f, data_type),
            Self::Bounded { padded, length } => write!(f, "{}({length})", if *padded { "CHAR" } else { "VARCHAR" }),
            Self::Unsupported { sql, .. } => f.write_str(sql),
        }
    }
}

/// The type's own `Display` will not do for a struct: it does not quote the names of fields.
fn write_type(f: &mut Formatter<'_>, data_type: &DataType) -> Result {
    fn sql(data_type: &DataType) -> impl Display {
        from_fn(move |f| write_type(f, data_type))
    }
    match data_type {
        DataType::Array(element) => write!(f, "ARRAY<{}>", sql(element)),
        DataType::Map(key, value) => write!(f, "MAP<{}, {}>", sql(key), sql(value)),
        DataType::Struct(fields) => {
            let fields = fields
                .iter()
                .map(|field| from_fn(move |f| write!(f, "{}: {}", identifier(&field.name), sql(&field.data_type))));
            write!(f, "STRUCT<{}>", commas(fields))
        }
        plain => f.write_str(&plain.to_string().to_ascii_uppercase()),
    }
}
