//! Recomputing a view in tasks. It stores the same aggregates, so that one machine can go on incrementally.

use deltaic_sql::incremental::{self, Program, Step, StoredAggregate};
use deltaic_sql::plan::Query;
use deltaic_storage::state::{Keyspace, StateFolder};

use super::{Refreshed, ViewState, groups};
use crate::Result;
use crate::keyed::Draft;
use crate::records::ShardedRecords;
use crate::tasks::{Done, Driver, Inbox, Leaf, Outlet, Work};

impl ViewState {
    /// As [`Self::refresh`] with a program that recomputes, and no row passes through this process.
    pub fn recompute_by(&mut self, driver: &mut Driver, program: &Program, mut draft: Draft) -> Result<Refreshed> {
        self.start_over(&mut draft);
        for step in &program.steps {
            let Step::Merge(merge) = step else { unreachable!("a recompute's steps only store aggregates") };
            let (number, aggregate) = (merge.aggregate, &program.aggregates[&merge.aggregate]);
            let parts = self.prepare(program, &merge.parts);
            let parts = Done::exchange(driver.query(&parts, Outlet::Groups(aggregate.clone()), draft.transaction)?);
            let (bytes, work) = (parts.bytes(), Work::Groups { number, aggregate: aggregate.clone(), parts });
            let mut done = driver.run_by_shards(work, bytes, draft.transaction)?;
            Done::push_layers(&mut done, draft.state);

            let rows = done.iter().map(|done| done.groups).sum();
            self.groups.insert(number, rows);
            let keyspace = draft.state.entry(groups::keyspace(number)).or_default();
            for (&source, _) in program.leaves.iter().filter(|(_, leaf)| **leaf == incremental::Leaf::Groups(number)) {
                driver.define(source, Leaf::Groups { aggregate: aggregate.clone(), keyspace: keyspace.clone(), rows });
            }
        }
        let files = driver.append(&self.prepare(program, &program.output), draft.transaction)?;
        Ok(Refreshed::adding(files, draft, driver.quality().clone()))
    }

    fn prepare(&self, program: &Program, query: &Query) -> Query {
        program.prepare(query, &|leaf| match leaf {
            incremental::Leaf::Groups(number) => self.groups.get(&number).copied(),
            _ => None,
        })
    }
}

/// A task's shards of the stored aggregate of this `number`, which has no group yet.
pub(crate) fn store_groups(
    number: usize,
    aggregate: &StoredAggregate,
    parts: Inbox,
    folder: &StateFolder,
) -> Result<Done> {
    let mut keyspace = Keyspace::default();
    let groups = groups::merge(aggregate, ShardedRecords::received(parts), &mut keyspace, folder, None)?;
    let layers = [(groups::keyspace(number), keyspace.layers_since(&Keyspace::default()).to_vec())].into();
    Ok(Done { groups: groups.unsigned_abs(), layers, ..Done::default() })
}
