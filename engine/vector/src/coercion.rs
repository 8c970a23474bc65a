//! Which type two types meet in, and which casts Spark makes unasked.

use crate::decimal::Digits;
use crate::{DataType, Field, IntervalFields, Settings};

/// The type that both take in a `CASE`, a `coalesce`, a `UNION` or a `VALUES` list.
pub fn common_type(a: &DataType, b: &DataType, settings: &Settings) -> Option<DataType> {
    widen(a, b, settings.ansi, FieldMatch::ByName)
}

/// The type in which `a < b` and `a = b` compare.
pub(crate) fn compare_type(a: &DataType, b: &DataType, settings: &Settings) -> Option<DataType> {
    match (a, b) {
        // Without ANSI mode a string takes the other side's very type, so that `1 = '1.5'` is true.
        (DataType::String, other) | (other, DataType::String) if !settings.ansi && other.is_atomic() => {
            Some(if other.is_decimal() { DataType::Double } else { other.clone() })
        }
        _ => widen(a, b, settings.ansi, FieldMatch::ByPosition),
    }
}

/// Whether `INSERT` puts a value of `from` in a column of `to`: ANSI store assignment.
pub(crate) fn can_store(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Void, _) => true,
        (DataType::Array(from), DataType::Array(to)) => can_store(from, to),
        (DataType::Map(from_key, from), DataType::Map(to_key, to)) => {
            can_store(from_key, to_key) && can_store(from, to)
        }
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.len() == to.len() && from.iter().zip(to.iter()).all(|(a, b)| can_store(&a.data_type, &b.data_type))
        }
        (DataType::YearMonthInterval(_), DataType::YearMonthInterval(_))
        | (DataType::DayTimeInterval(_), DataType::DayTimeInterval(_)) => true,
        (_, DataType::String) => from.is_atomic() || *from == DataType::Variant,
        _ => from == to || (from.is_numeric() && to.is_numeric()) || (from.is_datetime() && to.is_datetime()),
    }
}

/// Whether a function that wants `to` takes an argument of `from`.
pub(crate) fn can_pass(from: &DataType, to: &DataType) -> bool {
    can_store(from, to) || (*from == DataType::String && to.is_atomic())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FieldMatch {
    ByName,
    /// As in a comparison, where `(a, b) = (1, 2)`.
    ByPosition,
}

/// The type that all of `types` meet in.
pub(crate) fn widen_all<'a>(
    mut types: impl Iterator<Item = &'a DataType> + Clone,
    ansi: bool,
    fields: FieldMatch,
) -> Option<DataType> {
    // Without ANSI mode a string unites types that have nothing else in common, wherever it stands.
    let has_string = !ansi && types.clone().any(|data_type| *data_type == DataType::String);
    types.try_fold(if has_string { DataType::String } else { DataType::Void }, |a, b| widen(&a, b, ansi, fields))
}

fn widen(a: &DataType, b: &DataType, ansi: bool, fields: FieldMatch) -> Option<DataType> {
    use DataType::*;
    let inner = |a, b| widen(a, b, ansi, fields);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Void, other) | (other, Void) => other.clone(),
        _ if a.is_numeric() && b.is_numeric() => widen_numbers(a, b, ansi),
        (Timestamp, other) | (other, Timestamp) if other.is_datetime() => Timestamp,
        (Date, TimestampNtz) | (TimestampNtz, Date) => TimestampNtz,
        (YearMonthInterval(a), YearMonthInterval(b)) | (DayTimeInterval(a), DayTimeInterval(b)) => {
            IntervalFields { from: a.from.min(b.from), to: a.to.max(b.to) }.data_type()
        }
        (String, other) | (other, String) if other.is_atomic() => match other {
            Boolean | Binary if !ansi => return None,
            _ if !ansi => String,
            _ if other.is_interval() => return None,
            _ if other.is_integral() => BigInt,
            _ if other.is_numeric() => Double,
            _ => other.clone(),
        },
        (Array(a), Array(b)) => DataType::array(inner(a, b)?),
        (Map(a_key, a), Map(b_key, b)) => DataType::map(inner(a_key, b_key)?, inner(a, b)?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let pairs = a.iter().zip(b.iter()).map(|(a, b)| {
                let matched = fields == FieldMatch::ByPosition || a.name.to_lowercase() == b.name.to_lowercase();
                matched.then_some(Field::new(&a.name, inner(&a.data_type, &b.data_type)?))
            });
            Struct(pairs.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn widen_numbers(a: &DataType, b: &DataType, ansi: bool) -> DataType {
    match (Digits::of(a), Digits::of(b)) {
        (Some(x), Some(y)) if a.is_decimal() || b.is_decimal() => {
            Digits::bounded(x.whole().max(y.whole()), x.scale.max(y.scale), 0).data_type()
        }
        (Some(x), Some(y)) => if x.precision > y.precision { a } else { b }.clone(),
        _ if !ansi && [a, b].iter().all(|side| side.is_integral() || **side == DataType::Float) => DataType::Float,
        _ => DataType::Double,
    }
}
