//! Dates from other dates: later, earlier, truncated, or put together.

use super::prelude::*;
use crate::TimeZone;
use crate::calendar::{
    Civil, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, WEEKDAYS, join_day, split_day,
    weekday,
};
use crate::kernel::Prepared;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_add", "dateadd"],
        about: "The date some days later.",
        example: ("date_add('2024-02-28', 2)", "2024-03-01"),
        forms: Custom(|site| by_days(site, |args| args.map2(|days: i32, count| in_range(days.checked_add(count))))),
    },
    Function {
        names: &["date_sub"],
        about: "The date some days earlier.",
        example: ("date_sub('2024-03-01', 1)", "2024-02-29"),
        forms: Custom(|site| by_days(site, |args| args.map2(|days: i32, count| in_range(days.checked_sub(count))))),
    },
    Function {
        names: &["datediff", "date_diff"],
        about: "The days from the second date to the first.",
        example: ("datediff('2024-03-01', '2024-02-01')", "29"),
        forms: Overloads(&[Overload::new(&[DATE, DATE], INT, |args| args.map2(i32::wrapping_sub))]),
    },
    Function {
        names: &["add_months"],
        about: "The date some months later, or that month's last day if it is shorter.",
        example: ("add_months('2024-01-31', 1)", "2024-02-29"),
        forms: Overloads(&[Overload::fallible(&[DATE, INT], DATE, |args| {
            args.map2(|days, months| in_range(Civil::of(days).plus_months(months).days()))
        })]),
    },
    Function {
        names: &["last_day"],
        about: "The last day of a date's month.",
        example: ("last_day('2024-02-10')", "2024-02-29"),
        forms: Overloads(&[Overload::fallible(&[DATE], DATE, |args| args.map1(|days| in_range(last_day(days))))]),
    },
    Function {
        names: &["next_day"],
        about: "The first later date on a day of the week, which is named in full or by two or three letters.",
        example: ("next_day('2024-01-01', 'Mon')", "2024-01-08"),
        forms: Overloads(&[Overload::fallible(&[DATE, STRING], DATE, next_day)]),
    },
    Function {
        names: &["make_date"],
        about: "The date of a year, a month and a day.",
        example: ("make_date(2024, 2, 29)", "2024-02-29"),
        forms: Overloads(&[Overload::fallible(&[INT, INT, INT], DATE, make_date)]),
    },
    Function {
        names: &["trunc"],
        about: "The first day of a date's YEAR, QUARTER, MONTH or WEEK; NULL for any other unit.",
        example: ("trunc('2024-02-29', 'MONTH')", "2024-02-01"),
        forms: Custom(|site| {
            let (takes, units) = (site.takes(0, &[DATE, STRING])?, Prepared::new(site.text(1), Unit::named)?);
            let body = move |args: &Args| {
                let mut units = units.reader();
                args.map2(|days, unit| match units.get(unit)? {
                    Some(Unit::Calendar(period)) => in_range(period.first_day(days)).map(Some),
                    _ => Ok(None),
                })
            };
            Ok(Kernel::new(takes, DATE, body).can_fail(true))
        }),
    },
    Function {
        names: &["date_trunc"],
        about: "The start of a timestamp's YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND or MILLISECOND; NULL \
                for an unknown unit.",
        example: ("date_trunc('HOUR', '2024-02-29 13:45:07')", "2024-02-29 13:00:00"),
        forms: Custom(|site| {
            let (takes, units) = (site.takes(0, &[STRING, TIMESTAMP])?, Prepared::new(site.text(0), Unit::named)?);
            let body = move |args: &Args| {
                let mut units = units.reader();
                args.map2(|unit, instant| {
                    units.get(unit)?.map(|unit| in_range(unit.start(instant, args.zone()))).transpose()
                })
            };
            Ok(Kernel::new(takes, TIMESTAMP, body).can_fail(true))
        }),
    },
];

fn by_days(site: &Site, body: Body) -> Result<Kernel> {
    let takes = site.takes(0, &[DATE, INT])?;
    expect_day_count(site, 1).map(|_| Kernel::new(takes, DATE, body).can_fail(true))
}

/// A count of days is not narrowed from a bigint or a fraction.
pub(super) fn expect_day_count(site: &Site, at: usize) -> Result<DataType> {
    match site.args[at].data_type {
        DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::String | DataType::Void => Ok(INT),
        _ => Err(site.wrong_type(at, INT)),
    }
}

/// The zone whose clocks show the argument at `at`. Only an instant depends on the session's.
pub(super) fn wall_clock(args: &Args, at: usize) -> TimeZone {
    if args.takes[at] == TIMESTAMP { args.zone().clone() } else { TimeZone::utc() }
}

pub(in crate::library) fn in_range<T>(result: Option<T>) -> Result<T> {
    result.ok_or_else(beyond_range)
}

#[cold]
pub(super) fn beyond_range() -> ValueError {
    ValueError::new("DATETIME_OVERFLOW", "the result is beyond the range of dates and timestamps")
}

pub(super) fn last_day(days: i32) -> Option<i32> {
    Civil { day: 31, ..Civil::of(days) }.plus_months(0).days()
}

fn next_day(args: &Args) -> Result<ArrayRef> {
    args.map2(|days: i32, name: &str| {
        let is_named = |full: &&str| [&full[..2], &full[..3], full].iter().any(|form| form.eq_ignore_ascii_case(name));
        let wanted = args.or_ansi_error(WEEKDAYS.iter().position(is_named), || {
            ValueError::new(
                "ILLEGAL_DAY_OF_WEEK",
                format!("'{name}' is not a day of the week, such as 'MO' or 'Monday'"),
            )
        })?;
        wanted.map(|wanted| in_range(days.checked_add((wanted as i32 - weekday(days) + 6) % 7 + 1))).transpose()
    })
}

fn make_date(args: &Args) -> Result<ArrayRef> {
    args.map3(|year, month, day| {
        args.or_ansi_error(Civil { year, month, day }.days(), || {
            let message = format!("there is no day {day} in month {month} of the year {year}");
            ValueError::new("DATETIME_FIELD_OUT_OF_BOUNDS.WITHOUT_SUGGESTION", message)
        })
    })
}

#[derive(Clone, Copy)]
enum Unit {
    /// So many microseconds, at most a day.
    Clock(i64),
    Calendar(Period),
}

#[derive(Clone, Copy)]
enum Period {
    Week,
    Months(i32),
}

impl Unit {
    fn named(name: &str) -> Result<Option<Self>> {
        Ok(Some(match name.to_ascii_uppercase().as_str() {
            "MICROSECOND" => Self::Clock(1),
            "MILLISECOND" => Self::Clock(1000),
            "SECOND" => Self::Clock(MICROS_PER_SECOND),
            "MINUTE" => Self::Clock(MICROS_PER_MINUTE),
            "HOUR" => Self::Clock(MICROS_PER_HOUR),
            "DAY" | "DD" => Self::Clock(MICROS_PER_DAY),
            "WEEK" => Self::Calendar(Period::Week),
            "MONTH" | "MON" | "MM" => Self::Calendar(Period::Months(1)),
            "QUARTER" => Self::Calendar(Period::Months(3)),
            "YEAR" | "YYYY" | "YY" => Self::Calendar(Period::Months(12)),
            _ => return Ok(None),
        }))
    }

    fn start(self, instant: i64, zone: &TimeZone) -> Option<i64> {
        let local = zone.to_local(instant);
        match self {
            // In an hour that the clocks repeat, each pass has its own start.
            Self::Clock(length) => {
                zone.to_instant_preferring(local.checked_sub(local.rem_euclid(length))?, Some(zone.offset_at(instant)))
            }
            Self::Calendar(period) => zone.to_instant(join_day(period.first_day(split_day(local).0)?, 0)?),
        }
    }
}

impl Period {
    fn first_day(self, days: i32) -> Option<i32> {
        match self {
            Self::Week => days.checked_sub(weekday(days)),
            Self::Months(length) => {
                let date = Civil::of(days);
                Civil { month: date.month - (date.month - 1) % length, day: 1, ..date }.days()
            }
        }
    }
}
