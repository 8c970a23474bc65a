//! Java's replacement text: `$1` and `${name}` are groups, and a backslash makes the next character plain.

use fancy_regex::Captures;

use super::compiled::Regex;
use crate::{Result, ValueError};

#[derive(Clone, Copy)]
pub(super) struct Replacement<'a>(pub &'a str);

impl Replacement<'_> {
    /// For the match at `start`. Groups cost more to find than a match, so they are sought only if one is named.
    pub fn write(self, out: &mut String, regex: &Regex, text: &str, start: usize) -> Result<()> {
        let captures = if self.0.contains('$') { regex.captures(text, start)? } else { None };
        self.expand(out, regex, captures.as_ref()).ok_or_else(|| {
            let message = format!("the replacement '{}' names no group of the pattern; write \\$ for a dollar", self.0);
            ValueError::new("INVALID_REGEXP_REPLACE", message)
        })
    }

    fn expand(self, out: &mut String, regex: &Regex, captures: Option<&Captures<str>>) -> Option<()> {
        let mut chars = self.0.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => out.push(chars.next()?),
                '$' => {
                    let (group, rest) = group(chars.as_str(), regex, captures?)?;
                    out.push_str(group);
                    chars = rest.chars();
                }
                _ => out.push(c),
            }
        }
        Some(())
    }
}

/// What the group named at the start of `text` holds, and the rest of `text`.
fn group<'a, 't>(text: &'a str, regex: &Regex, captures: &Captures<'t, str>) -> Option<(&'t str, &'a str)> {
    if let Some(named) = text.strip_prefix('{') {
        let (name, rest) = named.split_once('}')?;
        return Some((
            captures.name(name).map(|found| found.as_str()).or_else(|| regex.has_group(name).then_some(""))?,
            rest,
        ));
    }
    // The number takes as many digits as still name a group.
    let (mut number, mut length) = (0, 0);
    for digit in text.chars().map_while(|c| c.to_digit(10)) {
        match number * 10 + digit as usize {
            longer if longer < captures.len() => (number, length) = (longer, length + 1),
            _ => break,
        }
    }
    (length > 0).then(|| (captures.get(number).map_or("", |found| found.as_str()), &text[length..]))
}
