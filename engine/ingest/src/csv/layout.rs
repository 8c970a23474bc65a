//! Which column each cell of a file's rows goes to.

use foldhash::HashMap;

use super::head::{DOUBTED, Head};
use super::records::Width;
use crate::error::excerpt;
use crate::names::Found;
use crate::notes::{Cause, Notes};
use crate::options::Options;
use crate::target::Target;

pub(super) struct Layout {
    /// One for each cell.
    pub slots: Vec<Slot>,
    pub width: Width,
    /// Cells go by position though no option says so, under a header that lacks most of the columns' names.
    is_guessed: bool,
}

pub(super) struct Slot {
    /// As the file spells it, or as the schema does where cells go by position.
    pub name: String,
    pub goal: Goal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Column(usize),
    /// It may be a new column. Past the last named cell, it is one only once it has a value.
    Unknown,
    /// A second spelling of a column's name, a reserved name, or a cell past the schema's last position.
    Spare,
}

impl Layout {
    /// The error is a reason that names an option.
    pub fn new(head: &Head, path: &str, known: Option<&Target>, options: &Options) -> Result<Self, String> {
        let named = head.first.filled();
        let unknown = |names: Vec<String>| Self {
            width: Width { least: named, most: names.len() },
            slots: names.into_iter().map(|name| Slot { name, goal: Goal::Unknown }).collect(),
            is_guessed: false,
        };
        let (Some(header), Some(known)) = (&head.header, known) else {
            return Ok(match (known, &head.header) {
                (Some(known), _) => Self::without_header(head, path, known),
                (None, Some(header)) => unknown(distinct_names(header, None)),
                (None, None) => unknown((0..head.first.len()).map(positional_name).collect()),
            });
        };
        let mut layout = unknown(distinct_names(header, Some(known)));
        let columns = known.columns_in(path);
        let is_plain_schema = options.schema.is_some() && !known.has_rescued();
        layout.match_names(known);
        let mut positions = vec![None; known.data.len()];
        for (position, slot) in layout.slots.iter().enumerate() {
            if let Goal::Column(column) = slot.goal {
                positions[column] = Some(position);
            }
        }
        let matched = positions.iter().flatten().count();
        let has_all = columns.iter().all(|&column| positions[column].is_some());
        let moved = columns.iter().enumerate().find(|&(at, &column)| positions[column].is_some_and(|own| own != at));
        match options.csv.enforce_schema {
            Some(true) => {}
            _ if !is_plain_schema => return Ok(layout),
            Some(false) if has_all && moved.is_none() && named == columns.len() => return Ok(layout),
            Some(false) => {
                return Err(
                    "the header does not list the columns of `schema` in order, and `enforceSchema` is false".into()
                );
            }
            None if has_all || matched >= named => return Ok(layout),
            None => {
                if let Some((_, &column)) = moved {
                    return Err(format!(
                        "the header and `schema` name other columns, and have `{}` in different places; \
                         match the names, or set `enforceSchema` to true to read by position",
                        excerpt(&known.data[column].name)
                    ));
                }
                layout.is_guessed = 2 * matched < columns.len();
            }
        }
        for (position, slot) in layout.slots.iter_mut().enumerate() {
            slot.goal = columns.get(position).map_or(Goal::Spare, |&column| Goal::Column(column));
            if let Goal::Column(column) = slot.goal {
                slot.name.clone_from(&known.data[column].name);
            }
        }
        Ok(layout)
    }

    /// Tells where the header matches `known` only loosely, or hardly at all.
    pub fn note_doubts(&self, head: &Head, known: &Target, notes: &mut Notes) {
        for Slot { name, goal } in &self.slots {
            if matches!((goal, known.names.find(name)), (Goal::Column(_), Found::OtherCase(_))) {
                notes.other_case(head.line, name, &known.options);
            }
        }
        let Some(header) = head.header_text.as_deref().map(excerpt) else { return };
        if !self.slots.iter().any(|slot| matches!(slot.goal, Goal::Column(at) if at < known.first_columns)) {
            notes.add(Cause::Skipped("strange header"), head.line, || {
                let doubt = "the file may lack a header, or not belong here";
                format!("`{header}` is taken as the header, though it names none of the first files' columns; {doubt}")
            });
        } else if self.is_guessed && !notes.0.contains_key(&DOUBTED) {
            notes.add(Cause::OtherNames(header.clone()), head.line, || {
                format!(
                    "the header `{header}` lacks most of the names in `schema`, so cells are read by position; \
                     set `enforceSchema` to true if the file belongs here"
                )
            });
        }
    }

    /// The schema gives the order, and the count of cells. Of an inferred one, only the columns named by position.
    fn without_header(head: &Head, path: &str, known: &Target) -> Self {
        let columns = match known.options.schema {
            // The columns that folders fill may be in the file as well.
            Some(_) if head.first.filled() == known.data.len() => (0..known.data.len()).collect(),
            Some(_) => known.columns_in(path),
            None => (0..known.data.len()).map_while(|at| known.names.find(&positional_name(at)).position()).collect(),
        };
        let slot = |column: usize| Slot { name: known.names.name(column).to_owned(), goal: Goal::Column(column) };
        let slots: Vec<_> = columns.into_iter().filter(|&column| column < known.data.len()).map(slot).collect();
        Self { width: Width::exactly(slots.len()), slots, is_guessed: false }
    }

    /// Exact names first, so that another spelling takes only a column that is left.
    fn match_names(&mut self, known: &Target) {
        let mut is_free = vec![true; known.data.len()];
        for in_any_case in [false, true] {
            for slot in self.slots.iter_mut().filter(|slot| slot.goal == Goal::Unknown) {
                let (column, may_take) = match known.names.find(&slot.name) {
                    Found::Exact(column) => (column, true),
                    Found::OtherCase(column) if in_any_case => (column, !known.options.is_case_sensitive()),
                    _ => continue,
                };
                let takes = may_take && is_free.get_mut(column).is_some_and(std::mem::take);
                slot.goal = if takes { Goal::Column(column) } else { Goal::Spare };
            }
        }
    }
}

/// A name for each cell of a header. One that is missing or repeated gets its position, unless the schema has a
/// column for the repeated name itself.
fn distinct_names(header: &[String], known: Option<&Target>) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::default();
    for name in header {
        *counts.entry(name.to_lowercase()).or_default() += 1;
    }
    let is_known = |name: &str| known.is_some_and(|known| known.names.find(name) != Found::Unknown);
    let distinct = |(position, name): (usize, &String)| match format!("{name}{position}") {
        _ if name.trim().is_empty() => positional_name(position),
        numbered if counts[&name.to_lowercase()] > 1 && (is_known(&numbered) || !is_known(name)) => numbered,
        _ => name.clone(),
    };
    header.iter().enumerate().map(distinct).collect()
}

fn positional_name(position: usize) -> String {
    format!("_c{position}")
}
