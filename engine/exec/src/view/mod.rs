//! Refreshing a materialized view: running a [`Program`] into the view's next commit.
//!
//! The steps run in turn, and later ones scan their results (`leaves`). `change` nets added and removed rows, `groups`
//! keeps the stored aggregates, and a [`Bag`] takes the removed rows out of the table. `compare` checks a view.

mod change;
mod compare;
mod groups;
mod leaves;
mod tasks;

use std::collections::BTreeMap;

use deltaic_sql::incremental::{Leaf, Program, Step, Stock, Technique};
use deltaic_sql::plan::Query;
use deltaic_storage::delta::AddFile;
use deltaic_vector::Context;
use serde::{Deserialize, Serialize};

pub use compare::Difference;
pub(crate) use groups::parts as group_parts;
pub(crate) use leaves::GroupScan;
pub(crate) use tasks::store_groups;

use crate::keyed::{Bag, Draft};
use crate::operators::buffer::Buffer;
use crate::pipeline::Pipeline;
use crate::records::ShardedRecords;
use crate::{Append, Execution, Quality, Result, Sources};
use change::Change;
use leaves::Leaves;

/// What a manifest holds of a view's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ViewState {
    /// How many groups each stored aggregate has.
    groups: BTreeMap<usize, u64>,
    pub rows: Bag,
}

#[derive(Default)]
pub struct Refreshed {
    pub added_rows: u64,
    pub removed_rows: u64,
    pub written_bytes: u64,
    pub quality: Quality,
}

impl Refreshed {
    fn adding(files: Vec<AddFile>, draft: Draft, quality: Quality) -> Self {
        let added_rows = files.iter().filter_map(AddFile::rows).sum();
        let written_bytes = AddFile::total_size(&files);
        draft.transaction.add(files);
        Self { added_rows, removed_rows: 0, written_bytes, quality }
    }
}

impl ViewState {
    pub fn groups(&self) -> &BTreeMap<usize, u64> {
        &self.groups
    }

    /// Of a view that has these files.
    pub fn stock(&self, files: &[AddFile]) -> Stock {
        let rows = files.iter().filter_map(AddFile::live_rows).sum();
        Stock { rows, unindexed_rows: self.rows.unindexed_rows(files), groups: self.groups.clone() }
    }

    /// `tables` has the view's inputs, and what they gained and lost.
    pub fn refresh(
        &mut self,
        program: &Program,
        tables: &dyn Sources,
        context: Context,
        mut draft: Draft,
    ) -> Result<Refreshed> {
        let replaces_all = program.technique == Technique::CompleteRecompute;
        if replaces_all {
            self.start_over(&mut draft);
        } else {
            draft.transaction.depends_on_rows();
        }
        let mut run =
            Run { program, tables, context, draft, view: self, results: Vec::new(), quality: Quality::default() };
        for step in &program.steps {
            let result = run.step(step, replaces_all)?;
            run.results.push(result);
        }
        run.finish()
    }

    fn start_over(&mut self, draft: &mut Draft) {
        *self = Self::default();
        draft.state.clear();
        draft.transaction.remove_all();
    }
}

struct Run<'a, 'd> {
    program: &'a Program,
    tables: &'a dyn Sources,
    context: Context,
    draft: Draft<'d>,
    view: &'a mut ViewState,
    results: Vec<Buffer>,
    quality: Quality,
}

impl Run<'_, '_> {
    fn step(&mut self, step: &Step, is_first_time: bool) -> Result<Buffer> {
        let (memory, folder) = (self.draft.memory, self.draft.folder);
        match step {
            Step::Hold(query) => {
                let rows = Buffer::new(memory);
                self.execute(query, |_, execution, query| execution.run(query, &rows))?;
                Ok(rows)
            }
            Step::Net(query) => Ok(self.execute(query, |_, execution, query| change::net(execution, query))?.rows),
            Step::Merge(merge) => {
                let stored = &self.program.aggregates[&merge.aggregate];
                let mut records =
                    self.execute(&merge.parts, |_, execution, parts| groups::parts(execution, parts, stored))?;
                if let Some(keys) = &merge.forgotten {
                    records
                        .extend(self.execute(keys, |_, execution, keys| groups::forgotten(execution, keys, stored))?);
                }
                let change = Change::new(groups::columns(stored), memory);
                let keyspace = self.draft.state.entry(groups::keyspace(merge.aggregate)).or_default();
                let records = ShardedRecords::new(records);
                let growth = groups::merge(stored, records, keyspace, folder, (!is_first_time).then_some(&change))?;
                let groups = self.view.groups.entry(merge.aggregate).or_default();
                *groups = groups.saturating_add_signed(growth);
                Ok(change.finish()?.rows)
            }
        }
    }

    fn finish(mut self) -> Result<Refreshed> {
        let output = &self.program.output;
        let files = if self.program.removes {
            let change = self.execute(output, |_, execution, query| change::net(execution, query))?;
            self.results.clear();
            if change.removed > 0 {
                let written_bytes = self.view.rows.apply(&change.rows, self.draft)?;
                let (added_rows, removed_rows) = (change.rows.len() - change.removed, change.removed);
                return Ok(Refreshed { added_rows, removed_rows, written_bytes, quality: self.quality });
            }
            let rows = change.rows.columns(Vec::from_iter(0..output.columns.len() - 1));
            Pipeline::new(rows).run(&Append::new(self.draft.transaction), self.draft.memory)?
        } else {
            self.execute(output, |draft, execution, query| execution.run(query, &Append::new(draft.transaction)))?
        };
        Ok(Refreshed::adding(files, self.draft, self.quality))
    }

    fn execute<T>(&mut self, query: &Query, run: impl FnOnce(&Draft, &Execution, &Query) -> Result<T>) -> Result<T> {
        let query = self.program.prepare(query, &|leaf| match leaf {
            Leaf::Step(step) => Some(self.results[step].len()),
            Leaf::Groups(number) => self.view.groups.get(&number).copied(),
            Leaf::Gained(_) | Leaf::Lost(_) => None,
        });
        let Draft { state, folder, memory, .. } = &self.draft;
        let leaves = Leaves { program: self.program, tables: self.tables, results: &self.results, state, folder };
        let execution = Execution::new(&leaves, self.context, (*memory).clone());
        let outcome = run(&self.draft, &execution, &query)?;
        self.quality.append(execution.quality());
        Ok(outcome)
    }
}
