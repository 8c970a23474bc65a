//! One update: every selected table takes in what is new, after the tables that it reads.

mod announce;
mod batches;
mod call;
mod continuous;
mod data_loss;
mod reads;
mod retries;
mod schedule;
mod snapshots;
mod staging;
mod stranded;
mod table;
mod table_stream;

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use announce::FlowIds;
use call::{Call, Ending, Past};
pub(crate) use call::{fail, run};
pub(crate) use reads::{Read, Reads, stored_input};
pub(crate) use retries::Retries;
pub(crate) use staging::FLOW_OPERATIONS;
pub(crate) use table_stream::TableStream;

use crate::alerts::Alerts;
use crate::event_log::{Event, EventLog, Summary, UpdateRecord, UpdateState};
use crate::listings::Listings;
use crate::names::{Namespace, name_parts};
use crate::pipelines::Member;
use crate::plan::{Graph, Origins, Selection, World};
use crate::project::ALREADY_RUNNING;
use crate::tables::Tables;
use crate::upkeep::Routine;
use crate::{Error, Observer, Problem, spark, stored_views};

/// Which tables an update takes. By default all, each going on from where it stood.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Refresh {
    /// If this or `full_tables` names any, the others are left alone. A name that ends in `+` stands for the table and
    /// all that is downstream.
    pub tables: Vec<String>,
    /// These forget their rows and positions, and read what their sources still hold.
    pub full_tables: Vec<String>,
    /// So does every table whose `pipelines.reset.allowed` is not false.
    pub full_all: bool,
    /// The tables that are not named get an ordinary update all the same.
    pub all: bool,
    /// These flows forget their positions. Their tables keep their rows.
    pub reset_flows: Vec<String>,
    /// Lets a full refresh go ahead although it cannot read again what a table has read.
    pub allow_data_loss: bool,
    /// For `validate`: an edit that needs a full refresh is noted, not refused.
    pub(crate) is_rehearsal: bool,
    /// For one pipeline's share of a call that names tables, though perhaps none of its own.
    pub(crate) is_only_named: bool,
}

impl Refresh {
    /// Whether the tables that it does not name are left alone.
    pub(crate) fn names_tables(&self) -> bool {
        !self.all && (self.is_only_named || !self.tables.is_empty() || !self.full_tables.is_empty())
    }

    pub(crate) fn selects_nothing(&self) -> bool {
        self.is_only_named && [&self.tables, &self.full_tables, &self.reset_flows].iter().all(|names| names.is_empty())
    }
}

/// What all tables of an update share.
#[derive(Clone, Copy)]
struct Update<'a> {
    world: World<'a>,
    log: &'a EventLog,
    flow_ids: &'a FlowIds,
    observer: &'a dyn Observer,
    alerts: &'a Alerts,
    retries: Retries,
    turn: Turn,
    /// In a tick that other flows of its table may run beside.
    siblings: Option<&'a staging::Siblings<'a>>,
    /// So that a continuous update does not repeat a warning at each tick.
    warned: &'a Mutex<HashSet<String>>,
    /// How many flows wait for their next try.
    waiting: &'a AtomicUsize,
}

/// A flow has one turn in a triggered update, and one at each tick of a continuous one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    Only,
    First,
    Later,
}

/// The error is a refusal, or that the pipeline is running already.
fn update(call: &mut Call) -> Result<Ending, Error> {
    let Call { member, refresh, turn, retries, alerts, observer, .. } = *call;
    let Member { project, sources, definitions, .. } = member;
    let (named, listings) = (&Selection::of(refresh, definitions)?, &Listings::new(project));
    let plan = |tables: &Tables, origins: &mut Option<Origins>| {
        let world = World { project, sources, definitions, selection: named, tables, listings };
        let mut selection = project.pool.install(|| Selection::with_downstream(world))?;
        let now = Origins::read(World { selection: &selection, ..world }).map_err(Error::failed)?;
        match origins {
            Some(first) => selection.leave_out_done(first, &now),
            None => *origins = Some(now),
        }
        let world = World { selection: &selection, ..world };
        let mut graph = project.pool.install(|| Graph::plan(world))?;
        let warnings = check_data_loss(world, &graph, refresh)?;
        graph.notices.extend(warnings);
        Ok((selection, graph))
    };

    spark::prepare(project, definitions, named)?;
    if call.lock.is_none() {
        // Tables are read under the lock. Making the lock is a write, though, which a refused definition must not cause.
        if project.environment.store.info(&project.layout.lock(&project.name)).is_err()
            && let Err(refusal @ Error::Refused(_)) = plan(&Tables::new(project), &mut None)
        {
            return Err(refusal);
        }
        call.lock = match project.lock(&project.name) {
            Err(Error::Failed(fault)) if fault.class != Some(ALREADY_RUNNING) => return Ok(Ending::of_fault(*fault)),
            lock => Some(lock?),
        };
    }
    let tables = &Tables::new(project);
    let (planned, past) = project.pool.join(|| plan(tables, &mut call.origins), || Past::read(member, tables));
    let published = |planned| stored_views::publish(project, definitions).map(|()| planned).map_err(Error::failed);
    let checked = |(selection, graph)| {
        let world = World { project, sources, definitions, selection: &selection, tables, listings };
        spark::check(world, &graph).map(|()| (selection, graph)).map_err(Error::failed)
    };
    let (selection, graph) = match planned.and_then(checked).and_then(published) {
        Err(Error::Failed(fault)) => {
            call.log_failure(tables, &past, &fault);
            return Ok(Ending::of_fault(*fault));
        }
        planned => planned?,
    };
    graph.notices.iter().for_each(|notice| observer.warning(notice));

    let world = World { project, sources, definitions, selection: &selection, tables, listings };
    stranded::warnings(world, &graph, refresh).iter().for_each(|warning| observer.warning(warning));
    let mut upkeep = Routine::new(world, &graph, observer);
    let mut log_kept = None;
    let keep_log = || {
        if turn != Turn::Only {
            Routine::keep_growing_event_log(world, observer, log_kept.replace(project.environment.clock.now()));
        }
    };
    let (ending, logged) = EventLog::keep_with(project, tables, member.hooks(observer), keep_log, |log| {
        call.begin(log, &past);
        let flow_ids = &announce::announce(world, &graph, log);
        let (warned, waiting) = (&Mutex::default(), &AtomicUsize::new(0));
        let update = Update { world, log, flow_ids, observer, alerts, retries, turn, siblings: None, warned, waiting };
        let flows = match turn {
            Turn::Only => Ok(schedule::run(update, &graph)),
            _ => continuous::run(update, &graph, log.previous_time()),
        };
        if turn == Turn::Only && !project.is_stopping() {
            upkeep.keep_tables(log, log.previous_time());
        }
        let ending = flows.map_or_else(Ending::of_fault, |flows| Ending { flows, fault: None });
        log.record(match ending.cause() {
            Some(cause) => Event::update_failed(cause),
            None if project.is_stopping() => Event::update(UpdateState::Canceled),
            None => Event::update(UpdateState::Completed),
        });
        ending
    });
    if let Err(problem) = logged {
        let mut fault = Problem { message: format!("the event log is incomplete: {}", problem.message), ..problem };
        if ending.cause().is_none() {
            fault = fault.with_help("the tables are up to date, and the next update logs their counts");
        }
        return Ok(Ending { fault: ending.fault.or(Some(fault)), ..ending });
    }
    UpdateRecord::close(project);
    upkeep.keep_event_log();
    left_behind(world).iter().for_each(|notice| observer.warning(notice));
    Ok(ending)
}

/// Refuses a full refresh that would lose rows, or gives its warnings.
pub(crate) fn check_data_loss(world: World, graph: &Graph, refresh: &Refresh) -> Result<Vec<Problem>, Error> {
    if refresh.allow_data_loss { Ok(Vec::new()) } else { data_loss::check(world, graph) }
}

/// A notice of the stored tables that the pipeline once defined. The log knows which, so no other table is opened.
fn left_behind(World { project, definitions, tables, .. }: World) -> Option<Problem> {
    let mut names = Summary::read(project, tables).ok()?.tables;
    definitions.datasets.iter().for_each(|dataset| _ = names.remove(&dataset.label()));
    let is_own = |root: &String| matches!(tables.get(root), Ok(Some(table)) if project.owns(&table));
    names.retain(|name| {
        Namespace::default().complete(&name_parts(name), Default::default()).is_ok_and(|name| {
            let roots = [project.layout.table(&name), project.layout.private_table(&project.name, &name)];
            roots.iter().any(is_own)
        })
    });
    let named = some_of(names.iter().map(String::as_str).collect())?;
    let notice = Problem::new(format!("the pipeline no longer defines these tables, which stay on disk: {named}"));
    Some(notice.with_help("`deltaic status` lists them, and DROP TABLE in `deltaic sql` removes one"))
}

/// For a message. `None` if there is none.
fn some_of(names: BTreeSet<&str>) -> Option<String> {
    const MOST_NAMED: usize = 10;
    let more = if names.len() > MOST_NAMED { " and more" } else { "" };
    (!names.is_empty()).then(|| Vec::from_iter(names.into_iter().take(MOST_NAMED)).join(", ") + more)
}

impl Update<'_> {
    fn is_new_warning(&self, warning: &str) -> bool {
        const MOST_REMEMBERED: usize = 1000;
        let mut warned = self.warned.lock();
        if warned.len() == MOST_REMEMBERED {
            warned.clear();
        }
        warned.insert(warning.to_owned())
    }
}
