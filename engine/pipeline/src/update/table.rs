//! One table's part in an update.
//!
//! Its flows run one after another; a continuous update makes one of these for each. Each batch is a commit of its own,
//! except in a full refresh, which stages all batches of all flows and publishes them at once. Whatever makes the plan or
//! the positions stale (a new column, a lost race) drops what is staged, and the table goes on from its last commit under
//! a new plan.

mod retry;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batches::{FlowBatch, Pending};
use super::staging::{Slice, StagedBatch, Staging};
use super::{Turn, Update};
use crate::definition::{Dataset, Kind, Snapshots};
use crate::event_log::{Backlog, Event, FlowOrigin};
use crate::plan::{EvolvedSchemas, FlowPlan, Input, InputKind, Mode, Planner, Reading, TablePlan, ViewPlan, World};
use crate::progress::{Counts, FlowProgress, Position, metric};
use crate::spark::{Cluster, Engine, Placement};
use crate::tables::StoredTable;
use crate::views::{Cause, Choice};
use crate::{Error, FlowReport, FlowStatus, Problem, RowCounter};

/// New plans in a row, with no commit between them.
const MAX_RESTARTS: usize = 100;

/// Why staging or committing stopped.
pub(super) enum Stop {
    Failed(Problem),
    /// Another writer's commit came first.
    Lost,
    /// Files have brought new columns. The schemas are by input key.
    Evolved(Vec<(String, deltaic_ingest::FileSchema)>),
    /// A file is still being written.
    Changed {
        path: String,
    },
}

impl<E: Into<Problem>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) struct TableUpdate<'a> {
    update: Update<'a>,
    dataset: &'a Dataset,
    plan: Arc<TablePlan>,
    evolved: EvolvedSchemas,
    flows: Vec<FlowRun>,
    restarts: usize,
    /// Whether it has gone on to a further snapshot. Only the first is a full refresh.
    has_gone_on: bool,
}

#[derive(Default)]
struct FlowRun {
    origin: FlowOrigin,
    started: Option<Instant>,
    /// The time that its batches have been logged with.
    time_logged: Duration,
    /// The files and offsets that it has found and not yet taken.
    backlog: Backlog,
    /// Whether it is reset, and has yet to commit the batch that starts it over.
    starts_over: bool,
    rows: RowCounter,
    /// Of its committed batches. `None` until there is one.
    counts: Option<Counts>,
    /// Of a view's refresh, for its last event.
    view_counts: Option<Counts>,
    tied_key: Option<String>,
    /// Of a view's last attempt.
    planning: Option<Event>,
    is_incremental: bool,
    /// As it was last logged.
    placement: Option<Placement>,
    is_left_alone: bool,
    retries: u32,
    report: Option<FlowReport>,
}

impl<'a> TableUpdate<'a> {
    pub fn new(update: Update<'a>, plan: Arc<TablePlan>) -> Self {
        let dataset = &update.world.definitions[plan.dataset];
        let flows = dataset.flows.iter().map(|flow| FlowRun {
            origin: update.flow_ids.origin(dataset, &flow.name),
            starts_over: update.world.selection.resets(&flow.name),
            ..FlowRun::default()
        });
        Self {
            update,
            dataset,
            flows: flows.collect(),
            plan,
            evolved: EvolvedSchemas::new(),
            restarts: 0,
            has_gone_on: false,
        }
    }

    /// Neither runs the other flows nor reports on them.
    pub fn only(mut self, flows: &[usize]) -> Self {
        self.flows.iter_mut().enumerate().for_each(|(at, flow)| flow.is_left_alone = !flows.contains(&at));
        self
    }

    pub fn run(mut self) -> Vec<FlowReport> {
        // Earlier ticks have changed the statistics, and perhaps the schemas, that the first plan went by.
        let is_stale = if self.update.turn == Turn::Later { Ok(true) } else { self.is_stale() };
        let mut outcome = is_stale.and_then(|stale| if stale { self.plan_again() } else { Ok(()) });
        while let Some(first) = { self.open_flows().next() } {
            outcome = outcome.or_else(|problem| self.retry(first, problem));
            if outcome.is_err() {
                break;
            }
            outcome = match self.attempt() {
                Err((flow, stop)) => self.recover(flow, stop),
                Ok(()) if self.open_flows().any(|flow| self.may_have_more_snapshots(flow)) => {
                    self.has_gone_on = true;
                    self.plan_again()
                }
                Ok(()) => break,
            };
        }
        self.end_all(outcome.map_or_else(FlowStatus::Failed, |()| FlowStatus::Completed))
    }

    /// Ends every flow that has not ended.
    pub fn end_all(mut self, status: FlowStatus) -> Vec<FlowReport> {
        for flow in self.open_flows().collect::<Vec<_>>() {
            self.end(flow, status.clone());
        }
        self.flows.into_iter().filter_map(|flow| flow.report).collect()
    }

    fn is_full_refresh(&self) -> bool {
        self.update.world.selection.mode(self.plan.dataset) == Mode::Full && !self.has_gone_on
    }

    fn may_have_more_snapshots(&self, flow: usize) -> bool {
        matches!(self.dataset.flows[flow].snapshots, Some(Snapshots::Function(_)))
            && self.plan.flows[flow].snapshot.as_ref().is_some_and(|snapshot| snapshot.version.is_some())
    }

    fn open_flows(&self) -> impl Iterator<Item = usize> {
        (0..self.flows.len()).filter(|&flow| self.flows[flow].report.is_none() && !self.flows[flow].is_left_alone)
    }

    /// Whether a table upstream has other columns than the plan expects, or a sibling may have added some to this one.
    fn is_stale(&self) -> Result<bool, Problem> {
        if self.update.siblings.is_some()
            && self.update.world.tables.get(&self.plan.root)?.is_some_and(|table| table.columns != self.plan.columns)
        {
            return Ok(true);
        }
        for input in self.plan.flows.iter().flat_map(|flow| flow.inputs.values()) {
            if let InputKind::Table { root, columns, .. } = &input.kind
                && self.update.world.tables.get(root)?.is_none_or(|table| table.columns != *columns)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn plan_again(&mut self) -> Result<(), Problem> {
        let started = self.flows.iter().filter(|flow| !flow.starts_over).map(|flow| flow.origin.name.as_str());
        let going_on = self.has_gone_on.then(|| self.update.world.selection.going_on(&started.collect()));
        let world = World { selection: going_on.as_ref().unwrap_or(self.update.world.selection), ..self.update.world };
        match world.project.pool.install(|| Planner::new(world, &self.evolved).plan_again(self.plan.dataset)) {
            Ok(plan) => self.plan = plan,
            Err(Error::Failed(problem)) => return Err(*problem),
            Err(Error::Refused(problems)) => return Err(problems.into_iter().next().expect("a refusal has a reason")),
        }
        Ok(())
    }

    /// Takes the open flows to their ends, or says which one stopped and why.
    fn attempt(&mut self) -> Result<(), (usize, Stop)> {
        let (plan, open): (_, Vec<_>) = (self.plan.clone(), self.open_flows().collect());
        let (first, last) = (open[0], open[open.len() - 1]);
        let staging = self.begin(&plan, self.is_full_refresh()).map_err(|stop| (first, stop))?;
        let mut staging = staging.beside(self.update.siblings);
        for flow in open {
            staging = self.run_flow(flow, staging).map_err(|stop| (flow, stop))?;
            if flow != last && !self.is_full_refresh() && !self.may_have_more_snapshots(flow) {
                self.end(flow, FlowStatus::Completed);
            }
        }
        if staging.has_changes() {
            self.commit(staging).map_err(|stop| (last, stop))?;
        }
        Ok(())
    }

    fn begin<'p>(&self, plan: &'p TablePlan, full_refresh: bool) -> Result<Staging<'p>, Stop>
    where
        'a: 'p,
    {
        Staging::begin(self.update.world, self.update.flow_ids, plan, full_refresh)
    }

    fn run_flow<'p>(&mut self, flow: usize, mut staging: Staging<'p>) -> Result<Staging<'p>, Stop>
    where
        'a: 'p,
    {
        let (world, plan, definition) = (self.update.world, staging.plan(), &self.dataset.flows[flow]);
        if self.flows[flow].starts_over {
            staging.forget_flow(&definition.name);
        }
        if let Some(progress) = staging.flow_progress(&definition.name) {
            // Another writer may have started it over since the update began.
            self.flows[flow].origin.id = Some(progress.id.clone());
            self.check_inputs_are_current(&plan.flows[flow], progress)?;
        }
        self.start(flow);
        // Another flow that loses a race reads its tables anew at any time, and the positions that this one records
        // must be those of the rows that it reads.
        let still = world.tables.fork_of(plan.flows[flow].inputs.values().filter_map(Input::table_root));
        let world = World { tables: &still, ..world };
        if let Some(view) = &plan.flows[flow].view {
            return self.refresh_view(world, view, staging);
        }
        let Pending { batches, warnings } =
            Pending::find(world, self.dataset, definition, &plan.flows[flow], &staging)?;
        warnings.into_iter().for_each(|warning| self.warn(flow, warning));
        self.flows[flow].backlog = batches.iter().map(FlowBatch::backlog).fold(Backlog::default(), Backlog::plus);
        let (mut batches, cluster) = (batches.into_iter(), self.place(flow, false)?);
        while let Some(batch) = batches.next() {
            self.flows[flow].backlog = self.flows[flow].backlog.minus(batch.backlog());
            let slice = Slice { update_id: self.update.log.update_id(), is_last: batches.len() == 0 };
            let rows = &self.flows[flow].rows;
            match &cluster {
                Some(cluster) => staging.stage_on(cluster, flow, batch, rows)?,
                None => world.project.pool.install(|| staging.stage(flow, batch, slice, rows))?,
            }
            staging.hand_over()?;
            if !self.is_full_refresh() {
                self.commit(staging)?;
                staging = self.begin(plan, false)?.beside(self.update.siblings);
            }
        }
        Ok(staging)
    }

    /// Tables are read one by one, so another writer may have taken this one past the version that is known of an input.
    fn check_inputs_are_current(&self, plan: &FlowPlan, progress: &FlowProgress) -> Result<(), Stop> {
        let tables = self.update.world.tables;
        let version = |table: Option<Arc<StoredTable>>| table.map(|table| table.snapshot.version().0);
        for input in plan.inputs.values() {
            if let InputKind::Table { root, reading: Reading { pinned: None, .. }, .. } = &input.kind
                && let Some(Position::Table(read)) = progress.positions.get(&input.key)
                && version(tables.get(root)?) < Some(read.version)
                && version(tables.reload(root)?) >= Some(read.version)
            {
                return Err(Stop::Lost);
            }
        }
        Ok(())
    }

    /// Leaves the commit to the caller.
    fn refresh_view<'p>(&mut self, world: World, view: &ViewPlan, mut staging: Staging<'p>) -> Result<Staging<'p>, Stop>
    where
        'a: 'p,
    {
        let (plan, pool) = (staging.plan(), &world.project.pool);
        let mut choice = pool.install(|| staging.choose_refresh(world, view))?;
        let mut outcome = self.refresh_as(&choice, view, &mut staging);
        if let Ok(Some(cause)) = outcome {
            (staging, choice) = (self.begin(plan, false)?, pool.install(|| choice.recompute(Some(cause))));
            outcome = self.refresh_as(&choice, view, &mut staging);
        }
        let run = &mut self.flows[0];
        run.is_incremental = choice.is_incremental();
        // An idle continuous update writes nothing.
        run.planning = (choice.program.is_some() || self.update.turn != Turn::Later).then(|| {
            let details = choice.information(self.update.world.tables.get(&plan.root).ok().flatten().as_deref());
            Event::planning(&run.origin, choice.technique(), details)
        });
        outcome.map(|_| staging)
    }

    /// Gives a cause if the view must be recomputed after all.
    fn refresh_as(&mut self, choice: &Choice, view: &ViewPlan, staging: &mut Staging) -> Result<Option<Cause>, Stop> {
        choice.check_policy()?;
        let (cluster, rows) = (self.place(0, choice.is_incremental())?, &self.flows[0].rows);
        let Some(program) = &choice.program else { return Ok(None) };
        match cluster {
            Some(cluster) => staging.recompute_on(&cluster, view, (choice, program), rows).map(|()| None),
            None => self.update.world.project.pool.install(|| staging.refresh(view, (choice, program), rows)),
        }
    }

    /// Logs which engine takes the flow, and gives the cluster if that is Spark.
    fn place(&mut self, flow: usize, is_incremental_refresh: bool) -> Result<Option<Arc<Cluster>>, Problem> {
        let (project, run) = (self.update.world.project, &mut self.flows[flow]);
        let Some(placement) = Placement::of(project, self.dataset, &self.plan.flows[flow], is_incremental_refresh)
        else {
            return Ok(None);
        };
        if self.update.turn != Turn::Later && run.placement.as_ref() != Some(&placement) {
            self.update.log.record(Event::engine(&run.origin, &placement));
        }
        (run.placement.insert(placement).engine == Engine::Spark).then(|| Cluster::of(project)).transpose()
    }

    fn commit(&mut self, staging: Staging) -> Result<(), Stop> {
        let (snapshot, batches, notices) = staging.commit()?;
        self.restarts = 0;
        // They are about other readers, and a test's tables have none.
        notices.into_iter().filter(|_| !self.update.world.project.is_tested()).for_each(|notice| self.warn(0, notice));
        for StagedBatch { flow, flow_id, number, counts, warnings, tied_key } in batches {
            let run = &mut self.flows[flow];
            run.origin = run.origin.at(&snapshot, Some(flow_id));
            (run.starts_over, run.tied_key) = (false, run.tied_key.take().or(tied_key));
            run.counts.get_or_insert_default().add(&counts);
            // Dashboards add counts up, so each stands in one event only. A view's are in its last.
            if self.dataset.kind == Kind::StreamingTable {
                let elapsed = run.started.map(|started| started.elapsed()).unwrap_or_default();
                let time = elapsed.saturating_sub(std::mem::replace(&mut run.time_logged, elapsed));
                self.update.log.record(Event::batch(&run.origin, number, counts, run.backlog).taking(time));
            } else {
                run.view_counts = Some(counts);
            }
            warnings.into_iter().for_each(|warning| self.warn(flow, warning));
        }
        Ok(())
    }

    /// Readies the table for another attempt. An error ends all its flows.
    fn recover(&mut self, flow: usize, stop: Stop) -> Result<(), Problem> {
        let (world, name) = (self.update.world, &self.dataset.flows[flow].name);
        self.restarts += 1;
        let plan = self.plan.clone();
        let reload_own = || world.tables.reload(&plan.root).map(drop);
        match stop {
            // A vacuum commits before it deletes a running batch's files, so the batch had lost in any case.
            Stop::Failed(problem) if problem.lacks_file && world.tables.has_moved(&self.plan.root) => {
                return self.recover(flow, Stop::Lost);
            }
            Stop::Failed(problem) => {
                let Err(problem) = self.retry(flow, problem) else { return Ok(()) };
                // A commit that failed may have been published all the same.
                let reloaded = reload_own();
                self.end(flow, FlowStatus::Failed(problem));
                if self.is_full_refresh() {
                    self.open_flows()
                        .collect::<Vec<_>>()
                        .into_iter()
                        .for_each(|other| self.end(other, FlowStatus::Skipped));
                }
                self.restarts = 0;
                return Ok(reloaded?);
            }
            _ if self.restarts > MAX_RESTARTS => {
                return Err(Problem::new(format!(
                    "its inputs or other writers made it start over {MAX_RESTARTS} times"
                )));
            }
            Stop::Lost => {
                reload_own()?;
                for root in plan.flows.iter().flat_map(|flow| flow.inputs.values()).filter_map(Input::table_root) {
                    world.tables.reload(root)?;
                }
            }
            Stop::Evolved(schemas) => {
                self.evolved.extend(schemas.into_iter().map(|(key, schema)| ((name.clone(), key), schema)))
            }
            Stop::Changed { path } => {
                world.listings.withhold(&path);
                self.warn(flow, format!("{path} changed while it was being read; a later update takes it"));
            }
        }
        self.plan_again()
    }

    fn start(&mut self, flow: usize) {
        let run = &mut self.flows[flow];
        if run.started.is_none() {
            run.started = Some(Instant::now());
            self.update.observer.flow_started(&run.origin.name, run.rows.clone());
            if self.update.turn != Turn::Later {
                Event::flow_started(&run.origin).into_iter().for_each(|event| self.update.log.record(event));
            }
            let is_running = self.plan.flows[flow].stream.as_ref().is_some_and(|it| it.shape.running.is_some());
            if run.starts_over && self.plan.cdc.is_none() && !is_running && !self.is_full_refresh() {
                self.warn(flow, "it starts over and its table keeps its rows, so rows will repeat".to_owned());
            }
        }
    }

    fn end(&mut self, flow: usize, status: FlowStatus) {
        self.warn_of_ties(flow);
        let status = match status {
            FlowStatus::Completed if self.flows[flow].counts.is_none() => FlowStatus::UpToDate,
            FlowStatus::Failed(_) | FlowStatus::Skipped if self.update.world.project.is_stopping() => {
                FlowStatus::Stopped
            }
            FlowStatus::Failed(problem) => FlowStatus::Failed(self.failure_of(flow, problem)),
            other => other,
        };
        self.alert(flow, &status);
        let run = &mut self.flows[flow];
        let view_counts = run.view_counts.take();
        let event = match (self.update.turn, &status) {
            (Turn::Later, FlowStatus::UpToDate) if run.retries > 0 => Some(Event::flow_idle(&run.origin, None)),
            // A continuous update logs the end of its flows when it has ended itself.
            (Turn::First | Turn::Later, FlowStatus::Stopped) | (Turn::Later, FlowStatus::UpToDate) => None,
            (Turn::First | Turn::Later, FlowStatus::Completed | FlowStatus::UpToDate)
                if !self.dataset.flows[flow].once =>
            {
                Some(Event::flow_idle(&run.origin, view_counts))
            }
            _ => Some(Event::flow_ended(&run.origin, &status, view_counts)),
        };
        let elapsed = run.started.map(|started| started.elapsed()).unwrap_or_default();
        let event = event.map(|event| event.taking(elapsed));
        run.planning.take().into_iter().chain(event).for_each(|event| self.update.log.record(event));
        let mut report = FlowReport::new(&run.origin.name, status, &run.counts.take().unwrap_or_default(), elapsed);
        report.is_incremental_refresh = run.is_incremental;
        self.update.observer.flow_ended(run.report.insert(report));
    }

    /// A fault that a new update may get past is not told of yet.
    fn alert(&self, flow: usize, status: &FlowStatus) {
        let (Update { world, log, alerts, turn, .. }, run) = (self.update, &self.flows[flow]);
        run.counts.iter().for_each(|counts| alerts.judge(world.project, log.update_id(), &run.origin, counts));
        if let FlowStatus::Failed(problem) = status
            && (!problem.may_pass || turn != Turn::Only && !log.is_broken())
        {
            alerts.flow_failed(world.project, Some(log.update_id()), &run.origin, problem);
        }
    }

    fn warn_of_ties(&self, flow: usize) {
        let FlowRun { tied_key: Some(key), counts: Some(counts), .. } = &self.flows[flow] else { return };
        let warning = format!(
            "{} of the events tied with a different one of the same key and sequence, as for the key {key}. An upsert \
             beats a delete, and greater values the lesser; to decide otherwise, add a field with SEQUENCE BY STRUCT(...)",
            counts.metric(metric::TIED_EVENTS)
        );
        self.warn(flow, warning);
    }

    fn warn(&self, flow: usize, warning: String) {
        let origin = &self.flows[flow].origin;
        let message = format!("{}: {warning}", origin.name);
        if self.update.is_new_warning(&message) {
            self.update.observer.warning(&Problem::new(message));
            self.update.log.record(Event::warning(origin, warning));
        }
    }

    /// Names the flow and its table, and points at the flow unless the problem has a place of its own.
    fn failure_of(&self, flow: usize, problem: Problem) -> Problem {
        let (flow, table) = (&self.dataset.flows[flow], self.dataset.label());
        let subject =
            if flow.name == table { format!("`{table}`") } else { format!("the flow `{}` into `{table}`", flow.name) };
        let place = problem.place.or_else(|| self.update.world.sources.place(flow.at));
        Problem { message: format!("{subject} failed: {}", problem.message), place, ..problem }
    }
}
