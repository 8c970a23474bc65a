//! Statements over the stored tables, outside any update.

mod change;
mod describe;
mod details;
mod explain;
mod listing;
mod parquet;
mod results;

use std::collections::BTreeMap;
use std::sync::Arc;

use deltaic_exec::Execution;
use deltaic_sql::plan::Query;
use deltaic_sql::syntax::{self, DatasetKind, Statement, StatementKind, TableFacts};
use deltaic_sql::{Diagnostic, Span};
use parking_lot::Mutex;

pub use self::parquet::ParquetResults;
pub use results::Results;
pub(crate) use results::{Deliver, cannot_write};
use results::{deliver, texts};

use crate::definition::{Definitions, Scope, parameters};
use crate::listings::Listings;
use crate::plan::{EvolvedSchemas, Inputs, Planner, Selection, World};
use crate::sources::Sources;
use crate::tables::Tables;
use crate::update::{Read, Reads};
use crate::{Error, Observer, Problem, Project, RowCounter, secrets, upkeep};

/// Views, `SET` and `USE` last as long as it does.
pub struct Session<'a> {
    project: &'a Project,
    sources: Sources,
    views: Definitions,
    scope: Arc<Scope>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(project: &'a Project, observer: &dyn Observer) -> Result<Self, Error> {
        Scope::check(&project.conf)?.iter().for_each(|warning| observer.warning(warning));
        Ok(Self {
            project,
            sources: Sources::default(),
            views: Definitions::default(),
            scope: Arc::new(Scope::of(project)),
        })
    }

    /// One statement that Python has given `spark.sql`, with its places in the pipeline's `sources`.
    pub(crate) fn run_for_python(
        project: &'a Project,
        sources: &Sources,
        scope: &Arc<Scope>,
        statement: Statement,
    ) -> Result<(), Error> {
        let (sources, views, scope) = (sources.clone(), Definitions::default(), scope.clone());
        Self { project, sources, views, scope }.run(statement, &(), &mut results::Unread)
    }

    /// Whether `text` ends with a statement's `;`, so that a prompt need not wait for more.
    #[doc(hidden)]
    pub fn is_complete(text: &str) -> bool {
        syntax::ends_a_statement(text)
    }

    /// Runs the statements of `text` in turn, up to the first that fails. If one does not parse, none runs.
    pub fn execute(&mut self, text: &str, observer: &dyn Observer, results: &mut dyn Results) -> Result<(), Error> {
        let (file, project) = (self.sources.add("query", text), self.project);
        let script = project.pool.install(|| syntax::parse_script(file, text, &parameters(&self.scope.conf)));
        if !script.errors.is_empty() {
            return Err(Error::Refused(self.sources.problems(script.errors)));
        }
        self.sources.notices(script.notices).iter().for_each(|notice| observer.warning(notice));
        project
            .pool
            .install(|| script.statements.into_iter().try_for_each(|statement| self.run(statement, observer, results)))
    }

    fn run(
        &mut self,
        Statement { kind, span }: Statement,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let mut notices = Vec::new();
        let done = match kind {
            StatementKind::Query(query) => return self.query(&query, observer, results),
            StatementKind::Explain { analyze: false, query } => return self.explain(&query, observer, results),
            StatementKind::Explain { analyze: true, query } => return self.explain_analyze(&query, observer, results),
            StatementKind::Describe(query) => return self.describe(&query, observer, results),
            StatementKind::ShowTables { schema, like } => {
                return self.show_tables(schema.as_ref(), like.as_deref(), results);
            }
            StatementKind::ShowSchemas { catalog, like } => {
                return self.show_schemas(catalog.as_ref(), like.as_deref(), results);
            }
            StatementKind::TableFacts { table, facts } => {
                return match facts {
                    TableFacts::History { limit } => self.describe_history(&table, limit, results),
                    TableFacts::Detail => self.describe_detail(&table, results),
                    TableFacts::Properties { key } => self.show_properties(&table, key.as_deref(), results),
                    TableFacts::Extended => self.describe_extended(&table, observer, results),
                    TableFacts::Columns => self.show_columns(&table, observer, results),
                    TableFacts::Statement => self.show_create_table(&table, observer, results),
                };
            }
            StatementKind::Change(change) => return self.change(&change, observer, results),
            StatementKind::DropTable { table, if_exists } => return self.drop_table(&table, if_exists),
            StatementKind::CreateDataset(view)
                if matches!(view.kind, DatasetKind::View | DatasetKind::TemporaryView) =>
            {
                return self.create_view(*view);
            }
            StatementKind::CreateDataset(_) | StatementKind::CreateFlow(_) => {
                Err(belongs_in_a_pipeline("this statement", span))
            }
            StatementKind::Other(name) => Err(unsupported(&name, span)),
            StatementKind::Set { key, value: None } => {
                let shown = |value: &String| secrets::shown_setting(&key, value);
                let value = self.scope.conf.get(&key).map_or("<undefined>".to_owned(), shown);
                return deliver(results, vec![("key", texts([key])), ("value", texts([value]))]);
            }
            StatementKind::Set { .. } | StatementKind::UseCatalog(_) | StatementKind::UseSchema(_) => {
                Arc::make_mut(&mut self.scope).apply(&kind, span, &mut notices)
            }
        };
        self.sources.notices(notices).iter().for_each(|notice| observer.warning(notice));
        done.map_err(|error| self.refusal(error))
    }

    fn refusal(&self, error: Diagnostic) -> Error {
        Error::refused(self.sources.problem(error))
    }

    fn create_view(&mut self, view: syntax::Dataset) -> Result<(), Error> {
        let added = match view.expectations.first() {
            Some(rule) => Err(belongs_in_a_pipeline("an expectation", rule.span)),
            None => self.views.add_session_view(view, &self.scope, &self.sources),
        };
        let Some(id) = added.map_err(|errors| Error::refused(self.sources.problem(errors)))? else { return Ok(()) };
        let checked = self.with_world(|world| Planner::new(world, &EvolvedSchemas::new()).check(id));
        checked.inspect_err(|_| self.views.withdraw_last())
    }

    fn query(&self, query: &syntax::Query, observer: &dyn Observer, results: &mut dyn Results) -> Result<(), Error> {
        self.with_world(|world| {
            let (query, inputs) = self.plan(world, query, observer)?;
            results.start(&query.fields(), &self.scope.settings.time_zone).map_err(cannot_write)?;
            with_execution(world, &inputs, observer, |execution| execution.run(&query, &Deliver(Mutex::new(results))))?;
            upkeep::note_query(world, &query, &inputs);
            results.end().map_err(cannot_write)
        })
    }

    fn plan(&self, world: World, query: &syntax::Query, observer: &dyn Observer) -> Result<(Query, Inputs), Error> {
        let (planned, notices) = Planner::new(world, &EvolvedSchemas::new()).plan_query(query, &self.scope)?;
        notices.iter().for_each(|notice| observer.warning(notice));
        Ok(planned)
    }

    /// Each statement sees the tables as they are when it starts.
    fn with_world<T>(&self, work: impl FnOnce(World) -> T) -> T {
        let (project, sources, definitions) = (self.project, &self.sources, &self.views);
        let (selection, tables, listings) =
            (&Selection::all(definitions), &Tables::new(project), &Listings::new(project));
        work(World { project, sources, definitions, selection, tables, listings })
    }
}

/// Gives `run` an execution over all that `inputs` hold.
pub(crate) fn with_execution<T>(
    world: World,
    inputs: &Inputs,
    observer: &dyn Observer,
    run: impl FnOnce(Execution) -> deltaic_exec::Result<T>,
) -> Result<T, Error> {
    let reads = inputs.iter().map(|(&source, input)| Ok((source, Read::whole(world, input)?)));
    let reads = reads.collect::<Result<BTreeMap<_, _>, Problem>>().map_err(Error::failed)?;
    let reads = Reads::new(world, &reads, RowCounter::default(), false);
    let outcome = run(Execution::new(&reads, world.project.context(), world.project.memory.clone()));
    reads.warnings().into_iter().for_each(|warning| observer.warning(&Problem::new(warning)));
    outcome.map_err(Error::failed)
}

/// The parser names a statement by its first word, which a supported one may share.
fn unsupported(name: &str, at: Span) -> Diagnostic {
    let other_form = |help| Diagnostic::unsupported(format!("this form of {name}"), at).with_help(help);
    let by_command = |help| Diagnostic::unsupported(format!("the statement {name}"), at).with_help(help);
    match name {
        "SHOW" => other_form("SHOW takes SCHEMAS, TABLES, COLUMNS, CREATE TABLE or TBLPROPERTIES"),
        "DESC" | "DESCRIBE" => other_form("DESCRIBE takes a table, a query, EXTENDED, HISTORY or DETAIL"),
        "DROP" => other_form("there are DROP TABLE and DROP MATERIALIZED VIEW"),
        "EXPLAIN" => other_form("EXPLAIN and EXPLAIN ANALYZE take a query"),
        "OPTIMIZE" | "REORG" => by_command("run `deltaic optimize --table T`"),
        "VACUUM" => by_command("run `deltaic vacuum --table T`"),
        _ => Diagnostic::unsupported(name, at),
    }
}

fn belongs_in_a_pipeline(what: &str, at: Span) -> Diagnostic {
    Diagnostic::new("UNSUPPORTED_FEATURE", format!("{what} belongs in a pipeline's file"), at)
        .with_help("`deltaic run` runs those")
}
