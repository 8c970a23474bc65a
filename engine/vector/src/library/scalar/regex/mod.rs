//! Regular expressions, in Java's syntax.

mod compiled;
mod replacement;
mod translate;

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringViewBuilder};
use fancy_regex::Captures;

use self::compiled::Regex;
use self::replacement::Replacement;
use super::prelude::*;
use super::string_building::check_length;
use super::substrings::Units;
use crate::kernel::{Prepared, list_array, offsets_of};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["rlike", "regexp", "regexp_like"],
        about: "Whether a regular expression matches anywhere in the text.",
        example: ("'order 42' RLIKE '[0-9]+$'", "true"),
        forms: Custom(|site| bind(site, site.takes(0, &[STRING, STRING])?, BOOLEAN, rlike)),
    },
    Function {
        names: &["regexp_extract"],
        about: "What a group (by default the first; 0 is the whole) holds in the first match; empty if there is none.",
        example: ("regexp_extract('100-200', '([0-9]+)-([0-9]+)', 2)", "200"),
        forms: Custom(|site| bind(site, site.takes(1, &[STRING, STRING, INT])?, STRING, extract)),
    },
    Function {
        names: &["regexp_extract_all"],
        about: "What a group (by default the first; 0 is the whole) holds in each match.",
        example: ("regexp_extract_all('a1 b22', '([a-z])([0-9]+)', 2)", "[1, 22]"),
        forms: Custom(|site| bind(site, site.takes(1, &[STRING, STRING, INT])?, DataType::array(STRING), extract_all)),
    },
    Function {
        names: &["regexp_substr"],
        about: "The first match; NULL if there is none, or it is empty.",
        example: ("regexp_substr('order 42', '[0-9]+')", "42"),
        forms: Custom(|site| bind(site, site.takes(0, &[STRING, STRING])?, STRING, first_match)),
    },
    Function {
        names: &["regexp_instr"],
        about: "Where the first match starts, from 1; 0 if there is none. A third argument changes nothing.",
        example: ("regexp_instr('order 42', '[0-9]+')", "7"),
        forms: Custom(|site| bind(site, site.takes(1, &[STRING, STRING, INT])?, INT, position)),
    },
    Function {
        names: &["regexp_count"],
        about: "How many times a regular expression matches.",
        example: ("regexp_count('a1 b22', '[0-9]+')", "2"),
        forms: Custom(|site| bind(site, site.takes(0, &[STRING, STRING])?, INT, count)),
    },
    Function {
        names: &["regexp_replace"],
        about: "The text with each match, from `position` on, replaced. In the replacement, `$1` is the first group.",
        example: ("regexp_replace('100-200', '([0-9]+)-([0-9]+)', '$2/$1')", "200/100"),
        forms: Custom(|site| {
            let takes = site.takes(1, &[STRING, STRING, STRING, INT])?;
            if takes.len() == 4 && !site.expect_constant(3)?.is_null() && site.integer(3).is_none_or(|at| at < 1) {
                return Err(site.mismatch("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "needs a position of 1 or more"));
            }
            bind(site, takes, STRING, replace)
        }),
    },
    Function {
        names: &["split"],
        about: "The parts between the matches of a regular expression: at most `limit`, if that is positive.",
        example: ("split('a, b,c', ', *')", "[a, b, c]"),
        forms: Custom(|site| bind(site, site.takes(1, &[STRING, STRING, INT])?, DataType::array(STRING), split)),
    },
];

/// The expression is the second argument.
fn bind(
    site: &Site,
    takes: Vec<DataType>,
    returns: DataType,
    body: fn(&Args, &Prepared<Regex>) -> Result<ArrayRef>,
) -> Result<Kernel> {
    let regexes = Prepared::new(site.text(1), Regex::new)?;
    Ok(Kernel::new(takes, returns, move |args| body(args, &regexes)).can_fail(true))
}

fn rlike(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let mut regexes = regexes.reader();
    args.map2(|text, pattern| regexes.get(pattern)?.is_match(text))
}

fn extract(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let (texts, patterns, groups) = (args.column::<&str>(0), args.column(1), args.column_or(2, 1));
    let mut regexes = regexes.reader();
    args.map_rows(args.nulls(), |row| {
        let captures = regexes.get(patterns.value(row))?.captures(texts.value(row), 0)?;
        captures.map_or(Ok(""), |captures| group(&captures, groups(row), args, row))
    })
}

fn extract_all(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let (texts, patterns, groups) = (args.column::<&str>(0), args.column(1), args.column_or(2, 1));
    let mut regexes = regexes.reader();
    string_arrays(args, |parts, row| {
        let (regex, text) = (regexes.get(patterns.value(row))?, texts.value(row));
        // A group in a look-ahead can hold the rest of the text again at each match.
        let mut length = 0;
        for found in regex.matches(text) {
            let found = found?;
            if groups(row) == 0 {
                parts.append_value(&text[found]);
            } else if let Some(captures) = regex.captures(text, found.start)? {
                let part = group(&captures, groups(row), args, row)?;
                length += part.len();
                check_length(length.saturating_sub(text.len()))?;
                parts.append_value(part);
            }
        }
        Ok(())
    })
}

/// A group that took no part in the match is empty.
fn group<'t>(captures: &Captures<'t, str>, group: i32, args: &Args, row: usize) -> Result<&'t str> {
    match usize::try_from(group) {
        Ok(group) if group < captures.len() => Ok(captures.get(group).map_or("", |found| found.as_str())),
        _ => Err(ValueError::new(
            "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
            format!("the regular expression {} has no group {group}", args.show(1, row)),
        )),
    }
}

fn first_match(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let mut regexes = regexes.reader();
    args.map2(|text: &str, pattern| {
        let found = regexes.get(pattern)?.matches(text).next().transpose()?;
        Ok(found.filter(|found| !found.is_empty()).map(|found| &text[found]))
    })
}

fn position(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let mut regexes = regexes.reader();
    args.map2(|text: &str, pattern| {
        let found = regexes.get(pattern)?.matches(text).next().transpose()?;
        Ok(found.map_or(0, |found| text[..found.start].length() as i32 + 1))
    })
}

fn count(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let mut regexes = regexes.reader();
    args.map2(|text, pattern| {
        regexes.get(pattern)?.matches(text).try_fold(0, |count: i32, found| found.map(|_| count + 1))
    })
}

fn replace(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let (texts, patterns, templates) = (args.column::<&str>(0), args.column(1), args.column(2));
    let (positions, mut regexes) = (args.column_or(3, 1), regexes.reader());
    args.write_rows(args.nulls(), |out, row| {
        let (regex, replacement) = (regexes.get(patterns.value(row))?, Replacement(templates.value(row)));
        let (skipped, text) = texts.value(row).cut(positions(row) as usize - 1);
        out.push_str(skipped);
        if text.is_empty() && positions(row) > 1 {
            return Ok(());
        }
        let mut copied = 0;
        for found in regex.matches(text) {
            let found = found?;
            out.push_str(&text[copied..found.start]);
            replacement.write(out, regex, text, found.start)?;
            copied = found.end;
            check_length(out.len().saturating_sub(copied))?;
        }
        out.push_str(&text[copied..]);
        Ok(())
    })
}

fn split(args: &Args, regexes: &Prepared<Regex>) -> Result<ArrayRef> {
    let (texts, patterns, limits) = (args.column::<&str>(0), args.column::<&str>(1), args.column_or(2, 0));
    let mut regexes = regexes.reader();
    string_arrays(args, |parts, row| {
        let (text, pattern) = (texts.value(row), patterns.value(row));
        let cuts = if limits(row) > 0 { limits(row) as usize - 1 } else { usize::MAX };
        // An empty match at the start cuts nothing off, nor does an empty pattern at the end.
        let cuts_something = |found: &Result<std::ops::Range<usize>>| {
            !found.as_ref().is_ok_and(|found| found.end == 0 || (pattern.is_empty() && found.end == text.len()))
        };
        let mut start = 0;
        for found in regexes.get(pattern)?.matches(text).filter(cuts_something).take(cuts) {
            let found = found?;
            parts.append_value(&text[start..found.start]);
            start = found.end;
        }
        parts.append_value(&text[start..]);
        Ok(())
    })
}

/// For each row in which no argument is NULL, an array of the strings that `fill` appends.
fn string_arrays(args: &Args, mut fill: impl FnMut(&mut StringViewBuilder, usize) -> Result<()>) -> Result<ArrayRef> {
    let (nulls, mut parts, mut ends) = (args.nulls(), StringViewBuilder::new(), Vec::with_capacity(args.rows));
    for row in 0..args.rows {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            fill(&mut parts, row)?;
        }
        ends.push(parts.len());
    }
    list_array(offsets_of(ends)?, Arc::new(parts.finish()), nulls, args.returns)
}
