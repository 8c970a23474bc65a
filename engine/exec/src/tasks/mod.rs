//! The work of a batch in other processes, which share the table's storage and nothing else.
//!
//! The [`Driver`] has `cut` a query into jobs wherever rows of one key must meet. A [`Job`] is a bound plan and an
//! outlet, and each of its tasks runs it with the ordinary operators on a [`Share`] of the input. Between jobs, rows lie
//! in an `exchange`: files in the table's folder, sorted into the state store's shards. A CDC target and a view's
//! stored aggregates are written by shards too, by `keyed` and `view`. The `samples` of failed rows lie in that folder too.
//!
//! Whoever implements [`Executors`] only starts tasks. A task writes under new names and commits nothing, and all that
//! the driver learns is its [`Done`]. So of a task that ran twice, only the files of one attempt are ever named.

mod cut;
mod exchange;
mod job;
mod samples;

use std::collections::BTreeMap;
use std::ops::Range;

use deltaic_sql::plan::{Plan, Query, SourceId};
use deltaic_storage::Environment;
use deltaic_storage::delta::{AddFile, Delegation, Staging, Table, Transaction};
use deltaic_storage::state::{Keyspace, Shard, StateFolder};
use serde::{Deserialize, Serialize};

pub(crate) use exchange::{Exchange, Inbox};
pub use job::{Done, Job};
pub(crate) use job::{Leaf, Outlet, Work};
pub use samples::SentSamples;

use crate::removal::Removal;
use crate::{Memory, Quality, Result};
use cut::{Cut, Order, Tasks};

pub trait Executors {
    /// The size of what a query's scan reads.
    fn bytes(&self, source: SourceId) -> u64;

    /// At least one.
    fn tasks_for(&self, bytes: u64) -> u32;

    /// Each task reads all of a join's side that is no larger.
    fn broadcast_bytes(&self) -> u64;

    /// Has that many tasks [`Job::run`], each with its part of [`Job::sources`], and gives `done` one outcome of each in
    /// their order. After an error it may have some of them.
    fn run(&self, job: &Job, tasks: u32, done: &mut Vec<Done>) -> Result<()>;
}

/// One task's part of anything that is numbered.
#[derive(Clone, Copy)]
pub struct Share {
    pub index: u32,
    pub count: u32,
}

impl Share {
    pub(crate) const ALL: Self = Self { index: 0, count: 1 };

    pub fn of(self, total: u64) -> Range<u64> {
        let from = u64::from(self.index);
        Fraction { from, to: from + 1, of: self.count.into() }.within(total)
    }

    pub(crate) fn among(self, Range { start, end }: Range<usize>) -> Range<usize> {
        let own = self.of((end - start) as u64);
        start + own.start as usize..start + own.end as usize
    }

    pub(crate) fn of_shards(self) -> Range<usize> {
        self.among(0..Shard::COUNT)
    }

    pub(crate) fn shards(self) -> impl Iterator<Item = Shard> {
        let Range { start, end } = self.of_shards();
        Shard::all().take(end).skip(start)
    }
}

/// The stretch `from..to` of a line that is `of` long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fraction {
    pub from: u64,
    pub to: u64,
    pub of: u64,
}

impl Fraction {
    /// The same stretch of a line of another length. Neighbours stay neighbours.
    pub fn within(self, length: u64) -> Range<u64> {
        let bound = |at: u64| (u128::from(length) * u128::from(at) / u128::from(self.of)) as u64;
        bound(self.from)..bound(self.to)
    }
}

/// Runs the jobs of one batch of one table. Dropping it deletes what lay between them.
pub struct Driver<'a> {
    executors: &'a dyn Executors,
    folder: StateFolder,
    memory: Memory,
    now: i64,
    leaves: BTreeMap<SourceId, Leaf>,
    scratch: Staging,
    /// Without samples.
    quality: Quality,
    samples: SentSamples,
}

impl<'a> Driver<'a> {
    /// `root` is the table's, and `now` what the clock reads in every task.
    pub fn new(executors: &'a dyn Executors, environment: Environment, root: &str, memory: Memory, now: i64) -> Self {
        let (folder, (leaves, quality, samples)) = (StateFolder::new(environment.clone(), root), Default::default());
        let scratch = Staging::new(&Table::new(environment, root));
        Self { executors, folder, memory, now, leaves, scratch, quality, samples }
    }

    /// New data files of the query's rows, for the caller to add to the transaction.
    pub fn append(&mut self, query: &Query, transaction: &mut Transaction) -> Result<Vec<AddFile>> {
        Ok(self.query(query, Outlet::Table, transaction)?.into_iter().flat_map(|done| done.files).collect())
    }

    /// As [`StateFolder::merge_tiers`].
    pub fn merge_tiers(&mut self, keyspace: &mut Keyspace, transaction: &mut Transaction) -> Result<()> {
        keyspace.merge_tiers_by(|tier, shards| {
            let bytes = tier.bytes() / Shard::COUNT as u64 * shards.len() as u64;
            let tasks = self.executors.tasks_for(bytes).min(shards.len() as u32);
            let done = self.run(Work::Tier { tier: tier.clone(), shards }, tasks, transaction)?;
            Ok(done.into_iter().flat_map(|done| done.runs).collect())
        })
    }

    pub fn quality(&self) -> &Quality {
        &self.quality
    }

    /// `None` if no row has been kept. They can be read for as long as the driver lives.
    pub fn take_samples(&mut self) -> Option<SentSamples> {
        Some(std::mem::take(&mut self.samples)).filter(|samples| !samples.is_empty())
    }

    pub(crate) fn query(&mut self, query: &Query, outlet: Outlet, transaction: &mut Transaction) -> Result<Vec<Done>> {
        let mut query = query.clone();
        let tasks = Cut { driver: self, transaction }.cut(&mut query.plan, Order::Any)?;
        self.run_query(query, tasks, outlet, transaction)
    }

    /// As [`copy_survivors`](crate::removal::copy_survivors).
    pub(crate) fn copy(&mut self, rows: &[Removal], transaction: &mut Transaction) -> Result<Vec<AddFile>> {
        let removed = rows.iter().zip(0..).map(|((_, positions), place)| (0, place, positions));
        let removed = Exchange::of_positions(removed, &self.folder, &self.memory)?;
        self.discard_later(&removed);
        let files: Vec<_> = rows.iter().map(|(file, _)| file.clone()).collect();
        let bytes = AddFile::total_size(&files);
        let done = self.run_by_shards(Work::Copy { files, removed }, bytes, transaction)?;
        Ok(done.into_iter().flat_map(|done| done.files).collect())
    }

    pub(crate) fn define(&mut self, source: SourceId, leaf: Leaf) {
        self.leaves.insert(source, leaf);
    }

    pub(crate) fn discard_later(&mut self, exchange: &Exchange) {
        self.scratch.hold(exchange.paths(&self.folder));
    }

    /// Each task has at least one shard.
    pub(crate) fn run_by_shards(&mut self, work: Work, bytes: u64, transaction: &mut Transaction) -> Result<Vec<Done>> {
        self.run(work, self.executors.tasks_for(bytes).min(Shard::COUNT as u32), transaction)
    }

    /// `query` has been cut.
    fn run_query(
        &mut self,
        query: Query,
        tasks: Tasks,
        outlet: Outlet,
        transaction: &mut Transaction,
    ) -> Result<Vec<Done>> {
        let plan = query.plan.clone();
        let leaves = plan.scans().into_iter().filter_map(|scan| self.leaves.get_key_value(&scan.source));
        let leaves = leaves.map(|(source, leaf)| (*source, leaf.clone())).collect();
        let tasks = if tasks == Tasks::One { 1 } else { self.tasks_for(&plan) };
        let mut done = self.run(Work::Query { query: query.into(), leaves, outlet }, tasks, transaction)?;
        self.samples.add(&plan, &done);
        done.iter_mut().for_each(|done| self.quality.add(std::mem::take(&mut done.quality)));
        Ok(done)
    }

    fn run(&mut self, work: Work, tasks: u32, transaction: &mut Transaction) -> Result<Vec<Done>> {
        let (job, mut done) = (Job { table: Delegation::of(transaction)?, now: self.now, work }, Vec::new());
        let outcome = self.executors.run(&job, tasks, &mut done);
        for Done { staged, sent, samples, .. } in &done {
            transaction.also_sync(staged.clone());
            self.discard_later(sent);
            self.scratch.hold(samples.iter().map(|run| self.folder.path(run)));
        }
        outcome.map(|()| done)
    }

    fn tasks_for(&self, plan: &Plan) -> u32 {
        let tasks = self.executors.tasks_for(self.bytes(plan));
        let is_in_shards = |leaf: &Plan| matches!(leaf, Plan::Scan(scan) if self.leaves.contains_key(&scan.source));
        let mut leaves = plan.nodes().filter(|node| node.inputs().is_empty());
        if leaves.all(is_in_shards) { tasks.min(Shard::COUNT as u32) } else { tasks }
    }

    /// Of what its tasks share out.
    fn bytes(&self, plan: &Plan) -> u64 {
        let bytes = plan.nodes().map(|node| match node {
            Plan::Scan(scan) => match self.leaves.get(&scan.source) {
                None => self.executors.bytes(scan.source),
                Some(Leaf::Shards(exchange)) => exchange.bytes(),
                Some(Leaf::Groups { keyspace, .. }) => keyspace.bytes(),
                Some(Leaf::Whole(_)) => 0,
            },
            &Plan::Range { start, end, step, .. } => {
                crate::Morsels::estimated_bytes(&crate::operators::range::Range::new(start, end, step))
            }
            _ => 0,
        });
        bytes.fold(0, u64::saturating_add)
    }
}
