//! A batch whose rows are read and written by Spark's executors. It is staged and committed like any other.
//!
//! These wait for the cluster on the table's own thread, so the pool stays free for native flows.

use deltaic_exec::keyed::SentEvents;
use deltaic_exec::tasks::Driver;
use deltaic_exec::view::ViewState;
use deltaic_sql::incremental::Program;

use super::Staging;
use crate::plan::ViewPlan;
use crate::spark::{Cluster, Jobs};
use crate::update::batches::FlowBatch;
use crate::update::table::Stop;
use crate::views::Choice;
use crate::{Problem, RowCounter};

impl Staging<'_> {
    pub fn stage_on(
        &mut self,
        cluster: &Cluster,
        flow: usize,
        batch: FlowBatch,
        rows: &RowCounter,
    ) -> Result<(), Stop> {
        let (project, plan) = (self.world.project, &self.plan.flows[flow]);
        let jobs = Jobs::new(cluster, (&self.folder, &batch.reads), rows, plan.query.plan.is_streaming())?;
        let mut driver = self.driver(&jobs, project.environment.clock.now());
        let written = match &self.plan.cdc {
            Some(target) => {
                let shape = (&target.rules, &target.sequence, target.ignores_nulls[flow]);
                let events = SentEvents::collect(&mut driver, &plan.query, shape, &mut self.transaction);
                let events = events.map_err(|error| self.stop_for(error, plan, &batch.reads))?;
                self.take_turn()?;
                let judged = (&driver.quality().clone(), events.removals());
                self.merge(target, judged, |target, draft| target.apply_by(&mut driver, events, draft))
            }
            None => {
                let files = driver.append(&plan.query, &mut self.transaction);
                files.map(|files| (self.add_files(files, driver.quality()), None))
            }
        };
        let (mut counts, tied_key) = written.map_err(|error| self.stop_for(error, plan, &batch.reads))?;
        self.take_turn()?;
        self.keep_samples_on(&jobs, &mut driver, flow)?;
        self.record_files(&batch)?;
        self.take_over_runs();
        self.manifest
            .state
            .values_mut()
            .try_for_each(|keyspace| driver.merge_tiers(keyspace, &mut self.transaction))?;
        self.take_over_runs();
        drop(driver);

        let (metrics, warnings) = jobs.finish();
        counts.metrics.extend(metrics.into_iter().map(|(name, value)| (name.to_owned(), value)));
        batch.move_on(self.end_batch(flow, counts, warnings, tied_key), plan, project);
        Ok(())
    }

    pub fn recompute_on(
        &mut self,
        cluster: &Cluster,
        view: &ViewPlan,
        (choice, program): (&Choice, &Program),
        rows: &RowCounter,
    ) -> Result<(), Stop> {
        let (reads, mut state) = (choice.reads()?, ViewState::default());
        let jobs = Jobs::new(cluster, (&self.folder, &reads), rows, false)?;
        let mut driver = self.driver(&jobs, choice.time);
        let done = state.recompute_by(&mut driver, program, self.draft());
        let done = done.map_err(|error| self.stop_for(error, &self.plan.flows[0], &reads))?;
        self.keep_samples_on(&jobs, &mut driver, 0)?;
        drop(driver);
        let (metrics, warnings) = jobs.finish();
        self.end_refresh((view, choice), (state, done), metrics, warnings)
    }

    fn keep_samples_on(&mut self, jobs: &Jobs, driver: &mut Driver, flow: usize) -> Result<(), Problem> {
        let Some(sent) = driver.take_samples() else { return Ok(()) };
        jobs.keep_samples(&self.plan.root, self.sampling(flow), sent, &mut self.manifest.state)?;
        self.take_over_runs();
        Ok(())
    }

    fn driver<'j>(&self, jobs: &'j Jobs, now: i64) -> Driver<'j> {
        let project = self.world.project;
        Driver::new(jobs, project.environment.clone(), &self.plan.root, project.memory.clone(), now)
    }
}
