//! Constants.

pub use deltaic_vector::IntervalField;

/// A constant, already of the type that Spark gives it. A `-` before a number is part of the number.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    TinyInt(i8),
    SmallInt(i16),
    Int(i32),
    BigInt(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        precision: u8,
        scale: u8,
    },
    /// With its escapes undone, and its neighbours (`'a' 'b'`) joined.
    String(String),
    Binary(Vec<u8>),
    /// `DATE'2024-02-29'`. What the text means depends on the time zone, so the binder reads and checks it.
    Temporal(TemporalType, String),
    Interval(Interval),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemporalType {
    Date,
    Time,
    /// `TIMESTAMP` or `TIMESTAMP_LTZ`.
    Timestamp,
    TimestampNtz,
}

/// The value of an interval literal, and the fields of its type: `INTERVAL DAY TO SECOND`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// Months if [`Self::is_year_month`], else microseconds.
    pub amount: i64,
    pub from: IntervalField,
    pub to: IntervalField,
}

impl Interval {
    pub(crate) fn is_year_month(&self) -> bool {
        self.to <= IntervalField::Month
    }
}

/// The fields that a text such as `'1 02:03:04'` spells, each with what stands between it and the next.
pub(in crate::syntax) fn spelled_fields(
    from: IntervalField,
    to: IntervalField,
) -> impl Iterator<Item = (IntervalField, char)> {
    use IntervalField::{Day, Hour, Minute, Month, Second, Year};
    let all = [(Year, '-'), (Month, ':'), (Day, ' '), (Hour, ':'), (Minute, ':'), (Second, ':')];
    all.into_iter().filter(move |(field, _)| (from..=to).contains(field))
}
