//! `deltaic status`: how each table stands, from its own log and manifest and the event log's. No data file is opened.

mod declared;
mod updates;

use std::collections::{BTreeMap, HashSet};

use deltaic_storage::state::Keyspace;
use rayon::prelude::*;

pub(crate) use declared::DeclaredTable;
pub use updates::UpdateStatus;

use crate::event_log::{Summary, is_under_way};
use crate::mounts::within;
use crate::pipelines::Member;
use crate::progress::{Counts, TableProgress, metric};
use crate::tables::{StoredTable, Tables};
use crate::upkeep::stored;
use crate::{Error, ExpectationReport, FlowReport, FlowStatus, Problem, Project};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The last of each pipeline that has run.
    pub updates: Vec<UpdateStatus>,
    /// Each defined table, and then each stored one whose definition is gone.
    pub tables: Vec<TableStatus>,
    /// The tables and event logs that cannot be read. The others are seen all the same.
    pub faults: Vec<Problem>,
    /// The pipelines whose Python has never run, so that the tables that it declares are not known.
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TableStatus {
    pub name: String,
    pub pipeline: String,
    /// As the event log's `dataset_type`.
    pub kind: &'static str,
    pub path: String,
    /// False for a stored table whose definition has left the project.
    pub is_defined: bool,
    /// `None` until its first commit.
    pub version: Option<u64>,
    pub rows: Option<u64>,
    pub files: u64,
    pub bytes: u64,
    pub state_bytes: u64,
    /// Of its last commit. Times are microseconds since 1970 in UTC.
    pub updated: Option<i64>,
    /// When its flows had last taken in all that their sources held, even if that was nothing.
    pub caught_up: Option<i64>,
    /// For a streaming table, the rows since its last full refresh. For a materialized view, those of its query now.
    pub expectations: Vec<ExpectationReport>,
    pub flows: Vec<FlowStanding>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlowStanding {
    pub name: String,
    /// Its last in the event log. `None` if it has never run.
    pub status: Option<String>,
    pub watermark: Option<i64>,
    pub rows_late: u64,
    pub rows_dropped: u64,
}

pub(crate) fn of(project: &Project, members: &[Member]) -> Result<Status, Error> {
    let errors = members.iter().flat_map(|member| member.sources.problems(member.definitions.errors.clone()));
    let errors: Vec<_> = errors.collect();
    if !errors.is_empty() {
        return Err(Error::Refused(errors));
    }
    let (tables, mut all) = (&Tables::new(project), Vec::new());
    let (mut updates, mut faults, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for member @ Member { project, sources, .. } in members {
        let (known, last) = UpdateStatus::read(project, tables).map_err(|fault| faults.push(fault)).unwrap_or_default();
        let of_python =
            known.last(project).and_then(|it| it.python_tables.as_deref()).filter(|_| sources.lacks_python());
        unknown.extend((sources.lacks_python() && of_python.is_none()).then(|| project.name.clone()));
        let own = DeclaredTable::all(member, of_python.unwrap_or_default());
        tables.preload(own.iter().map(|table| within(&project.layout.storage, &table.root)));
        let state = last.as_ref().map(|last| last.state.clone());
        let past = Past { log: known.log, state, now: project.environment.clock.now() };
        let measured = own.into_par_iter().map(|table| {
            let mut status = declared(project, table, &past);
            let stored = tables.get(&status.path).map_err(Problem::from);
            let fault = stored.and_then(|table| table.map_or(Ok(()), |table| status.measure(&table))).err();
            (status, fault)
        });
        for (status, fault) in measured.collect::<Vec<_>>() {
            all.push(status);
            faults.extend(fault);
        }
        updates.extend(last);
    }
    let defined: HashSet<_> = all.iter().map(|status| status.path.clone()).collect();
    let others = stored::all(project).map_err(Error::failed)?.into_par_iter();
    all.par_extend(others.filter(|folder| !defined.contains(&folder.root)).filter_map(|folder| {
        let table = tables.get(&folder.root).ok()??;
        let (pipeline, progress) = (table.manifest().ok()??.owner.clone(), table.progress().ok()?);
        let is_chosen = members.iter().any(|member| member.project.name == pipeline);
        let has_left = project.setup.spec.find(&pipeline).is_none() && project.folder() == &progress.project;
        let kind = progress.kind.filter(|_| (is_chosen || has_left) && project.may_write(&table))?.name();
        let mut status = TableStatus { name: folder.name, pipeline, kind, path: folder.root, ..Default::default() };
        status.measure(&table).ok().map(|()| status)
    }));
    Ok(Status { updates, tables: all, faults, unknown })
}

/// What a pipeline's event log says of its flows.
struct Past {
    log: Summary,
    /// Of the last update.
    state: Option<String>,
    now: i64,
}

impl Past {
    fn standing(&self, flow: &str) -> FlowStanding {
        let has_died = self.state.as_deref() == Some(UpdateStatus::DEAD);
        let shown =
            |status: &String| if has_died && is_under_way(status) { UpdateStatus::DEAD } else { status }.to_owned();
        let status = self.log.unfinished.get(flow).map(shown);
        FlowStanding { name: flow.to_owned(), status, watermark: None, rows_late: 0, rows_dropped: 0 }
    }

    fn caught_up(&self, flow: &str, runs_once: bool) -> Option<i64> {
        let is_idle = self.state.as_deref() == Some(UpdateStatus::RUNNING)
            && self.log.unfinished.get(flow).is_some_and(|it| it == "IDLE");
        self.log.caught_up.get(flow).map(|&time| if runs_once || is_idle { self.now } else { time })
    }
}

fn declared(project: &Project, table: DeclaredTable, past: &Past) -> TableStatus {
    let DeclaredTable { name, kind, root, flows, rules } = table;
    let caught_up = flows.iter().map(|(flow, runs_once)| past.caught_up(flow, *runs_once));
    let uncounted = |rule| ExpectationReport { dataset: name.clone(), name: rule, passed: 0, failed: 0 };
    TableStatus {
        name: name.clone(),
        pipeline: project.name.clone(),
        kind: kind.name(),
        path: within(&project.layout.storage, &root),
        is_defined: true,
        caught_up: caught_up.min().flatten(),
        flows: flows.iter().map(|(flow, _)| past.standing(flow)).collect(),
        expectations: rules.into_iter().map(uncounted).collect(),
        ..TableStatus::default()
    }
}

impl TableStatus {
    fn measure(&mut self, table: &StoredTable) -> Result<(), Problem> {
        self.version = Some(table.snapshot.version().0);
        self.files = table.snapshot.files().len() as u64;
        (self.rows, self.bytes) = (table.snapshot.live_rows(), table.snapshot.size());
        self.updated = table.snapshot.time()?.checked_mul(1000);
        let keyspaces = table.manifest()?.into_iter().flat_map(|manifest| manifest.state.values());
        self.state_bytes = keyspaces.map(Keyspace::bytes).fold(0, u64::saturating_add);

        let (TableProgress { flows, current, .. }, mut sum) = (table.progress()?, Counts::default());
        for flow in &mut self.flows {
            let Some(progress) = flows.get(&flow.name) else { continue };
            flow.status.get_or_insert_with(|| "COMPLETED".to_owned());
            flow.watermark = progress.stream.as_ref().and_then(|stream| stream.position.watermark);
            let Some(counts) = current.get(&flow.name) else { continue };
            (flow.rows_late, flow.rows_dropped) = (counts.metric(metric::LATE_ROWS), counts.dropped_records);
            sum.add(counts);
        }
        // Its own rules as they now stand, and then those of the views that it reads.
        let counted = FlowReport::new("", FlowStatus::Completed, &sum, Default::default()).expectations;
        let (own, of_views): (Vec<_>, Vec<_>) = counted.into_iter().partition(|rule| rule.dataset == self.name);
        let mut own: BTreeMap<_, _> = own.into_iter().map(|rule| (rule.name.clone(), rule)).collect();
        self.expectations.iter_mut().for_each(|rule| *rule = own.remove(&rule.name).unwrap_or_else(|| rule.clone()));
        self.expectations.extend(of_views);
        Ok(())
    }
}
