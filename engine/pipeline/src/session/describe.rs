//! How a table, a view or a query is made: `DESCRIBE`, `SHOW COLUMNS` and `SHOW CREATE TABLE`.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringViewArray};
use deltaic_sql::Diagnostic;
use deltaic_sql::plan::ColumnId;
use deltaic_sql::syntax::{self, FlowAction, Literal, Name, TableName, TableRef, TableRefKind};
use deltaic_vector::text::utc_time;
use deltaic_vector::{DataType, Field};

use super::details::properties;
use super::results::{deliver, texts};
use super::{Results, Session};
use crate::definition::{Dataset, Kind};
use crate::names::{FullName, identifier, type_in_sql};
use crate::stored_views::StoredView;
use crate::tables::StoredTable;
use crate::{Error, Observer, Problem};

/// A line of `DESCRIBE`: `col_name`, `data_type` and `comment`.
type Line = [Option<String>; 3];
type Facts = Vec<(&'static str, Option<String>)>;

/// What a name stands for.
enum Subject {
    TemporaryView,
    View(FullName, Box<StoredView>),
    /// It has no name if it was found by its path.
    Table(Option<FullName>, Arc<StoredTable>),
}

impl Session<'_> {
    pub(super) fn describe(
        &self,
        query: &syntax::Query,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        deliver_lines(results, &self.columns(query, observer)?)
    }

    pub(super) fn show_columns(
        &self,
        name: &Name,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        deliver(results, vec![("col_name", cells(&self.columns(&all_of(name), observer)?, 0))])
    }

    pub(super) fn describe_extended(
        &self,
        name: &Name,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let mut lines = self.columns(&all_of(name), observer)?;
        let (name, facts) = match self.subject(name)? {
            Subject::TemporaryView => return deliver_lines(results, &lines),
            Subject::View(name, view) => (Some(name), facts_of_view(&view)),
            Subject::Table(name, table) => {
                lines.extend(layout(&table));
                (name, self.facts_of_table(&table)?)
            }
        };
        let parts = name.iter().flat_map(|name| ["Catalog", "Database", "Table"].into_iter().zip(name.parts()));
        lines.extend([line("", ""), line("# Detailed Table Information", "")]);
        lines.extend(parts.map(|(what, part)| line(what, part)));
        lines.extend(facts.into_iter().filter_map(|(what, fact)| Some(line(what, &fact?))));
        deliver_lines(results, &lines)
    }

    pub(super) fn show_create_table(
        &self,
        name: &Name,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let statement = match self.subject(name)? {
            Subject::TemporaryView => {
                let message = format!("`{name}` is a temporary view, of which no statement is kept");
                return Err(self.refusal(Diagnostic::new(
                    "UNSUPPORTED_SHOW_CREATE_TABLE.ON_TEMPORARY_VIEW",
                    message,
                    name.span,
                )));
            }
            Subject::View(_, view) => view.statement,
            Subject::Table(name, table) => {
                if table.progress().is_ok_and(|progress| progress.kind.is_some()) {
                    let notice = Problem::new("a table keeps no query and no expectation, so these are left out");
                    observer
                        .warning(&notice.with_help("`deltaic graph` names the file and the line of its definition"));
                }
                self.statement_of(name.as_ref(), &table)
            }
        };
        deliver(results, vec![("createtab_stmt", texts([statement]))])
    }

    /// One that comes straight from a table has that table's comment on it.
    fn columns(&self, query: &syntax::Query, observer: &dyn Observer) -> Result<Vec<Line>, Error> {
        self.with_world(|world| {
            let (query, inputs) = self.plan(world, query, observer)?;
            let comment = |id: ColumnId| {
                query.plan.scans().into_iter().find_map(|scan| {
                    let (_, position) = scan.columns.iter().find(|(column, _)| column.id == id)?;
                    comment_at(&*world.tables.get(inputs[&scan.source].table_root()?).ok()??, *position)
                })
            };
            let lines =
                query.columns.iter().map(|it| [Some(it.name.clone()), Some(it.data_type.to_string()), comment(it.id)]);
            Ok(lines.collect())
        })
    }

    fn subject(&self, name: &Name) -> Result<Subject, Error> {
        let (parts, namespace) = (name.texts(), &self.scope.namespace);
        if matches!(self.views.find(&parts, namespace, name.span), Ok(Some(_))) {
            return Ok(Subject::TemporaryView);
        }
        match (self.find_table(name), namespace.complete(&parts, name.span).ok()) {
            (Ok((found, table)), full) => Ok(Subject::Table(full.filter(|full| full.to_string() == *found), table)),
            (Err(error), Some(full)) => match StoredView::find(self.project, &full).map_err(Error::failed)? {
                Some(view) => Ok(Subject::View(full, view.into())),
                None => Err(error),
            },
            (Err(error), None) => Err(error),
        }
    }

    fn is_external(&self, table: &StoredTable) -> bool {
        !table.snapshot.table().root().starts_with(&format!("{}/", self.project.layout.storage))
    }

    fn facts_of_table(&self, table: &StoredTable) -> Result<Facts, Error> {
        let (snapshot, manifest) = (&table.snapshot, table.manifest().map_err(Error::failed)?);
        let otherwise = if self.is_external(table) { "EXTERNAL" } else { "MANAGED" };
        let kind = table.progress().ok().and_then(|progress| progress.kind).map_or(otherwise, Kind::name);
        let rows = snapshot.live_rows().map(|rows| format!(", {rows} rows")).unwrap_or_default();
        let properties = Vec::from_iter(properties(snapshot).into_iter().map(|(key, value)| format!("{key}={value}")));
        Ok(vec![
            ("Created Time", snapshot.created().map(|millis| format!("{} UTC", utc_time(millis.saturating_mul(1000))))),
            ("Statistics", Some(format!("{} bytes{rows}", snapshot.size()))),
            ("Type", Some(kind.to_owned())),
            ("Comment", snapshot.comment().map(str::to_owned)),
            ("Location", Some(snapshot.table().root().to_owned())),
            ("Provider", Some("delta".to_owned())),
            ("Pipeline", manifest.map(|manifest| manifest.owner.clone())),
            ("Table Properties", Some(format!("[{}]", properties.join(",")))),
        ])
    }

    fn statement_of(&self, name: Option<&FullName>, table: &StoredTable) -> String {
        let (snapshot, string) = (&table.snapshot, |text: &str| Literal::String(text.to_owned()).to_string());
        let (root, comment) = (snapshot.table().root(), |text: &str| format!("COMMENT {}", string(text)));
        let columns = table.columns.iter().enumerate().map(|(at, Field { name, data_type })| {
            let required = if snapshot.schema().field(at).is_nullable() { "" } else { " NOT NULL" };
            let comment = comment_at(table, at).map(|text| format!(" {}", comment(&text))).unwrap_or_default();
            format!("\n  {} {}{required}{comment}", identifier(name), type_in_sql(data_type))
        });
        let shown =
            name.map_or_else(|| format!("delta.{}", identifier(root)), |it| it.parts().map(identifier).join("."));
        let mut lines =
            vec![format!("CREATE TABLE {shown} ({})", Vec::from_iter(columns).join(",")), "USING delta".to_owned()];
        for (clause, keys) in ["PARTITIONED BY", "CLUSTER BY"].into_iter().zip(layout_keys(table)) {
            let keys =
                Vec::from_iter(keys.iter().map(|key| Vec::from_iter(key.iter().map(|it| identifier(it))).join(".")));
            lines.extend((!keys.is_empty()).then(|| format!("{clause} ({})", keys.join(", "))));
        }
        lines.extend(snapshot.comment().map(comment));
        lines.extend((name.is_some() && self.is_external(table)).then(|| format!("LOCATION {}", string(root))));
        let properties =
            properties(snapshot).into_iter().map(|(key, it)| format!("\n  {} = {}", string(&key), string(&it)));
        lines.push(format!("TBLPROPERTIES ({})", Vec::from_iter(properties).join(",")));
        lines.join("\n")
    }
}

fn all_of(name: &Name) -> Box<syntax::Query> {
    let table =
        syntax::Table { name: TableName::Written(name.clone()), streaming: false, options: Vec::new(), as_of: None };
    TableRef { kind: TableRefKind::Table(table.into()), span: name.span }.into_query()
}

/// `None` also for a hidden column, which follows the table's own.
fn comment_at(table: &StoredTable, column: usize) -> Option<String> {
    table.snapshot.schema().fields().get(column)?.metadata().get("comment").cloned()
}

fn facts_of_view(stored: &StoredView) -> Facts {
    let view = Dataset::of_stored(stored);
    let text = view.iter().flat_map(|view| &view.flows).find_map(|flow| match &flow.action {
        FlowAction::Insert(query) => Some(query.to_string()),
        FlowAction::AutoCdc(_) => None,
    });
    vec![
        ("Type", Some("VIEW".to_owned())),
        ("Comment", view.and_then(|view| view.clauses.comment)),
        ("View Text", text),
        ("View Catalog and Namespace", Some(format!("{}.{}", stored.namespace.catalog, stored.namespace.schema))),
        ("Pipeline", Some(stored.owner.clone())),
    ]
}

/// The paths of the partition columns, and those of the clustering keys.
fn layout_keys(table: &StoredTable) -> [Vec<Vec<String>>; 2] {
    let partitions = table.snapshot.partition_columns().iter().map(|&at| vec![table.columns[at].name.clone()]);
    [partitions.collect(), table.snapshot.clustering_columns().unwrap_or_default()]
}

fn layout(table: &StoredTable) -> Vec<Line> {
    let mut lines = Vec::new();
    for (title, keys) in ["# Partition Information", "# Clustering Information"].into_iter().zip(layout_keys(table)) {
        if !keys.is_empty() {
            lines.extend([line(title, ""), ["# col_name", "data_type", "comment"].map(|it| Some(it.to_owned()))]);
        }
        lines.extend(keys.iter().map(|key| {
            let comment =
                table.columns.iter().position(|it| [&*it.name] == key[..]).and_then(|at| comment_at(table, at));
            [Some(key.join(".")), type_at(&table.columns, key).map(DataType::to_string), comment]
        }));
    }
    lines
}

fn type_at<'a>(fields: &'a [Field], path: &[String]) -> Option<&'a DataType> {
    let (first, rest) = path.split_first()?;
    match &fields.iter().find(|field| field.name == *first)?.data_type {
        DataType::Struct(inner) if !rest.is_empty() => type_at(inner, rest),
        found => Some(found),
    }
}

fn line(first: &str, second: &str) -> Line {
    [first, second, ""].map(|cell| Some(cell.to_owned()))
}

fn cells(lines: &[Line], at: usize) -> ArrayRef {
    Arc::new(lines.iter().map(|line| line[at].as_deref()).collect::<StringViewArray>())
}

fn deliver_lines(results: &mut dyn Results, lines: &[Line]) -> Result<(), Error> {
    let names = ["col_name", "data_type", "comment"].into_iter().enumerate();
    deliver(results, names.map(|(at, name)| (name, cells(lines, at))).collect())
}
