//! Plans each table once, and before its readers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use deltaic_ingest::FileSchema;
use deltaic_sql::plan::{Change, Query};
use deltaic_sql::{Catalog, Diagnostic, Relation, Span, TableRead, optimize, syntax};
use deltaic_storage::delta::Definition;
use deltaic_storage::store::is_url;
use deltaic_vector::Field;
use rayon::prelude::*;

use super::catalog::{FlowCatalog, not_a_table};
use super::flow::BoundFlow;
use super::{Graph, Inputs, Mode, TablePlan, ViewOutline, World, cdc, clustering, columns, stored, streaming};
use crate::definition::{DatasetId, Flow, Kind, Scope, Sink};
use crate::pipelines::Offer;
use crate::progress::TableProgress;
use crate::tables::StoredTable;
use crate::{Error, Problem, python, secrets};

/// Datasets that wait for one another's columns, each a few frames of the stack. Declared in the order in which they
/// are read, tables never wait.
const MAX_WAITING: usize = 500;
/// With more tables than this, their logs are read side by side before planning starts.
const FEW_TABLES: usize = 32;
/// The class of a diagnostic that only unwinds: its cause has been reported.
const FOLLOWS: &str = "";

/// Schemas that have grown in this update, by flow and input key. They beat the stored ones.
pub(crate) type EvolvedSchemas = HashMap<(String, String), FileSchema>;

/// The pipeline's tables that read each table, by that table's root.
type Readers = HashMap<String, HashSet<DatasetId>>;

/// A statement's plan, the root of its table, and what it reads.
type PlannedChange = (Change, String, Inputs);

pub(crate) struct Planner<'a> {
    pub(super) world: World<'a>,
    pub(super) evolved: &'a EvolvedSchemas,
    /// In mid-update, what a table reads has been updated already.
    upstream_is_stored: bool,
    /// `None` for a table that has a mistake.
    planned: HashMap<DatasetId, Option<Arc<TablePlan>>>,
    order: Vec<Arc<TablePlan>>,
    waiting: Vec<DatasetId>,
    /// Only while [`Self::readers`] is at work.
    readers: Option<Readers>,
    pub(super) views_read: HashSet<DatasetId>,
    pub(super) views: BTreeMap<DatasetId, ViewOutline>,
    incompatible: BTreeMap<DatasetId, Problem>,
    errors: Vec<Diagnostic>,
    pub(super) notices: Vec<Diagnostic>,
    /// A fault of the data or the machine, not of the definition.
    failure: Option<Problem>,
}

pub(super) fn follows() -> Diagnostic {
    Diagnostic::new(FOLLOWS, "", Span::default())
}

impl<'a> Planner<'a> {
    pub fn new(world: World<'a>, evolved: &'a EvolvedSchemas) -> Self {
        Self {
            world,
            evolved,
            upstream_is_stored: false,
            planned: HashMap::new(),
            order: Vec::new(),
            waiting: Vec::new(),
            readers: None,
            views_read: HashSet::new(),
            views: BTreeMap::new(),
            incompatible: BTreeMap::new(),
            errors: world.definitions.errors.clone(),
            notices: Vec::new(),
            failure: None,
        }
    }

    pub fn plan_all(mut self) -> Result<Graph, Error> {
        let definitions = self.world.definitions;
        self.notices.clone_from(&definitions.notices);
        let wanted = definitions.ids().filter(|&id| self.world.project.wants(&definitions[id]));
        let (tables, views): (Vec<_>, Vec<_>) = wanted.partition(|&id| definitions[id].kind.is_table());
        // What fails in reading ahead is met again, with its place.
        let World { project, tables: stored, .. } = self.world;
        if is_url(&project.layout.storage) {
            stored.preload(tables.iter().map(|&id| project.root(&definitions[id])));
        } else if tables.len() > FEW_TABLES {
            tables.par_iter().for_each(|&id| _ = stored.get(&project.root(&definitions[id])));
        }
        tables.into_iter().for_each(|id| _ = self.table(id, definitions[id].at));
        for id in views {
            if !self.views_read.contains(&id) {
                let bound = self.check_view(id);
                self.errors.extend(bound.err());
            }
            if definitions[id].kind == Kind::View {
                let checked = stored::check_view(&mut self, id);
                self.errors.extend(checked.err());
            }
        }
        let (tables, views) = (std::mem::take(&mut self.order), std::mem::take(&mut self.views));
        let incompatible = std::mem::take(&mut self.incompatible);
        self.finish(Ok(())).map(|((), notices)| Graph { tables, views, notices, incompatible })
    }

    /// Who reads whom, as far as binding gets. A fault that may pass is an error: the next plan might not meet it, and
    /// would then go without a reader.
    pub(super) fn readers(mut self) -> Result<Readers, Error> {
        let definitions = self.world.definitions;
        self.readers = Some(Readers::new());
        for id in definitions.ids().filter(|&id| definitions[id].kind.is_table()) {
            _ = self.table(id, definitions[id].at);
            if let Some(fault) = self.failure.take().filter(|fault| fault.may_pass) {
                return Err(Error::failed(fault));
            }
        }
        Ok(self.readers.unwrap_or_default())
    }

    /// The table that is being planned reads the one at `root`.
    pub(super) fn note_reader(&mut self, root: &str) {
        let reader = self.table_at_hand();
        let Some(readers) = &mut self.readers else { return };
        readers.entry(root.to_owned()).or_default().extend(reader);
    }

    /// The one that is being planned.
    pub(super) fn table_at_hand(&self) -> Option<DatasetId> {
        self.waiting.iter().copied().rfind(|&id| self.world.definitions[id].kind.is_table())
    }

    /// Plans one table anew, against what is stored now.
    pub fn plan_again(mut self, id: DatasetId) -> Result<Arc<TablePlan>, Error> {
        self.upstream_is_stored = true;
        let plan = self.table(id, self.world.definitions[id].at);
        self.finish(plan).map(|(plan, _)| plan)
    }

    /// A query that is no part of a pipeline.
    pub fn plan_query(
        mut self,
        query: &syntax::Query,
        scope: &Arc<Scope>,
    ) -> Result<((Query, Inputs), Vec<Problem>), Error> {
        let mut catalog = FlowCatalog::new(&mut self, "", scope, None);
        let bound = catalog.bind(|binder| binder.query(query));
        let bound = bound.and_then(|bound| refuse_streams(&bound, query.span).map(|()| bound));
        let planned = bound.and_then(|bound| {
            let (inputs, planned) = (catalog.into_inputs(&bound), optimize(bound));
            secrets::check_result(&planned, query.span).map(|()| (planned, inputs))
        });
        self.notices.extend(self.world.definitions.notices.clone());
        self.finish(planned)
    }

    /// A query of Python's, bound and no more. A mistake in a table that it does not read is none of its own.
    pub fn bind_alone(mut self, query: &syntax::Query, scope: &Arc<Scope>) -> Result<(Query, Inputs), Vec<Diagnostic>> {
        self.errors.clear();
        let mut catalog = FlowCatalog::new(&mut self, "", scope, None);
        let bound = catalog.bind(|binder| binder.query(query)).map(|bound| (catalog.into_inputs(&bound), bound));
        bound.map(|(inputs, bound)| (bound, inputs)).map_err(|error| {
            let failure = self.failure.map(|problem| problem.into_diagnostic(query.span));
            self.errors.into_iter().chain([error]).chain(failure).filter(|error| error.class != FOLLOWS).collect()
        })
    }

    /// A statement that changes a table, with that table's root.
    pub fn plan_change(
        mut self,
        change: &syntax::Change,
        scope: &Arc<Scope>,
    ) -> Result<(PlannedChange, Vec<Problem>), Error> {
        let mut catalog = FlowCatalog::new(&mut self, "", scope, None);
        let planned = catalog.bind(|binder| binder.change(change)).and_then(|bound| {
            refuse_streams(&bound.rows, change.span)?;
            let root = catalog.root_of(bound.target).expect("only a table is changed").to_owned();
            let inputs = catalog.into_inputs(&bound.rows);
            let rows = optimize(bound.rows);
            secrets::check_result(&rows, change.span)?;
            Ok((Change { rows, ..bound }, root, inputs))
        });
        self.finish(planned)
    }

    /// The stored table that `name` stands for, with its full name.
    pub fn find_table(
        mut self,
        name: &syntax::Name,
        scope: &Arc<Scope>,
    ) -> Result<(Arc<str>, Arc<StoredTable>), Error> {
        let mut catalog = FlowCatalog::new(&mut self, "", scope, None);
        let read = TableRead { name: name.texts(), at: name.span, ..TableRead::default() };
        let found = catalog.changed_table(&read).and_then(|relation| {
            let Relation::Source { id, name, .. } = relation else { return Err(not_a_table(&read)) };
            let root = catalog.root_of(id).expect("it is a table").to_owned();
            Ok((name, catalog.planner.stored(&root, read.at)?.expect("the catalog found it")))
        });
        self.finish(found).map(|(found, _)| found)
    }

    pub fn check(mut self, view: DatasetId) -> Result<(), Error> {
        let bound = self.check_view(view);
        self.finish(bound).map(drop)
    }

    fn check_view(&mut self, id: DatasetId) -> Result<Query, Diagnostic> {
        let view = &self.world.definitions[id];
        FlowCatalog::new(self, &view.name.table, &view.scope, None).view(id, view.at)
    }

    fn finish<T>(mut self, outcome: Result<T, Diagnostic>) -> Result<(T, Vec<Problem>), Error> {
        let value = outcome.map_err(|error| self.errors.push(error)).ok();
        self.errors.retain(|error| error.class != FOLLOWS);
        match (value, self.failure) {
            (_, Some(failure)) if self.errors.is_empty() => Err(Error::failed(failure)),
            (Some(value), None) if self.errors.is_empty() => Ok((value, self.world.sources.notices(self.notices))),
            _ => Err(Error::Refused(self.world.sources.problems(self.errors))),
        }
    }

    /// Records a fault that no edit would mend, and gives what unwinds the binder.
    pub(super) fn fail(&mut self, problem: impl Into<Problem>, at: Span) -> Diagnostic {
        self.failure.get_or_insert(Problem { place: self.world.sources.place(at), ..problem.into() });
        follows()
    }

    /// The same, for a problem that may have a place of its own.
    pub(super) fn fail_at(&mut self, problem: Problem, at: Span) -> Diagnostic {
        let place = problem.place.clone().or_else(|| self.world.sources.place(at));
        self.failure.get_or_insert(Problem { place, ..problem });
        follows()
    }

    /// Forgets all that has gone wrong, which ended in `error`, unless a function of Python's has yet to run.
    pub(super) fn overlook(&mut self, error: Diagnostic) -> Result<(), Diagnostic> {
        if self.errors.iter().chain([&error]).any(|error| error.class == python::PENDING) {
            return Err(error);
        }
        (self.errors, self.failure) = (Vec::new(), None);
        Ok(())
    }

    pub(super) fn stored(&mut self, root: &str, at: Span) -> Result<Option<Arc<StoredTable>>, Diagnostic> {
        self.world.tables.get(root).map_err(|error| self.fail(error, at))
    }

    /// The columns that one of the pipeline's tables has once this update has passed it.
    pub(super) fn columns_of(&mut self, id: DatasetId, read_at: Span) -> Result<Vec<Field>, Diagnostic> {
        let dataset = &self.world.definitions[id];
        if self.upstream_is_stored {
            let never_run = || {
                let message = format!("`{}` has never been updated", dataset.label());
                Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", message, read_at).with_help("name it in --refresh too")
            };
            return Ok(self.stored(&self.world.project.root(dataset), read_at)?.ok_or_else(never_run)?.columns.clone());
        }
        // Its own plan may be waiting for the Python that asks.
        if self.world.selection.is_empty()
            && let Some(stored) = self.stored(&self.world.project.root(dataset), read_at)?
        {
            return Ok(stored.columns.clone());
        }
        // Its own plan may fail, and its readers are wanted all the same.
        self.note_reader(&self.world.project.root(dataset));
        let plan = self.table(id, read_at)?;
        let excluded = self.world.selection.mode(id) == Mode::Excluded;
        let stored = if excluded { self.stored(&plan.root, read_at)? } else { None };
        Ok(stored.as_ref().map_or(&plan.columns, |stored| &stored.columns).clone())
    }

    fn table(&mut self, id: DatasetId, read_at: Span) -> Result<Arc<TablePlan>, Diagnostic> {
        if !self.planned.contains_key(&id) {
            self.enter(id, read_at)?;
            let plan = match self.plan_table(id, self.world.selection.mode(id)) {
                Err(error) if error.class == stored::INCOMPATIBLE && self.world.selection.is_rehearsal => {
                    self.incompatible.insert(id, self.world.sources.problem(error));
                    self.plan_table(id, Mode::Full)
                }
                plan => plan,
            };
            let plan = plan.map(Arc::new).map_err(|error| self.errors.push(error)).ok();
            self.leave();
            plan.iter().for_each(|plan| self.offer(plan));
            self.order.extend(plan.clone());
            self.planned.insert(id, plan);
        }
        self.planned[&id].clone().ok_or_else(follows)
    }

    /// To the pipelines that are planned beside this one.
    fn offer(&self, plan: &TablePlan) {
        let Some(neighbours) = &self.world.project.neighbours else { return };
        match &self.world.definitions[plan.dataset] {
            dataset if dataset.private => neighbours.offer_private(&plan.root, &plan.columns),
            dataset => neighbours.offer(&dataset.name, Offer::Table(plan.columns.clone())),
        }
    }

    pub(super) fn enter(&mut self, id: DatasetId, read_at: Span) -> Result<(), Diagnostic> {
        if let Some(first) = self.waiting.iter().position(|&waiting| waiting == id) {
            let cycle = self.waiting[first..].iter().chain([&id]);
            let names: Vec<_> = cycle.map(|&id| format!("`{}`", self.world.definitions[id].label())).collect();
            let message = format!("the datasets form a cycle: {}", names.join(" reads "));
            // Each view on the cycle would report it from another place.
            self.views_read.extend(&self.waiting);
            return Err(Diagnostic::new("PIPELINE_GRAPH_CYCLE", message, read_at));
        }
        if self.waiting.len() == MAX_WAITING {
            let error = Diagnostic::new(
                "PIPELINE_TOO_DEEP",
                format!("over {MAX_WAITING} datasets read one another in a chain"),
                read_at,
            );
            return Err(error.with_help("store some of the views, and declare each table before its readers"));
        }
        self.waiting.push(id);
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.waiting.pop();
    }

    fn plan_table(&mut self, id: DatasetId, mode: Mode) -> Result<TablePlan, Diagnostic> {
        let dataset = &self.world.definitions[id];
        let root = self.world.project.root(dataset);
        stored::check_name(self.world.project, dataset)?;
        stored::check_sink(self.world, id, &root)?;
        let table = self.stored(&root, dataset.at)?;
        match &table {
            _ if mode == Mode::Excluded => {}
            Some(table) => stored::check_owner(self.world.project, dataset, table, mode)?,
            None if dataset.private => {}
            None => stored::check_view_owner(self.world.project, dataset, mode)?,
        }
        let kept = table.clone().filter(|_| mode != Mode::Full);
        let progress = kept.as_ref().map_or(Ok(TableProgress::default()), |table| table.progress());
        let progress = progress.map_err(|error| self.fail(error, dataset.at))?;

        let selection = self.world.selection;
        let stored = |flow: &Flow| progress.flows.get(&flow.name).filter(|_| !selection.resets(&flow.name));
        let flows: Vec<_> = dataset.flows.iter().map(|flow| BoundFlow::bind(self, id, flow, stored(flow))).collect();
        let flows = self.all(flows)?;
        if flows.is_empty() {
            return Err(follows());
        }
        if let Some(Sink::Kafka(sink)) = &dataset.sink {
            flows.iter().try_for_each(|bound| sink.check(&bound.query.fields(), bound.flow.at))?;
        }
        // Only a streaming table that goes on must fit its stored rows.
        let continued = kept.as_deref().filter(|_| mode == Mode::Ordinary);
        if continued.is_some() {
            stored::check_kind(dataset, &progress)?;
        }
        let continued = continued.filter(|_| dataset.kind == Kind::StreamingTable);
        let with_rows = continued.filter(|_| !matches!(dataset.sink, Some(Sink::Handler(_) | Sink::Kafka(_))));
        let mut columns = columns::of_table(dataset, &flows, with_rows.map_or(&[], |table| &table.columns))?;
        cdc::add_bounds(dataset, &flows, &mut columns)?;
        let schema = columns::schema(dataset, &columns)?;
        let cdc = cdc::target(dataset, &flows, &columns)?;
        let (properties, comment) = (dataset.clauses.properties.clone(), dataset.clauses.comment.clone());
        let partition_columns = columns::places(&dataset.clauses.partitions, &columns)?;
        let remarks = dataset.columns.iter().filter_map(|column| column.comment.as_ref()).chain(&comment);
        remarks
            .chain(properties.values())
            .try_for_each(|text| secrets::check_text("a comment or a property", text, dataset.at))?;
        let mut definition = Definition { schema, partition_columns, properties, comment };
        if let (Some(Sink::Delta(_)), Some(table)) = (&dataset.sink, continued) {
            definition = stored::as_it_stands(table, definition);
        }
        dataset.check_portable(&definition, table.as_ref().map(|table| &table.snapshot))?;
        if let Some(table) = continued {
            with_rows.map_or(Ok(()), |table| stored::check_columns(dataset, &columns, table))?;
            stored::check_identities(dataset, table, &progress)?;
            stored::check_layout(dataset, &definition, table)?;
            stored::check_cdc(dataset, &flows, cdc.as_ref(), [&columns, &table.columns], &progress)?;
            stored::check_streams(dataset, &flows, selection, &progress)?;
        }
        let filled = cdc.as_ref().map_or_else(|| columns.clone(), |cdc| cdc.rules.event_columns(&columns));
        let flows: Vec<_> = flows.into_iter().map(|flow| flow.finish(self, dataset, &filled)).collect();
        definition.check().map_err(|reason| {
            Diagnostic::new(
                "DELTA_UNSUPPORTED_DATA_TYPES",
                format!("`{}` cannot be stored: {reason}", dataset.label()),
                dataset.at,
            )
        })?;
        let clustering = clustering::keys(dataset, &columns, self.stored(&root, dataset.at)?.as_deref())?;
        let flows = self.all(flows)?;
        dataset.flows.iter().zip(&flows).try_for_each(|(flow, plan)| secrets::check_result(&plan.query, flow.at))?;
        for (flow, plan) in dataset.flows.iter().zip(&flows).filter(|_| continued.is_some()) {
            self.notices.extend(streaming::check_edit(dataset, flow, plan, selection, &progress)?);
        }
        Ok(TablePlan { dataset: id, root, columns, definition, clustering, cdc, flows })
    }

    /// Reports the mistake of each, not only the first's.
    pub(super) fn all<T>(&mut self, outcomes: Vec<Result<T, Diagnostic>>) -> Result<Vec<T>, Diagnostic> {
        let count = outcomes.len();
        let values: Vec<_> =
            outcomes.into_iter().filter_map(|outcome| outcome.map_err(|error| self.errors.push(error)).ok()).collect();
        if values.len() == count { Ok(values) } else { Err(follows()) }
    }
}

fn refuse_streams(query: &Query, at: Span) -> Result<(), Diagnostic> {
    match query.plan.is_streaming() {
        true => Err(Diagnostic::unsupported("a stream outside a pipeline", at).with_help("leave out STREAM")),
        false => Ok(()),
    }
}
