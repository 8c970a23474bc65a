//! Upkeep at the end of an update. Whatever fails here is a warning, and a later update tries again.
//!
//! Only a table whose rows the update changed is rearranged, within a budget that follows from what was written.
//! Expired files are swept by the first update of each day, or more often under a short retention. That needs no
//! commit, so an update with nothing new writes no table.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use deltaic_storage::delta::{AddFile, Inventory, Snapshot};
use deltaic_storage::layout;

use super::auto;
use super::readers::Readers;
use super::rearrange::Rearrangement;
use super::stored::{self, Folder};
use crate::event_log::{Event, EventLog};
use crate::plan::{Graph, World};
use crate::tables::{StoredTable, Tables};
use crate::{Observer, Problem, spark};

/// Either leaves rearranging to `deltaic optimize` when it is false.
const SWITCHES: [&str; 2] = ["pipelines.autoOptimize.managed", "delta.autoOptimize.autoCompact"];
/// An update with nothing new puts off larger merges of the event log.
const IDLE_MERGE_BYTES: u64 = 512 << 10;
const SWEEPS_PER_RETENTION: i64 = 7;
/// A file system's times are coarser than the clock.
const FILE_TIME_SLACK_MILLIS: i64 = 2000;
const DAY_MILLIS: i64 = 86_400_000;

pub(crate) struct Routine<'a> {
    world: World<'a>,
    graph: &'a Graph,
    observer: &'a dyn Observer,
    /// The graph's tables before the update.
    before: Vec<Option<Arc<StoredTable>>>,
    /// In milliseconds.
    previous_update: Option<i64>,
    /// In microseconds.
    spared_since: Option<i64>,
    is_idle: bool,
    readers: OnceCell<Result<Readers, Problem>>,
}

impl<'a> Routine<'a> {
    /// Before any flow runs.
    pub fn new(world: World<'a>, graph: &'a Graph, observer: &'a dyn Observer) -> Self {
        let before = graph.tables.iter().map(|plan| world.tables.get(&plan.root).ok().flatten()).collect();
        let readers = OnceCell::new();
        Self { world, graph, observer, before, previous_update: None, spared_since: None, is_idle: true, readers }
    }

    /// A flow has been running since that time, so what it writes and the version that it reads have not expired.
    pub fn sparing_since(self, spared_since: Option<i64>) -> Self {
        Self { spared_since, ..self }
    }

    /// Once every flow has ended, so that streams have read the files as they were written.
    pub fn keep_tables(&mut self, log: &EventLog, previous_update: Option<i64>) {
        let World { project, definitions, tables, .. } = self.world;
        self.previous_update = previous_update.map(|micros| micros.div_euclid(1000));
        let written = self.graph.tables.iter().zip(&self.before).map(|(plan, before)| {
            bytes_written(before.as_ref().map(|it| &it.snapshot), &tables.get(&plan.root).ok()??.snapshot)
        });
        let written: Vec<_> = written.collect();
        self.is_idle = written.iter().all(Option::is_none);
        for (plan, _) in self.graph.tables.iter().zip(&written).filter(|(_, written)| written.is_some()) {
            auto::note_flows(self.world, &definitions[plan.dataset], plan);
        }
        for (plan, written) in self.graph.tables.iter().zip(written) {
            let folder = &Folder { name: definitions[plan.dataset].label(), root: plan.root.clone() };
            if folder.table(tables).is_ok_and(|table| project.owns(&table)) {
                let record = &|event| log.record(event);
                // What needs a cluster to be written is too much for this machine to write again.
                let written = written
                    .filter(|_| !plan.flows.iter().any(|flow| spark::takes(project, &definitions[plan.dataset], flow)));
                let rearranged = written.map_or(Ok(()), |written| self.rearrange(folder, written, u64::MAX, record));
                self.warn_of(folder, rearranged, record);
                self.warn_of(folder, self.sweep(folder, record), record);
            }
        }
    }

    /// Once the update's last event is in it.
    pub fn keep_event_log(&self) {
        let (folder, record) = (&stored::event_log(self.world.project), &drop);
        let most_bytes = if self.is_idle { IDLE_MERGE_BYTES } else { u64::MAX };
        self.warn_of(folder, self.rearrange(folder, 0, most_bytes, record), record);
        self.warn_of(folder, self.sweep(folder, record), record);
    }

    /// Between the commits of a continuous update's log.
    pub fn keep_growing_event_log(world: World, observer: &dyn Observer, previous_time: Option<i64>) {
        let graph = Graph::default();
        let previous_update = previous_time.map(|micros| micros.div_euclid(1000));
        Routine { previous_update, is_idle: false, ..Routine::new(world, &graph, observer) }.keep_event_log();
    }

    fn rearrange(&self, folder: &Folder, written: u64, most_bytes: u64, record: &dyn Fn(Event)) -> Result<(), Problem> {
        let World { project, tables, .. } = self.world;
        let table = folder.table(tables)?;
        if SWITCHES.iter().any(|key| table.snapshot.property(key).is_some_and(|it| it.eq_ignore_ascii_case("false"))) {
            return Ok(());
        }
        if let Some(choice) = auto::choose(project, tables, folder)? {
            record(Event::clustering_choice(&folder.name, &choice));
        }
        let table = folder.table(tables)?;
        let mut rewrites = layout::routine(&table.snapshot, written);
        rewrites.retain(|rewrite| rewrite.bytes() <= most_bytes);
        if rewrites.is_empty() {
            return Ok(());
        }
        let mut change = Rearrangement::begin(project, &table)?;
        let done = change.rewrite(&rewrites)?;
        if change.commit("OPTIMIZE", tables)? {
            record(Event::optimized(&folder.name, done));
        }
        Ok(())
    }

    fn sweep(&self, folder: &Folder, record: &dyn Fn(Event)) -> Result<(), Problem> {
        let World { project, tables, .. } = self.world;
        if !self.is_sweep_due(&folder.table(tables)?.snapshot) {
            return Ok(());
        }
        let Some(inventory) = Inventory::take(&tables.table(&folder.root))? else { return Ok(()) };
        let table = tables.adopt(inventory.snapshot().clone())?;
        let age = |since| (project.environment.clock.now() - since) / 1000 + FILE_TIME_SLACK_MILLIS;
        let mut horizon =
            inventory.horizon(table.snapshot.file_retention_millis().max(self.spared_since.map_or(0, age)));
        for (flow, version) in self.readers()?.behind(&table, &mut horizon)? {
            (horizon.files, horizon.log) = (horizon.files.min(version), horizon.log.min(version));
            let message = format!("{} keeps expired files until `{flow}` has read past version {version}", folder.name);
            record(Event::upkeep_warning(&folder.name, message));
        }
        let expired = inventory.fenced(inventory.expired(horizon)?)?;
        if !expired.is_empty() {
            project.environment.store.delete(&Vec::from_iter(expired.iter().map(|file| file.path.clone())))?;
            record(Event::vacuumed(&folder.name, &expired));
        }
        Ok(())
    }

    /// Whether something may have expired, and this update is the first of its period.
    fn is_sweep_due(&self, snapshot: &Snapshot) -> bool {
        let now = self.world.project.environment.clock.now().div_euclid(1000);
        let retention = snapshot.file_retention_millis().min(snapshot.log_retention_millis().unwrap_or(i64::MAX));
        let period = (retention / SWEEPS_PER_RETENTION).clamp(1, DAY_MILLIS);
        snapshot.created().is_none_or(|created| now.saturating_sub(created) >= retention)
            && self.previous_update.is_none_or(|previous| period == 1 || previous / period != now / period)
    }

    /// A flow of this pipeline that it no longer defines, or that has run its once, will read no more.
    fn readers(&self) -> Result<&Readers, Problem> {
        let World { project, definitions, .. } = self.world;
        let find = || {
            let flows = definitions.datasets.iter().flat_map(|dataset| &dataset.flows);
            let active: HashSet<_> = flows.filter(|flow| !flow.once).map(|flow| &*flow.name).collect();
            let is_active = |pipeline: &str, name: &str| pipeline != project.name || active.contains(name);
            Readers::find(project, &Tables::new(project), Some(definitions), is_active)
        };
        self.readers.get_or_init(find).as_ref().map_err(Problem::clone)
    }

    fn warn_of(&self, folder: &Folder, outcome: Result<(), Problem>, record: &dyn Fn(Event)) {
        if let Some(problem) = outcome.err().filter(|_| !self.world.project.is_stopping()) {
            let problem = folder.blame("upkeep", problem);
            self.observer.warning(&problem);
            record(Event::upkeep_warning(&folder.name, problem.message));
        }
    }
}

/// `None` if the table has the files and vectors that it had.
fn bytes_written(before: Option<&Snapshot>, after: &Snapshot) -> Option<u64> {
    if before.is_some_and(|before| before.version() == after.version() || before.files() == after.files()) {
        return None;
    }
    let new = after.files().iter().filter(|file| before.is_none_or(|before| before.file(&file.path).is_none()));
    Some(AddFile::total_size(new))
}
