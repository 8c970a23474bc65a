//! One commit of one table: batches are run into a transaction, and its manifest follows them.

mod handler;
mod identity;
mod kafka;
mod siblings;
mod spark;
mod stateful;
mod view;

use std::collections::{BTreeMap, HashSet};

use deltaic_exec::keyed::{CollectEvents, Draft, Events, MergeCounts, Target};
use deltaic_exec::{Append, Execution, Quality, Stream};
use deltaic_sql::plan::SourceId;
use deltaic_sql::syntax::{ColumnDefinition, ColumnValue};
use deltaic_storage::delta::{AddFile, Manifest, Outcome, Snapshot, Transaction};
use deltaic_storage::state::{Keyspace, StateFolder};
use parking_lot::Mutex;

use identity::Numbered;
use siblings::CommitTurn;
pub(super) use siblings::Siblings;
pub(super) use stateful::Slice;

use super::announce::FlowIds;
use super::batches::FlowBatch;
use super::reads::{Read, Reads};
use super::table::Stop;
use crate::RowCounter;
use crate::definition::{Dataset, Kind, Sink};
use crate::ledger::Ledger;
use crate::plan::{CdcTarget, FlowPlan, TablePlan, World};
use crate::progress::{CdcProgress, Counts, ExpectationCounts, Filled, FlowProgress, TableProgress, metric};
use crate::samples::{Samples, Sampling};
use crate::tables::feature_notice;

const STREAMING_UPDATE: &str = "STREAMING UPDATE";
const AUTO_CDC: &str = "AUTO CDC";
const REFRESH: &str = "REFRESH";
const FULL_REFRESH: &str = "FULL REFRESH";
/// What a table's history calls the commits of flows.
pub(crate) const FLOW_OPERATIONS: [&str; 4] = [STREAMING_UPDATE, AUTO_CDC, REFRESH, FULL_REFRESH];

pub(super) struct Staging<'a> {
    world: World<'a>,
    flow_ids: &'a FlowIds,
    dataset: &'a Dataset,
    plan: &'a TablePlan,
    transaction: Transaction,
    folder: StateFolder,
    manifest: Manifest,
    progress: TableProgress,
    /// The runs that the base names or that the transaction has taken over.
    known_runs: HashSet<String>,
    batches: Vec<StagedBatch>,
    full_refresh: bool,
    forgotten_flows: Vec<String>,
    siblings: Option<&'a Siblings<'a>>,
    turn: Option<CommitTurn<'a>>,
    /// The rows of the last batch, while they wait for a sink's handler.
    set_aside: Option<tempfile::TempDir>,
}

/// What is told of a batch once it is committed.
pub(super) struct StagedBatch {
    pub flow: usize,
    pub flow_id: String,
    pub number: u64,
    pub counts: Counts,
    pub warnings: Vec<String>,
    /// One of the keys whose events tied.
    pub tied_key: Option<String>,
}

impl<'a> Staging<'a> {
    pub fn begin(
        world: World<'a>,
        flow_ids: &'a FlowIds,
        plan: &'a TablePlan,
        full_refresh: bool,
    ) -> Result<Self, Stop> {
        let (dataset, stored) = (&world.definitions[plan.dataset], world.tables.get(&plan.root)?);
        let base = stored.as_ref().map(|table| table.snapshot.clone());
        let mut transaction = Transaction::new(&world.tables.table(&plan.root), base, plan.definition.clone())?;
        transaction.cluster_by(plan.clustering.clone());
        let (mut manifest, mut progress) = match &stored {
            None => Default::default(),
            Some(table) if full_refresh => {
                transaction.remove_all();
                // The version that it makes is above every earlier generation, even that of a lost manifest.
                let generation = table.snapshot.version().0 + 1;
                (Manifest { generation, ..Manifest::default() }, table.progress().unwrap_or_default().fully_refreshed())
            }
            Some(table) => (table.manifest()?.cloned().unwrap_or_default(), table.progress()?),
        };
        manifest.owner.clone_from(&world.project.name);
        (progress.kind, progress.project) = (Some(dataset.kind), world.project.folder().display().to_string());
        progress.target = world.project.target().map(str::to_owned);
        progress.filled = dataset.columns.iter().filter_map(filled).collect();
        if dataset.clauses.kept_samples() == 0 {
            Samples::clear(&mut manifest.state);
        }
        if let (Some(stored), Some(planned)) = (&mut progress.cdc, &plan.cdc) {
            // They mean the same for the stored columns, and may differ for new ones.
            stored.target.rules = planned.rules.clone();
        }
        let folder = StateFolder::new(world.project.environment.clone(), &plan.root);
        let known_runs = manifest.state.values().flat_map(Keyspace::runs).map(|run| folder.path(run)).collect();
        Ok(Self {
            world,
            flow_ids,
            dataset,
            plan,
            transaction,
            folder,
            manifest,
            progress,
            known_runs,
            batches: Vec::new(),
            full_refresh,
            forgotten_flows: Vec::new(),
            siblings: None,
            turn: None,
            set_aside: None,
        })
    }

    /// For one batch of a flow that others of the table run beside.
    pub fn beside(self, siblings: Option<&'a Siblings<'a>>) -> Self {
        Self { siblings, ..self }
    }

    pub fn plan(&self) -> &'a TablePlan {
        self.plan
    }

    pub fn folder(&self) -> &StateFolder {
        &self.folder
    }

    pub fn keyspace(&self, name: &str) -> Keyspace {
        self.manifest.state.get(name).cloned().unwrap_or_default()
    }

    /// `None` until the flow's first batch.
    pub fn flow_progress(&self, flow: &str) -> Option<&FlowProgress> {
        self.progress.flows.get(flow)
    }

    /// The flow's next batch is its first.
    pub fn forget_flow(&mut self, flow: &str) {
        self.progress.forget_flow(flow, &mut self.manifest.state);
        Stream::forget(flow, &mut self.manifest.state);
        self.forgotten_flows.push(flow.to_owned());
    }

    pub fn has_changes(&self) -> bool {
        let is_blank = self.plan.flows.iter().any(|flow| flow.snapshot.as_ref().is_some_and(|it| it.is_blank));
        !self.batches.is_empty() || self.transaction.changes_definition() && !is_blank
    }

    pub fn stage(&mut self, flow: usize, batch: FlowBatch, slice: Slice, rows: &RowCounter) -> Result<(), Stop> {
        let (world, plan, rows_before) = (self.world, &self.plan.flows[flow], rows.get());
        let reads = Reads::new(world, &batch.reads, rows.clone(), plan.query.plan.is_streaming());
        let stream = self.open_stream(flow, slice);
        let execution =
            Execution::new(&reads, world.project.context(), world.project.memory.clone()).with_stream(stream.as_ref());
        let written = match (&self.plan.cdc, stream.as_ref().zip(plan.stream.as_ref())) {
            (Some(target), _) => {
                let events = self.collect_events(&execution, flow, target);
                let events = events.map_err(|error| self.stop_for(error, plan, &batch.reads))?;
                self.take_turn()?;
                self.merge(target, (&execution.quality(), events.removals()), |target, draft| {
                    target.apply(events, draft)
                })
            }
            (None, Some((stream, plan))) if plan.shape.running.is_some() => {
                self.write_groups(&execution, stream, flow, plan).map(|counts| (counts, None))
            }
            (None, _) if matches!(self.dataset.sink, Some(Sink::Handler(_))) => {
                self.set_aside(&execution, plan).map(|counts| (counts, None))
            }
            (None, _) if let Some(Sink::Kafka(sink)) = &self.dataset.sink => {
                kafka::send(&execution, sink, &plan.query).map(|counts| (counts, None))
            }
            (None, _) => self.append(&execution, plan).map(|counts| (counts, None)),
        };
        let (mut counts, tied_key) = written.map_err(|error| self.stop_for(error, plan, &batch.reads))?;
        self.take_turn()?;
        counts.metrics.insert(metric::INPUT_ROWS.into(), rows.get() - rows_before);
        self.sampling(flow).keep(&execution.quality(), &self.folder, &mut self.manifest.state)?;
        drop(execution);
        let mut warnings = reads.warnings();
        let stream = stream.and_then(|stream| self.close_stream(stream, flow, slice, &mut counts, &mut warnings));

        self.record_files(&batch)?;
        self.settle_state()?;
        let progress = self.end_batch(flow, counts, warnings, tied_key);
        progress.stream = stream;
        batch.move_on(progress, plan, world.project);
        Ok(())
    }

    fn record_files(&mut self, batch: &FlowBatch) -> deltaic_storage::Result<()> {
        batch.taken.iter().try_for_each(|(name, root, files)| {
            Ledger { folder: &self.folder, root }.record(self.manifest.state.entry(name.clone()).or_default(), files)
        })
    }

    /// Counts a batch, and gives its flow's progress for the caller to move on.
    fn end_batch(
        &mut self,
        flow: usize,
        counts: Counts,
        mut warnings: Vec<String>,
        tied_key: Option<String>,
    ) -> &mut FlowProgress {
        warnings.extend(self.warning_of_sequence(flow));
        let name = &self.dataset.flows[flow].name;
        self.progress.totals.entry(name.clone()).or_default().add(&counts);
        self.progress.current.entry(name.clone()).or_default().add(&counts);
        let first_time = || FlowProgress { id: self.flow_ids.of(name), ..FlowProgress::default() };
        let progress = self.progress.flows.entry(name.clone()).or_insert_with(first_time);
        let (flow_id, number) = (progress.id.clone(), progress.batches);
        self.batches.push(StagedBatch { flow, flow_id, number, counts, warnings, tied_key });
        progress.batches += 1;
        progress
    }

    fn append(&mut self, execution: &Execution, flow: &FlowPlan) -> deltaic_exec::Result<Counts> {
        let own_marks = Mutex::default();
        let given = self.siblings.map_or(&own_marks, |siblings| &siblings.identities);
        let sink = Numbered::new(Append::new(&self.transaction), &flow.identities, &self.progress.identities, given);
        let files = execution.run(&flow.query, &sink)?;
        sink.record(&mut self.progress.identities);
        Ok(self.add_files(files, &execution.quality()))
    }

    fn add_files(&mut self, files: Vec<AddFile>, quality: &Quality) -> Counts {
        let metrics = [
            (metric::OUTPUT_ROWS, files.iter().filter_map(|file| file.rows()).sum()),
            (metric::OUTPUT_BYTES, AddFile::total_size(&files)),
        ];
        self.transaction.add(files);
        counts_of(quality, &metrics)
    }

    fn collect_events(&self, execution: &Execution, flow: usize, planned: &CdcTarget) -> deltaic_exec::Result<Events> {
        let collect = CollectEvents::new(&planned.rules, &self.plan.columns, planned.sequence.clone())?;
        execution.run(&self.plan.flows[flow].query, &collect.ignoring_nulls(planned.ignores_nulls[flow]))
    }

    /// `removals` of the events that it is to `apply` are deletes or truncates.
    fn merge(
        &mut self,
        planned: &CdcTarget,
        (quality, removals): (&Quality, u64),
        apply: impl FnOnce(&mut Target, Draft) -> deltaic_exec::Result<MergeCounts>,
    ) -> deltaic_exec::Result<(Counts, Option<String>)> {
        let first_time = || CdcProgress { shape: planned.shape.clone(), target: Target::new(planned.rules.clone()) };
        let draft = Draft {
            transaction: &mut self.transaction,
            state: &mut self.manifest.state,
            folder: &self.folder,
            memory: &self.world.project.memory,
        };
        let merged = apply(&mut self.progress.cdc.get_or_insert_with(first_time).target, draft)?;

        let metrics = [
            (metric::UPSERTED_ROWS, merged.upserted),
            (metric::DELETED_ROWS, merged.deleted),
            (metric::LATE_EVENTS, merged.late),
            (metric::TIED_EVENTS, merged.tied),
        ];
        let (mut counts, own) = (counts_of(quality, &metrics), self.dataset.label());
        // The target's own expectations let removals pass without judging them.
        counts
            .expectations
            .iter_mut()
            .filter(|rule| rule.dataset == own)
            .for_each(|rule| rule.passed_records -= removals);
        Ok((counts, merged.tied_key))
    }

    fn sampling(&self, flow: usize) -> Sampling {
        let (time, limit) = (self.world.project.environment.clock.now(), self.dataset.clauses.kept_samples());
        Sampling { flow: self.dataset.flows[flow].name.clone(), time, limit }
    }

    /// After each batch for as long as it holds, since the rows may be wrong for as long.
    fn warning_of_sequence(&self, flow: usize) -> Option<String> {
        let is_users = self.dataset.flows[flow].snapshots.is_none();
        (is_users && self.progress.cdc.as_ref()?.target.has_ordered_numbers_as_text()).then(|| {
            format!(
                "SEQUENCE BY is text that has held numbers of different lengths. As text '9' is greater than '10', so \
                 older events may have beaten newer ones; CAST it to a number, and then use `--full-refresh {}`",
                self.dataset.label()
            )
        })
    }

    /// Merges the layers that a batch has added, and has the transaction answer for their runs.
    fn settle_state(&mut self) -> deltaic_storage::Result<()> {
        self.take_over_runs();
        let merged = self.manifest.state.values_mut().try_for_each(|keyspace| self.folder.merge_tiers(keyspace));
        self.take_over_runs();
        merged
    }

    fn take_over_runs(&mut self) {
        let paths = self.manifest.state.values().flat_map(Keyspace::runs).map(|run| self.folder.path(run));
        self.transaction.also_sync(paths.filter(|path| self.known_runs.insert(path.clone())).collect());
    }

    fn stop_for(&self, error: deltaic_exec::Error, plan: &FlowPlan, reads: &BTreeMap<SourceId, Read>) -> Stop {
        let deltaic_exec::Error::Source(source) = &error else { return error.into() };
        match source.downcast_ref() {
            Some(deltaic_ingest::Error::Changed { path }) => Stop::Changed { path: path.clone() },
            Some(deltaic_ingest::Error::NewColumns { .. }) => {
                let mut schemas = Vec::new();
                for (id, read) in reads {
                    let Read::Files { source, schema, files } = read else { continue };
                    match source.evolve(&*self.world.project.environment.store, schema, files) {
                        Ok(grown) if grown == *schema => {}
                        Ok(grown) => schemas.push((plan.inputs[id].key.clone(), grown)),
                        Err(error) => return error.into(),
                    }
                }
                if schemas.is_empty() { error.into() } else { Stop::Evolved(schemas) }
            }
            _ => error.into(),
        }
    }

    /// Gives the new version, the batches, and a notice for each table feature that the commit switched on.
    pub fn commit(mut self) -> Result<(Snapshot, Vec<StagedBatch>, Vec<String>), Stop> {
        self.take_turn()?;
        if self.siblings.is_some() && !self.has_changes() {
            // A sibling has made the same change of the definition.
            return Err(Stop::Lost);
        }
        let operation = match (self.full_refresh, self.dataset.kind, &self.plan.cdc) {
            _ if self.batches.is_empty() => "ALTER TABLE",
            (true, ..) => FULL_REFRESH,
            (_, Kind::MaterializedView, _) => REFRESH,
            (_, _, Some(_)) => AUTO_CDC,
            (_, _, None) => STREAMING_UPDATE,
        };
        self.manifest.progress = self.progress.to_document()?;
        let Outcome::Committed { snapshot, new_features } =
            self.transaction.commit(operation, self.manifest.clone())?
        else {
            return Err(Stop::Lost);
        };
        let table = self.world.tables.remember(snapshot, self.manifest)?;
        let notices = new_features
            .iter()
            .filter_map(|feature| feature_notice(feature, &self.plan.definition.properties))
            .collect();
        Ok((table.snapshot.clone(), self.batches, notices))
    }
}

fn filled(column: &ColumnDefinition) -> Option<(String, Filled)> {
    let how = match column.value.as_ref()? {
        ColumnValue::Default(_) => Filled::Default,
        ColumnValue::Generated(_) => Filled::Generated,
        ColumnValue::Identity { .. } => Filled::Identity,
    };
    Some((column.name.text.clone(), how))
}

fn counts(execution: &Execution, metrics: &[(&str, u64)]) -> Counts {
    counts_of(&execution.quality(), metrics)
}

fn counts_of(quality: &Quality, metrics: &[(&str, u64)]) -> Counts {
    let expectations = quality.expectations.iter().map(|rule| ExpectationCounts {
        name: rule.name.to_string(),
        dataset: rule.dataset.to_string(),
        passed_records: rule.passed,
        failed_records: rule.failed,
    });
    let metrics = metrics.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    Counts { metrics, dropped_records: quality.dropped_records, expectations: expectations.collect() }
}
