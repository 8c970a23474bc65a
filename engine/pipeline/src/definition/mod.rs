//! What the sources declare: datasets, and the flows into them. No query is looked into here.

mod clauses;
mod portable;
mod scope;
mod unsupported_settings;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use deltaic_sql::syntax::{self, DatasetBody, DatasetKind, FlowAction, StatementKind};
use deltaic_sql::{Diagnostic, FileId, Span};

pub(crate) use clauses::{Clauses, Clustering, RESET_ALLOWED};
pub(crate) use scope::{Scope, parameters};

use crate::Project;
use crate::names::{FullName, Namespace, live_deprecation, without_live};
use crate::python::Declared;
use crate::sources::Sources;
use crate::stored_views::StoredView;

#[derive(Default)]
pub(crate) struct Definitions {
    pub datasets: Vec<Dataset>,
    /// The pipeline's own, which completes names on the command line.
    pub namespace: Namespace,
    /// Tables by their full names, and temporary views by their short ones.
    by_name: HashMap<String, DatasetId>,
    /// The last parts of the names of datasets that could not be declared. Their readers are not at fault.
    pub broken: HashSet<String>,
    /// Of each whole statement, in the order of the sources.
    pub statements: Vec<Span>,
    pub errors: Vec<Diagnostic>,
    pub notices: Vec<Diagnostic>,
    /// They go to the event log alone.
    pub deprecations: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct DatasetId(pub usize);

pub(crate) struct Dataset {
    pub name: FullName,
    pub kind: Kind,
    pub private: bool,
    pub columns: Vec<syntax::ColumnDefinition>,
    pub expectations: Vec<syntax::Expectation>,
    pub keys: Vec<syntax::Key>,
    pub clauses: Clauses,
    /// A view has exactly one.
    pub flows: Vec<Flow>,
    pub scope: Arc<Scope>,
    /// Of a [`Kind::View`], as it is stored.
    pub statement: String,
    /// A sink is a private streaming table, but for where its rows go.
    pub sink: Option<Sink>,
    /// Its name.
    pub at: Span,
}

#[derive(Clone)]
pub(crate) enum Sink {
    /// The root of a table, which may be another tool's.
    Delta(String),
    /// The host's number for a `foreach_batch` function.
    Handler(u64),
    Kafka(deltaic_ingest::KafkaSink),
}

/// Where a CDC flow gets its snapshots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Snapshots {
    /// Its source, once an update.
    Table,
    /// The host's number for a function.
    Function(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    StreamingTable,
    MaterializedView,
    TemporaryView,
    /// It has no rows either, but others can read it by its name.
    View,
}

impl Kind {
    pub fn is_table(self) -> bool {
        matches!(self, Self::StreamingTable | Self::MaterializedView)
    }

    /// As the event log has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::StreamingTable => "STREAMING_TABLE",
            Self::MaterializedView => "MATERIALIZED_VIEW",
            Self::TemporaryView | Self::View => "VIEW",
        }
    }
}

pub(crate) struct Flow {
    pub name: String,
    pub comment: Option<String>,
    pub once: bool,
    pub action: FlowAction,
    pub snapshots: Option<Snapshots>,
    pub scope: Arc<Scope>,
    pub at: Span,
}

impl Dataset {
    /// The least time between two ticks of a continuous update.
    pub fn trigger_interval(&self, flow: &Flow) -> Option<std::time::Duration> {
        self.clauses.trigger_interval.or(flow.scope.trigger_interval).or(self.scope.trigger_interval)
    }

    /// As the event log has it, but for what only [`crate::lineage::flow_type`] can tell from a plan.
    pub fn flow_type(&self, flow: &Flow) -> &'static str {
        match (self.kind, &flow.action) {
            _ if flow.snapshots.is_some() => "SNAPSHOT_CHANGE",
            (_, FlowAction::AutoCdc(_)) => "CHANGE",
            (Kind::StreamingTable, _) => "APPEND",
            (kind, _) => kind.name(),
        }
    }

    /// Its spans lie in no source. `None` if its statement does not define a view.
    pub fn of_stored(view: &StoredView) -> Option<Self> {
        let mut scope = Scope::new(&view.conf);
        scope.namespace = view.namespace.clone();
        let statement =
            syntax::parse_script(FileId(u32::MAX), &view.statement, &Default::default()).statements.pop()?;
        let StatementKind::CreateDataset(syntax) = statement.kind else { return None };
        Definitions::default().dataset(*syntax, &Arc::new(scope)).ok().filter(|dataset| dataset.kind == Kind::View)
    }

    /// Its name in messages and in the event log.
    pub fn label(&self) -> String {
        if self.kind == Kind::TemporaryView { self.name.table.clone() } else { self.name.to_string() }
    }
}

impl Definitions {
    pub fn declare(sources: &Sources, project: &Project) -> Self {
        let (mut definitions, mut flows) =
            (Self { namespace: project.spec.namespace.clone(), ..Self::default() }, Vec::new());
        let parameters = syntax::Parameters { named: project.spec.parameters.clone(), ..parameters(&project.conf) };
        let defaults = Arc::new(Scope::of(project));
        for (file, text) in sources.texts() {
            let script = syntax::parse_script(file, text, &parameters);
            definitions.errors.extend(script.errors);
            definitions.notices.extend(script.notices);
            definitions.deprecations.extend(script.deprecations);
            definitions.broken.extend(script.broken_names.iter().map(|name| name.last().text.to_lowercase()));
            let mut scope = defaults.clone();
            for statement in script.statements {
                definitions.statements.push(statement.span);
                let declared = match statement.kind {
                    StatementKind::CreateDataset(dataset) => definitions.add_dataset(*dataset, &scope, sources),
                    StatementKind::CreateFlow(flow) => {
                        flows.push((*flow, scope.clone(), None));
                        Ok(())
                    }
                    StatementKind::Query(_) => Err(not_in_a_pipeline("a query on its own", statement.span)),
                    StatementKind::Other(name) => Err(not_in_a_pipeline(&name, statement.span)),
                    StatementKind::Change(change) => Err(not_in_a_pipeline(change.kind.verb(), statement.span)),
                    StatementKind::DropTable { .. } => Err(not_in_a_pipeline("DROP", statement.span)),
                    StatementKind::Explain { .. }
                    | StatementKind::Describe(_)
                    | StatementKind::ShowTables { .. }
                    | StatementKind::ShowSchemas { .. }
                    | StatementKind::TableFacts { .. } => Err(not_in_a_pipeline("this statement", statement.span)),
                    StatementKind::Set { .. } | StatementKind::UseCatalog(_) | StatementKind::UseSchema(_) => {
                        Arc::make_mut(&mut scope).apply(&statement.kind, statement.span, &mut definitions.notices)
                    }
                };
                definitions.errors.extend(declared.err());
            }
        }
        definitions.take_from_python(sources, &mut flows);
        for (flow, scope, snapshots) in flows {
            let attached = definitions.add_flow(flow, scope, snapshots);
            definitions.errors.extend(attached.err().filter(|_| !sources.lacks_python()));
        }
        definitions.check_flows(sources);
        for (key, variable) in &project.spec.unset_secrets {
            let is_about_it = |error: &&mut Diagnostic| error.message.contains(&format!("parameter `{key}`"));
            let errors = definitions.errors.iter_mut().filter(is_about_it);
            errors.for_each(|error| {
                error.help = Some(format!("it is a secret: set the environment variable {variable}"))
            });
        }
        definitions
    }

    fn take_from_python(&mut self, sources: &Sources, flows: &mut Vec<(syntax::Flow, Arc<Scope>, Option<Snapshots>)>) {
        self.errors.extend(sources.python.errors.iter().cloned());
        self.notices.extend(sources.python.notices.iter().cloned());
        self.deprecations.extend(sources.python.deprecations.iter().cloned());
        self.broken.extend(sources.python.broken.iter().cloned());
        for Declared { statement, scope, sink, snapshots } in sources.python.declared.values().cloned() {
            match statement.kind {
                StatementKind::CreateFlow(flow) => flows.push((*flow, scope, snapshots)),
                StatementKind::CreateDataset(dataset) => match self.add_dataset(*dataset, &scope, sources) {
                    Ok(()) => self.datasets.last_mut().expect("it has just been added").sink = sink,
                    Err(error) => self.errors.push(error),
                },
                _ => self.errors.push(not_in_a_pipeline("this statement", statement.span)),
            }
        }
    }

    /// The errors and notices of parsing alone.
    pub fn parse_only(sources: &Sources, conf: &BTreeMap<String, String>) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
        let parameters = syntax::Parameters { unset_is_identifier: true, ..parameters(conf) };
        let scripts = sources.texts().map(|(file, text)| syntax::parse_script(file, text, &parameters));
        let (errors, notices): (Vec<_>, Vec<_>) = scripts.map(|script| (script.errors, script.notices)).unzip();
        let (of_python, all) = (&sources.python, |own: Vec<Vec<_>>, more: &[_]| [&own.concat(), more].concat());
        (all(errors, &of_python.errors), all(notices, &of_python.notices))
    }

    pub fn ids(&self) -> impl Iterator<Item = DatasetId> + use<> {
        (0..self.datasets.len()).map(DatasetId)
    }

    /// A temporary view, or else a table of this pipeline.
    pub fn find(&self, name: &[String], namespace: &Namespace, at: Span) -> Result<Option<DatasetId>, Diagnostic> {
        let full = namespace.complete(name, at)?;
        let view = (without_live(name).len() == 1).then(|| self.by_name.get(&full.table)).flatten();
        Ok(view.or_else(|| self.by_name.get(&full.to_string())).copied())
    }

    pub fn is_broken(&self, name: &[String]) -> bool {
        name.last().is_some_and(|last| self.broken.contains(&last.to_lowercase()))
    }

    pub fn short_names(&self) -> impl Iterator<Item = &str> {
        self.datasets.iter().map(|dataset| &*dataset.name.table)
    }

    /// A view of `deltaic sql`, which is temporary whatever it says. `None` if one of its name is to stay.
    pub fn add_session_view(
        &mut self,
        view: syntax::Dataset,
        scope: &Arc<Scope>,
        sources: &Sources,
    ) -> Result<Option<DatasetId>, Diagnostic> {
        let name = view.name.last().text.to_lowercase();
        if view.if_not_exists && self.by_name.contains_key(&name) {
            return Ok(None);
        }
        let replaced = if view.or_replace { self.by_name.remove_entry(&name) } else { None };
        let added = self.add_dataset(syntax::Dataset { kind: DatasetKind::TemporaryView, ..view }, scope, sources);
        self.broken.clear();
        added.inspect_err(|_| self.by_name.extend(replaced))?;
        Ok(Some(DatasetId(self.datasets.len() - 1)))
    }

    /// Takes back the view that was added last, and brings back one that it replaced.
    pub fn withdraw_last(&mut self) {
        self.datasets.pop();
        self.by_name = self.ids().map(|id| (self[id].label(), id)).collect();
        self.errors.clear();
    }

    fn add_dataset(
        &mut self,
        syntax: syntax::Dataset,
        scope: &Arc<Scope>,
        sources: &Sources,
    ) -> Result<(), Diagnostic> {
        let short_name = syntax.name.last().text.to_lowercase();
        let dataset = self.dataset(syntax, scope).inspect_err(|_| _ = self.broken.insert(short_name))?;
        let label = dataset.label();
        // A view and a table of one name would be told apart only by how a reader spells it.
        let rivals = [&label, &dataset.name.table, &dataset.name.to_string()];
        if let Some(first) = rivals.into_iter().find_map(|name| self.by_name.get(name)) {
            return Err(defined_twice("", &label, self[*first].at, dataset.at, sources));
        }
        self.by_name.insert(label, DatasetId(self.datasets.len()));
        self.datasets.push(dataset);
        Ok(())
    }

    fn dataset(&mut self, syntax: syntax::Dataset, scope: &Arc<Scope>) -> Result<Dataset, Diagnostic> {
        let at = syntax.name.span;
        let kind = match syntax.kind {
            DatasetKind::StreamingTable => Kind::StreamingTable,
            DatasetKind::MaterializedView => Kind::MaterializedView,
            DatasetKind::TemporaryView => Kind::TemporaryView,
            DatasetKind::View => Kind::View,
        };
        if let Some(rule) = syntax.expectations.first().filter(|_| kind == Kind::View) {
            return Err(Diagnostic::new("UNSUPPORTED_FEATURE", "a VIEW cannot have expectations", rule.span)
                .with_help("use a TEMPORARY VIEW or a MATERIALIZED VIEW"));
        }
        if let Some(column) = syntax.columns.iter().find(|column| column.value.is_some() && !kind.is_table()) {
            let message = "a view cannot have a default, generated or identity column";
            return Err(
                Diagnostic::new("UNSUPPORTED_FEATURE", message, column.span).with_help("compute it in the query")
            );
        }
        if kind == Kind::TemporaryView && without_live(&syntax.name.texts()).len() > 1 {
            return Err(Diagnostic::new(
                "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
                "a temporary view's name has one part",
                at,
            ));
        }
        self.deprecations.extend(live_deprecation(&syntax.name.texts(), at));
        let mut dataset = Dataset {
            name: scope.namespace.complete(&syntax.name.texts(), at)?,
            kind,
            private: syntax.private,
            statement: if kind == Kind::View { syntax.to_string() } else { String::new() },
            clauses: Clauses::read(&syntax, &mut self.errors, &mut self.notices),
            columns: syntax.columns,
            expectations: syntax.expectations,
            keys: syntax.keys,
            flows: Vec::new(),
            sink: None,
            scope: scope.clone(),
            at,
        };
        dataset.make_portable(&mut self.notices);
        let own = syntax.body.map(|body| match body {
            DatasetBody::Query(query) => (FlowAction::Insert(query), false),
            DatasetBody::Flow(flow) => (flow.action, flow.once),
        });
        let name = dataset.label();
        dataset.flows.extend(own.map(|(action, once)| Flow {
            name,
            comment: None,
            once,
            action,
            snapshots: None,
            scope: scope.clone(),
            at,
        }));
        Ok(dataset)
    }

    fn add_flow(
        &mut self,
        flow: syntax::Flow,
        scope: Arc<Scope>,
        snapshots: Option<Snapshots>,
    ) -> Result<(), Diagnostic> {
        let (target, target_at) = (flow.target.texts(), flow.target.span);
        self.deprecations.extend(live_deprecation(&target, target_at));
        let Some(id) = self.find(&target, &scope.namespace, target_at)? else {
            if self.is_broken(&target) {
                return Ok(());
            }
            let message = format!("the flow writes to `{}`, which this pipeline does not declare", target.join("."));
            let error = Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", message, target_at)
                .with_help(format!("add `CREATE OR REFRESH STREAMING TABLE {};`", flow.target.last().text));
            return Err(error.with_nearest(&flow.target.last().text, self.short_names()));
        };
        let dataset = &mut self.datasets[id.0];
        if dataset.kind != Kind::StreamingTable {
            let message = format!("a flow can write only to a streaming table, and `{}` is a view", dataset.label());
            return Err(Diagnostic::new("INVALID_FLOW_TARGET", message, target_at));
        }
        if dataset.sink.is_some() && matches!(flow.action, FlowAction::AutoCdc(_)) {
            return Err(Diagnostic::new("INVALID_FLOW_TARGET", "only append flows can write to a sink", target_at));
        }
        let (name, at) = match &flow.name {
            Some(name) => (scope.namespace.complete(&name.texts(), name.span)?.to_string(), name.span),
            None => (dataset.label(), target_at),
        };
        dataset.flows.push(Flow {
            name,
            comment: flow.comment,
            once: flow.once,
            action: flow.action,
            snapshots,
            scope,
            at,
        });
        Ok(())
    }

    fn check_flows(&mut self, sources: &Sources) {
        // A statement that was refused may have been the missing flow.
        let all_declared = self.errors.is_empty() && !sources.lacks_python();
        let mut seen = HashMap::new();
        for dataset in &self.datasets {
            for flow in &dataset.flows {
                if let Some(first) = seen.insert(&flow.name, flow.at) {
                    let error = defined_twice("the flow ", &flow.name, first, flow.at, sources);
                    self.errors.push(error.with_help("give each its own name with `CREATE FLOW name AS ...`"));
                }
            }
            if dataset.flows.is_empty() && all_declared {
                let message = format!("nothing writes to the streaming table `{}`", dataset.label());
                let error = Diagnostic::new("PIPELINE_DATASET_WITHOUT_FLOW", message, dataset.at);
                self.errors.push(error.with_help("add `AS SELECT ...`, or a flow into it"));
            }
        }
    }
}

impl std::ops::Index<DatasetId> for Definitions {
    type Output = Dataset;

    fn index(&self, id: DatasetId) -> &Dataset {
        &self.datasets[id.0]
    }
}

fn defined_twice(what: &str, name: &str, first: Span, second: Span, sources: &Sources) -> Diagnostic {
    let first = sources.place(first).map(|place| place.to_string()).unwrap_or_default();
    Diagnostic::new("PIPELINE_DUPLICATE_IDENTIFIERS", format!("{what}`{name}` is already defined at {first}"), second)
}

fn not_in_a_pipeline(what: &str, at: Span) -> Diagnostic {
    Diagnostic::new("UNSUPPORTED_FEATURE", format!("{what} cannot stand in a pipeline"), at)
        .with_help("a pipeline's files only declare tables, views and flows")
}
