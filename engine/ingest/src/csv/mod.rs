//! CSV files. `head` reads the start of a file, `layout` matches its cells to columns, and `records` and `cells` cut up
//! the rest. `split` shares a large file among workers. This module turns cells into values, or learns their types.

mod cells;
mod head;
mod layout;
mod records;
mod split;
mod value;

use std::ops::Range;
use std::sync::Arc;

use deltaic_storage::store::{FileInfo, ReadAt, Store};
use deltaic_vector::DataType;

use crate::column::Values;
use crate::error::excerpt;
use crate::infer::{Node, Place, Record, Rules};
use crate::morsel::Slice;
use crate::notes::{Cause, Notes};
use crate::options::{Format, Options, StrayQuote};
use crate::rows::Rows;
use crate::spelling;
use crate::target::Target;
use crate::text::Text;
use crate::{Error, Result};
use layout::{Goal, Layout, Slot};
use records::{Records, Span};
pub(crate) use value::observe_cell;
use value::{cell_value, float, trimming_option, typed};

pub(crate) struct CsvFile<'a> {
    pub records: Records<'a>,
    layout: Layout,
    header_text: Option<String>,
}

/// Ranges of whole records that cover the file, about as `even` does. The first holds all that its head depends on.
pub(crate) fn slices(
    store: &dyn Store,
    info: &FileInfo,
    even: &[Range<u64>],
    options: &Options,
    known: Option<&Target>,
) -> Result<Vec<Range<u64>>> {
    let file = store.open(&info.path)?;
    let whole = CsvFile::open(&info.path, file.clone(), &Slice::Whole, options, known, &mut Notes::default())?;
    let Records { text, dialect, .. } = &whole.records;
    let mut starts = if text.is_utf8() { split::record_starts(file.as_ref(), even, dialect, options)? } else { vec![] };
    starts.retain(|&start| start > text.bytes_read && start < info.size);
    let ends = starts.iter().copied().chain([info.size]);
    Ok([0].into_iter().chain(starts.iter().copied()).zip(ends).map(|(start, end)| start..end).collect())
}

impl<'a> CsvFile<'a> {
    /// `known` holds the columns, where there are any yet.
    pub fn open(
        path: &'a str,
        file: Arc<dyn ReadAt>,
        slice: &Slice,
        options: &'a Options,
        known: Option<&Target>,
        notes: &mut Notes,
    ) -> Result<Self> {
        // Every slice reads the head for itself, and the first tells of it.
        let (own, mut untold) = (slice.bytes(file.as_ref())?, Notes::default());
        let (top, notes) = if own.start == 0 { (own.clone(), notes) } else { (0..file.size(), &mut untold) };
        let (mut records, head) = head::read(Text::open(path, file.clone(), top, options)?, known, notes)?;
        let layout = Layout::new(&head, path, known, options).map_err(|why| records.text.unreadable(head.line, why))?;
        if let Some(known) = known {
            layout.note_doubts(&head, known, notes);
        }
        if own.start > 0 {
            records.text = Text::open(path, file, own, options)?;
        }
        Ok(Self { records, layout, header_text: head.header_text })
    }

    /// Stops the scan at a new column in the header, in the modes that do, or at a column that no cell can fill.
    pub fn check_columns(&self, target: &Target) -> Result<()> {
        let path = self.records.text.path;
        for Slot { name, goal } in &self.layout.slots[..self.layout.width.least] {
            match goal {
                Goal::Unknown => target.meet_new_column(path, name)?,
                Goal::Column(column) => {
                    let data_type = &target.data[*column].data_type;
                    if matches!(data_type, DataType::Array(_) | DataType::Map(..) | DataType::Struct(_)) {
                        let reason = format!("a CSV cell cannot hold `{name}` ({data_type}); read it as a STRING");
                        return Err(Error::Definition { path: path.to_owned(), reason });
                    }
                }
                Goal::Spare => {}
            }
        }
        Ok(())
    }

    /// Decodes records until the batch is full. False at the end of the file.
    pub fn read(&mut self, rows: &mut Rows) -> Result<bool> {
        while !rows.is_full() {
            let Some(span) = self.records.read_at(0, self.layout.width)? else { return Ok(false) };
            self.decode(&span, rows)?;
            self.records.consume(&span);
        }
        Ok(true)
    }

    /// Adds the columns of the header and the types of all well-formed records to `columns`.
    pub fn observe(mut self, columns: &mut Record, place: Place) -> Result<()> {
        let rules = Rules { format: Format::Csv, options: self.records.text.options };
        let Layout { slots, width, .. } = &self.layout;
        let see =
            |slot: &Slot, columns: &mut Record| columns.see(&slot.name, &rules).filter(|_| slot.goal != Goal::Spare);
        let mut positions: Vec<_> = slots[..width.least].iter().map(|slot| see(slot, columns)).collect();
        positions.resize(slots.len(), None);
        let has_more_to_learn = rules.options.infer_types || width.least < slots.len() || rules.options.widens();
        while let Some(span) = if has_more_to_learn { self.records.read_at(0, *width)? } else { None } {
            let cells = &self.records.cells;
            let place = Place { line: self.records.text.line, ..place };
            let is_data = !span.too_long && width.fits(cells) && !self.repeats_header(&span);
            let sound = if is_data { cells.len().min(slots.len()) } else { 0 };
            for at in 0..sound {
                let Some(value) = cell_value(cells, at, &rules.options.csv) else { continue };
                if at >= width.least && positions[at].is_none() && !value.trim_ascii().is_empty() {
                    positions[at] = see(&slots[at], columns);
                }
                if let Some(position) = positions[at] {
                    observe_cell(columns.node(position), value, place, &rules);
                }
            }
            self.records.consume(&span);
        }
        Ok(())
    }

    /// As it does in files that have been joined, each with its byte-order mark perhaps.
    #[inline]
    fn repeats_header(&self, span: &Span) -> bool {
        let record = &self.records.text.rest().as_bytes()[span.text.clone()];
        let record = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record);
        self.header_text.as_ref().is_some_and(|header| header.as_bytes() == record)
    }

    #[inline]
    fn decode(&self, span: &Span, rows: &mut Rows) -> Result<()> {
        let Records { text, cells, dialect } = &self.records;
        let (record, line, options) = (&text.rest()[span.text.clone()], text.line, text.options);
        if span.too_long {
            let reason = "the record is past the limit of 1 GiB";
            return rows.end_corrupt(&excerpt(record), line, reason, &|| reason.into());
        }
        // Under `multiLine` only the end of the file, or the limit on cells, leaves a quote open.
        let ends_the_file =
            || span.next == span.text.end || (options.text.multi_line == Some(true) && !cells.overflowed);
        if cells.is_open() && ends_the_file() && !options.takes_anything() {
            return Err(text.cut_short(line, "a quoted cell"));
        }
        if cells.has_stray_quote && dialect.stray_quote == StrayQuote::Fails {
            let reason = "a quoted cell has a quote within, and `unescapedQuoteHandling` is RAISE_ERROR";
            return Err(text.unreadable(line, reason));
        }
        let longest = options.csv.longest_cell;
        if record.len() > longest && cells.iter().any(|cell| cell.chars().count() > longest) {
            return Err(text.unreadable(line, format!("a cell has over {longest} characters (`maxCharsPerColumn`)")));
        }
        if cells.len() > 1 && cells.filled() == 0 && !cells.overflowed && !cells.has_stray_quote {
            rows.notes.add(Cause::Skipped("separators"), line, || "a row of bare separators is skipped".into());
            return Ok(());
        }
        self.note_oddities(span, &mut rows.notes);
        let fits = self.layout.width.fits(cells);
        let commas_group = dialect.separator != ";";
        for (position, slot) in self.layout.slots.iter().enumerate().take(cells.len()) {
            let Some(value) = cell_value(cells, position, &options.csv) else { continue };
            let Goal::Column(at) = slot.goal else {
                self.unmatched(position, value, fits, rows)?;
                continue;
            };
            let column = &mut rows.members.columns[at];
            let spelled = match column.values {
                Values::String(_) | Values::Unread | Values::Binary(_) => Some(value),
                Values::Float(_) | Values::Double(_) => {
                    typed(value, &options.csv).map(|text| float(text, &options.csv))
                }
                _ => typed(value, &options.csv),
            };
            match spelled {
                Some(text) if !column.push_text(text, &options.text.spelling, commas_group) => {
                    self.mismatch(slot, at, value, fits, rows)?;
                }
                Some(text) if !matches!(column.values, Values::String(_) | Values::Unread) => {
                    self.note_spelling(slot, &column.data_type, value, text, &mut rows.notes);
                }
                _ => {}
            }
        }
        if fits {
            rows.members.fill(rows.len());
            return rows.end_record(record, line);
        }
        rows.end_corrupt(record, line, "cells", &|| match cells.overflowed {
            true => format!("the row is past the limit of {} cells (`maxColumns`)", options.limits.columns),
            false => format!("the row has {} cells where {} are expected", cells.len(), self.layout.width.least),
        })
    }

    #[inline]
    fn note_oddities(&self, span: &Span, notes: &mut Notes) {
        let Records { text, cells, .. } = &self.records;
        if text.has_invalid(span.text.end) {
            notes.invalid_bytes(text.line);
        }
        if cells.has_doubled_quote && text.options.csv.escape.is_none() {
            notes.unlike_spark("escape", text.line, "a quote is doubled within quotes", "the quote");
        } else if cells.backslashes.are_literal {
            notes.unlike_spark("escape", text.line, "a backslash within quotes stands for itself", "the quote");
        }
        if self.repeats_header(span) {
            notes.add(Cause::RepeatedHeader, text.line, || {
                "the header is repeated, as in files that were joined, and is read as a row; filter it out".into()
            });
        }
        if span.lines > 1 && text.options.text.multi_line.is_none() {
            notes.unlike_spark("multiLine", text.line, "a quoted cell has a line break", "true");
        }
        if cells.has_stray_quote && text.options.csv.stray_quote == StrayQuote::LosesCell {
            let message = "a quoted cell has a quote within, so under SKIP_VALUE it reads as NULL";
            notes.add(Cause::Corrupt("stray quote"), text.line, || message.into());
        }
        if cells.is_open() {
            let message = "a quote never closes, so its cell runs to the end of the record";
            notes.add(Cause::Corrupt("quote"), text.line, || message.into());
        }
    }

    /// Tells where Spark, or the file's author, would take a `cell` otherwise than the `text` that has been read.
    #[inline]
    fn note_spelling(&self, slot: &Slot, read: &DataType, cell: &str, text: &str, notes: &mut Notes) {
        let (line, spelling) = (self.records.text.line, &self.records.text.options.text.spelling);
        match read {
            DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::BigInt | DataType::Boolean => {
                if text.len() < cell.len() {
                    notes.unlike_spark(trimming_option(cell), line, "a value has spaces around it", "true");
                }
                if text.len() > 1 && text.starts_with('0') && self.is_inferred(&slot.name) {
                    notes.add(Cause::Zeros(slot.name.to_lowercase()), line, || {
                        crate::notes::lost_zeros(&slot.name, text)
                    });
                }
            }
            DataType::Float | DataType::Double | DataType::Decimal { .. } => {
                if self.records.dialect.separator == ";" && spelling.locale.is_none() && spelling::may_be_grouped(cell)
                {
                    notes.add(Cause::Point(slot.name.clone()), line, || {
                        let remedy = "beside semicolons, set `locale` to be sure";
                        format!("{cell} in `{}` is read as a fraction; {remedy}", slot.name)
                    });
                }
            }
            _ => spelling.format_for(text, read).into_iter().for_each(|option| notes.respelled(option, line)),
        }
    }

    fn is_inferred(&self, column: &str) -> bool {
        let Options { schema, hints, .. } = self.records.text.options;
        schema.is_none()
            && !hints.iter().any(|(path, _)| matches!(&path[..], [own] if crate::names::same_name(own, column)))
    }

    #[cold]
    fn mismatch(&self, slot: &Slot, column: usize, value: &str, fits: bool, rows: &mut Rows) -> Result<()> {
        let (target, text) = (rows.target, &self.records.text);
        // A folder's value replaces the file's, so the file's need not fit.
        if rows.origin().folder_value(column).is_some() {
            return Ok(());
        }
        let wanted = &target.data[column].data_type;
        let rules = Rules { format: Format::Csv, options: &target.options };
        if fits
            && typed(value, &target.options.csv)
                .and_then(|number| Node::settled(wanted).widened_for(number, &rules))
                .is_some()
        {
            target.meet_new_column(text.path, &slot.name)?;
        }
        rows.mismatch(text.line, &slot.name, wanted, value);
        rows.rescued.push_string(&slot.name, value);
        Ok(())
    }

    fn unmatched(&self, position: usize, value: &str, fits: bool, rows: &mut Rows) -> Result<()> {
        let (target, text, slot) = (rows.target, &self.records.text, &self.layout.slots[position]);
        let is_named = position < self.layout.width.least;
        let is_ignored = slot.goal == Goal::Unknown && target.options.ignores_unknown_names();
        if is_ignored || (!is_named && value.trim_ascii().is_empty()) {
            return Ok(());
        }
        if slot.goal == Goal::Unknown && !is_named && fits {
            target.meet_new_column(text.path, &slot.name)?;
        }
        rows.unmatched(text.line, &slot.name);
        rows.rescued.push_string(&slot.name, value);
        Ok(())
    }
}
