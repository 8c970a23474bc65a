//! Users' text, cut to what a reply may hold: sources, problems and cells.

use std::ops::Range;

use serde_json::{Value, json};

use crate::{Place, Problem, secrets};

const MOST_MESSAGE_BYTES: usize = 4 << 10;
const MOST_LINE_BYTES: usize = 1000;
const MOST_LINES: usize = 1000;
const LINES_AROUND_A_FAULT: usize = 3;

/// At most `most_bytes` of `text`, and then an ellipsis.
pub(super) fn cut(text: &str, most_bytes: usize) -> String {
    if text.len() <= most_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(most_bytes)])
    }
}

pub(super) fn message(text: &str) -> String {
    cut(text, MOST_MESSAGE_BYTES)
}

pub(super) fn problem(problem: &Problem) -> Value {
    let source = problem.place.as_ref().map(|place| around(&place.file, &place.text, lines_of(place).start));
    let help = problem.help.as_deref().map(message);
    json!({"class": problem.class, "message": message(&problem.message), "help": help, "source": source})
}

/// The lines that a statement stands on.
pub(super) fn statement(place: &Place) -> Value {
    let lines = lines_of(place);
    excerpt(&place.file, &place.text, lines.start, lines)
}

/// `line`, among its neighbours.
pub(super) fn around(file: &str, text: &str, line: usize) -> Value {
    let lines = line.saturating_sub(LINES_AROUND_A_FAULT).max(1)..line.saturating_add(LINES_AROUND_A_FAULT + 1);
    excerpt(file, text, line, lines)
}

fn excerpt(file: &str, text: &str, line: usize, lines: Range<usize>) -> Value {
    let text = secrets::shown_source(text);
    let shown = text.lines().skip(lines.start - 1).take(lines.len().min(MOST_LINES));
    let shown: Vec<_> = shown.map(|line| cut(line, MOST_LINE_BYTES)).collect();
    json!({"file": file, "line": line, "first_line": lines.start, "lines": shown, "is_cut": lines.len() > MOST_LINES})
}

/// Counted from 1.
fn lines_of(Place { text, bytes, .. }: &Place) -> Range<usize> {
    let breaks = |bytes: Range<usize>| text.get(bytes).map_or(0, |part| part.matches('\n').count());
    let first = 1 + breaks(0..bytes.start);
    first..first + breaks(bytes.clone()) + 1
}
