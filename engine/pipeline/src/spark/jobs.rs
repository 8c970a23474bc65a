//! The jobs of one batch.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};

use deltaic_exec::tasks::{Done, Executors, Job, SentSamples};
use deltaic_exec::{Error, Result};
use deltaic_sql::plan::SourceId;
use deltaic_storage::state::{Keyspace, State, StateFolder};

use super::Cluster;
use super::failure::{elsewhere, unshared};
use super::pieces::{Piece, Sizes};
use super::task::{Order, Report};
use crate::progress::metric;
use crate::samples::{self, Sampling};
use crate::update::Read;
use crate::{Problem, RowCounter};

pub(crate) struct Jobs<'a> {
    cluster: &'a Cluster,
    folder: StateFolder,
    reads: BTreeMap<SourceId, (&'a Read, Sizes)>,
    has_stream: bool,
    rows: &'a RowCounter,
    rows_before: u64,
    tasks: Cell<u64>,
    warnings: RefCell<Vec<String>>,
}

impl<'a> Jobs<'a> {
    /// `folder` is that of the table that they write.
    pub fn new(
        cluster: &'a Cluster,
        (folder, reads): (&StateFolder, &'a BTreeMap<SourceId, Read>),
        rows: &'a RowCounter,
        has_stream: bool,
    ) -> Result<Self, Problem> {
        let mut warnings = Vec::new();
        for read in reads.values() {
            if let Read::Files { source, schema, files } = read {
                source.check_formats(files)?;
                warnings.extend(schema.warnings_about(files));
            }
        }
        let reads = reads.iter().map(|(&source, read)| (source, (read, Sizes::of(read)))).collect();
        let (folder, rows_before) = (folder.clone(), rows.get());
        Ok(Self { cluster, folder, reads, has_stream, rows, rows_before, tasks: 0.into(), warnings: warnings.into() })
    }

    /// The batch's metrics, and what the readers of its files have to say.
    pub fn finish(self) -> (Vec<(&'static str, u64)>, Vec<String>) {
        let (mut warnings, mut seen) = (self.warnings.into_inner(), HashSet::new());
        warnings.retain(|warning| seen.insert(warning.clone()));
        (
            vec![(metric::INPUT_ROWS, self.rows.get() - self.rows_before), (metric::SPARK_TASKS, self.tasks.get())],
            warnings,
        )
    }

    /// As [`Sampling::keep`], in one more task.
    pub fn keep_samples(
        &self,
        root: &str,
        sampling: Sampling,
        sent: SentSamples,
        state: &mut State,
    ) -> Result<(), Problem> {
        let (stored, mut reports) = (state.remove_entry(samples::KEYSPACE).into_iter().collect(), Vec::new());
        let order = Order::Samples { root: root.to_owned(), sampling, sent, state: stored };
        self.cluster.run(&order, 1, |_| Vec::new(), &mut reports)?;
        let kept = State::from_iter(reports.into_iter().flat_map(|report| report.state));
        self.check_written(kept.values().flat_map(Keyspace::runs).map(|run| self.folder.path(run)))?;
        self.tasks.set(self.tasks.get() + 1);
        state.extend(kept);
        Ok(())
    }

    /// The executors may have changed since they were checked.
    fn check_written(&self, paths: impl Iterator<Item = String>) -> Result<(), Problem> {
        match self.cluster.environment.store.missing(&Vec::from_iter(paths))?.first() {
            // A vacuum may have taken it too, and then the batch has lost its race.
            Some(path) => {
                Err(Problem { lacks_file: true, ..unshared(&format!("an executor wrote {path}, which is not here")) })
            }
            None => Ok(()),
        }
    }
}

impl Executors for Jobs<'_> {
    fn bytes(&self, source: SourceId) -> u64 {
        self.reads[&source].1.total()
    }

    fn tasks_for(&self, bytes: u64) -> u32 {
        self.cluster.tasks_for(bytes)
    }

    fn broadcast_bytes(&self) -> u64 {
        self.cluster.settings.broadcast_bytes
    }

    fn run(&self, job: &Job, tasks: u32, done: &mut Vec<Done>) -> Result<()> {
        let (sources, mut reports) = (job.sources(), Vec::new());
        let pieces = |share| {
            let of_source = |source: &SourceId| {
                let (read, sizes) = &self.reads[source];
                sizes.share_out(share, |own| Piece::scanned(*source, read, own))
            };
            sources.iter().flat_map(of_source).collect()
        };
        let outcome = self.cluster.run(&Order::Job { job, has_stream: self.has_stream }, tasks, pieces, &mut reports);
        done.extend(reports.iter_mut().map(|report| std::mem::take(&mut report.done)));
        let written = done.iter().filter_map(|done| done.witness(&self.folder));
        let checked = || check_cuts(&reports).and_then(|()| self.check_written(written)).map_err(elsewhere);
        outcome.and_then(|()| checked()).map_err(|error| Error::Source(error.into()))?;
        self.tasks.set(self.tasks.get() + u64::from(tasks));
        for Report { rows, warnings, .. } in reports {
            self.rows.add(rows as usize);
            self.warnings.borrow_mut().extend(warnings);
        }
        Ok(())
    }
}

/// A reader that meets a fault leaves a file in one morsel. Beside a task that cut it, that would lose or double rows.
fn check_cuts(reports: &[Report]) -> Result<(), Problem> {
    let mut first = BTreeMap::new();
    for (source, path, morsels) in reports.iter().flat_map(|report| &report.cuts) {
        if *first.entry((source, path)).or_insert(morsels) != morsels {
            return Err(Problem { may_pass: true, ..Problem::new(format!("two tasks did not see {path} alike")) });
        }
    }
    Ok(())
}
