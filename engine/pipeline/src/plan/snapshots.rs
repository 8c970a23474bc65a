//! AUTO CDC from snapshots. The events are the difference between a snapshot and the table's current rows, with the
//! snapshot's version for their sequence.

use deltaic_exec::keyed::{END_AT, START_AT};
use deltaic_sql::plan::Query;
use deltaic_sql::syntax::{self, AutoCdc, ColumnPick, Cte, ExprKind, Fragment, Ident, Literal, TableRef, TableRefKind};
use deltaic_sql::{Diagnostic, Span};
use deltaic_vector::Field;
use deltaic_vector::text::backquoted;

use super::Mode;
use super::catalog::FlowCatalog;
use super::cdc::{self, CdcClauses};
use super::columns::{self, same_name};
use super::view::revisions;
use crate::definition::{Dataset, DatasetId, Flow, Snapshots};
use crate::progress::{SnapshotProgress, SnapshotVersion, digest};
use crate::python;

const IS_GONE: &str = "#gone";

pub(crate) struct SnapshotPlan {
    /// `None` if there is no snapshot to take.
    pub version: Option<SnapshotVersion>,
    /// Of a query that gives the same snapshot for as long as its inputs stand still.
    pub query: Option<String>,
    pub warning: Option<String>,
    /// Whether the table's columns are made up, for want of a first snapshot. It is then not created.
    pub is_blank: bool,
}

pub(super) fn bind(
    catalog: &mut FlowCatalog,
    (id, dataset): (DatasetId, &Dataset),
    (flow, written): (&Flow, &AutoCdc),
    last: Option<&SnapshotProgress>,
) -> Result<(Query, CdcClauses, SnapshotPlan), Diagnostic> {
    let (world, at, last) = (catalog.planner.world, flow.at, last.map(|last| &last.version));
    let (root, mode) = (world.project.root(dataset), world.selection.mode(id));
    let stored = catalog.planner.stored(&root, at)?.filter(|_| mode != Mode::Full);
    let mut plan = SnapshotPlan { version: None, query: None, warning: None, is_blank: false };
    let snapshot = match (flow.snapshots, &world.sources.python.host) {
        (Some(Snapshots::Function(_)), _) if stored.is_some() && mode == Mode::Excluded => None,
        (Some(Snapshots::Function(function)), Some(host))
            if !flow.once || last.is_none() || host.is_amid_snapshots(function) =>
        {
            let given = host.snapshot(world, function, last).map_err(|problem| catalog.planner.fail_at(problem, at))?;
            let is_new = |(_, version): &python::Snapshot| last.is_none_or(|last| version.follows(last));
            let stale = given.as_ref().filter(|given| !is_new(given));
            plan.warning = stale.map(|_| "the snapshot's version is not above the last one, so it is left out".into());
            given.filter(is_new).map(|(frame, version)| (python::relation(frame), version))
        }
        (Some(Snapshots::Function(_)), _) => None,
        _ => {
            let after = if let Some(SnapshotVersion::Time(last)) = last { last + 1 } else { i64::MIN };
            Some((written.source.clone(), SnapshotVersion::Time(world.project.environment.clock.now().max(after))))
        }
    };
    let mut clauses = written.clone();
    let Some((source, version)) = snapshot else {
        let columns = stored.map(|table| table.columns.clone());
        plan.is_blank = columns.is_none();
        let columns = columns.or(columns::declared(dataset)?).unwrap_or_default();
        no_events(&mut clauses, &columns, last, at)?;
        return cdc::bind(catalog, &clauses).map(|(query, clauses)| (query, clauses, plan));
    };

    let (rows, _) = catalog.bind(|binder| binder.relation(&source))?;
    let (reads, columns) = (catalog.reads.clone(), rows.fields());
    let keys = written.keys.iter().map(|key| Ok(cdc::find(key, &rows.columns)?.name.clone()));
    let keys = keys.collect::<Result<Vec<_>, Diagnostic>>()?;
    let current = stored.as_ref().map(|table| (&*root, &*table.columns));
    let mut query = Fragment::new(&difference(&columns, &keys, current), |_| at).query()?;
    let name = Ident { text: "#snapshot".to_owned(), span: at };
    query.ctes.push(Cte { name, columns: Vec::new(), query: *source.into_query() });
    let is_gone = syntax::Name::from(Ident { text: IS_GONE.to_owned(), span: at });
    clauses.source = TableRef { kind: TableRefKind::Subquery { query, lateral: false }, span: at };
    clauses.delete_when = Some(syntax::Expr { kind: ExprKind::Column(is_gone.clone()), span: at });
    clauses.columns = Some(ColumnPick { except: true, columns: vec![is_gone], span: at });
    clauses.sequence_by = sequence(&version, at)?;
    let (query, clauses) = cdc::bind(catalog, &clauses)?;
    // That it looks at its own table is no part of the lineage.
    catalog.reads = reads;
    let is_repeatable = flow.snapshots == Some(Snapshots::Table) && rows.plan.is_deterministic();
    plan.query = is_repeatable.then(|| digest(&format!("{rows}{}", revisions(&rows.plan))));
    Ok((query, clauses, SnapshotPlan { version: Some(version), ..plan }))
}

fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, spell: impl Fn(T) -> String) -> String {
    items.into_iter().map(spell).collect::<Vec<_>>().join(separator)
}

/// The rows of `#snapshot` that the table lacks or has otherwise, and the keys that only the table has.
fn difference(columns: &[Field], keys: &[String], table: Option<(&str, &[Field])>) -> String {
    let key_list = joined(keys, ", ", |key| backquoted(key));
    let new = format!("(SELECT *, count(*) OVER (PARTITION BY {key_list}) AS `#copies` FROM `#snapshot`) n");
    let key = joined(keys, ", ", |key| format!("{}, n.{}", Literal::String(key.clone()), backquoted(key)));
    let repeated = format!(
        "CASE WHEN `#copies` > 1 THEN raise_error('the snapshot has more than one row with the key ' || \
         to_json(named_struct({key}), map('ignoreNullFields', 'false')))"
    );
    let stored = |name: &str| table.and_then(|(_, stored)| stored.iter().find(|column| same_name(&column.name, name)));
    // A table that lacks a key is refused when its rules are checked.
    let Some((root, _)) = table.filter(|_| keys.iter().all(|key| stored(key).is_some())) else {
        let all = joined(columns, ", ", |column| backquoted(&column.name));
        return format!("SELECT {all}, false AS `{IS_GONE}` FROM {new} WHERE {repeated} ELSE true END");
    };
    let open = if stored(END_AT).is_some() { format!(" WHERE {END_AT} IS NULL") } else { String::new() };
    let values = joined(columns, ", ", |column| match (keys.contains(&column.name), backquoted(&column.name)) {
        (true, name) => format!("coalesce(n.{name}, o.{name}) AS {name}"),
        (false, name) => format!("n.{name}"),
    });
    let is_equal = joined(columns, " AND ", |column| match (stored(&column.name), backquoted(&column.name)) {
        (None, name) => format!("n.{name} IS NULL"),
        (Some(own), name) if own.data_type == column.data_type && own.data_type.is_orderable() => {
            format!("n.{name} <=> o.{name}")
        }
        (Some(_), name) => format!("to_json(array(n.{name})) = to_json(array(o.{name}))"),
    });
    format!(
        "SELECT {values}, `#copies` IS NULL AS `{IS_GONE}` \
         FROM {new} FULL JOIN (SELECT *, true AS `#stored` FROM delta.{}{open}) o ON {} \
         WHERE {repeated} ELSE `#copies` IS NULL OR `#stored` IS NULL OR NOT ({is_equal}) END",
        backquoted(root),
        joined(keys, " AND ", |key| format!("n.{0} <=> o.{0}", backquoted(key))),
    )
}

fn sequence(version: &SnapshotVersion, at: Span) -> Result<syntax::Expr, Diagnostic> {
    let literal = match version {
        SnapshotVersion::Number(number) => Literal::BigInt(*number),
        SnapshotVersion::Text(text) => Literal::String(text.clone()),
        SnapshotVersion::Time(micros) => return Fragment::new(&format!("timestamp_micros({micros})"), |_| at).expr(),
    };
    Ok(syntax::Expr { kind: ExprKind::Literal(literal), span: at })
}

/// Makes `clauses` those of a flow with no row, which fits a table of `columns`, or of any if they are not known.
fn no_events(
    clauses: &mut AutoCdc,
    columns: &[Field],
    last: Option<&SnapshotVersion>,
    at: Span,
) -> Result<(), Diagnostic> {
    let null = |column: &Field| {
        let to = syntax::Type { kind: syntax::TypeKind::Known(column.data_type.clone()), span: at };
        format!("CAST(NULL AS {to})")
    };
    let is_bound = |column: &&Field| [START_AT, END_AT].iter().any(|bound| same_name(&column.name, bound));
    let list = match columns {
        [] => {
            clauses.track_history = None;
            joined(&clauses.keys, ", ", |key| format!("'' AS {}", key.last()))
        }
        _ => joined(columns.iter().filter(|it| !is_bound(it)), ", ", |it| {
            format!("{} AS {}", null(it), backquoted(&it.name))
        }),
    };
    clauses.source = Fragment::new(&format!("(SELECT {list} WHERE false)"), |_| at).relation()?;
    clauses.sequence_by = match (last, columns.iter().find(is_bound)) {
        (None, Some(bound)) => Fragment::new(&null(bound), |_| at).expr()?,
        _ => sequence(last.unwrap_or(&SnapshotVersion::Number(0)), at)?,
    };
    Ok(())
}
