//! A refresh of a materialized view.

use deltaic_exec::Error;
use deltaic_exec::keyed::Draft;
use deltaic_exec::view::{Refreshed, ViewState};
use deltaic_sql::incremental::Program;
use deltaic_vector::Context;

use super::{Staging, counts_of};
use crate::RowCounter;
use crate::plan::{ViewPlan, World};
use crate::progress::{ViewProgress, files_digest, metric};
use crate::update::reads::Reads;
use crate::update::table::Stop;
use crate::views::{Cause, Choice};

impl<'a> Staging<'a> {
    pub fn choose_refresh<'c>(&self, world: World<'c>, view: &'c ViewPlan) -> Result<Choice<'c>, Stop>
    where
        'a: 'c,
    {
        let plans = (&self.plan.flows[0], view);
        Ok(Choice::new(world, self.dataset, plans, &self.progress, &self.transaction.files())?)
    }

    /// Gives a cause, and is of no more use, if the view must be recomputed after all.
    pub fn refresh(
        &mut self,
        view: &ViewPlan,
        (choice, program): (&Choice, &Program),
        rows: &RowCounter,
    ) -> Result<Option<Cause>, Stop> {
        let (world, flow, rows_before) = (self.world, &self.plan.flows[0], rows.get());
        let planned = choice.reads()?;
        let reads = Reads::new(world, &planned, rows.clone(), false).without(choice.copies());
        let mut state = self.progress.view.take().map(|stored| stored.state).unwrap_or_default();
        let done =
            state.refresh(program, &reads, Context { now: choice.time, ..world.project.context() }, self.draft());
        self.take_over_runs();
        let done = match done {
            Ok(done) => done,
            Err(error) => return setback(choice, &error).map(Some).ok_or_else(|| self.stop_for(error, flow, &planned)),
        };
        reads.count_copies();
        let metrics = vec![(metric::INPUT_ROWS, rows.get() - rows_before)];
        self.end_refresh((view, choice), (state, done), metrics, reads.warnings()).map(|()| None)
    }

    pub(super) fn end_refresh(
        &mut self,
        (view, choice): (&ViewPlan, &Choice),
        (state, done): (ViewState, Refreshed),
        mut metrics: Vec<(&str, u64)>,
        warnings: Vec<String>,
    ) -> Result<(), Stop> {
        metrics.extend([(metric::OUTPUT_ROWS, done.added_rows), (metric::OUTPUT_BYTES, done.written_bytes)]);
        metrics.extend(choice.is_incremental().then_some((metric::DELETED_ROWS, done.removed_rows)));
        self.sampling(0).keep(&done.quality, &self.folder, &mut self.manifest.state)?;
        let files = view.keeps_up().then(|| files_digest(&self.transaction.files()));
        self.progress.view =
            Some(ViewProgress { definition: view.definition.clone(), time: choice.time, files, state });
        let positions = choice.positions()?;
        self.settle_state()?;
        if !choice.is_incremental() {
            self.progress.current.clear();
        } else if let Some(lost) = &done.quality.withdrawn {
            self.progress.current.values_mut().for_each(|counts| *counts = counts.since(&counts_of(lost, &[])));
        }
        self.end_batch(0, counts_of(&done.quality, &metrics), warnings, None).positions = positions;
        Ok(())
    }

    pub(super) fn draft(&mut self) -> Draft<'_> {
        let (transaction, memory) = (&mut self.transaction, &self.world.project.memory);
        Draft { transaction, state: &mut self.manifest.state, folder: &self.folder, memory }
    }
}

/// Only a recompute can tell whether such an error is the view's own.
fn setback(choice: &Choice, error: &Error) -> Option<Cause> {
    match error {
        _ if !choice.is_incremental() => None,
        // The message may quote a row that has since been deleted.
        Error::Value(error) => Some(Cause::Setback(error.class.to_owned())),
        Error::Diverged | Error::UnreadableState => Some(Cause::Setback("its state does not fit its rows".to_owned())),
        Error::Storage(deltaic_storage::Error::NotFound { path }) => choice.missing_history(path),
        _ => None,
    }
}
