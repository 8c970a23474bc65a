//! Answers what the host asks while user code runs.

use std::sync::Arc;

use deltaic_sql::plan::{Plan, Query};
use deltaic_sql::syntax::{self, Cte, Fragment, Ident, StatementKind};
use deltaic_sql::{Diagnostic, FileId, Span};
use deltaic_vector::{Batch, DataType};
use serde::Deserialize;
use serde_json::{Value, json};

use super::loading::table_root;
use super::pipe::{self, Answer, Raised};
use super::steps::{self, At, PENDING, Settings, Sql, Step};
use super::writes::{self, Target};
use super::{Function, Host, arrow, entries, locate};
use crate::definition::{Definitions, Scope, parameters};
use crate::listings::Listings;
use crate::plan::{EvolvedSchemas, INCOMPATIBLE, InputKind, Inputs, Mode, Planner, Selection, World};
use crate::session::with_execution;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::{Error, Problem, Project, Refresh, Session, secrets};

/// The classes that the host gives its own refusals.
const CLASSES: [&str; 4] =
    ["UNSUPPORTED_FEATURE", "PIPELINE_GRAPH_CYCLE", "SQL_CONF_NOT_FOUND", "INVALID_PARAMETER_VALUE"];

pub(super) struct Server<'a> {
    project: &'a Project,
    host: &'a Host,
    /// While the files load. Later, tables have the columns that are stored.
    refresh: Option<&'a Refresh>,
    tables: Tables,
    listings: Listings,
    /// User code may catch a refusal, so each is kept until it is known whether it did.
    refusals: Vec<Vec<Diagnostic>>,
}

#[derive(Deserialize)]
struct Ask {
    at: At,
    settings: Settings,
    /// Those that are new, or have changed.
    functions: Vec<Function>,
    /// Whether files or tables may have changed since the last ask.
    looks_again: bool,
    about: About,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum About {
    Nothing,
    /// These three are texts of the user's. They are checked, and SQL is printed in the form that can be embedded.
    Type(String),
    Item(String),
    Statement(String),
    Secret(String, String),
    Path(String),
    /// The entries of a folder in a bucket.
    Entries(String),
    /// Whether that Delta table is stored, where, and by which columns it is partitioned.
    Table {
        name: Option<String>,
        path: Option<String>,
    },
    Schema(Vec<Step>),
    Rows(Vec<Step>),
    Write {
        steps: Vec<Step>,
        target: Target,
    },
    /// A statement that changes a table, and the DataFrames that it reads by name.
    Change {
        sql: Sql,
        views: Vec<(String, Vec<Step>)>,
    },
}

/// Empty if the cause has been reported.
struct Refusal(Vec<Diagnostic>);

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

impl<'a> Server<'a> {
    pub fn new(project: &'a Project, host: &'a Host, refresh: Option<&'a Refresh>) -> Self {
        Self { project, host, refresh, tables: Tables::new(project), listings: listings(project), refusals: Vec::new() }
    }

    pub fn answer(&mut self, ask: Value, sources: &Sources, definitions: &Definitions) -> Answer {
        let ask: Ask = pipe::decode(ask).map_err(|problem| json!({"message": problem.message}))?;
        if ask.looks_again {
            (self.tables, self.listings) = (Tables::new(self.project), listings(self.project));
        }
        let (project, selection) = (self.project, &Selection::uniform(definitions, Mode::Excluded));
        let world = World { project, sources, definitions, selection, tables: &self.tables, listings: &self.listings };
        let Refusal(errors) = match project.pool.install(|| self.consider(ask, world)) {
            Ok(answer) => return Ok(answer),
            Err(refusal) => refusal,
        };
        if let Some(pending) = errors.iter().find(|error| error.class == PENDING) {
            return Err(json!({"pending": pending.message, "message": "this table's function has not run yet"}));
        }
        let problem =
            errors.first().cloned().map_or_else(|| Problem::new("a table that this reads has a mistake"), Problem::of);
        self.refusals.push(errors);
        Err(json!({"message": problem.to_string(), "class": problem.class, "number": self.refusals.len() - 1}))
    }

    pub fn diagnostics(&self, raised: &Raised) -> Vec<Diagnostic> {
        if let Some(errors) = raised.refusal.and_then(|number| self.refusals.get(number)) {
            return errors.clone();
        }
        let class = CLASSES.into_iter().find(|&class| raised.class.as_deref() == Some(class));
        let error = Diagnostic::new(class.unwrap_or("PYTHON_EXCEPTION"), &raised.message, raised.span());
        vec![Diagnostic { help: raised.help.clone(), ..error }]
    }

    fn consider(&self, ask: Ask, world: World) -> Result<(Value, Vec<u8>), Refusal> {
        let (project, at) = (self.project, ask.at.span());
        let here = |error| Diagnostic { at, ..error };
        let failed =
            |error: Error| Refusal(error.into_problems().into_iter().map(|it| it.into_diagnostic(at)).collect());
        ask.functions.into_iter().try_for_each(|function| self.host.define(function)).map_err(here)?;
        let scope = &ask.settings.scope(project, at, &mut Vec::new())?;
        let query = |steps| steps::data_frame(steps).map(|frame| steps::relation(frame).into_query());
        let answer = match ask.about {
            About::Nothing => Value::Null,
            About::Type(ddl) => arrow::type_json(&syntax::parse_type_or_schema(&ddl).map_err(here)?),
            About::Item(text) => {
                let item = Fragment::new(&text, |_| at).item().map_err(here)?;
                json!([item.expr.to_string(), item.aliases.iter().map(|alias| &alias.text).collect::<Vec<_>>()])
            }
            About::Statement(text) => statement(&text, scope, at).map_err(here)?,
            About::Secret(scope, key) => secrets::required(&scope, &key, at)?.into(),
            About::Path(written) => locate(project, &written, at)?.into(),
            About::Entries(url) => entries(project, &url).map_err(|error| failed(Error::failed(error)))?,
            About::Table { name, path } => {
                let root = match name {
                    Some(name) => table_root(project, scope, &name, at)?,
                    None => locate(project, &path.unwrap_or_default(), at)?,
                };
                let table = world.tables.get(&root).map_err(|error| failed(Error::failed(error)))?;
                let partitions = table.iter().flat_map(|table| {
                    table.snapshot.partition_columns().iter().map(|&at| table.columns[at].name.to_lowercase())
                });
                json!([table.is_some(), root, Vec::from_iter(partitions)])
            }
            About::Schema(steps) => {
                let query = self.as_planned(world, &*query(steps)?, scope)?;
                let schema = arrow::type_json(&DataType::Struct(query.fields().into()));
                json!({"schema": schema, "is_streaming": query.plan.is_streaming()})
            }
            About::Rows(steps) => {
                let (query, inputs, own) = as_stored(world, &*query(steps)?, scope)?;
                let (schema, rows) =
                    (DataType::Struct(query.fields().into()), collect(world, &query, &inputs).map_err(failed)?);
                return Ok((json!({"schema": arrow::type_json(&schema), "own_tables": own}), rows));
            }
            About::Write { steps, target } => {
                let (query, inputs, _) = as_stored(world, &*query(steps)?, scope)?;
                secrets::check_result(&query, at)?;
                writes::write(world, &query, &inputs, target, at).map_err(failed)?;
                Value::Null
            }
            About::Change { sql, views } => {
                let mut statement = sql.fragment().statement()?;
                if let StatementKind::Change(change) = &mut statement.kind {
                    for (text, steps) in views {
                        let (name, query) = (Ident { text, span: at }, *query(steps)?);
                        change.ctes.insert(0, Cte { name, columns: Vec::new(), query });
                    }
                }
                Session::run_for_python(project, world.sources, scope, statement).map_err(failed)?;
                Value::Null
            }
        };
        Ok((answer, Vec::new()))
    }

    /// With the columns that the pipeline's tables will have after this update.
    fn as_planned(&self, world: World, query: &syntax::Query, scope: &Arc<Scope>) -> Result<Query, Refusal> {
        let bind = |selection: &Selection| {
            let bound = Planner::new(World { selection, ..world }, &EvolvedSchemas::new()).bind_alone(query, scope);
            bound.map(|(query, _)| query).map_err(Refusal)
        };
        let Some(refresh) = self.refresh else { return bind(world.selection) };
        let named = Selection::of(refresh, world.definitions).unwrap_or_else(|_| Selection::all(world.definitions));
        // An edit that the stored rows do not fit is for the update's own plan to refuse: its selection is whole.
        bind(&named).or_else(|refusal| match refusal.0.iter().any(|error| error.class == INCOMPATIBLE) {
            true => bind(&Selection::uniform(world.definitions, Mode::Full)),
            false => Err(refusal),
        })
    }
}

/// A function runs once, so it must see now the columns that new files are about to bring.
fn listings(project: &Project) -> Listings {
    let listings = Listings::new(project);
    listings.look_ahead();
    listings
}

/// Its kind, and its text with the parameters filled in.
fn statement(text: &str, scope: &Scope, at: Span) -> Result<Value, Diagnostic> {
    let mut script = syntax::parse_script(FileId(0), text, &parameters(&scope.conf));
    let statement = match (script.errors.into_iter().next(), script.statements.pop()) {
        (Some(error), _) => return Err(error),
        (None, Some(only)) if script.statements.is_empty() => only,
        _ => return Err(Diagnostic::new("PARSE_SYNTAX_ERROR", "`spark.sql` takes one statement", at)),
    };
    Ok(match &statement.kind {
        StatementKind::Query(query) => json!(["query", query.to_string()]),
        StatementKind::Change(_) | StatementKind::DropTable { .. } => json!(["change", statement.to_string()]),
        StatementKind::UseCatalog(_) | StatementKind::UseSchema(_) => json!(["use", statement.to_string()]),
        StatementKind::Set { key, value } => json!(["set", key, value]),
        StatementKind::CreateDataset(view)
            if let (syntax::DatasetKind::TemporaryView, Some(syntax::DatasetBody::Query(query))) =
                (view.kind, &view.body)
                && view.columns.is_empty()
                && view.expectations.is_empty() =>
        {
            json!(["view", query.to_string(), view.name.last().text])
        }
        StatementKind::Other(name) => json!(["other", name]),
        _ => return Err(Diagnostic::unsupported("this statement in `spark.sql`", at)),
    })
}

/// Over what is stored now, and with the names of the pipeline's own tables among that. One that is not stored is empty.
fn as_stored(world: World, query: &syntax::Query, scope: &Arc<Scope>) -> Result<(Query, Inputs, Vec<String>), Refusal> {
    let (mut bound, mut inputs) =
        Planner::new(world, &EvolvedSchemas::new()).bind_alone(query, scope).map_err(Refusal)?;
    if bound.plan.is_streaming() {
        let message = "a stream's rows can go only to a table or a sink of the pipeline";
        return Err(Diagnostic::new("STREAMING_UNSUPPORTED_OPERATION", message, query.span).into());
    }
    let mut own = Vec::new();
    inputs.retain(|_, input| {
        let InputKind::Table { root, dataset: Some(_), .. } = &input.kind else { return true };
        own.push(input.name.to_string());
        !matches!(world.tables.get(root), Ok(None))
    });
    empty_other_scans(&mut bound.plan, &inputs);
    Ok((deltaic_sql::optimize(bound), inputs, own))
}

fn empty_other_scans(plan: &mut Plan, inputs: &Inputs) {
    match plan {
        Plan::Scan(scan) if !inputs.contains_key(&scan.source) => {
            *plan = Plan::Values {
                columns: scan.columns.iter().map(|(column, _)| column.clone()).collect(),
                rows: Vec::new(),
            };
        }
        _ => plan.inputs_mut().into_iter().for_each(|input| empty_other_scans(input, inputs)),
    }
}

/// IPC streams, one after another.
fn collect(world: World, query: &Query, inputs: &Inputs) -> Result<Vec<u8>, Error> {
    if let Some(column) = query.columns.iter().find(|column| !column.data_type.is_storable()) {
        let problem =
            Problem::new(format!("`{}` is {}, which cannot be passed to Python yet", column.name, column.data_type));
        return Err(Error::refused(problem.with_class("UNSUPPORTED_FEATURE").with_help("cast it first")));
    }
    let batches: Vec<Batch> = with_execution(world, inputs, &(), |execution| execution.collect(query))?;
    let streams = std::iter::once(arrow::empty(&query.fields())).chain(batches).map(|batch| arrow::encode(&batch, &[]));
    Ok(streams.collect::<Result<Vec<_>, _>>().map_err(Error::failed)?.concat())
}
