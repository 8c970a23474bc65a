//! Statements: those of a pipeline, and those of `deltaic sql`.

use super::{Change, Expr, Ident, Name, Query, TableRef, Type};
use crate::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    Query(Box<Query>),
    CreateDataset(Box<Dataset>),
    /// `CREATE FLOW`, or a bare `APPLY CHANGES INTO` or `AUTO CDC INTO`.
    CreateFlow(Box<Flow>),
    /// `SET key [= value]`. The value is as written, trimmed, quotes included. `SET TIME ZONE 'z'` sets `spark.sql.session.timeZone` to `z`.
    Set {
        key: String,
        value: Option<String>,
    },
    /// `USE CATALOG c` or `SET CATALOG c`.
    UseCatalog(Ident),
    /// `USE [SCHEMA] [c.]s`.
    UseSchema(Name),
    /// `EXPLAIN [ANALYZE | EXTENDED | FORMATTED] query`.
    Explain {
        analyze: bool,
        query: Box<Query>,
    },
    /// `SHOW TABLES [IN schema] [[LIKE] 'pattern']`.
    ShowTables {
        schema: Option<Name>,
        like: Option<String>,
    },
    /// `SHOW {SCHEMAS | DATABASES} [IN catalog] [[LIKE] 'pattern']`.
    ShowSchemas {
        catalog: Option<Ident>,
        like: Option<String>,
    },
    /// `DESCRIBE [QUERY] query`. `DESCRIBE [TABLE] t` describes `SELECT * FROM t`.
    Describe(Box<Query>),
    TableFacts {
        table: Name,
        facts: TableFacts,
    },
    Change(Box<Change>),
    /// `DROP {TABLE | MATERIALIZED VIEW} [IF EXISTS] t`.
    DropTable {
        table: Name,
        if_exists: bool,
    },
    /// A statement that nothing here runs, by its name in capitals: `GRANT`, `CREATE TABLE`. Its text is not kept.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableFacts {
    /// `DESCRIBE HISTORY t [LIMIT n]`.
    History { limit: Option<usize> },
    /// `DESCRIBE DETAIL t`.
    Detail,
    /// `SHOW TBLPROPERTIES t [(key)]`.
    Properties { key: Option<String> },
    /// `DESCRIBE [TABLE] {EXTENDED | FORMATTED} t`.
    Extended,
    /// `SHOW COLUMNS IN t [IN schema]`, with the schema as part of the table's name.
    Columns,
    /// `SHOW CREATE TABLE t`.
    Statement,
}

/// `CREATE ... {STREAMING TABLE | MATERIALIZED VIEW | VIEW}`, in any spelling.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    pub kind: DatasetKind,
    /// `PRIVATE` or `TEMPORARY`, on a table. Never set on a view.
    pub private: bool,
    /// `OR REPLACE` or `OR REFRESH`. Neither this nor `if_not_exists` means anything in a pipeline.
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub name: Name,
    /// Either all have a type or none has.
    pub columns: Vec<ColumnDefinition>,
    pub expectations: Vec<Expectation>,
    /// Those written on a column too.
    pub keys: Vec<Key>,
    /// No kind of clause occurs twice, and `PARTITIONED BY` never with `CLUSTER BY`.
    pub clauses: Vec<Clause>,
    /// Only a streaming table may have none, or a flow.
    pub body: Option<DatasetBody>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatasetKind {
    StreamingTable,
    MaterializedView,
    TemporaryView,
    View,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DatasetBody {
    /// `AS query`.
    Query(Box<Query>),
    /// `FLOW ...`: a flow without a name, whose target is this table.
    Flow(Box<Flow>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    pub name: Ident,
    pub data_type: Option<Type>,
    pub not_null: bool,
    pub comment: Option<String>,
    pub value: Option<ColumnValue>,
    pub mask: Option<Policy>,
    pub span: Span,
}

/// Where a column's value comes from when the query does not supply it.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnValue {
    Default(Expr),
    /// `GENERATED ALWAYS AS (expr)`.
    Generated(Expr),
    /// `GENERATED {ALWAYS | BY DEFAULT} AS IDENTITY`.
    Identity {
        always: bool,
        start: i64,
        step: i64,
    },
}

/// The function of a `MASK` or a `ROW FILTER`, and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub function: Name,
    pub args: Vec<Expr>,
    pub span: Span,
}

/// `CONSTRAINT name EXPECT (condition) [ON VIOLATION ...]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub name: Ident,
    pub condition: Expr,
    pub on_violation: OnViolation,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnViolation {
    Keep,
    DropRow,
    FailUpdate,
}

/// A primary key, or a foreign key if it `references` a table. Keys are never enforced, so their options are dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub name: Option<Ident>,
    pub columns: Vec<Ident>,
    pub references: Option<(Name, Vec<Ident>)>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    pub kind: ClauseKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClauseKind {
    /// `USING format`.
    Using(Ident),
    Comment(String),
    /// `TBLPROPERTIES`.
    Properties(Vec<Property>),
    PartitionedBy(Vec<Ident>),
    /// Empty for `CLUSTER BY NONE`.
    ClusterBy(Vec<Name>),
    ClusterByAuto,
    Location(String),
    RowFilter(Policy),
    RefreshPolicy(RefreshPolicy),
    /// What follows `SCHEDULE`, as text.
    Schedule(String),
    /// `TRIGGER ON UPDATE`, with its `AT MOST EVERY` interval.
    Trigger(Option<Expr>),
}

/// `key = value`, in `TBLPROPERTIES` or `WITH`. Quotes are gone from both.
#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub key: String,
    pub value: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshPolicy {
    Auto,
    Incremental,
    IncrementalStrict,
    Full,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    /// A flow without a name takes its target's.
    pub name: Option<Name>,
    pub comment: Option<String>,
    pub once: bool,
    pub target: Name,
    pub action: FlowAction,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FlowAction {
    /// `INSERT INTO target BY NAME query`.
    Insert(Box<Query>),
    AutoCdc(Box<AutoCdc>),
}

/// What follows `AUTO CDC INTO target` or `APPLY CHANGES INTO target`.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoCdc {
    pub source: TableRef,
    pub keys: Vec<Name>,
    /// The older `WHERE condition`, which drops events before anything else looks at them.
    pub filter: Option<Expr>,
    /// Without `ON`, all columns.
    pub ignore_null_updates: Option<ColumnPick>,
    pub delete_when: Option<Expr>,
    pub truncate_when: Option<Expr>,
    pub sequence_by: Expr,
    pub columns: Option<ColumnPick>,
    /// `STORED AS SCD TYPE n`, where it is written.
    pub stored_as: Option<(ScdType, Span)>,
    pub track_history: Option<ColumnPick>,
}

/// These columns, or if `except` all but these. `*` is all but none.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnPick {
    pub except: bool,
    pub columns: Vec<Name>,
    /// The whole clause.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScdType {
    One,
    Two,
}
