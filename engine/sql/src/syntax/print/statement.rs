//! Statements.

use std::fmt::{Display, Formatter, Result};

use super::literal::quoted;
use super::{clause, commas, enclosed, word_if};
use crate::syntax::{
    AutoCdc, Clause, ClauseKind, ColumnDefinition, ColumnPick, ColumnValue, Dataset, DatasetBody, DatasetKind,
    Expectation, Flow, FlowAction, Key, Literal, OnViolation, Property, RefreshPolicy, ScdType, Statement,
    StatementKind, TableFacts,
};

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.kind {
            StatementKind::Query(query) => query.fmt(f),
            StatementKind::CreateDataset(dataset) => dataset.fmt(f),
            StatementKind::CreateFlow(flow) => flow.fmt(f),
            StatementKind::Set { key, value } => write!(f, "SET {key}{}", clause(" = ", value)),
            StatementKind::UseCatalog(catalog) => write!(f, "USE CATALOG {catalog}"),
            StatementKind::UseSchema(schema) => write!(f, "USE SCHEMA {schema}"),
            StatementKind::Explain { analyze, query } => write!(f, "EXPLAIN {}{query}", word_if(*analyze, "ANALYZE ")),
            StatementKind::ShowTables { schema, like } => {
                let like = like.clone().map(Literal::String);
                write!(f, "SHOW TABLES{}{}", clause(" IN ", schema), clause(" LIKE ", &like))
            }
            StatementKind::ShowSchemas { catalog, like } => {
                let like = like.clone().map(Literal::String);
                write!(f, "SHOW SCHEMAS{}{}", clause(" IN ", catalog), clause(" LIKE ", &like))
            }
            StatementKind::Describe(query) => write!(f, "DESCRIBE QUERY {query}"),
            StatementKind::TableFacts { table, facts } => match facts {
                TableFacts::History { limit } => write!(f, "DESCRIBE HISTORY {table}{}", clause(" LIMIT ", limit)),
                TableFacts::Detail => write!(f, "DESCRIBE DETAIL {table}"),
                TableFacts::Extended => write!(f, "DESCRIBE EXTENDED {table}"),
                TableFacts::Columns => write!(f, "SHOW COLUMNS IN {table}"),
                TableFacts::Statement => write!(f, "SHOW CREATE TABLE {table}"),
                TableFacts::Properties { key } => {
                    write!(f, "SHOW TBLPROPERTIES {table}{}", enclosed(" (", &key.clone().map(Literal::String), ")"))
                }
            },
            StatementKind::Change(change) => change.fmt(f),
            StatementKind::DropTable { table, if_exists } => {
                write!(f, "DROP TABLE {}{table}", word_if(*if_exists, "IF EXISTS "))
            }
            StatementKind::Other(name) => f.write_str(name),
        }
    }
}

impl Display for Dataset {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let is_view = matches!(self.kind, DatasetKind::TemporaryView | DatasetKind::View);
        let or_replace = word_if(self.or_replace, if is_view { "OR REPLACE " } else { "OR REFRESH " });
        write!(f, "CREATE {or_replace}{}{} ", word_if(self.private, "PRIVATE "), self.kind)?;
        write!(f, "{}{}", word_if(self.if_not_exists, "IF NOT EXISTS "), self.name)?;
        let columns = self.columns.iter().map(|column| column as &dyn Display);
        let expectations = self.expectations.iter().map(|expectation| expectation as &dyn Display);
        let keys = self.keys.iter().map(|key| key as &dyn Display);
        enclosed(" (", columns.chain(expectations).chain(keys), ")").fmt(f)?;
        self.clauses.iter().try_for_each(|clause| write!(f, " {clause}"))?;
        match &self.body {
            Some(DatasetBody::Query(query)) => write!(f, " AS {query}"),
            Some(DatasetBody::Flow(flow)) => write!(f, " FLOW {}{} {}", verb(flow), once(flow), flow.action),
            None => Ok(()),
        }
    }
}

impl Display for DatasetKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::StreamingTable => "STREAMING TABLE",
            Self::MaterializedView => "MATERIALIZED VIEW",
            Self::TemporaryView => "TEMPORARY VIEW",
            Self::View => "VIEW",
        })
    }
}

impl Display for ColumnDefinition {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}{}", self.name, clause(" ", &self.data_type), word_if(self.not_null, " NOT NULL"))?;
        match &self.value {
            Some(ColumnValue::Default(value)) => write!(f, " DEFAULT {value}")?,
            Some(ColumnValue::Generated(value)) => write!(f, " GENERATED ALWAYS AS ({value})")?,
            Some(ColumnValue::Identity { always, start, step }) => {
                let when = if *always { "ALWAYS" } else { "BY DEFAULT" };
                write!(f, " GENERATED {when} AS IDENTITY (START WITH {start} INCREMENT BY {step})")?;
            }
            None => {}
        }
        if let Some(mask) = &self.mask {
            write!(f, " MASK {}{}", mask.function, enclosed(" USING COLUMNS (", &mask.args, ")"))?;
        }
        self.comment.as_ref().map_or(Ok(()), |comment| write!(f, " COMMENT {}", quoted(comment)))
    }
}

impl Display for Expectation {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let action = match self.on_violation {
            OnViolation::Keep => "",
            OnViolation::DropRow => " ON VIOLATION DROP ROW",
            OnViolation::FailUpdate => " ON VIOLATION FAIL UPDATE",
        };
        write!(f, "CONSTRAINT {} EXPECT ({}){action}", self.name, self.condition)
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        enclosed("CONSTRAINT ", &self.name, " ").fmt(f)?;
        match &self.references {
            None => write!(f, "PRIMARY KEY ({})", commas(&self.columns)),
            Some((table, columns)) => {
                write!(f, "FOREIGN KEY ({}) REFERENCES {table}{}", commas(&self.columns), enclosed(" (", columns, ")"))
            }
        }
    }
}

impl Display for Clause {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.kind {
            ClauseKind::Using(format) => write!(f, "USING {format}"),
            ClauseKind::Comment(comment) => write!(f, "COMMENT {}", quoted(comment)),
            ClauseKind::Properties(properties) => write!(f, "TBLPROPERTIES ({})", commas(properties)),
            ClauseKind::PartitionedBy(columns) => write!(f, "PARTITIONED BY ({})", commas(columns)),
            ClauseKind::ClusterBy(columns) if columns.is_empty() => f.write_str("CLUSTER BY NONE"),
            ClauseKind::ClusterBy(columns) => write!(f, "CLUSTER BY ({})", commas(columns)),
            ClauseKind::ClusterByAuto => f.write_str("CLUSTER BY AUTO"),
            ClauseKind::Location(path) => write!(f, "LOCATION {}", quoted(path)),
            ClauseKind::RowFilter(filter) => {
                write!(f, "WITH ROW FILTER {} ON ({})", filter.function, commas(&filter.args))
            }
            ClauseKind::RefreshPolicy(policy) => write!(f, "REFRESH POLICY {policy}"),
            ClauseKind::Schedule(schedule) => write!(f, "SCHEDULE {schedule}"),
            ClauseKind::Trigger(interval) => write!(f, "TRIGGER ON UPDATE{}", clause(" AT MOST EVERY ", interval)),
        }
    }
}

impl Display for Property {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} = {}", quoted(&self.key), quoted(&self.value))
    }
}

impl Display for RefreshPolicy {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::Auto => "AUTO",
            Self::Incremental => "INCREMENTAL",
            Self::IncrementalStrict => "INCREMENTAL STRICT",
            Self::Full => "FULL",
        })
    }
}

impl Display for Flow {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(name) = &self.name {
            write!(f, "CREATE FLOW {name}{} AS ", clause(" COMMENT ", self.comment.iter().map(|text| quoted(text))))?;
        }
        write!(f, "{}{} INTO {} {}", verb(self), once(self), self.target, self.action)
    }
}

fn verb(flow: &Flow) -> &'static str {
    match flow.action {
        FlowAction::Insert(_) => "INSERT",
        FlowAction::AutoCdc(_) => "AUTO CDC",
    }
}

fn once(flow: &Flow) -> &'static str {
    word_if(flow.once, " ONCE")
}

impl Display for FlowAction {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Insert(query) => write!(f, "BY NAME {query}"),
            Self::AutoCdc(cdc) => cdc.fmt(f),
        }
    }
}

impl Display for AutoCdc {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "FROM {} KEYS ({})", self.source, commas(&self.keys))?;
        clause(" WHERE ", &self.filter).fmt(f)?;
        match &self.ignore_null_updates {
            Some(pick) if pick.columns.is_empty() => f.write_str(" IGNORE NULL UPDATES")?,
            pick => clause(" IGNORE NULL UPDATES ON ", pick).fmt(f)?,
        }
        clause(" APPLY AS DELETE WHEN ", &self.delete_when).fmt(f)?;
        clause(" APPLY AS TRUNCATE WHEN ", &self.truncate_when).fmt(f)?;
        write!(f, " SEQUENCE BY {}", self.sequence_by)?;
        clause(" COLUMNS ", &self.columns).fmt(f)?;
        let scd_type = self.stored_as.map(|(scd_type, _)| if scd_type == ScdType::One { 1 } else { 2 });
        clause(" STORED AS SCD TYPE ", scd_type).fmt(f)?;
        clause(" TRACK HISTORY ON ", &self.track_history).fmt(f)
    }
}

impl Display for ColumnPick {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.except {
            write!(f, "*{}", enclosed(" EXCEPT (", &self.columns, ")"))
        } else {
            write!(f, "({})", commas(&self.columns))
        }
    }
}
