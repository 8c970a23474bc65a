//! Queries.

use super::{Expr, Ident, Name, TableRef, Window};
use crate::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// `WITH RECURSIVE`.
    pub recursive: bool,
    pub ctes: Vec<Cte>,
    pub body: QueryBody,
    pub order_by: Vec<SortKey>,
    /// These two only arrange rows among and within partitions. `CLUSTER BY` sets both.
    pub distribute_by: Vec<Expr>,
    pub sort_by: Vec<SortKey>,
    /// `LIMIT ALL` is no limit.
    pub limit: Option<Box<Expr>>,
    pub offset: Option<Box<Expr>>,
    pub span: Span,
}

/// `name [(columns)] AS (query)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cte {
    pub name: Ident,
    pub columns: Vec<Ident>,
    pub query: Query,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueryBody {
    /// Also `VALUES ...` and `TABLE t`, which are `SELECT * FROM` the same.
    Select(Box<Select>),
    SetOperation(SetOperation),
    /// A query in parentheses that has clauses of its own.
    Nested(Box<Query>),
}

/// A run of one operator over two or more arms, applied from left to right.
#[derive(Clone, Debug, PartialEq)]
pub struct SetOperation {
    pub op: SetOp,
    pub all: bool,
    pub arms: Vec<QueryBody>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOp {
    Union,
    Intersect,
    /// `EXCEPT` or `MINUS`.
    Except,
}

impl QueryBody {
    pub fn span(&self) -> Span {
        match self {
            Self::Select(select) => select.span,
            Self::SetOperation(operation) => operation.span,
            Self::Nested(query) => query.span,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    pub hints: Vec<Hint>,
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    /// A comma in `FROM` is a cross join.
    pub from: Option<TableRef>,
    /// `WHERE`.
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    /// `WINDOW name AS (...)`.
    pub windows: Vec<(Ident, Window)>,
    pub qualify: Option<Expr>,
    pub span: Span,
}

/// `/*+ BROADCAST(t) */`.
#[derive(Clone, Debug, PartialEq)]
pub struct Hint {
    pub name: Ident,
    /// Those of its arguments that are names.
    pub names: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SelectItem {
    pub expr: Expr,
    /// None, one, or for a generator several: `explode(m) AS (k, v)`.
    pub aliases: Vec<Ident>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GroupBy {
    /// `GROUP BY ALL`.
    All(Span),
    Keys(Vec<Grouping>),
}

/// One item of `GROUP BY`. `a, b WITH ROLLUP` is `ROLLUP(a, b)`, and so for `CUBE`.
#[derive(Clone, Debug, PartialEq)]
pub enum Grouping {
    Key(Expr),
    /// Each element is one key, or several in parentheses.
    Rollup(Vec<Vec<Expr>>, Span),
    Cube(Vec<Vec<Expr>>, Span),
    /// `GROUPING SETS (...)`.
    Sets(Vec<Grouping>, Span),
    /// `a, b GROUPING SETS (...)`. The keys come first in `grouping_id`, and one that no set holds is NULL.
    Announced(Vec<Expr>, Box<Grouping>),
    /// `(a, b)`, `()` or `a`, inside `GROUPING SETS` only.
    Set(Vec<Expr>),
}

/// `ORDER BY ALL` has the one key `all`, a column.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    /// As written, or else Spark's default: first when ascending, last when descending.
    pub nulls_first: bool,
}
