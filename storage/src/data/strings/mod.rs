//! Encoding a top-level string column.
//!
//! Most of what a pipeline writes is strings, and the general Parquet writer spends as long on their bounds and
//! dictionaries as zstd spends on their bytes. A string view holds its first four bytes, and all of a short string,
//! so here most values are compared, looked up and copied without following a pointer.

mod bounds;
mod chunk;
mod compress;
mod dictionary;
mod hybrid;

use std::ops::Range;

use arrow_array::{Array, StringViewArray};
use arrow_buffer::NullBufferBuilder;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::schema::types::ColumnDescPtr;

use bounds::Bounds;
use chunk::{Chunk, DataPage};
use dictionary::Dictionary;

/// zstd is a fifth faster on pages of this size than on half as much.
const PAGE_BYTES: usize = 512 << 10;
const PAGE_ROWS: usize = 32 << 10;
/// Past this, the rest of the row group is written plainly.
const DICTIONARY_BYTES: usize = 1 << 20;
/// Rows between two looks at those limits.
const STEP_ROWS: usize = 512;
const INLINE_BYTES: usize = 12;
/// A bit for each row, and a little more for their headers.
const LEVELS_ROOM: usize = (PAGE_ROWS + STEP_ROWS) / 7;

/// One column of one row group.
pub(super) struct StringColumn {
    chunk: Chunk,
    dictionary: Dictionary,
    uses_dictionary: bool,
    /// The open page has either codes or plain values.
    codes: Vec<u32>,
    /// After `values_start` bytes of room for the levels, so that a large page need not be copied behind them.
    plain: Vec<u8>,
    values_start: usize,
    present: NullBufferBuilder,
    bounds: Bounds,
}

/// A string, and its view: its length in four bytes, then its first bytes.
#[derive(Clone, Copy)]
struct Value<'a> {
    view: u128,
    bytes: &'a [u8],
}

impl Value<'_> {
    fn is_inline(self) -> bool {
        self.bytes.len() <= INLINE_BYTES
    }

    /// The PLAIN encoding is the length and then the bytes, which is how a short string's view starts.
    #[inline]
    fn write_plain(self, out: &mut Vec<u8>) {
        let end = out.len() + size_of::<u32>() + self.bytes.len();
        if self.is_inline() {
            out.extend_from_slice(&self.view.to_le_bytes());
            out.truncate(end);
        } else {
            out.extend_from_slice(&(self.view as u32).to_le_bytes());
            out.extend_from_slice(self.bytes);
        }
    }
}

impl StringColumn {
    pub fn new(column: ColumnDescPtr, uses_dictionary: bool) -> Self {
        Self {
            chunk: Chunk::new(column),
            dictionary: Dictionary::default(),
            uses_dictionary,
            codes: Vec::new(),
            plain: Vec::new(),
            values_start: 0,
            present: NullBufferBuilder::new(0),
            bounds: Bounds::default(),
        }
    }

    pub fn write(&mut self, strings: &StringViewArray) -> Result<()> {
        let mut start = 0;
        while start < strings.len() {
            let lengths = strings.views()[start..].iter().take(STEP_ROWS).map(|&view| view as u32 as usize);
            let totals = lengths.scan(0, |total, length| Some(std::mem::replace(total, *total + length)));
            let rows = totals.take_while(|&before| before < PAGE_BYTES).count();
            self.push(strings, start, rows);
            start += rows;
            let dictionary_is_full = self.uses_dictionary && self.dictionary.plain().len() >= DICTIONARY_BYTES;
            if dictionary_is_full || self.plain.len() >= PAGE_BYTES || self.present.len() >= PAGE_ROWS {
                self.end_page()?;
                self.uses_dictionary &= !dictionary_is_full;
            }
        }
        Ok(())
    }

    fn push(&mut self, strings: &StringViewArray, start: usize, rows: usize) {
        let nulls = strings.nulls().map(|nulls| nulls.slice(start, rows)).filter(|nulls| nulls.null_count() > 0);
        let Some(nulls) = nulls else {
            self.present.append_n_non_nulls(rows);
            return self.push_present(strings, start..start + rows);
        };
        self.present.append_buffer(&nulls);
        nulls.valid_slices().for_each(|(first, end)| self.push_present(strings, start + first..start + end));
    }

    fn push_present(&mut self, strings: &StringViewArray, rows: Range<usize>) {
        let value = |(&view, row)| Value { view, bytes: strings.value(row).as_bytes() };
        let (values, page) = (strings.views()[rows.clone()].iter().zip(rows).map(value), self.chunk.pages());
        if self.uses_dictionary {
            for value in values {
                let (code, is_new_to_page) = self.dictionary.code(value, page);
                self.codes.push(code);
                if is_new_to_page {
                    self.bounds.add(value);
                }
            }
        } else {
            for value in values {
                value.write_plain(&mut self.plain);
                self.bounds.add(value);
            }
        }
    }

    fn end_page(&mut self) -> Result<()> {
        let (rows, present) = (self.present.len(), self.present.finish());
        if rows == 0 {
            return Ok(());
        }
        let mut levels = Vec::new();
        if self.chunk.is_nullable() {
            hybrid::write_levels(present.as_ref(), rows, &mut levels);
        }
        // A page of NULLs alone is plain, so that a column of them needs no dictionary.
        let encoding = if self.codes.is_empty() { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
        if !self.codes.is_empty() {
            hybrid::write_codes(&self.codes, self.dictionary.len(), &mut self.plain);
            self.codes.clear();
        }
        let start = self.values_start.saturating_sub(levels.len());
        self.plain.splice(start..self.values_start, levels);
        let (nulls, bounds) = (present.map_or(0, |present| present.null_count()), std::mem::take(&mut self.bounds));
        self.chunk.push(DataPage { body: &self.plain[start..], encoding, rows, nulls, bounds })?;
        self.values_start = LEVELS_ROOM.min(self.plain.len());
        self.plain.truncate(self.values_start);
        Ok(())
    }

    /// About what it holds in memory.
    pub fn bytes(&self) -> usize {
        self.chunk.bytes() + self.dictionary.plain().len() + self.plain.len()
    }

    pub fn close(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_page()?;
        self.chunk.close(&self.dictionary)
    }
}

#[cfg(test)]
mod tests;
