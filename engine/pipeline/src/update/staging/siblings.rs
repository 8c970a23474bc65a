//! Flows of one table that run side by side, as they do in a continuous update.
//!
//! Each runs its query on the version that it began with, and only then waits for its turn to commit. If siblings have
//! committed meanwhile, it carries its files over to their version: no flow touches another's positions or state, and
//! what they share (a CDC target's index, samples, totals) changes only during a turn. Any other writer's commit still
//! makes the batch start over, since that may be a vacuum's fence or an erasure.

use std::collections::BTreeMap;

use crossbeam::channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use super::Staging;
use super::identity::{Marks, advance};
use crate::tables::Tables;
use crate::update::table::Stop;

pub(in crate::update) struct Siblings<'a> {
    root: &'a str,
    /// The update's, where each sibling finds the others' commits.
    tables: &'a Tables,
    /// Full during a turn. Unlike a mutex, it serves in order, and a turn may pass from thread to thread.
    turn: (Sender<()>, Receiver<()>),
    pub(super) identities: Mutex<Marks>,
    /// When each running flow began, by the project's clock.
    began: Mutex<BTreeMap<usize, i64>>,
}

/// The right to commit to the table. Dropping it tells the siblings what was committed.
pub(in crate::update) struct CommitTurn<'a> {
    siblings: &'a Siblings<'a>,
    own: &'a Tables,
}

impl<'a> Siblings<'a> {
    pub fn new(root: &'a str, tables: &'a Tables) -> Self {
        Self { root, tables, turn: bounded(1), identities: Mutex::default(), began: Mutex::default() }
    }

    /// Waits for it. `own` then has the table's newest version.
    pub fn take_turn(&'a self, own: &'a Tables) -> CommitTurn<'a> {
        _ = self.turn.0.send(());
        own.catch_up_on(self.root, self.tables);
        CommitTurn { siblings: self, own }
    }

    pub fn begin(&self, flow: usize, now: i64) {
        self.began.lock().insert(flow, now);
    }

    pub fn end(&self, flow: usize) {
        self.began.lock().remove(&flow);
    }

    /// Since when files may have been written that are still to be committed.
    pub fn running_since(&self) -> Option<i64> {
        self.began.lock().values().min().copied()
    }
}

impl Drop for CommitTurn<'_> {
    fn drop(&mut self) {
        self.siblings.tables.catch_up_on(self.siblings.root, self.own);
        _ = self.siblings.turn.1.recv();
    }
}

impl Staging<'_> {
    /// Waits for the turn to commit, and moves to the newest version. So far the batch may only have added files.
    pub(super) fn take_turn(&mut self) -> Result<(), Stop> {
        let Some(siblings) = self.siblings.filter(|_| self.turn.is_none()) else { return Ok(()) };
        let (world, plan) = (self.world, self.plan);
        let turn = siblings.take_turn(world.tables);
        let base = self.transaction.base();
        if let Some(newest) = world.tables.get(&plan.root)?
            && base.is_none_or(|base| base.version() != newest.snapshot.version())
        {
            if !world.tables.has_written_all_between(base, &newest.snapshot)? {
                return Err(Stop::Lost);
            }
            // Whatever keeps this plan from that version, a new plan mends it or says why not.
            let moved =
                Staging::begin(world, self.flow_ids, plan, false).map_err(|_| Stop::Lost)?.beside(Some(siblings));
            let earlier = std::mem::replace(self, moved);
            if !self.transaction.take_over(earlier.transaction) {
                return Err(Stop::Lost);
            }
            // The flow's own keyspaces may name runs that a sibling has since merged.
            self.known_runs.extend(earlier.known_runs);
            earlier.forgotten_flows.iter().for_each(|flow| self.forget_flow(flow));
            for flow in &plan.flows {
                advance(&mut self.progress.identities, &earlier.progress.identities, &flow.identities);
            }
        }
        self.turn = Some(turn);
        Ok(())
    }
}
