//! Answers the binder for one flow, and notes what the flow reads.

mod kafka;
mod stand_ins;
mod views;

use std::collections::HashMap;
use std::sync::Arc;

use deltaic_exec::hidden_columns;
use deltaic_ingest::{FileSource, KafkaSource, avro_function};
use deltaic_sql::incremental::Obstacle;
use deltaic_sql::plan::{Column, ColumnId, Plan, Query, SourceId};
use deltaic_sql::{
    Ambient, AvroCall, Binder, Catalog, Diagnostic, EventLogOf, EventLogRead, FileFunction, KafkaRead, ReadOption,
    Relation, Span, TableRead,
};
use deltaic_storage::delta::feed_fields;
use deltaic_vector::{External, Field};

use super::planner::{Planner, follows};
use super::{Input, InputKind, Inputs, Reading, World};
use crate::definition::{DatasetId, Kind, Scope};
use crate::lineage::DirectReads;
use crate::listings::FileRead;
use crate::names::{FullName, Layout, is_folder_name, live_deprecation};
use crate::pipelines::Offer;
use crate::progress::{FlowProgress, Position};
use crate::project::user_name;
use crate::samples::Samples;
use crate::stored_views::StoredView;
use crate::{mounts, secrets, spark};

/// Options that choose files, so that another value makes another source.
const CHOOSING_OPTIONS: [&str; 2] = ["pathglobfilter", "filenamepattern"];

pub(super) struct FlowCatalog<'p, 'a> {
    pub planner: &'p mut Planner<'a>,
    flow: &'p str,
    stored: Option<&'p FlowProgress>,
    /// Of the statement being bound, which may be a view's.
    scope: Arc<Scope>,
    inputs: Vec<Input>,
    /// Reads that are spelled alike are one input, with one position.
    by_spelling: HashMap<String, SourceId>,
    /// A view is bound once for each flow, since each flow keeps its own schema of the view's files.
    /// They go by their names, each with its storage if that is an outside one.
    views: HashMap<(String, Option<String>), Query>,
    /// The stored views that are being bound, one inside the other.
    within: Vec<StoredView>,
    /// Of the statement being bound.
    pub reads: DirectReads,
    pub reads_own_log: bool,
    pub notes: Vec<(Obstacle, Span)>,
}

impl<'p, 'a> FlowCatalog<'p, 'a> {
    pub fn new(
        planner: &'p mut Planner<'a>,
        flow: &'p str,
        scope: &Arc<Scope>,
        stored: Option<&'p FlowProgress>,
    ) -> Self {
        Self {
            planner,
            flow,
            stored,
            scope: scope.clone(),
            inputs: Vec::new(),
            by_spelling: HashMap::new(),
            views: HashMap::new(),
            within: Vec::new(),
            reads: DirectReads::default(),
            reads_own_log: false,
            notes: Vec::new(),
        }
    }

    pub fn bind<T>(&mut self, bind: impl FnOnce(&mut Binder) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        let scope = self.scope.clone();
        bind(&mut Binder::new(self, &scope.settings, &scope.conf))
    }

    /// Those that `query` scans. An unused `WITH` is bound too, and must not move a position.
    pub fn into_inputs(self, query: &Query) -> Inputs {
        query.plan.scans().iter().map(|scan| (scan.source, self.inputs[scan.source.0 as usize].clone())).collect()
    }

    /// `None` if `source` is no table.
    pub fn root_of(&self, source: SourceId) -> Option<&str> {
        self.inputs[source.0 as usize].table_root()
    }

    fn read_table(
        &mut self,
        name: &str,
        root: String,
        columns: Vec<Field>,
        dataset: Option<DatasetId>,
        read: &TableRead,
    ) -> Result<Relation, Diagnostic> {
        let reading = Reading::new(self.planner, &self.scope.settings, &root, read)?;
        self.reads.datasets.insert(name.to_owned());
        self.planner.note_reader(&root);
        let obstacle = if reading.feed { Obstacle::Feed } else { Obstacle::Metadata };
        self.note(obstacle(name.into()), read.at);
        let spelling = format!("{root} {} {}", read.streaming, reading.spelling());
        if !self.by_spelling.contains_key(&spelling) {
            let key = self.unused_key(reading.describe(name, read.streaming), read.streaming);
            let columns = reading.pinned.as_ref().map_or(columns, |table| table.columns.clone());
            let kind = InputKind::Table { root, columns, dataset, reading };
            self.add(&spelling, Input { key, name: name.into(), streaming: read.streaming, kind });
        }
        Ok(self.relation(&spelling))
    }

    /// `missing` is the error where there is no such table.
    fn read_stored(
        &mut self,
        name: &str,
        root: String,
        read: &TableRead,
        missing: impl FnOnce(&Self) -> Diagnostic,
    ) -> Result<Relation, Diagnostic> {
        let table = self.planner.stored(&root, read.at)?.ok_or_else(|| missing(self))?;
        self.read_table(name, root, table.columns.clone(), None, read)
    }

    fn unknown_table(&self, name: &FullName, read: &TableRead) -> Diagnostic {
        let world = self.planner.world;
        if world.project.neighbours.as_ref().is_some_and(|neighbours| neighbours.may_be_broken(name)) {
            return follows();
        }
        let layout = self.outside().unwrap_or(&world.project.layout);
        let stored = world.project.environment.store.list(&layout.schema(&name.namespace), "").unwrap_or_default();
        let known = world
            .definitions
            .short_names()
            .chain(stored.iter().map(String::as_str))
            .filter(|known| *known != name.table);
        let place = layout.attached(&name.parts()).map(|root| format!(", which is attached as {root}"));
        let message = format!("there is no table or view `{name}`{}", place.unwrap_or_default());
        Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", message, read.at).with_nearest(&name.table, known)
    }

    fn unused_key(&self, key: String, streaming: bool) -> String {
        let key = if streaming { key } else { format!("all of {key}") };
        let is_free = |key: &String| self.inputs.iter().all(|input| input.key != *key);
        let numbered = (2..).map(|number| format!("{key} ({number})"));
        std::iter::once(key.clone()).chain(numbered).find(is_free).expect("some number is free")
    }

    fn add(&mut self, spelling: &str, input: Input) {
        self.by_spelling.insert(spelling.to_owned(), SourceId(self.inputs.len() as u32));
        self.inputs.push(input);
    }

    fn relation(&self, spelling: &str) -> Relation {
        let id = self.by_spelling[spelling];
        let input = &self.inputs[id.0 as usize];
        let (columns, hidden) = match &input.kind {
            InputKind::Table { columns, reading, .. } if reading.feed => {
                let feed = feed_fields();
                (columns.iter().cloned().chain(feed.iter().filter_map(Field::from_arrow)).collect(), Vec::new())
            }
            InputKind::Table { columns, .. } => (columns.clone(), hidden_columns()[..1].to_vec()),
            InputKind::Files { schema, .. } => (schema.columns(), schema.hidden()),
            InputKind::Kafka(_) => (KafkaSource::columns(), Vec::new()),
        };
        let statistics = match &input.kind {
            InputKind::Table { root, reading, .. } if !input.streaming && !reading.feed => reading
                .pinned
                .clone()
                .or_else(|| self.planner.world.tables.get(root).ok()?)
                .and_then(|table| table.statistics()),
            _ => None,
        };
        Relation::Source { id, name: input.name.clone(), columns, hidden, statistics }
    }

    /// Where a path is on this machine, and what to call it. A mounted one keeps its name, wherever the mount leads.
    fn locate(&self, written: &str, at: Span) -> Result<(String, String), Diagnostic> {
        secrets::check_text("this path", written, at)?;
        let project = self.planner.world.project;
        let path = self.mirrored(written).map_or_else(|| project.setup.mounts.locate(written), Ok);
        let path = path.map_err(|it| Diagnostic::new(it.class, it.message, at))?;
        let folder = self.within.last().map_or(project.folder(), |view| view.folder.as_ref());
        let (name, own) = (mounts::plain(written), format!("{}/", project.folder().display()));
        let name = name.strip_prefix(&own).unwrap_or(&name).to_owned();
        Ok((mounts::within(folder, &path), name))
    }

    /// The pipeline whose statement is being bound.
    fn pipeline(&self) -> &str {
        self.within.last().map_or(&self.planner.world.project.name, |view| &view.owner)
    }

    /// The storage of the statement that is being bound, if that is an attached view's.
    fn outside(&self) -> Option<&Layout> {
        self.within.last()?.outside.as_ref()
    }

    /// A dataset of this pipeline, as far as the statement that is being bound can see it.
    fn declared(&self, read: &TableRead) -> Result<Option<DatasetId>, Diagnostic> {
        let world = self.planner.world;
        let Some(id) = world.definitions.find(&read.name, &self.scope.namespace, read.at)? else { return Ok(None) };
        let (dataset, is_own) = (&world.definitions[id], self.pipeline() == world.project.name);
        match dataset.kind {
            _ if self.within.is_empty() => Ok(Some(id)),
            _ if self.outside().is_some() => Ok(None),
            Kind::TemporaryView if is_own && !self.flow.is_empty() => {
                let message = format!("a VIEW is stored, and so cannot read the temporary view `{}`", dataset.label());
                Err(Diagnostic::new("INVALID_TEMP_OBJ_REFERENCE", message, read.at).with_help("make that a VIEW too"))
            }
            Kind::TemporaryView => Ok(None),
            _ => Ok(Some(id).filter(|_| is_own || !dataset.private)),
        }
    }

    /// Another pipeline's table, view or event log, or another tool's table.
    fn read_undeclared(&mut self, name: &FullName, read: &TableRead) -> Result<Relation, Diagnostic> {
        let (project, label, at) = (self.planner.world.project, name.to_string(), read.at);
        let outside = self.outside().cloned();
        let (layout, is_own_storage) = (outside.as_ref().unwrap_or(&project.layout), outside.is_none());
        let neighbours = project.neighbours.as_ref().filter(|_| is_own_storage);
        if let Some(root) = self.within.last().map(|view| layout.private_table(&view.owner, name)) {
            let foreseen = neighbours.and_then(|neighbours| neighbours.private(&root));
            if let Some(columns) = foreseen.or(self.planner.stored(&root, at)?.map(|table| table.columns.clone())) {
                return self.read_table(&label, root, columns, None, read);
            }
        }
        if let Some(spec) = project.setup.spec.with_event_log(name).filter(|_| is_own_storage) {
            return self.read_log(&label, &spec.name, None, read);
        }
        let root = layout.table(name);
        let offer = match neighbours.and_then(|neighbours| neighbours.ask(name, at)) {
            Some(offer) => offer.ok_or_else(follows)?,
            None => match self.planner.stored(&root, at)? {
                Some(table) => Offer::Table(table.columns.clone()),
                None => StoredView::find_in(project, outside.as_ref(), name)
                    .map_err(|problem| self.planner.fail(problem, at))?
                    .map(Offer::View)
                    .ok_or_else(|| self.unknown_table(name, read))?,
            },
        };
        match offer {
            Offer::Table(columns) => self.read_table(&label, root, columns, None, read),
            Offer::View(view) => self.read_view(&label, read, |this| this.stored_view(name, view, at)),
        }
    }

    fn read_log(
        &mut self,
        name: &str,
        pipeline: &str,
        outside: Option<Layout>,
        read: &TableRead,
    ) -> Result<Relation, Diagnostic> {
        let project = self.planner.world.project;
        let missing = no_event_log(&format!("the pipeline `{pipeline}`"), read.at);
        let missing = missing.with_help("its first update starts the log");
        if !is_folder_name(pipeline) {
            return Err(missing);
        }
        if let Some(layout) = outside {
            return self.read_stored(name, layout.event_log(pipeline), read, |_| missing);
        }
        let (root, is_own) = (project.layout.event_log(pipeline), pipeline == project.name && !self.flow.is_empty());
        self.reads_own_log |= is_own;
        if is_own && !read.streaming && self.planner.stored(&root, read.at)?.is_none() {
            return Ok(Relation::View(log_before_its_first_event()));
        }
        if !is_own && project.neighbours.as_ref().is_some_and(|neighbours| neighbours.ask_for_log(pipeline, read.at)) {
            return self.read_table(name, root, log_before_its_first_event().fields(), None, read);
        }
        self.read_stored(name, root, read, |_| missing)
    }

    /// ``json.`landing` `` could also be a table in the schema `json`, which comes first.
    fn names_a_path(&mut self, format: &str, written: &str, read: &TableRead) -> Result<bool, Diagnostic> {
        if !["delta", "json", "csv", "xml", "parquet", "avro", "text", "binaryfile"].contains(&&*format.to_lowercase())
        {
            return Ok(false);
        }
        let world = self.planner.world;
        let Ok(name) = self.scope.namespace.complete(&read.name, read.at) else { return Ok(true) };
        let is_declared = world.definitions.find(&read.name, &self.scope.namespace, read.at)?.is_some();
        Ok(!is_declared
            && (world.project.folder().join(written).exists()
                || world.project.stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.knows(written)))
            && self.planner.stored(&world.project.layout.table(&name), read.at)?.is_none())
    }

    fn read_path(&mut self, format: &str, written: &str, read: &TableRead) -> Result<Relation, Diagnostic> {
        let TableRead { streaming, at, .. } = *read;
        if format != "delta" {
            if read.as_of_time.is_some() {
                return Err(Diagnostic::new("UNSUPPORTED_FEATURE.TIME_TRAVEL", "there are no versions of files", at));
            }
            let options = read
                .options
                .iter()
                .cloned()
                .chain([ReadOption { name: "format".into(), value: format.into(), at }])
                .collect();
            return self.files(&deltaic_sql::FileRead {
                function: FileFunction::Path,
                path: written.into(),
                options,
                streaming,
                at,
            });
        }
        if let Some(stand_in) = self.delta_stand_in(written, read)? {
            return Ok(stand_in);
        }
        let (path, name) = self.locate(written, at)?;
        let missing = |_: &Self| Diagnostic::new("PATH_NOT_FOUND", format!("there is no Delta table at {path}"), at);
        self.read_stored(name.trim_end_matches('/'), path.trim_end_matches('/').to_owned(), read, missing)
    }

    fn open_files(&mut self, read: &deltaic_sql::FileRead, spelling: &str) -> Result<Input, Diagnostic> {
        let (located, path) = self.locate(&read.path, read.at)?;
        let (source, warnings) = FileSource::new(read, &located, &self.scope.settings, &self.scope.conf)?;
        self.planner.notices.extend(warnings);
        let source = source.surveyed_by(spark::surveyor(self.planner.world, self.planner.table_at_hand()));
        let files = FileRead { source, spelling: spelling.to_owned() };

        let value_of = |wanted: &str| {
            let option = read
                .options
                .iter()
                .rfind(|option| option.name.to_lowercase().trim_start_matches("cloudfiles.") == wanted)?;
            Some(option.value.clone())
        };
        let chosen: Vec<_> = CHOOSING_OPTIONS
            .into_iter()
            .filter_map(value_of)
            .chain([format!("files in {}", path.trim_end_matches('/'))])
            .collect();
        let key = self.unused_key(chosen.join(" "), read.streaming);
        let known = match (
            self.planner.evolved.get(&(self.flow.to_owned(), key.clone())),
            self.stored.and_then(|flow| flow.positions.get(&key)),
        ) {
            (Some(schema), _) => Some((schema, u64::MAX)),
            (None, Some(Position::FileStream { schema, files })) => Some((schema, *files)),
            _ => None,
        };
        let filter = CHOOSING_OPTIONS.into_iter().find_map(value_of);
        let (files, known) = self.files_stand_in((read, filter), &key, (files, known))?;
        let World { project, listings, .. } = self.planner.world;
        // A stream says so when it looks for files, and a read without a schema fails.
        let would_pass_unseen = !read.streaming && files.source.has_schema() && project.stand_ins.is_none();
        if would_pass_unseen && listings.files(&files).is_ok_and(|listed| listed.is_empty()) {
            self.planner.notices.push(Diagnostic::new(
                "PATH_NOT_FOUND",
                format!("there is no file in {path}"),
                read.at,
            ));
        }
        match listings.schema(&files, known) {
            Ok(schema) => Ok(Input {
                key,
                name: path.into(),
                streaming: read.streaming,
                kind: InputKind::Files { read: files, schema },
            }),
            Err(error) if error.is_in_definition() => {
                Err(Diagnostic::new(error.class().unwrap_or("INVALID_OPTIONS"), error.to_string(), read.at))
            }
            Err(error) => Err(self.planner.fail(error, read.at)),
        }
    }
}

impl Catalog for FlowCatalog<'_, '_> {
    fn table(&mut self, read: &TableRead) -> Result<Relation, Diagnostic> {
        let world = self.planner.world;
        if let [format, written] = &read.name[..]
            && self.names_a_path(format, written, read)?
        {
            return self.read_path(&format.to_lowercase(), written, read);
        }
        let name = self.scope.namespace.complete(&read.name, read.at)?;
        self.reads.deprecations.extend(live_deprecation(&read.name, read.at));
        let declared = self.declared(read)?;
        if let Some(stand_in) = self.table_stand_in(&name, declared, read)? {
            return Ok(stand_in);
        }
        match declared {
            Some(id) if world.definitions[id].sink.is_some() => {
                let message = format!("`{}` is a sink, which no dataset can read", name.table);
                Err(Diagnostic::new("UNSUPPORTED_FEATURE", message, read.at).with_help("read what its flows read"))
            }
            Some(id) if world.definitions[id].kind.is_table() => {
                let (columns, root) =
                    (self.planner.columns_of(id, read.at)?, world.project.root(&world.definitions[id]));
                self.read_table(&name.to_string(), root, columns, Some(id), read)
            }
            Some(id) => self.read_view(&world.definitions[id].label(), read, |this| this.view(id, read.at)),
            None if world.definitions.is_broken(&read.name) => Err(follows()),
            None => self.read_undeclared(&name, read),
        }
    }

    fn ambient(&mut self, wanted: Ambient, at: Span) -> Result<Option<String>, Diagnostic> {
        Ok(Some(match wanted {
            Ambient::Catalog => self.scope.namespace.catalog.clone(),
            Ambient::Schema => self.scope.namespace.schema.clone(),
            Ambient::User => user_name(),
            Ambient::Secret { scope, key, is_required: false } => return Ok(secrets::read(scope, key).ok()),
            Ambient::Secret { scope, key, .. } => secrets::required(scope, key, at)?,
        }))
    }

    fn changed_table(&mut self, read: &TableRead) -> Result<Relation, Diagnostic> {
        match self.table(read)? {
            Relation::Source { id, name, columns, statistics, .. } if self.root_of(id).is_some() => {
                Ok(Relation::Source { id, name, columns, hidden: hidden_columns().to_vec(), statistics })
            }
            _ => Err(not_a_table(read)),
        }
    }

    fn files(&mut self, read: &deltaic_sql::FileRead) -> Result<Relation, Diagnostic> {
        let options: Vec<_> = read.options.iter().map(|option| (&option.name, &option.value)).collect();
        let Scope { settings, conf, .. } = &*self.scope;
        let settings = (settings.ansi, settings.time_zone.name(), FileSource::own_part_of(conf));
        let spelling = format!("{:?}", (read.function, &read.path, read.streaming, options, settings));
        if !self.by_spelling.contains_key(&spelling) {
            let input = self.open_files(read, &spelling)?;
            self.note(Obstacle::Files(input.name.clone()), read.at);
            self.add(&spelling, input);
        }
        self.reads.paths.insert(self.inputs[self.by_spelling[&spelling].0 as usize].name.to_string());
        Ok(self.relation(&spelling))
    }

    fn kafka(&mut self, read: &KafkaRead) -> Result<Relation, Diagnostic> {
        self.read_kafka(read)
    }

    fn avro(&mut self, call: &AvroCall) -> Result<External, Diagnostic> {
        let (function, warning) = avro_function(call)?;
        self.planner.notices.extend(warning);
        Ok(function)
    }

    fn function(&self, name: &str) -> Option<External> {
        self.planner.world.sources.python.host.as_ref()?.function(name)
    }

    fn note(&mut self, obstacle: Obstacle, at: Span) {
        self.notes.push((obstacle, at));
    }

    fn samples(&mut self, table: &[String], at: Span) -> Result<Relation, Diagnostic> {
        let (project, name) = (self.planner.world.project, self.scope.namespace.complete(table, at)?);
        let private = self.planner.stored(&project.layout.private_table(&project.name, &name), at)?;
        let table = private.or(self.planner.stored(&project.layout.table(&name), at)?).ok_or_else(|| {
            Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", format!("there is no stored table `{name}`"), at)
                .with_help("a temporary view's samples are with the tables that read it")
        })?;
        let samples = Samples::of(&table).map_err(|problem| self.planner.fail(problem, at))?;
        Ok(Relation::View(samples.into_query()))
    }

    fn event_log(&mut self, EventLogRead { of, at }: &EventLogRead) -> Result<Relation, Diagnostic> {
        let (project, mut outside) = (self.planner.world.project, self.outside().cloned());
        let pipeline = match of {
            EventLogOf::Current if self.pipeline().is_empty() => {
                let message = "the project has not just one pipeline, so event_log needs an argument";
                return Err(Diagnostic::new("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", message, *at)
                    .with_help("write event_log('pipeline') or event_log(TABLE(t)), or pass --pipeline"));
            }
            EventLogOf::Current => self.pipeline().to_owned(),
            EventLogOf::Pipeline(name) => project.setup.spec.find(name).map_or(name, |spec| &spec.name).clone(),
            EventLogOf::Table(name)
                if outside.is_none()
                    && self.planner.world.definitions.find(name, &self.scope.namespace, *at)?.is_some() =>
            {
                project.name.clone()
            }
            EventLogOf::Table(name) => {
                let name = self.scope.namespace.complete(name, *at)?;
                let layout = outside.as_ref().unwrap_or(&project.layout);
                let table = self.planner.stored(&layout.table(&name), *at)?;
                let of_table = table.and_then(|table| Some(table.manifest().ok()??.owner.clone()));
                let foreseen = || project.neighbours.as_ref()?.owner(&name);
                let of_view = || Some(StoredView::find_in(project, outside.as_ref(), &name).ok()??.owner);
                let missing = || no_event_log(&format!("`{name}`"), *at);
                let owner = of_table.or_else(foreseen).or_else(of_view).ok_or_else(missing)?;
                if layout.attached(&name.parts()).is_some() {
                    outside = Some(layout.outside(&name).ok_or_else(missing)?);
                }
                owner
            }
        };
        self.read_log("event_log", &pipeline, outside, &TableRead { at: *at, ..TableRead::default() })
    }
}

fn no_event_log(what: &str, at: Span) -> Diagnostic {
    Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", format!("{what} has no event log"), at)
}

pub(super) fn not_a_table(read: &TableRead) -> Diagnostic {
    let message = format!("`{}` is no Delta table, and this statement needs one", read.name.join("."));
    Diagnostic::new("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", message, read.at)
}

fn log_before_its_first_event() -> Query {
    let schema = crate::event_log::schema();
    let fields = schema.fields().iter().filter_map(|field| Field::from_arrow(field));
    let columns: Vec<_> =
        fields.zip(0..).map(|(Field { name, data_type }, id)| Column { id: ColumnId(id), name, data_type }).collect();
    Query { plan: Plan::Values { columns: columns.clone(), rows: Vec::new() }, columns }
}
