//! The type of what a variant holds, as `schema_of_variant` gives it.

use std::collections::BTreeMap;

use super::json::without_trailing_zeros;
use super::{Content, Variant};
use crate::decimal::{Digits, MAX_PRECISION};
use crate::text::write_name;
use crate::{DataType, Settings, common_type};

/// What some values have in common.
pub(crate) enum Schema<'a> {
    /// `VOID` if all are null, and `VARIANT` if they have nothing in common.
    Plain(DataType),
    Array(Box<Self>),
    Object(BTreeMap<&'a str, Self>),
}

impl<'a> Schema<'a> {
    const VOID: Self = Self::Plain(DataType::Void);

    pub fn of(variant: Variant<'a>) -> Self {
        let mut schema = Self::VOID;
        schema.include(variant);
        schema
    }

    fn include(&mut self, variant: Variant<'a>) {
        let content = variant.content();
        match (&*self, content) {
            (Self::Plain(DataType::Void), Content::Array(_)) => *self = Self::Array(Box::new(Self::VOID)),
            (Self::Plain(DataType::Void), Content::Object(_)) => *self = Self::Object(BTreeMap::new()),
            _ => {}
        }
        match (self, content) {
            (_, Content::Null) => {}
            (Self::Array(element), Content::Array(elements)) => elements.values().for_each(|one| element.include(one)),
            (Self::Object(fields), Content::Object(members)) => {
                for (key, value) in members.keys().zip(members.values()) {
                    fields.entry(key).or_insert(Self::VOID).include(value);
                }
            }
            (Self::Plain(so_far), _) => *so_far = merge(so_far, &narrowest_type(content)),
            (other, _) => *other = Self::Plain(DataType::Variant),
        }
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Plain(data_type) => out.push_str(&data_type.to_string().to_ascii_uppercase()),
            Self::Array(element) => {
                out.push_str("ARRAY<");
                element.write(out);
                out.push('>');
            }
            Self::Object(fields) => {
                out.push_str("OBJECT<");
                for (at, (name, field)) in fields.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { ", " });
                    write_name(out, name);
                    out.push_str(": ");
                    field.write(out);
                }
                out.push('>');
            }
        }
    }
}

fn narrowest_type(content: Content) -> DataType {
    let Content::Decimal { unscaled, scale } = content else { return content.data_type() };
    let (unscaled, scale) = without_trailing_zeros(unscaled, scale);
    DataType::Decimal { precision: scale.max(unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1), scale }
}

fn merge(a: &DataType, b: &DataType) -> DataType {
    let are_alike =
        *a == DataType::Void || a == b || (a.is_numeric() && b.is_numeric()) || (a.is_datetime() && b.is_datetime());
    match (Digits::of(a), Digits::of(b)) {
        (Some(a), Some(b)) if a.whole().max(b.whole()) + a.scale.max(b.scale) > MAX_PRECISION => DataType::Double,
        _ => common_type(a, b, &Settings { ansi: false, ..Settings::default() })
            .filter(|_| are_alike)
            .unwrap_or(DataType::Variant),
    }
}
