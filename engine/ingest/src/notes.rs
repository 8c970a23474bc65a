//! What reading a file gave cause to warn about. A cause is told once for a file, with its first line and a count.

use std::collections::BTreeMap;
use std::fmt::Write;

use deltaic_vector::DataType;

use crate::error::excerpt;
use crate::options::Options;
use crate::spelling;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// A value of this column does not fit, and perhaps an option would help.
    Mismatch(String, Option<&'static str>),
    /// By the kind of fault.
    Corrupt(&'static str),
    /// Names that match no column.
    Unmatched,
    /// An XML element that comes several times, where its column is no array.
    Repeated(String),
    RepeatedHeader,
    InvalidBytes,
    /// A number of this column has been read as in English, though the file may not be.
    Point(String),
    /// A number starts with a zero, in the inferred column of this name in lower case. Told for the first such file only.
    Zeros(String),
    /// Part of the file was passed over, for this reason.
    Skipped(&'static str),
    /// Cells go by position under this header, which does not name their columns. Told for the first such file only.
    OtherNames(String),
    /// Spark reads the file otherwise, unless this option is set. Told for the first such file only.
    UnlikeSpark(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Note {
    /// From 1, within the slice; 0 for none.
    pub line: u64,
    pub count: u64,
    message: String,
}

/// The notes on one slice of one file.
#[derive(Debug, Default)]
pub(crate) struct Notes(pub BTreeMap<Cause, Note>);

impl Notes {
    /// `message` is asked for only the first time.
    pub fn add(&mut self, cause: Cause, line: u64, message: impl FnOnce() -> String) {
        self.0.entry(cause).or_insert_with(|| Note { line, count: 0, message: message() }).count += 1;
    }

    /// `outcome` says what became of the value.
    pub fn mismatch(&mut self, line: u64, column: &str, wanted: &DataType, value: &str, outcome: &str) {
        let remedy = spelling::remedy(value.trim_matches('"'), wanted);
        self.add(Cause::Mismatch(column.to_owned(), remedy), line, || {
            let remedy = remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
            format!("{}, {outcome}{remedy}", misfit(column, wanted, value))
        });
    }

    pub fn unmatched(&mut self, line: u64, name: &str, outcome: &str) {
        self.add(Cause::Unmatched, line, || format!("`{}` has no column, so it is {outcome}", excerpt(name)));
    }

    pub fn repeated(&mut self, line: u64, name: &str, is_rescued: bool) {
        self.add(Cause::Repeated(name.to_owned()), line, || {
            let outcome = if is_rescued { " and all are rescued" } else { "" };
            format!("`{}` repeats, so the last is read{outcome}; make it an ARRAY to read all", excerpt(name))
        });
    }

    pub fn invalid_bytes(&mut self, line: u64) {
        self.add(Cause::InvalidBytes, line, || "some bytes are not valid in the `encoding`, and read as U+FFFD".into());
    }

    pub fn other_case(&mut self, line: u64, name: &str, options: &Options) {
        if options.case_sensitive.is_none() {
            self.add(Cause::UnlikeSpark("readerCaseSensitive"), line, || {
                let remedy = "Databricks needs `readerCaseSensitive` set to false";
                format!("`{}` is in another letter case than its column, and is read here; {remedy}", excerpt(name))
            });
        }
    }

    /// For a date that [`spelling::Spelling::format_for`] names an option for.
    pub fn respelled(&mut self, option: &'static str, line: u64) {
        self.unlike_spark(option, line, "a date is not spelled as 2024-01-31 is", "its pattern");
    }

    pub fn unlike_spark(&mut self, option: &'static str, line: u64, found: &str, value: &str) {
        self.add(Cause::UnlikeSpark(option), line, || {
            format!("{found}, which is read here; Spark needs `{option}` set to {value}")
        });
    }
}

impl Note {
    pub fn warning(&self, cause: &Cause, path: &str) -> String {
        let mut warning = path.to_owned();
        if self.line > 0 {
            let _ = write!(warning, ", line {}", self.line);
        }
        let _ = write!(warning, ": {}", self.message);
        let noun = match cause {
            Cause::Mismatch(..) | Cause::Unmatched | Cause::Point(_) => "value",
            Cause::Corrupt(_) | Cause::Repeated(_) | Cause::RepeatedHeader | Cause::InvalidBytes => "record",
            Cause::Skipped(_) if self.count > 1 => "line",
            Cause::Skipped(_) | Cause::UnlikeSpark(_) | Cause::Zeros(_) | Cause::OtherNames(_) => return warning,
        };
        format!("{warning} ({} {noun}{})", self.count, if self.count == 1 { "" } else { "s" })
    }
}

pub(crate) fn misfit(column: &str, wanted: &DataType, value: &str) -> String {
    format!("{} does not fit `{column}` ({})", excerpt(value), excerpt(&wanted.to_string()))
}

pub(crate) fn lost_zeros(column: &str, value: &str) -> String {
    let remedy = "make it a STRING in `schemaHints` to keep them";
    format!("`{column}` is inferred as a number, so {value} loses its leading zeros; {remedy}")
}
