//! The one loop under every function.
//!
//! A function is a rule from values to a value, such as `fn(&str, &str) -> i32`. [`Args::map2`] and its siblings
//! run the rule over columns: they read constants and flat columns alike, skip each row in which an argument is
//! NULL, and build the result from whatever the rule returns, be it an `Option` (NULL) or a `Result` (an error).

mod input;
mod keys;
mod nested;
mod numbers;
mod output;
mod prepared;
mod writing;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;

pub(crate) use input::{Column, Input, cell};
pub(crate) use keys::Keys;
pub(crate) use nested::{entries, list_array, map_array, offsets_of, struct_array, visible_entries, with_nulls};
pub(crate) use numbers::{Integer, Number, with_integer};
pub(crate) use output::{Output, Written, primitive_array};
pub(crate) use prepared::Prepared;
pub(crate) use writing::TOO_LONG;

use crate::{Context, DataType, Result, Settings, TimeZone, ValueError, Vector, text};

/// The arguments of one call over one batch.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a> {
    pub vectors: &'a [Vector],
    pub rows: usize,
    pub takes: &'a [DataType],
    pub returns: &'a DataType,
    pub settings: &'a Settings,
    pub context: &'a Context,
}

macro_rules! writing_loops {
    ($($write:ident: $($input:ident $column:ident $at:literal),+;)*) => {$(
        /// As the `map` of as many arguments, for a rule that writes a new string into a buffer that all rows share.
        pub fn $write<$($input: Input<'a>,)+ W: Written>(
            &self,
            mut rule: impl FnMut(&mut String, $($input),+) -> W,
        ) -> Result<ArrayRef> {
            $(let $column = self.column::<$input>($at);)+
            self.write_rows(self.nulls(), |out, row| rule(out, $($column.value(row)),+))
        }
    )*};
}

impl<'a> Args<'a> {
    /// Applies `rule` to the first argument, in each row in which no argument is NULL.
    pub fn map1<A: Input<'a>, O: Output>(&self, mut rule: impl FnMut(A) -> O) -> Result<ArrayRef> {
        let (a, nulls) = (self.column::<A>(0), self.nulls());
        if const { A::IS_PRIMITIVE && O::IS_PRIMITIVE } && nulls.is_none() && !self.vectors[0].is_constant() {
            let a = a.flat(self.rows);
            return self.map_rows(None, move |row| rule(a(row)));
        }
        self.map_rows(nulls, |row| rule(a.value(row)))
    }

    /// The same for two. Numbers without NULLs get a loop for each layout, which the compiler can vectorize.
    pub fn map2<A: Input<'a>, B: Input<'a>, O: Output>(&self, mut rule: impl FnMut(A, B) -> O) -> Result<ArrayRef> {
        let (a, b, nulls) = (self.column::<A>(0), self.column::<B>(1), self.nulls());
        if const { A::IS_PRIMITIVE && B::IS_PRIMITIVE && O::IS_PRIMITIVE } {
            match (&nulls, &self.vectors[0], &self.vectors[1]) {
                (None, Vector::Flat(_), Vector::Flat(_)) => {
                    let (a, b) = (a.flat(self.rows), b.flat(self.rows));
                    return self.map_rows(None, move |row| rule(a(row), b(row)));
                }
                (None, Vector::Flat(_), Vector::Constant(_)) => {
                    let (a, b) = (a.flat(self.rows), b.value(0));
                    return self.map_rows(None, move |row| rule(a(row), b));
                }
                (None, Vector::Constant(_), Vector::Flat(_)) => {
                    let (a, b) = (a.value(0), b.flat(self.rows));
                    return self.map_rows(None, move |row| rule(a, b(row)));
                }
                _ => {}
            }
        }
        self.map_rows(nulls, |row| rule(a.value(row), b.value(row)))
    }

    pub fn map3<A: Input<'a>, B: Input<'a>, C: Input<'a>, O: Output>(
        &self,
        mut rule: impl FnMut(A, B, C) -> O,
    ) -> Result<ArrayRef> {
        let (a, b, c) = (self.column::<A>(0), self.column::<B>(1), self.column::<C>(2));
        self.map_rows(self.nulls(), |row| rule(a.value(row), b.value(row), c.value(row)))
    }

    writing_loops! {
        write1: A a 0;
        write2: A a 0, B b 1;
        write3: A a 0, B b 1, C c 2;
    }

    /// Applies `rule` to the position of each row that `nulls` leaves valid.
    #[inline]
    pub fn map_rows<O: Output>(&self, nulls: Option<NullBuffer>, rule: impl FnMut(usize) -> O) -> Result<ArrayRef> {
        O::collect(self.rows, nulls, rule, self.returns)
    }

    pub fn column<T: Input<'a>>(&self, at: usize) -> Column<'a, T> {
        Column::new(&self.vectors[at])
    }

    /// The values of an argument that may be left out.
    pub fn column_or<T: Input<'a>>(&self, at: usize, default: T) -> impl Fn(usize) -> T + use<'a, T> {
        let column = self.vectors.get(at).map(Column::<T>::new);
        move |row| column.as_ref().map_or(default, |column| column.value(row))
    }

    /// The argument at `at`, with a value for each row.
    pub fn array(&self, at: usize) -> Result<ArrayRef> {
        self.vectors[at].clone().into_array(self.rows)
    }

    /// The rows in which any argument is NULL.
    pub fn nulls(&self) -> Option<NullBuffer> {
        (0..self.vectors.len()).fold(None, |all, at| NullBuffer::union(all.as_ref(), self.nulls_of(at).as_ref()))
    }

    pub fn nulls_of(&self, at: usize) -> Option<NullBuffer> {
        let nulls = self.vectors[at].values().logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.vectors[at].is_constant() { NullBuffer::new_null(self.rows) } else { nulls })
    }

    pub fn zone(&self) -> &'a TimeZone {
        &self.settings.time_zone
    }

    /// An argument's value, for a message.
    pub fn show(&self, at: usize, row: usize) -> String {
        const LONGEST: usize = 200;
        let mut value = String::new();
        text::write_text(&mut value, self.vectors[at].values(), self.vectors[at].position(row), self.zone());
        if value.len() > LONGEST {
            value.replace_range(value.floor_char_boundary(LONGEST).., "...");
        }
        if self.takes[at] == DataType::String { format!("'{}'", value.escape_debug()) } else { value }
    }

    /// A missing value is an error in ANSI mode, and otherwise NULL.
    #[inline]
    pub fn or_ansi_error<T>(&self, value: Option<T>, error: impl FnOnce() -> ValueError) -> Result<Option<T>> {
        if value.is_none() && self.settings.ansi { Err(error()) } else { Ok(value) }
    }
}

impl Vector {
    /// The array behind the vector: of one value if it is a constant.
    pub(crate) fn values(&self) -> &ArrayRef {
        let (Self::Flat(array) | Self::Constant(array)) = self;
        array
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    /// Where in [`Self::values`] the value of `row` lies.
    pub(crate) fn position(&self, row: usize) -> usize {
        if self.is_constant() { 0 } else { row }
    }
}
