//! What a DataFrame's methods make. No text parses to it.

use std::sync::Arc;

use deltaic_vector::{Batch, Field};

use super::{Expr, Ident, Name, Query, SelectItem, SortKey, TableRef};
use crate::{Diagnostic, Span};

/// Followed by a number from 0, it names one of a step's inputs in that step's SQL.
pub const INPUT_MARK: &str = "#input";
/// Followed by a step's `id`, it qualifies the columns that were taken from that step, as in `df["c"]`. With a
/// `*` after that, it qualifies those of `df["*"]`.
pub(crate) const STEP_MARK: &str = "#step";
/// Qualifies a call that the host has resolved: `#udf`.key.name.
pub const UDF_MARK: &str = "#udf";

/// The rows of `steps[last]`. A step that is read twice stands there once.
#[derive(Clone, Debug, PartialEq)]
pub struct DataFrame {
    pub steps: Arc<[FrameStep]>,
    pub last: usize,
}

#[derive(Debug, PartialEq)]
pub struct FrameStep {
    pub id: u64,
    pub operation: Operation,
    /// Places of earlier steps.
    pub inputs: Vec<usize>,
    /// Further ones, which its SQL reads by name.
    pub views: Vec<(Ident, usize)>,
    /// The names, in lower case, that later steps take from it. `*` stands for all.
    pub taken: Vec<String>,
    /// What it prints as.
    pub text: String,
    pub span: Span,
}

/// A step is SQL over its inputs, unless SQL could say it only by knowing their columns.
#[derive(Debug, PartialEq)]
pub enum Operation {
    /// With the inputs that are to be held in memory.
    Relation {
        relation: TableRef,
        broadcast: Vec<Name>,
    },
    /// With the values of its `:key`s.
    Query {
        query: Box<Query>,
        arguments: Vec<(String, Expr)>,
    },
    /// A union of the inputs, once each has the same columns in the same order.
    ByName {
        union: Box<Query>,
        allows_missing: bool,
    },
    /// Each takes the place of the column of its name, or else comes last.
    WithColumns(Vec<SelectItem>),
    /// This and a sort may read a column that a projection below has left out.
    Filter(Expr),
    Sort(Vec<SortKey>),
    /// Old and new names, in turn. An old one may be missing, as may what is dropped.
    Rename(Vec<(String, String)>),
    RenameAll(Vec<String>),
    Drop {
        names: Vec<String>,
        columns: Vec<Name>,
    },
    /// With no keys, all columns are.
    Deduplicate {
        keys: Vec<String>,
        within_watermark: bool,
    },
    /// A value for each column, or one for those of its own kind. With no columns, all are looked at.
    FillNulls {
        columns: Vec<String>,
        values: Vec<Expr>,
    },
    /// Keeps the rows with so many values among the columns; by default, with all.
    DropNulls {
        columns: Vec<String>,
        least: Option<i32>,
    },
    /// Old and new values, for the columns of their kind.
    Replace {
        columns: Vec<String>,
        pairs: Vec<(Expr, Expr)>,
    },
    /// `pivot` is a [`super::Pivot`] that groups by the `keys` alone.
    Pivot {
        keys: Vec<SelectItem>,
        pivot: TableRef,
    },
    Rows {
        columns: Vec<Field>,
        rows: Batch,
    },
    /// Binding it gives this error.
    Unavailable(Diagnostic),
}
