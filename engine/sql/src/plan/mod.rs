//! The bound plan: every name resolved, every type known, every cast spelled out.

mod change;
mod decorrelate;
mod display;
mod expr;
mod file_metadata;
mod join;
mod lookups;
mod origins;
mod predicate;
mod stateful;
mod statistics;
mod walk;
mod window;

use std::sync::Arc;

use deltaic_vector::{AggregateCall, DataType, Field, SortOrder};
use serde::{Deserialize, Serialize};

pub use change::Change;
pub(crate) use decorrelate::decorrelate;
pub use expr::{Expr, ExprKind};
pub use file_metadata::FileMetadata;
pub use join::{Build, Join, JoinKey, JoinKind, Side};
pub use lookups::Lookup;
pub use origins::Origin;
pub use stateful::{EventTime, Groups, JoinSide, Stateful, StatefulOperator, StreamAggregate, StreamJoin};
pub use statistics::{ColumnStatistics, Statistics};
pub use window::{Bound, Frame, Window, WindowFunction};

/// A plan, and the columns that its reader sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub plan: Plan,
    /// In order. Each is one of the plan's columns; one may appear twice.
    pub columns: Vec<Column>,
}

/// Names a column throughout a plan, so that moving an operator renumbers nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub data_type: DataType,
}

/// A relational operator. Each variant says which columns it yields, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Plan {
    Scan(Scan),
    /// Rows of expressions that read no column. `SELECT 1` reads one row of no columns.
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    /// `range(start, end, step)`: one `BIGINT`.
    Range {
        column: Column,
        start: i64,
        end: i64,
        step: i64,
    },
    /// The input's columns. Each conjunct of the predicate sees only the rows that passed those before it.
    Filter {
        input: Box<Plan>,
        predicate: Expr,
    },
    /// Only `columns`. One that passes an input column through keeps its id.
    Project {
        input: Box<Plan>,
        columns: Vec<(Column, Expr)>,
    },
    /// The input's columns. Judges every row, so no filter or limit may move below it.
    Expect {
        input: Box<Plan>,
        expectations: Expectations,
    },
    /// The keys, then the aggregates. With no key there is exactly one row.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<(Column, Expr)>,
        aggregates: Vec<(Column, Aggregate)>,
    },
    Join(Box<Join>),
    Window(Box<Window>),
    Generate(Box<Generate>),
    /// Only `columns`, and each row once for each projection: grouping sets, `UNPIVOT`.
    Expand {
        input: Box<Plan>,
        columns: Vec<Column>,
        projections: Vec<Vec<Expr>>,
    },
    /// `columns`, matched by position with each input's.
    UnionAll {
        inputs: Vec<Query>,
        columns: Vec<Column>,
    },
    /// The input's columns. The order lasts through projections, filters and limits above.
    Sort {
        input: Box<Plan>,
        keys: Vec<(Expr, SortOrder)>,
    },
    /// The input's columns.
    Limit {
        input: Box<Plan>,
        offset: u64,
        count: Option<u64>,
    },
    /// The input's columns. Proposes the greatest `time`, a column, less `delay` microseconds as the flow's watermark.
    Watermark {
        input: Box<Plan>,
        time: Expr,
        delay: i64,
        /// Among the flow's clauses.
        number: usize,
    },
    #[serde(skip)]
    Stateful(Stateful),
}

/// Something with rows, under the number that the catalog gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub source: SourceId,
    /// For people: a table's name, or a path.
    pub name: Arc<str>,
    /// Whether it yields what is new rather than all that is there.
    pub streaming: bool,
    /// Each column with its position in the source, where hidden columns follow the others.
    pub columns: Vec<(Column, usize)>,
    /// Conjuncts that every row of the scan passes, applied in turn. The source may use them to skip.
    pub filters: Vec<Expr>,
    #[serde(skip)]
    pub statistics: Option<Arc<Statistics>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregate {
    pub call: AggregateCall,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
}

/// Each input row once for each element of `array`. Yields the input's columns, then `position`, then `element`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generate {
    pub input: Plan,
    pub array: Expr,
    /// An `INT`, from 0.
    pub position: Option<Column>,
    pub element: Column,
    /// Whether an empty or NULL array still gives a row, with NULL for both.
    pub outer: bool,
}

/// The expectations of one dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expectations {
    pub dataset: Arc<str>,
    pub rules: Vec<Expectation>,
    /// The dataset's columns, which a failed update and a sample show. Empty if neither can.
    pub record: Vec<Column>,
    /// How many of the rows that fail it each rule keeps.
    pub sample_rows: usize,
    /// Whether the rows are ones that a view has lost, so that their counts are to be taken back.
    pub withdraws: bool,
}

/// A row passes only if `condition` is true.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expectation {
    pub name: Arc<str>,
    pub condition: Expr,
    pub on_violation: OnViolation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnViolation {
    Keep,
    DropRow,
    FailUpdate,
}

impl Expectations {
    /// What a row passes if it gets any further.
    pub fn dropping_conditions(&self) -> Vec<Expr> {
        let dropping = self.rules.iter().filter(|rule| rule.on_violation != OnViolation::Keep);
        dropping.map(|rule| rule.condition.clone()).collect()
    }
}

impl Column {
    /// For what an operator adds to rows on its own account. No plan has so many columns that the ids could meet.
    pub fn unnamed(number: u32, data_type: &DataType) -> Self {
        Self { id: ColumnId(u32::MAX - number), name: String::new(), data_type: data_type.clone() }
    }

    /// What a projection says to pass it through.
    pub(crate) fn passed_through(self) -> (Self, Expr) {
        let expr = Expr::column(&self);
        (self, expr)
    }
}

impl Query {
    /// The names and types of its columns.
    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field::new(&column.name, column.data_type.clone())).collect()
    }

    /// Computes `columns`, under fresh ids, from the columns of the plan.
    pub fn project(self, columns: Vec<(String, Expr)>) -> Self {
        let fresh_ids = std::iter::repeat_with(self.plan.fresh_ids());
        let columns: Vec<_> = (columns.into_iter().zip(fresh_ids))
            .map(|((name, expr), id)| (Column { id, name, data_type: expr.data_type.clone() }, expr))
            .collect();
        Self {
            columns: columns.iter().map(|(column, _)| column.clone()).collect(),
            plan: Plan::Project { input: Box::new(self.plan), columns },
        }
    }
}

impl Plan {
    /// One row of no columns: what a query without `FROM` reads.
    pub fn one_row() -> Self {
        Self::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }

    /// The rows that pass each of `conjuncts` in turn.
    pub fn filter(self, conjuncts: Vec<Expr>) -> Self {
        match Expr::all(conjuncts) {
            Some(predicate) => Self::Filter { input: Box::new(self), predicate },
            None => self,
        }
    }

    /// Only `columns`, which are among its own.
    pub(crate) fn keep_columns(self, columns: Vec<Column>) -> Self {
        Self::Project { input: Box::new(self), columns: columns.into_iter().map(Column::passed_through).collect() }
    }

    /// Its own columns, and then `added`.
    pub(crate) fn add_columns(self, added: Vec<(Column, Expr)>) -> Self {
        if added.is_empty() {
            return self;
        }
        let columns = self.columns().into_iter().cloned().map(Column::passed_through).chain(added).collect();
        Self::Project { input: Box::new(self), columns }
    }

    /// Gives ids that no column of it has.
    pub(crate) fn fresh_ids(&self) -> impl FnMut() -> ColumnId + use<> {
        let mut next = self.nodes().flat_map(Self::defined_columns).map(|column| column.id.0 + 1).max().unwrap_or(0);
        move || {
            next += 1;
            ColumnId(next - 1)
        }
    }

    pub(crate) fn yields(&self, id: ColumnId) -> bool {
        self.columns().iter().any(|column| column.id == id)
    }

    /// The columns that it yields, in order.
    pub fn columns(&self) -> Vec<&Column> {
        let mut plan = self;
        while let Self::Filter { input, .. }
        | Self::Expect { input, .. }
        | Self::Watermark { input, .. }
        | Self::Sort { input, .. }
        | Self::Limit { input, .. } = plan
        {
            plan = input;
        }
        let mut columns = match plan {
            Self::Join(join) => return join.columns(),
            Self::Stateful(stateful) => return stateful.operator.columns(),
            Self::Window(window) => window.input.columns(),
            Self::Generate(generate) => generate.input.columns(),
            _ => Vec::new(),
        };
        columns.extend(plan.defined_columns());
        columns
    }

    /// Every scan, from left to right.
    pub fn scans(&self) -> Vec<&Scan> {
        self.nodes().filter_map(|plan| if let Self::Scan(scan) = plan { Some(scan) } else { None }).collect()
    }

    pub(crate) fn for_each_scan(&mut self, change: &mut dyn FnMut(&mut Scan)) {
        match self {
            Self::Scan(scan) => change(scan),
            _ => self.inputs_mut().into_iter().for_each(|input| input.for_each_scan(change)),
        }
    }

    pub fn is_streaming(&self) -> bool {
        self.scans().iter().any(|scan| scan.streaming)
    }

    pub(crate) fn has_expectations(&self) -> bool {
        self.nodes().any(|node| matches!(node, Self::Expect { .. }))
    }

    pub(crate) fn draws_at_random(&self) -> bool {
        self.nodes().flat_map(Self::exprs).any(Expr::draws_at_random)
    }

    /// Whether no expression in it reads the clock or draws at random.
    pub fn is_deterministic(&self) -> bool {
        self.nodes().flat_map(Self::exprs).all(Expr::is_deterministic)
    }
}
