//! The parts of a well-formed record that found no place in a column: counting them, rescuing them, and stopping the
//! scan where they call for a larger schema.

use std::ops::Range;

use deltaic_vector::DataType;

use super::cursor::{Cursor, Fault, number_length};
use super::observe::type_after;
use crate::Result;
use crate::options::JsonSyntax;
use crate::rescued::{Rescued, write_string};
use crate::rows::Rows;

/// A key and its value, by their place in the record's text.
pub(super) struct Leftover {
    pub key: usize,
    pub value: Range<usize>,
    /// The column or field that the key filled.
    pub column: Option<usize>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Mismatch(DataType),
    /// The key may be a new column.
    Unknown,
    /// The key is a second spelling of a column's name, or a reserved name.
    Spare,
    InStruct(Vec<Leftover>),
    /// Somewhere in the structs of an array or a map. That is rescued whole, so each element keeps its place.
    InElements(Vec<Leftover>),
}

#[cold]
pub(super) fn settle(leftovers: &[Leftover], text: &str, line: u64, rows: &mut Rows) -> Result<()> {
    let mut rescued = Rescued::default();
    for leftover in leftovers {
        // A folder's value replaces the file's, so the file's need not fit.
        if leftover.column.is_none_or(|column| rows.origin().folder_value(column).is_none()) {
            leftover.settle("", text, line, rows, &mut rescued)?;
        }
    }
    rows.rescued = rescued;
    Ok(())
}

impl Leftover {
    fn settle(&self, parent: &str, text: &str, line: u64, rows: &mut Rows, rescued: &mut Rescued) -> Result<()> {
        let target = rows.target;
        let syntax = &target.options.json.syntax;
        let key = Cursor::new(&text[self.key..], syntax, &mut Vec::new()).key().map(str::to_owned).unwrap_or_default();
        let name = if parent.is_empty() { key.clone() } else { format!("{parent}.{key}") };
        let value = text[self.value.clone()].trim_ascii();
        let file = &rows.origin().file.path;
        match &self.kind {
            Kind::Mismatch(wanted) => {
                if target.options.widens() && type_after(Some(wanted), value, &target.options).as_ref() != Some(wanted)
                {
                    target.meet_new_column(file, &name)?;
                }
                rows.mismatch(line, &name, wanted, value);
            }
            // Inference gives no column to a value that holds nothing, such as `{}`.
            Kind::Unknown if type_after(None, value, &target.options).is_none() => return Ok(()),
            Kind::Unknown => {
                target.meet_new_column(file, &name)?;
                rows.unmatched(line, &name);
            }
            Kind::Spare => rows.unmatched(line, &name),
            Kind::InStruct(leftovers) | Kind::InElements(leftovers) => {
                let mut inner = Rescued::default();
                for leftover in leftovers {
                    leftover.settle(&name, text, line, rows, &mut inner)?;
                }
                if inner.is_empty() || matches!(self.kind, Kind::InStruct(_)) {
                    rescued.push_object(&key, &inner);
                    return Ok(());
                }
            }
        }
        if target.takes_rescued() {
            write_compact(rescued.entry(&key), value, syntax).expect("the record has been read once already");
        }
        Ok(())
    }
}

/// Writes a well-formed value as strict JSON without spaces. Numbers keep their spelling.
fn write_compact(out: &mut String, value: &str, syntax: &JsonSyntax) -> Result<(), Fault> {
    let mut room = Vec::new();
    let mut cursor = Cursor::new(value, syntax, &mut room);
    let mut open = Vec::new();
    let mut is_key = false;
    while let Some(byte) = cursor.peek()? {
        let start = cursor.at;
        match byte {
            b'{' | b'[' | b'}' | b']' | b',' | b':' => {
                match byte {
                    b'{' | b'[' => open.push(byte),
                    b'}' | b']' => _ = open.pop(),
                    _ => {}
                }
                is_key = byte != b':' && open.last() == Some(&b'{');
                out.push(byte.into());
                cursor.at += 1;
            }
            _ if is_key => write_string(out, cursor.key()?),
            b'"' | b'\'' => write_string(out, cursor.string()?),
            _ => {
                cursor.token()?;
                let word = &value[start..cursor.at];
                let is_strict = byte.is_ascii_lowercase() || number_length(word.as_bytes(), false).is_some();
                if is_strict { out.push_str(word) } else { write_string(out, word) }
            }
        }
    }
    Ok(())
}
