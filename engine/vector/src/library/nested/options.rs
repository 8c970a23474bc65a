//! The options of the JSON and CSV functions, and what both formats do with them.

use std::sync::LazyLock;

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::lists::Lists;
use super::prelude::*;
use crate::TimeZone;
use crate::calendar::MICROS_PER_DAY;
use crate::kernel::Input;
use crate::text::{self, Pattern};

/// A constant map of strings. Each reader takes its own options out, and what is left is refused.
pub(super) struct Options {
    function: &'static str,
    given: Vec<(String, String)>,
}

impl Options {
    /// From argument `at`, which may be left out.
    pub fn new(site: &Site, at: usize) -> Result<Self> {
        let mut options = Self { function: site.name, given: Vec::new() };
        let Some(arg) = site.args.get(at) else { return Ok(options) };
        let (DataType::Map(..), Some(map)) = (&arg.data_type, &arg.constant) else {
            return Err(site.mismatch("INVALID_OPTIONS.NON_MAP_FUNCTION", "needs its options as a constant map()"));
        };
        let entries = Lists::new(map.array());
        if map.is_null() || entries.elements.is_empty() {
            return Ok(options);
        }
        let (Some(names), Some(values)) = (entries.keys().as_string_view_opt(), entries.values().as_string_view_opt())
        else {
            return Err(site.mismatch("INVALID_OPTIONS.NON_STRING_TYPE", "needs strings as its options and values"));
        };
        let given = names.iter().zip(values).filter_map(|(name, value)| Some((name?.to_owned(), value?.to_owned())));
        options.given = given.collect();
        Ok(options)
    }

    /// Names are in any letter case.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.given.extract_if(.., |(given, _)| given.eq_ignore_ascii_case(name)).last().map(|(_, value)| value)
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        let Some(value) = self.text(name) else { return Ok(default) };
        value.to_ascii_lowercase().parse().map_err(|_| self.invalid(name, &value, "true or false"))
    }

    pub fn invalid(&self, name: &str, value: &str, wanted: &str) -> ValueError {
        let message = format!("the option `{name}` of `{}` must be {wanted}, not '{value}'", self.function);
        ValueError::new("INVALID_OPTIONS", message)
    }

    /// Refuses what no reader took, but for the options that only matter to files.
    pub fn finish(mut self) -> Result<()> {
        for name in ["multiLine", "header", "inferSchema", "samplingRatio", "compression"] {
            self.text(name);
        }
        match self.given.first() {
            Some((name, _)) => Err(ValueError::unsupported(format!("the option `{name}` of `{}`", self.function))),
            None => Ok(()),
        }
    }

    fn zone(&mut self, site: &Site) -> Result<TimeZone> {
        let Some(name) = self.text("timeZone") else { return Ok(site.settings.time_zone.clone()) };
        TimeZone::parse(&name).ok_or_else(|| ValueError::new("INVALID_TIMEZONE", format!("there is no zone '{name}'")))
    }
}

/// Reads dates and times: by the format that is set, or else as a cast does.
pub(super) struct TimeReader {
    date: Option<Pattern>,
    timestamp: Option<Pattern>,
    timestamp_ntz: Option<Pattern>,
    zone: TimeZone,
}

impl TimeReader {
    pub fn new(options: &mut Options, site: &Site) -> Result<Self> {
        let zone = options.zone(site)?;
        let mut pattern = |name| options.text(name).map(|pattern| Pattern::new(&pattern)).transpose();
        let (date, timestamp) = (pattern("dateFormat")?, pattern("timestampFormat")?);
        Ok(Self { date, timestamp, timestamp_ntz: pattern("timestampNTZFormat")?, zone })
    }

    pub fn date(&self, text: &str) -> Option<i32> {
        self.date.as_ref().map_or_else(|| text::parse_date(text), |format| format.parse_date(text))
    }

    pub fn timestamp(&self, text: &str) -> Option<i64> {
        read_instant(self.timestamp.as_ref(), text, &self.zone)
    }

    /// Unlike a cast, it takes no text that names a zone: such a text is the same instant wherever it is read.
    pub fn timestamp_ntz(&self, text: &str) -> Option<i64> {
        static ELSEWHERE: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::parse("+01:00").expect("it is an offset"));
        let read = |zone| read_instant(self.timestamp_ntz.as_ref(), text, zone);
        let utc = TimeZone::utc();
        read(&utc).filter(|local| Some(*local) != read(&ELSEWHERE))
    }
}

fn read_instant(format: Option<&Pattern>, text: &str, zone: &TimeZone) -> Option<i64> {
    format.map_or_else(|| text::parse_timestamp(text, zone), |format| format.parse_timestamp(text, zone))
}

/// Spells the plain values of a record.
pub(super) struct PlainWriter {
    date: Pattern,
    timestamp: Pattern,
    timestamp_ntz: Pattern,
    pub zone: TimeZone,
}

impl PlainWriter {
    pub fn new(options: &mut Options, site: &Site) -> Result<Self> {
        let zone = options.zone(site)?;
        let mut pattern = |name, default| Pattern::for_formatting(options.text(name).as_deref().unwrap_or(default));
        Ok(Self {
            date: pattern("dateFormat", "yyyy-MM-dd")?,
            timestamp: pattern("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
            timestamp_ntz: pattern("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSS")?,
            zone,
        })
    }

    /// The value at `row`, which is not NULL, without quotes.
    pub fn write(&self, out: &mut String, column: &dyn Array, data_type: &DataType, row: usize) -> Result<()> {
        let micros = || i64::values(column)[row];
        match data_type {
            DataType::Date => {
                let midnight = i64::from(i32::values(column)[row]).checked_mul(MICROS_PER_DAY);
                let too_far = || ValueError::new("DATETIME_OVERFLOW", "a date is too far from 1970 to be formatted");
                self.date.format(out, midnight.ok_or_else(too_far)?, &TimeZone::utc())?;
            }
            DataType::Timestamp => self.timestamp.format(out, micros(), &self.zone)?,
            DataType::TimestampNtz => self.timestamp_ntz.format(out, micros(), &TimeZone::utc())?,
            DataType::Decimal { scale, .. } => text::write_java_decimal(out, i128::values(column)[row], *scale),
            _ => text::write_text(out, column, row, &self.zone),
        }
        Ok(())
    }
}
