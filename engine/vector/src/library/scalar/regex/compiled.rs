//! A regular expression that finds what Java's would.

use std::ops::Range;

use fancy_regex::Captures;

use super::translate::{End, LINE_BREAKS, translate};
use crate::{Result, ValueError};

pub(super) struct Regex {
    exact: fancy_regex::Regex,
    /// Java's `$` also matches before a last line break. Saying so takes a look-ahead, and with it the slow engine,
    /// so text that ends otherwise gets an expression of its own.
    without_last_break: Option<fancy_regex::Regex>,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        let invalid = |problem: String| {
            let message = format!("the regular expression '{pattern}' cannot be used: {problem}");
            ValueError::new("INVALID_PARAMETER_VALUE.PATTERN", message)
        };
        let compile =
            |translated: &str| fancy_regex::Regex::new(translated).map_err(|error| invalid(error.to_string()));
        let exact = translate(pattern, End::BeforeLastBreak).map_err(invalid)?;
        let plain = translate(pattern, End::OfText).map_err(invalid)?;
        Ok(Self { exact: compile(&exact)?, without_last_break: (plain != exact).then(|| compile(&plain)).transpose()? })
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.for_text(text).is_match(text).map_err(gave_up)
    }

    /// The groups of the first match at `start` or later.
    pub fn captures<'t>(&self, text: &'t str, start: usize) -> Result<Option<Captures<'t, str>>> {
        self.for_text(text).captures_from_pos(text, start).map_err(gave_up)
    }

    pub fn has_group(&self, name: &str) -> bool {
        self.exact.capture_names().any(|group| group == Some(name))
    }

    /// Each match in turn. As in Java, an empty one may come right after another that was not.
    pub fn matches(&self, text: &str) -> impl Iterator<Item = Result<Range<usize>>> {
        let (regex, mut start) = (self.for_text(text), Some(0));
        std::iter::from_fn(move || {
            let found = regex.find_from_pos(text, start.take()?).map_err(gave_up).transpose()?;
            Some(found.map(|found| found.range()).inspect(|found| {
                let step =
                    if found.is_empty() { text[found.end..].chars().next().map(char::len_utf8) } else { Some(0) };
                start = step.map(|step| found.end + step);
            }))
        })
    }

    fn for_text(&self, text: &str) -> &fancy_regex::Regex {
        self.without_last_break.as_ref().filter(|_| !text.ends_with(LINE_BREAKS)).unwrap_or(&self.exact)
    }
}

fn gave_up(error: fancy_regex::Error) -> ValueError {
    let message = format!("a regular expression needs too much backtracking ({error}); simplify it");
    ValueError::new("INVALID_PARAMETER_VALUE.PATTERN", message)
}
