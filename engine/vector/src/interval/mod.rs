//! Lengths of time.
//!
//! A year-month interval is an `i32` of months and a day-time interval an `i64` of microseconds. That number is its
//! amount: a rule takes and returns it as it does any `i32` or `i64`. The type's fields decide only how the amount is
//! spelled, and what a cast cuts off. A [`CalendarInterval`] mixes months, days and microseconds, and has no order.

mod calendar;
mod shift;
mod spelling;

use std::fmt;

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

pub(crate) use calendar::CalendarInterval;
pub use calendar::parse_duration;

use crate::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::kernel::{Args, Column};
use crate::{DataType, Result};

/// The `DAY TO SECOND` of an interval's type. `from` is not after `to`, and both count months or neither does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IntervalFields {
    pub from: IntervalField,
    pub to: IntervalField,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum IntervalField {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl IntervalFields {
    pub(crate) const YEAR_TO_MONTH: Self = Self { from: IntervalField::Year, to: IntervalField::Month };
    pub const DAY_TO_SECOND: Self = Self { from: IntervalField::Day, to: IntervalField::Second };

    pub const fn only(field: IntervalField) -> Self {
        Self { from: field, to: field }
    }

    /// `None` for a pair that makes no type, such as `MONTH TO DAY`.
    pub fn new(from: IntervalField, to: IntervalField) -> Option<Self> {
        (from <= to && from.counts_months() == to.counts_months()).then_some(Self { from, to })
    }

    pub const fn data_type(self) -> DataType {
        if self.from.counts_months() { DataType::YearMonthInterval(self) } else { DataType::DayTimeInterval(self) }
    }

    /// The inverse of `Display`, in any letter case.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let mut words = name.split_ascii_whitespace();
        let from = IntervalField::named(words.next()?)?;
        match (words.next(), words.next(), words.next()) {
            (None, ..) => Some(Self::only(from)),
            (Some(word), Some(to), None) if word.eq_ignore_ascii_case("to") => {
                Self::new(from, IntervalField::named(to).filter(|to| *to != from)?)
            }
            _ => None,
        }
    }

    fn iter(self) -> impl Iterator<Item = IntervalField> {
        IntervalField::ALL.into_iter().filter(move |field| (self.from..=self.to).contains(field))
    }
}

impl IntervalField {
    const ALL: [Self; 6] = [Self::Year, Self::Month, Self::Day, Self::Hour, Self::Minute, Self::Second];

    /// The amount of one of these, in months or in microseconds.
    pub const fn amount(self) -> i64 {
        match self {
            Self::Year => 12,
            Self::Month => 1,
            Self::Day => MICROS_PER_DAY,
            Self::Hour => MICROS_PER_HOUR,
            Self::Minute => MICROS_PER_MINUTE,
            Self::Second => MICROS_PER_SECOND,
        }
    }

    pub(crate) const fn counts_months(self) -> bool {
        matches!(self, Self::Year | Self::Month)
    }

    pub const fn name(self) -> &'static str {
        ["year", "month", "day", "hour", "minute", "second"][self as usize]
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|field| field.name().eq_ignore_ascii_case(name))
    }
}

/// The amount in each row of the argument at `at`, an interval of either kind.
pub(crate) fn amounts<'a>(args: &Args<'a>, at: usize) -> impl Fn(usize) -> i64 + use<'a> {
    enum Amounts<'a> {
        Months(Column<'a, i32>),
        Micros(Column<'a, i64>),
    }
    let amounts = match args.takes[at] {
        DataType::YearMonthInterval(_) => Amounts::Months(args.column(at)),
        _ => Amounts::Micros(args.column(at)),
    };
    move |row| match &amounts {
        Amounts::Months(months) => months.value(row).into(),
        Amounts::Micros(micros) => micros.value(row),
    }
}

/// The intervals whose amounts `rule` gives for each row, and which the call's type [holds](IntervalFields::holds).
pub(crate) fn map_to_amounts(args: &Args, rule: impl Fn(usize) -> Result<Option<i64>>) -> Result<ArrayRef> {
    match args.returns {
        DataType::YearMonthInterval(_) => args.map_rows(args.nulls(), |row| Ok(rule(row)?.map(|months| months as i32))),
        _ => args.map_rows(args.nulls(), rule),
    }
}

/// As `typeof` spells them: `day to second`.
impl fmt::Display for IntervalFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.from.name())?;
        if self.from == self.to { Ok(()) } else { write!(f, " to {}", self.to.name()) }
    }
}
