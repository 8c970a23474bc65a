//! The start of a CSV file: its separator, and its header below any title. Each guess is made only while its option is
//! unset, and a doubt is an error that names the option.

use super::cells::{Cells, Dialect};
use super::records::{PEEK_BYTES, Records, Span, Width};
use super::value::trimming_option;
use crate::error::excerpt;
use crate::notes::{Cause, Notes};
use crate::spelling::{is_some_date, number_type};
use crate::target::Target;
use crate::text::Text;
use crate::{Error, Result};

/// A header is looked for among this many records, or among fewer if they are long.
const FIRST_RECORDS: usize = 20;

/// So many records of a table's width are no title.
const ROWS_IN_DOUBT: usize = 3;

/// The header may be a row, or the upper of two.
pub(super) const DOUBTED: Cause = Cause::Skipped("header");

const OTHER_SEPARATORS: [&str; 3] = [";", "\t", "|"];

/// What the file starts with. The text has been consumed up to the first row of data.
pub(super) struct Head {
    pub header: Option<Vec<String>>,
    /// The line of the header, or else of the first row.
    pub line: u64,
    /// The cells of that line.
    pub first: Cells,
    /// The header as it is written.
    pub header_text: Option<String>,
}

/// A record that has been looked at and not consumed.
struct Peeked {
    cells: Cells,
    span: Span,
    line: u64,
    /// The lines from the start of the text that is not consumed to its end.
    lines_through: u64,
}

/// `known` holds the columns, where there are any yet.
pub(super) fn read<'a>(text: Text<'a>, known: Option<&Target>, notes: &mut Notes) -> Result<(Records<'a>, Head)> {
    let options = text.options;
    let csv = &options.csv;
    let escape = csv.escape.unwrap_or(Some(b'\\'));
    let dialect = Dialect {
        separator: csv.separator.clone().unwrap_or_else(|| ",".into()),
        quote: csv.quote,
        escape: escape.filter(|_| escape != csv.quote),
        doubled_quotes: csv.escape.is_none() || escape == csv.quote,
        stray_quote: csv.stray_quote,
        trim_leading: csv.trim_leading == Some(true),
        trim_trailing: csv.trim_trailing == Some(true),
    };
    let mut start = Start { records: Records { text, dialect, cells: Cells::default() }, known, notes };
    let head = start.read()?;
    Ok((start.records, head))
}

struct Start<'a, 'k> {
    records: Records<'a>,
    known: Option<&'k Target>,
    notes: &'k mut Notes,
}

impl Start<'_, '_> {
    fn read(&mut self) -> Result<Head> {
        let options = self.records.text.options;
        let has_header = options.csv.header.unwrap_or(options.schema.is_none());
        let is_separator_open = options.csv.separator.is_none() && !self.obey_separator_line()?;
        self.skip_rows()?;
        let separators = if is_separator_open { self.separators()? } else { vec![self.separator()] };

        let may_be_titled = options.csv.skip_rows.is_none();
        let named = if options.csv.header == Some(false) { None } else { self.find_names(&separators, may_be_titled)? };
        if named.is_none() {
            self.choose_separator(&separators, has_header)?;
        }
        let peeked = self.peek()?;
        let Some(first) = peeked.get(named.unwrap_or(0)) else {
            return Ok(Head { header: None, line: 1, first: Cells::default(), header_text: None });
        };
        if is_separator_open && self.separator() != "," {
            let separator = format!("'{}'", self.separator().escape_default());
            self.notes.unlike_spark("sep", 0, &format!("cells are separated by {separator}"), &separator);
        }
        if named.is_none() && !has_header {
            return Ok(Head { header: None, line: first.line, first: first.cells.clone(), header_text: None });
        }
        match named {
            None if may_be_titled => self.refuse_title(&peeked, is_separator_open)?,
            Some(above @ ROWS_IN_DOUBT..)
                if !has_header && most_are(&peeked[..above], |cells| cells.filled() >= first.cells.filled()) =>
            {
                let reason = format!(
                    "this looks like a header, and what is above it like rows; set `header` to false to read all as \
                     rows, or `skipRows` to {}",
                    first.line - 1
                );
                return Err(self.records.text.unreadable(first.line, reason));
            }
            Some(1..) => self.notes.add(Cause::Skipped("title"), first.line, || {
                format!(
                    "this is the header, so the lines above it are skipped; Spark needs `skipRows` set to {}",
                    first.line - 1
                )
            }),
            _ => {}
        }
        if !has_header {
            self.notes.unlike_spark("header", first.line, "the first record is a header", "true");
        }
        self.doubt_header(first, named.is_some(), may_be_titled);
        self.take_header(first)
    }

    fn separator(&self) -> String {
        self.records.dialect.separator.clone()
    }

    /// Excel's first line `sep=;`.
    fn obey_separator_line(&mut self) -> Result<bool> {
        let text = &mut self.records.text;
        let Some(line) = text.line_at(0)? else { return Ok(false) };
        let separator = text.rest()[..line.end].trim_matches('"').strip_prefix("sep=");
        let Some(separator) = separator.filter(|separator| separator.chars().count() == 1) else { return Ok(false) };
        self.records.dialect.separator = separator.to_owned();
        self.notes.unlike_spark("sep", 1, "the first line names the separator", "it, and `skipRows` to 1");
        text.consume(line.next, 1);
        Ok(true)
    }

    fn skip_rows(&mut self) -> Result<()> {
        let text = &mut self.records.text;
        while text.line <= text.options.csv.skip_rows.unwrap_or(0) {
            let Some(line) = text.line_at(0)? else { break };
            text.consume(line.next, 1);
        }
        Ok(())
    }

    /// The separators that the file may have, those of its first record first.
    fn separators(&mut self) -> Result<Vec<String>> {
        let mut all: Vec<String> = [","].into_iter().chain(OTHER_SEPARATORS).map(str::to_owned).collect();
        let Some(first) = self.records.read_at(0, Width::ANY)? else { return Ok(all) };
        let unquoted = self.outside_quotes(&first);
        all.sort_by_key(|separator| !unquoted.contains(separator));
        Ok(all)
    }

    fn outside_quotes(&self, span: &Span) -> String {
        let quote = self.records.dialect.quote.map(char::from);
        self.records.text.rest()[span.text.clone()].split(|character| Some(character) == quote).step_by(2).collect()
    }

    /// Which of the first records spells the known columns' names. It leaves the separator at the one that shows it.
    fn find_names(&mut self, separators: &[String], may_be_titled: bool) -> Result<Option<usize>> {
        let Some(known) = self.known else { return Ok(None) };
        let own = known.columns_in(self.records.text.path);
        for separator in separators {
            self.records.dialect.separator.clone_from(separator);
            let peeked = self.peek()?;
            let among = if may_be_titled { FIRST_RECORDS } else { 1 };
            if let Some(position) =
                peeked.iter().take(among).position(|record| spells_names(&record.cells, known, &own))
            {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// Goes by the first record: a comma if it has one, else the one other separator that it has.
    fn choose_separator(&mut self, separators: &[String], has_header: bool) -> Result<()> {
        let [likeliest, second, ..] = separators else { return Ok(()) };
        self.records.dialect.separator = ",".into();
        let Some(first) = self.records.read_at(0, Width::ANY)? else { return Ok(()) };
        let has_two = self.outside_quotes(&first).contains(second);
        let columns = self.known.map(|known| known.columns_in(self.records.text.path).len());
        if likeliest == "," {
            return if has_two { self.weigh_comma_against(second, has_header, columns) } else { Ok(()) };
        }
        if has_two && (has_header || columns.is_none_or(|columns| columns > 1)) {
            return Err(self.either(likeliest, second));
        }
        self.records.dialect.separator.clone_from(likeliest);
        self.records.read_at(0, Width::ANY)?;
        let fits = |columns| columns > 1 && Width::exactly(columns).fits(&self.records.cells);
        if has_header || columns.is_some_and(fits) {
            return Ok(());
        }
        // Without a header and a schema there is nothing to check a guess against.
        if columns.is_none() {
            self.notes.add(Cause::Skipped("separator"), 0, || {
                format!(
                    "the first record has {likeliest:?} and no comma, and is read as one cell; set `sep` to part it"
                )
            });
        }
        self.records.dialect.separator = ",".into();
        Ok(())
    }

    /// Beside `other`, a comma may be part of a name or a number. The cells are those of the first record, by commas.
    fn weigh_comma_against(&mut self, other: &str, has_header: bool, columns: Option<usize>) -> Result<()> {
        let by_comma = self.records.cells.clone();
        self.records.dialect.separator = other.into();
        let parted = self.peek()?;
        let all_fit = |count| parted.iter().all(|record| Width::exactly(count).fits(&record.cells));
        let count = parted.first().map_or(0, |first| first.cells.filled());
        if has_header && parted.len() > 1 && count >= by_comma.len() && all_fit(count) {
            return Err(self.either(",", other));
        }
        let only_other_fits = |columns| columns > 1 && all_fit(columns) && !Width::exactly(columns).fits(&by_comma);
        if has_header || !columns.is_some_and(only_other_fits) {
            self.records.dialect.separator = ",".into();
        }
        Ok(())
    }

    fn either(&self, one: &str, other: &str) -> Error {
        let reason = format!("either {one:?} or {other:?} may separate the cells; set `sep`");
        self.records.text.unreadable(self.records.text.line, reason)
    }

    /// The first records, less those of bare separators.
    fn peek(&mut self) -> Result<Vec<Peeked>> {
        let mut peeked = Vec::new();
        let (mut from, mut lines) = (0, 0);
        while peeked.len() < FIRST_RECORDS {
            let span = self.records.read_at(from, Width::ANY)?;
            // So many empty rows above the first record are not held in memory.
            if peeked.is_empty()
                && from > 0
                && span.as_ref().map_or(self.records.text.rest().len(), |_| from) > PEEK_BYTES
            {
                self.records.text.consume(std::mem::take(&mut from), std::mem::take(&mut lines));
                continue;
            }
            let Some(span) = span else { break };
            let cells = &self.records.cells;
            let line = self.records.text.line + lines + span.lines_before;
            (from, lines) = (span.next, lines + span.lines_before + span.lines);
            let too_long = span.too_long;
            if cells.len() == 1 || cells.filled() > 0 {
                peeked.push(Peeked { cells: cells.clone(), span, line, lines_through: lines });
            }
            if too_long || (from > PEEK_BYTES && !peeked.is_empty()) {
                break;
            }
        }
        Ok(peeked)
    }

    /// Fails if the first record is too narrow to be the header of those below it.
    fn refuse_title(&mut self, peeked: &[Peeked], is_separator_open: bool) -> Result<()> {
        let Some(first) = peeked.first() else { return Ok(()) };
        let mut header_line = line_below_title(peeked);
        // A title says nothing of the separator, so a table may show only under another one.
        let is_table = first.cells.len() > 1 && most_are(&peeked[1..], |cells| cells.len() == first.cells.len());
        if is_separator_open && header_line.is_none() && !is_table {
            let own = self.separator();
            for other in OTHER_SEPARATORS {
                self.records.dialect.separator = other.into();
                let parted = self.peek()?;
                let width = parted.last().map_or(0, |last| last.cells.len());
                if parted.len() > 2 && most_are(&parted[1..], |cells| cells.len() == width) {
                    header_line = header_line.or(line_below_title(&parted));
                }
            }
            self.records.dialect.separator = own;
        }
        let Some(header_line) = header_line else { return Ok(()) };
        let text = &self.records.text;
        let reason = format!(
            "`{}` looks like a title; set `skipRows` to {} if the header is line {header_line}, or to 0 if it is this",
            excerpt(&text.rest()[first.span.text.clone()]),
            header_line - 1
        );
        Err(text.unreadable(first.line, reason))
    }

    /// Warns of a header that may be a row, or the upper of two.
    fn doubt_header(&mut self, header: &Peeked, spells_names: bool, may_be_titled: bool) {
        let Peeked { cells, line, .. } = header;
        // A pivot table has years for names, but not in its first column.
        let mut suspects = cells.iter().take(if spells_names { 1 } else { cells.len() });
        let names = cells.iter().filter(|name| !name.trim().is_empty()).count();
        let has_gaps = names < cells.filled() && cells.len() > 2;
        let doubt = match suspects.find(|cell| number_type(cell).is_some() || is_some_date(cell)) {
            Some(value) => format!("it has {}; if it is a row, set `header` to false", excerpt(value)),
            None if may_be_titled && has_gaps && 2 * names <= cells.len() => {
                format!("many of its cells are empty; if the names are below it, set `skipRows` to {line}")
            }
            None => return,
        };
        self.notes.add(DOUBTED, *line, || format!("this is taken as the header, though {doubt}"));
    }

    fn take_header(&mut self, header: &Peeked) -> Result<Head> {
        let options = self.records.text.options;
        if header.span.too_long || header.cells.overflowed {
            let reason =
                format!("the header is past the limit of 1 GiB, or of {} cells (`maxColumns`)", options.limits.columns);
            return Err(self.records.text.unreadable(header.line, reason));
        }
        if header.cells.iter().any(|name| name.contains('\0')) {
            let reason = "the header has NUL characters; set `encoding` to the file's own, such as UTF-16LE";
            return Err(self.records.text.unreadable(header.line, reason));
        }
        let mut cells = header.cells.clone();
        let is_padded = |position| !cells.is_quoted(position) && cells.get(position).starts_with(' ');
        if options.csv.trim_leading.is_none() && cells.filled() > 1 && (1..cells.filled()).all(is_padded) {
            self.records.dialect.trim_leading = true;
            self.notes.unlike_spark("ignoreLeadingWhiteSpace", 0, "a space follows each separator", "true");
            self.records.read_at(header.span.text.start, Width::ANY)?;
            cells = self.records.cells.clone();
        }
        let name = |mut name: &str| {
            if options.csv.trim_leading != Some(false) {
                name = name.trim_start();
            }
            if options.csv.trim_trailing != Some(false) { name.trim_end() } else { name }.to_owned()
        };
        if let Some(padded) = cells.iter().find(|cell| name(cell).len() < cell.len()) {
            self.notes.unlike_spark(trimming_option(padded), header.line, "a name has spaces around it", "true");
        }
        let header_text = Some(self.records.text.rest()[header.span.text.clone()].to_owned());
        self.records.text.consume(header.span.next, header.lines_through);
        Ok(Head { header: Some(cells.iter().map(name).collect()), line: header.line, first: cells, header_text })
    }
}

/// Where the header is likely to be, if the first record is at most half as wide as most others.
fn line_below_title(records: &[Peeked]) -> Option<u64> {
    let (first, others) = records.split_first()?;
    let widest = others.iter().map(|record| record.cells.filled()).max()?;
    let header = others.iter().find(|record| 2 * record.cells.filled() > widest)?;
    most_are(others, |cells| cells.filled() >= 2 * first.cells.filled().max(1)).then_some(header.line)
}

fn most_are(records: &[Peeked], test: impl Fn(&Cells) -> bool) -> bool {
    2 * records.iter().filter(|record| test(&record.cells)).count() > records.len()
}

/// Whether a record has the names of all the file's `own` columns, or several known names and little else.
fn spells_names(cells: &Cells, known: &Target, own: &[usize]) -> bool {
    let names = cells.iter().map(|cell| cell.trim().trim_matches('"')).filter(|cell| !cell.is_empty());
    let mut columns: Vec<_> = names.clone().filter_map(|name| known.names.find(name).position()).collect();
    columns.sort_unstable();
    columns.dedup();
    let matched = columns.iter().filter(|&&column| column < known.data.len()).count();
    let has_all = own.iter().all(|column| columns.binary_search(column).is_ok());
    matched > 0 && (has_all || (matched > 1 && 2 * matched > names.count()))
}
