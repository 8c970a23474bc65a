//! Has the host run a pipeline's Python files, and takes down what they declare.

use std::collections::BTreeMap;
use std::sync::Arc;

use deltaic_ingest::KafkaSink;
use deltaic_sql::syntax::{self, DatasetBody, FlowAction, StatementKind};
use deltaic_sql::{Diagnostic, ReadOption, Span};
use serde::Deserialize;
use serde_json::{Value, json};

use super::pipe::{self, Fault, Raised};
use super::server::Server;
use super::steps::{self, At, Settings, Sql, Step};
use super::{Host, Program, interpreter, locate};
use crate::definition::{Definitions, Scope, Sink, Snapshots};
use crate::sources::Sources;
use crate::{Error, Project, Refresh};

/// How far the files are taken.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    /// Python is not started.
    Nothing,
    Syntax,
    /// They run, but what they would write is left out.
    Planning,
    Update,
}

/// What the files have come to.
#[derive(Clone, Default)]
pub(crate) struct Loaded {
    /// `None` if they have not run.
    pub host: Option<Arc<Host>>,
    pub declared: BTreeMap<u64, Declared>,
    /// The last parts of the names of the datasets whose functions have failed.
    pub broken: Vec<String>,
    pub errors: Vec<Diagnostic>,
    pub notices: Vec<Diagnostic>,
    pub deprecations: Vec<Diagnostic>,
    /// The names of the event hooks.
    pub hooks: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Declared {
    pub statement: syntax::Statement,
    pub scope: Arc<Scope>,
    pub sink: Option<Sink>,
    pub snapshots: Option<Snapshots>,
}

/// What has changed since the host last said.
#[derive(Deserialize)]
struct News {
    /// The names and texts of modules that are no sources, as far as places lie in them.
    files: Vec<(String, String)>,
    declarations: Vec<Declaration>,
    /// The numbers of declarations that have failed, and their datasets' names.
    broken: Vec<(u64, Option<String>)>,
    errors: Vec<Raised>,
    notices: Vec<(String, At)>,
    deprecations: Vec<(String, At)>,
}

#[derive(Deserialize)]
struct Declaration {
    number: u64,
    at: At,
    /// Its query stands for `steps`.
    sql: Sql,
    steps: Vec<Step>,
    settings: Settings,
    /// Of the dataset that it defines or writes to.
    short_name: String,
    role: Option<Role>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    TableSink(String),
    PathSink(String),
    KafkaSink(Vec<(String, String)>),
    Handler(u64),
    TableSnapshots,
    Snapshots(u64),
}

#[derive(Deserialize)]
struct Outcome {
    /// Whether it holds a UDF, a snapshot function, a handler or a hook.
    stays: bool,
    hooks: Vec<String>,
    is_whole: bool,
}

pub(crate) fn load(sources: &mut Sources, project: &Project, refresh: &Refresh, purpose: Purpose) -> Result<(), Error> {
    let files = sources.python_files(project.folder());
    if files.is_empty() || purpose == Purpose::Nothing {
        return Ok(());
    }
    let pipe =
        Arc::new(interpreter::start(Program::Host, project.folder(), &project.stop_flag()).map_err(Error::refused)?);
    let host = Arc::new(Host { pipe, functions: Default::default(), snapshots: Default::default() });
    sources.python.host = Some(host.clone());
    let call = json!({
        "do": "load",
        "purpose": purpose,
        "files": files,
        "next_file": sources.next_file().0,
        "sql": sources.texts().map(|(_, text)| text).collect::<Vec<_>>(),
        "folder": project.folder().to_string_lossy(),
        "storage": project.layout.storage,
        "root_path": project.spec.python_root(project).map(|root| root.to_string_lossy().into_owned()),
        "is_eager": project.spec.is_sparks,
        "conf": Scope::of(project).conf,
        "hidden": crate::secrets::spellings_of_all(),
        "unset_secrets": project.spec.unset_secrets,
    });
    let (mut server, mut definitions) = (Server::new(project, &host, Some(refresh)), None);
    let outcome = host.pipe.converse(call, &mut |mut ask| {
        if let Some(news) = ask.get_mut("news") {
            let news = pipe::decode(news.take()).map_err(|problem| json!({"message": problem.message}))?;
            definitions = None;
            project.pool.install(|| take_in(news, sources, project, &server));
            return Ok((Value::Null, Vec::new()));
        }
        let definitions =
            definitions.get_or_insert_with(|| project.pool.install(|| Definitions::declare(sources, project)));
        server.answer(ask, sources, definitions)
    });
    let outcome: Outcome = match outcome {
        Ok(outcome) => pipe::decode(outcome).map_err(Error::failed)?,
        Err(Fault::Raised(raised)) => return Err(Error::Refused(sources.problems(server.diagnostics(&raised)))),
        Err(Fault::Gone(problem)) => return Err(Error::failed(problem)),
    };
    sources.python.hooks = outcome.hooks;
    if !outcome.stays {
        host.pipe.close();
    }
    if outcome.is_whole {
        return Ok(());
    }
    // Where a file has not run to its end, other names may be unknown for that reason. So they count only if a
    // mistake among them is what has stopped it.
    let errors = project.pool.install(|| match Definitions::parse_only(sources, &project.conf).0 {
        errors if errors.is_empty() => Definitions::declare(sources, project).errors,
        errors => errors,
    });
    Err(Error::Refused(sources.problems(errors)))
}

fn take_in(news: News, sources: &mut Sources, project: &Project, server: &Server) {
    news.files.iter().for_each(|(name, text)| sources.add_module(name, text));
    let loaded = &mut sources.python;
    loaded.errors.extend(news.errors.iter().flat_map(|raised| server.diagnostics(raised)));
    let placed = |(message, at): (String, At)| Diagnostic::new("", message, at.span());
    loaded.notices.extend(news.notices.into_iter().map(placed));
    loaded.deprecations.extend(news.deprecations.into_iter().map(placed));
    let mut broken = news.broken;
    for declaration in news.declarations {
        let (number, name) = (declaration.number, declaration.short_name.clone());
        match declaration.parse(project, &mut loaded.notices) {
            Ok(declared) => _ = loaded.declared.insert(number, declared),
            Err(error) => {
                loaded.errors.push(error);
                broken.push((number, Some(name)));
            }
        }
    }
    for (number, name) in broken {
        loaded.declared.remove(&number);
        loaded.broken.extend(name.map(|name| name.to_lowercase()));
    }
}

impl Declaration {
    fn parse(self, project: &Project, notices: &mut Vec<Diagnostic>) -> Result<Declared, Diagnostic> {
        let at = self.at.span();
        let (mut statement, scope) = (self.sql.fragment().statement()?, self.settings.scope(project, at, notices)?);
        if !self.steps.is_empty() {
            put_rows(&mut statement.kind, steps::relation(steps::data_frame(self.steps)?));
        }
        let (sink, snapshots) = match self.role {
            None => (None, None),
            Some(Role::TableSink(name)) => (Some(Sink::Delta(table_root(project, &scope, &name, at)?)), None),
            Some(Role::PathSink(path)) => (Some(Sink::Delta(locate(project, &path, at)?)), None),
            Some(Role::KafkaSink(options)) => {
                let options = Vec::from_iter(options.into_iter().map(|(name, value)| ReadOption { name, value, at }));
                crate::kafka::hide_passwords(&options);
                let (sink, warnings) = KafkaSink::new(&options, &project.kafka, at)?;
                notices.extend(warnings);
                (Some(Sink::Kafka(sink)), None)
            }
            Some(Role::Handler(number)) => (Some(Sink::Handler(number)), None),
            Some(Role::TableSnapshots) => (None, Some(Snapshots::Table)),
            Some(Role::Snapshots(number)) => (None, Some(Snapshots::Function(number))),
        };
        Ok(Declared { statement, scope, sink, snapshots })
    }
}

fn put_rows(statement: &mut StatementKind, rows: syntax::TableRef) {
    match statement {
        StatementKind::CreateDataset(dataset) => dataset.body = Some(DatasetBody::Query(rows.into_query())),
        StatementKind::CreateFlow(flow) => match &mut flow.action {
            FlowAction::Insert(query) => *query = rows.into_query(),
            FlowAction::AutoCdc(cdc) => cdc.source = rows,
        },
        _ => {}
    }
}

pub(super) fn table_root(project: &Project, scope: &Scope, name: &str, at: Span) -> Result<String, Diagnostic> {
    Ok(project.layout.table(&scope.namespace.complete(&syntax::parse_name(name, at)?.texts(), at)?))
}
